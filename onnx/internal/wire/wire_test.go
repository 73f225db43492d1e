package wire

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/inlay/inlay/onnx/internal/onnxpb"
)

var roots = []struct {
	own       reflect.Type
	reference proto.Message
}{
	{reflect.TypeFor[ModelProto](), &onnxpb.ModelProto{}},
	{reflect.TypeFor[TensorProto](), &onnxpb.TensorProto{}},
	{reflect.TypeFor[TypeProto](), &onnxpb.TypeProto{}},
	{reflect.TypeFor[SequenceProto](), &onnxpb.SequenceProto{}},
}

func TestFieldsAreThoseOfTheSchema(t *testing.T) {
	seen := map[protoreflect.FullName]bool{}
	var check func(own reflect.Type, schema protoreflect.MessageDescriptor)
	check = func(own reflect.Type, schema protoreflect.MessageDescriptor) {
		if seen[schema.FullName()] {
			return
		}
		seen[schema.FullName()] = true
		for i, f := range fieldsOf(own) {
			want, got := schema.Fields().ByNumber(f.number), own.Field(i)
			require.NotNil(t, want, got.Name)
			require.Equal(t, strings.ReplaceAll(string(want.Name()), "_", ""), strings.ToLower(got.Name))
			require.Equal(t, want.IsPacked(), f.packed, got.Name)
			require.Equal(t, want.ContainingOneof() != nil, f.oneof, got.Name)
			if item := got.Type.Elem(); want.Message() != nil && want.IsList() {
				check(item.Elem(), want.Message())
			} else if want.Message() != nil {
				check(item, want.Message())
			}
		}
	}
	for _, root := range roots {
		check(root.own, root.reference.ProtoReflect().Descriptor())
	}
	for name, code := range onnxpb.TensorProto_DataType_value {
		require.EqualValues(t, code, DataTypeNamed(name))
	}
	for code, name := range onnxpb.AttributeProto_AttributeType_name {
		require.Equal(t, name, AttributeType(code).String())
	}
	require.EqualValues(t, onnxpb.Version_IR_VERSION, IRVersion)
}

// fill gives some fields of a value, or the value itself, random contents.
func fill(r *rand.Rand, v reflect.Value, depth int) {
	switch v.Kind() {
	case reflect.Struct:
		for i, f := range fieldsOf(v.Type()) {
			if r.IntN(depth+2) < 2 && (!f.oneof || v.IsZero()) {
				fill(r, v.Field(i), depth+1)
			}
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(r, v.Elem(), depth+1)
	case reflect.Slice:
		n := 1 + r.IntN(3)
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		for i := range n {
			fill(r, v.Index(i), depth)
		}
	case reflect.String:
		v.SetString("text"[r.IntN(5):])
	case reflect.Int32, reflect.Int64:
		v.SetInt(int64(r.Uint64()) >> r.IntN(64))
	case reflect.Uint8, reflect.Uint64:
		v.SetUint(r.Uint64() >> r.IntN(64))
	default:
		v.SetFloat(r.NormFloat64())
	}
}

func TestAgainstTheProtobufRuntime(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	decode := func(own reflect.Type, data []byte) (any, error) {
		x := reflect.New(own).Interface()
		return x, Decoder{}.Decode(data, x)
	}
	for _, root := range roots {
		var previous []byte
		for range 100 {
			x := reflect.New(root.own)
			fill(r, x.Elem(), 0)
			data := Encode(x.Interface())
			require.Len(t, data, Size(x.Interface()))
			again, err := decode(root.own, data)
			require.NoError(t, err)
			require.Equal(t, x.Interface(), again)

			// Two messages in a row are merged.
			damaged := slices.Concat(data, []byte{0})
			damaged[r.IntN(len(damaged))] = byte(r.Uint32())
			for _, file := range [][]byte{data, slices.Concat(previous, data), data[:r.IntN(len(data)+1)], damaged[:len(data)]} {
				got, err := decode(root.own, file)
				if proto.Unmarshal(file, root.reference) != nil {
					// Damage goes unseen within a field that is not read.
					require.True(t, err != nil || bytes.HasPrefix(damaged, file), "%x", file)
					continue
				}
				require.NoError(t, err)
				canonical, err := proto.Marshal(root.reference)
				require.NoError(t, err)
				want, err := decode(root.own, canonical)
				require.NoError(t, err)
				require.Equal(t, Encode(want), Encode(got))
			}
			previous = data
		}
	}
}

func TestNumbersMayBePackedOrNot(t *testing.T) {
	var x TensorProto
	require.NoError(t, Decoder{}.Decode([]byte("\x08\x01\x0a\x02\x02\x03\x08\x04\x25\x00\x00\x80\x3f"), &x))
	require.Equal(t, TensorProto{Dims: []int64{1, 2, 3, 4}, FloatData: []float32{1}}, x)
	require.Error(t, Decoder{}.Decode([]byte("\x22\x03abc"), &x))
}
