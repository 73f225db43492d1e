// Package wire reads and writes the messages of the ONNX format, and converts their tensors
// to and from [tensor.Tensor]. It stands in for the protobuf runtime, which would add more than
// a megabyte to every program, and would copy the weights.
//
// A message has the fields that Inlay reads, under the names that protoc gives them. Its tags
// have their numbers, in rising order. A field that is absent is nil.
package wire

// IRVersion is that of the files that are written.
const IRVersion = 13

type ModelProto struct {
	IrVersion       *int64                    `wire:"1"`
	ProducerName    *string                   `wire:"2"`
	ProducerVersion *string                   `wire:"3"`
	Graph           *GraphProto               `wire:"7"`
	OpsetImport     []*OperatorSetIdProto     `wire:"8"`
	MetadataProps   []*StringStringEntryProto `wire:"14"`
	Functions       []*FunctionProto          `wire:"25"`
}

type OperatorSetIdProto struct {
	Domain  *string `wire:"1"`
	Version *int64  `wire:"2"`
}

type StringStringEntryProto struct {
	Key   *string `wire:"1"`
	Value *string `wire:"2"`
}

type FunctionProto struct {
	Name           *string               `wire:"1"`
	Input          []string              `wire:"4"`
	Output         []string              `wire:"5"`
	Attribute      []string              `wire:"6"`
	Node           []*NodeProto          `wire:"7"`
	OpsetImport    []*OperatorSetIdProto `wire:"9"`
	Domain         *string               `wire:"10"`
	AttributeProto []*AttributeProto     `wire:"11"`
	Overload       *string               `wire:"13"`
}

type GraphProto struct {
	Node              []*NodeProto         `wire:"1"`
	Name              *string              `wire:"2"`
	Initializer       []*TensorProto       `wire:"5"`
	Input             []*ValueInfoProto    `wire:"11"`
	Output            []*ValueInfoProto    `wire:"12"`
	SparseInitializer []*SparseTensorProto `wire:"15"`
}

type NodeProto struct {
	Input     []string          `wire:"1"`
	Output    []string          `wire:"2"`
	Name      *string           `wire:"3"`
	OpType    *string           `wire:"4"`
	Attribute []*AttributeProto `wire:"5"`
	Domain    *string           `wire:"7"`
	Overload  *string           `wire:"8"`
}

type AttributeProto struct {
	Name         *string            `wire:"1"`
	F            *float32           `wire:"2"`
	I            *int64             `wire:"3"`
	S            []byte             `wire:"4"`
	T            *TensorProto       `wire:"5"`
	G            *GraphProto        `wire:"6"`
	Floats       []float32          `wire:"7"`
	Ints         []int64            `wire:"8"`
	Strings      [][]byte           `wire:"9"`
	Tensors      []*TensorProto     `wire:"10"`
	Tp           *TypeProto         `wire:"14"`
	Type         *int32             `wire:"20"`
	RefAttrName  *string            `wire:"21"`
	SparseTensor *SparseTensorProto `wire:"22"`
}

type TensorProto struct {
	Dims         []int64                   `wire:"1"`
	DataType     *int32                    `wire:"2"`
	Segment      *Unread                   `wire:"3"`
	FloatData    []float32                 `wire:"4,packed"`
	Int32Data    []int32                   `wire:"5,packed"`
	StringData   [][]byte                  `wire:"6"`
	Int64Data    []int64                   `wire:"7,packed"`
	Name         *string                   `wire:"8"`
	RawData      []byte                    `wire:"9,shared"`
	DoubleData   []float64                 `wire:"10,packed"`
	Uint64Data   []uint64                  `wire:"11,packed"`
	ExternalData []*StringStringEntryProto `wire:"13"`
	DataLocation *int32                    `wire:"14"`
}

type SparseTensorProto struct {
	Values  *TensorProto `wire:"1"`
	Indices *TensorProto `wire:"2"`
	Dims    []int64      `wire:"3"`
}

type ValueInfoProto struct {
	Name *string    `wire:"1"`
	Type *TypeProto `wire:"2"`
}

// TypeProto has one field at most.
type TypeProto struct {
	TensorType       *TensorType `wire:"1,oneof"`
	SequenceType     *ItemType   `wire:"4,oneof"`
	MapType          *MapType    `wire:"5,oneof"`
	OpaqueType       *Unread     `wire:"7,oneof"`
	SparseTensorType *TensorType `wire:"8,oneof"`
	OptionalType     *ItemType   `wire:"9,oneof"`
}

type TensorType struct {
	ElemType *int32            `wire:"1"`
	Shape    *TensorShapeProto `wire:"2"`
}

type ItemType struct {
	ElemType *TypeProto `wire:"1"`
}

type MapType struct {
	KeyType   *int32     `wire:"1"`
	ValueType *TypeProto `wire:"2"`
}

type TensorShapeProto struct {
	Dim []*Dimension `wire:"1"`
}

// Dimension has one field at most.
type Dimension struct {
	DimValue *int64  `wire:"1,oneof"`
	DimParam *string `wire:"2,oneof"`
}

type SequenceProto struct {
	Name               *string              `wire:"1"`
	ElemType           *int32               `wire:"2"`
	TensorValues       []*TensorProto       `wire:"3"`
	SparseTensorValues []*SparseTensorProto `wire:"4"`
	SequenceValues     []*SequenceProto     `wire:"5"`
	MapValues          []*MapProto          `wire:"6"`
	OptionalValues     []*OptionalProto     `wire:"7"`
}

type MapProto struct {
	Name       *string        `wire:"1"`
	KeyType    *int32         `wire:"2"`
	Keys       []int64        `wire:"3"`
	StringKeys [][]byte       `wire:"4"`
	Values     *SequenceProto `wire:"5"`
}

type OptionalProto struct {
	Name              *string            `wire:"1"`
	ElemType          *int32             `wire:"2"`
	TensorValue       *TensorProto       `wire:"3"`
	SparseTensorValue *SparseTensorProto `wire:"4"`
	SequenceValue     *SequenceProto     `wire:"5"`
	MapValue          *MapProto          `wire:"6"`
	OptionalValue     *OptionalProto     `wire:"7"`
}

// Unread is a message of which only the presence matters.
type Unread struct{}
