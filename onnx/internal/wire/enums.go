package wire

import (
	"slices"
	"strconv"
	"strings"
)

// AttributeType is the Type of an [AttributeProto].
type AttributeType int32

const (
	AttributeUndefined AttributeType = iota
	AttributeFloat
	AttributeInt
	AttributeString
	AttributeTensor
	AttributeGraph
	AttributeFloats
	AttributeInts
	AttributeStrings
	AttributeTensors
	_
	AttributeSparseTensor
	_
	AttributeTypeProto
)

const attributeTypeNames = "UNDEFINED FLOAT INT STRING TENSOR GRAPH FLOATS INTS STRINGS TENSORS GRAPHS SPARSE_TENSOR SPARSE_TENSORS TYPE_PROTO TYPE_PROTOS"

func (t AttributeType) String() string {
	if names := strings.Fields(attributeTypeNames); t >= 0 && int(t) < len(names) {
		return names[t]
	}
	return strconv.Itoa(int(t))
}

// The ElemType of a [SequenceProto] or an [OptionalProto].
const (
	ItemUndefined int32 = iota
	ItemTensor
	ItemSparseTensor
	ItemSequence
	ItemMap
	ItemOptional
)

// External is the DataLocation of a tensor whose data is in another file.
const External = 1

const dataTypeNames = "UNDEFINED FLOAT UINT8 INT8 UINT16 INT16 INT32 INT64 STRING BOOL FLOAT16 DOUBLE UINT32 UINT64 COMPLEX64 COMPLEX128 BFLOAT16 " +
	"FLOAT8E4M3FN FLOAT8E4M3FNUZ FLOAT8E5M2 FLOAT8E5M2FNUZ UINT4 INT4 FLOAT4E2M1 FLOAT8E8M0 UINT2 INT2"

// DataTypeNamed returns the DataType of a [TensorProto] that the schema calls by a name, or -1.
func DataTypeNamed(name string) int { return slices.Index(strings.Fields(dataTypeNames), name) }
