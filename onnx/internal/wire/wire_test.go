package wire

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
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

			require.NoError(t, proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(data, root.reference))
			written, err := proto.Marshal(root.reference)
			require.NoError(t, err)
			require.True(t, bytes.Equal(written, data), "%x is written as %x", written, data)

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

func TestRulesOfTheEncoding(t *testing.T) {
	tensorOf := func(code int32, dims ...*Dimension) *TypeProto {
		x := &TensorType{ElemType: &code}
		if dims != nil {
			x.Shape = &TensorShapeProto{Dim: dims}
		}
		return &TypeProto{TensorType: x}
	}
	const float, double, sequence = "\x0a\x02\x08\x01", "\x0a\x02\x08\x0b", "\x22\x00"
	const shaped = "\x0a\x09\x12\x07\x0a\x05\x08\x03\x12\x01n" // a size of 3, and then of "n"
	// A nil result stands for a refusal.
	for name, c := range map[string]struct {
		data string
		want *TypeProto
	}{
		"the last number wins":         {float + double, tensorOf(11)},
		"messages merge":               {float + shaped, tensorOf(1, &Dimension{DimParam: new("n")})},
		"a oneof forgets":              {shaped + sequence + float, tensorOf(1)},
		"an int32 is cut from 64 bits": {"\x0a\x06\x08\x81\x80\x80\x80\x10", tensorOf(1)},
		"a tag need not be short":      {"\x8a\x00\x02\x08\x01", tensorOf(1)},
		"unknown fields":               {"\x78\x01\x79abcdefgh\x7a\x01a\x7dabcd" + float, tensorOf(1)},
		"a group hides its fields":     {float + "\x7b" + double + "\x73\x74\x7c", tensorOf(1)},
		"another encoding is unknown":  {float + "\x20\x01\x23\x24", tensorOf(1)},
		"the largest field":            {"\xf8\xff\xff\xff\x0f\x00" + float, tensorOf(1)},
		"too large a field":            {"\x80\x80\x80\x80\x10\x00", nil},
		"field 0":                      {"\x00\x00", nil},
		"encoding 6":                   {"\x7e", nil},
		"an open group":                {"\x7b" + float, nil},
		"the end of another group":     {"\x7b\x74", nil},
		"the end of no group":          {"\x7c", nil},
		"a number beyond 64 bits":      {"\x78" + strings.Repeat("\xff", 9) + "\x02", nil},
		"a cut message":                {float[:3], nil},
		"a cut number":                 {"\x0a\x02\x08\x81\x01", nil},
		"a huge length":                {"\x0a" + strings.Repeat("\xff", 9) + "\x01", nil},
	} {
		got := &TypeProto{}
		err := Decoder{}.Decode([]byte(c.data), got)
		require.Equal(t, c.want == nil, err != nil, "%s: %v", name, err)
		require.Equal(t, c.want == nil, proto.Unmarshal([]byte(c.data), &onnxpb.TypeProto{}) != nil, name)
		if c.want != nil {
			require.Equal(t, c.want, got, name)
		}
	}
}

func TestNestingIsBounded(t *testing.T) {
	const sequenceValues, unknown = 5, 15
	var data []byte
	for depth := 1; depth <= maxDepth+1; depth++ {
		data = protowire.AppendBytes(protowire.AppendTag(nil, sequenceValues, protowire.BytesType), data)
		if depth == maxDepth {
			require.NoError(t, Decoder{}.Decode(data, &SequenceProto{}))
		}
	}
	require.ErrorContains(t, Decoder{}.Decode(data, &SequenceProto{}), "nested too deep")
	groups := func(encoding protowire.Type) []byte {
		return bytes.Repeat(protowire.AppendTag(nil, unknown, encoding), 2*maxDepth)
	}
	require.Error(t, Decoder{}.Decode(slices.Concat(groups(protowire.StartGroupType), groups(protowire.EndGroupType)), &SequenceProto{}))
}
