package inference

import (
	"bytes"
	"maps"
	"reflect"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/pkg/errors"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

func init() { beam.RegisterCoder(reflect.TypeFor[inlay.Values](), encodeValues, decodeValues) }

// coderVersion starts each record, since a runner may keep records across an update of a pipeline.
const coderVersion = 1

// encodeValues writes, for each value, its name, its kind and its ONNX message. A nil
// value has no message: it must reach the model, to fail only its own record.
func encodeValues(values inlay.Values) (data []byte, err error) {
	data = []byte{coderVersion}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		kind := kindOf(values[name])
		var message []byte
		if kind != ir.KindUnknown {
			if message, err = onnx.MarshalValue("", values[name]); err != nil {
				return nil, errors.WithMessagef(err, "encoding %q", name)
			}
		}
		data = protowire.AppendString(data, name)
		data = append(data, byte(kind))
		data = protowire.AppendBytes(data, message)
	}
	return data, nil
}

func decodeValues(data []byte) (inlay.Values, error) {
	data, isKnown := bytes.CutPrefix(data, []byte{coderVersion})
	if !isKnown {
		return nil, errors.Errorf("a record is not of version %d", coderVersion)
	}
	values := inlay.Values{}
	for len(data) > 0 {
		name, used := protowire.ConsumeString(data)
		if used < 0 || used == len(data) {
			return nil, errors.New("a record is cut short")
		}
		kind := ir.Kind(data[used])
		data = data[used+1:]
		message, used := protowire.ConsumeBytes(data)
		if used < 0 {
			return nil, errors.Errorf("a record is cut short in %q", name)
		}
		data = data[used:]
		if kind == ir.KindUnknown {
			values[name] = nil
			continue
		}
		_, value, err := onnx.UnmarshalValue(message, kind)
		if err != nil {
			return nil, errors.WithMessagef(err, "decoding %q", name)
		}
		values[name] = value
	}
	return values, nil
}

func kindOf(value tensor.Value) ir.Kind {
	switch value := value.(type) {
	case *tensor.Tensor:
		if value != nil {
			return ir.KindTensor
		}
	case tensor.Sequence:
		return ir.KindSequence
	case tensor.Map:
		return ir.KindMap
	case tensor.Optional:
		return ir.KindOptional
	}
	return ir.KindUnknown
}
