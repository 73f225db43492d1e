package protocol

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	o "github.com/inlay/inlay/internal/tensortest"
	pb "github.com/inlay/inlay/serve/internal/inferencepb"
	"github.com/inlay/inlay/tensor"
)

func body(datatype, shape, data string) []byte {
	return fmt.Appendf(nil, `{"inputs":[{"name":"x","datatype":%q,"shape":%s,"data":%s}]}`, datatype, shape, data)
}

func TestReadsJSON(t *testing.T) {
	inf, wide := math.Inf(1), o.Dims(2, 2)
	for _, c := range []struct {
		datatype, shape, data string
		want                  *tensor.Tensor
	}{
		{"FP32", "[2,2]", "[1, 2.5,\n-3e2 ,0.1]", o.F32(wide, 1, 2.5, -300, 0.1)},
		{"FP32", "[2,2]", "[ [1,2] , [3,4] ]", o.F32(wide, 1, 2, 3, 4)},
		{"FP32", "[1,2,2]", "[[1,2,3,4]]", o.F32(o.Dims(1, 2, 2), 1, 2, 3, 4)},
		{"FP32", "[]", "7", tensor.Scalar[float32](7)},
		{"FP32", "[]", "[7]", tensor.Scalar[float32](7)},
		{"FP32", "[2,0]", "[[],[]]", o.F32(o.Dims(2, 0))},
		{"FP64", "[4]", `[Infinity,-Infinity,"Infinity","-Infinity"]`, tensor.Vector(inf, -inf, inf, -inf)},
		{"FP16", "[2]", "[0.5,65504]", o.Of(tensor.Float16, o.Dims(2), 0.5, 65504)},
		{"INT64", "[4]", `[9007199254740993,-9223372036854775808,"9223372036854775807",3.0]`, tensor.Vector[int64](1<<53+1, math.MinInt64, math.MaxInt64, 3)},
		{"UINT64", "[1]", "[18446744073709551615]", tensor.Vector[uint64](math.MaxUint64)},
		{"INT8", "[2]", "[-128,127]", tensor.Vector[int8](-128, 127)},
		{"BOOL", "[3]", "[true,false,1]", tensor.Vector(true, false, true)},
		{"BYTES", "[4]", `["NaN, ]","\"é\\","","data"]`, tensor.Vector("NaN, ]", `"é\`, "", "data")},
	} {
		r, err := DecodeREST(append([]byte("\ufeff"), body(c.datatype, c.shape, c.data)...), "")
		require.NoError(t, err, c.data)
		requireSame(t, c.want, r.Inputs["x"])
	}
	r, err := DecodeREST(body("FP32", "[3]", `[NaN,null,"NaN"]`), "")
	require.NoError(t, err)
	require.Equal(t, "[NaN NaN NaN]", fmt.Sprint(r.Inputs["x"].Float64s()))
}

func requireSame(t *testing.T, want, got *tensor.Tensor) {
	t.Helper()
	require.Equal(t, want.String(), got.String())
	require.True(t, bytes.Equal(rawOf(want), rawOf(got)), "%v has %x, not %x", got, rawOf(got), rawOf(want))
}

func TestRefusesJSON(t *testing.T) {
	binary := func(size string) string {
		return `{"inputs":[{"name":"x","datatype":"BYTES","shape":[1],"parameters":{"binary_data_size":` + size + `}}]}`
	}
	for _, c := range []struct{ header, binary, want string }{
		{string(body("FP32", "[3]", "[1,2]")), "", `input "x": the shape [3] holds 3 elements, but the data has 2`},
		{string(body("FP32", "[1]", "[1,2]")), "", "the data has more"},
		{string(body("FP32", "[3,2]", "[[1,2,3],[4,5,6]]")), "", "neither flat nor nested"},
		{string(body("FP32", "[2,2]", "[[1,2],3,4]")), "", "neither flat nor nested"},
		{string(body("FP32", "[1]", "[1e39]")), "", "element 0, 1e39, is not a value of FP32"},
		{string(body("FP64", "[1]", "[-1e400]")), "", "-1e400, is not a value of FP64"},
		{`{"inputs":[{"name":"` + strings.Repeat("n", longestName+1) + `"}]}`, "", "a name of more than 4096 bytes"},
		{`{"inputs":[],"outputs":[{}]}`, "", "output 0 has no name"},
		{string(body("FP32", "[1]", `[{"a":[1]}]`)), "", "is not a value of FP32"},
		{string(body("FP16", "[1]", "[70000]")), "", "is not a value of FP16"},
		{string(body("INT8", "[2]", "[1,128]")), "", "element 1, 128, is not"},
		{string(body("INT32", "[1]", "[1.5]")), "", "1.5, is not"},
		{string(body("UINT8", "[1]", "[-1]")), "", "-1, is not"},
		{string(body("BOOL", "[1]", "[2]")), "", "2, is not"},
		{string(body("BYTES", "[1]", "[NaN]")), "", "is not a value of BYTES"},
		{string(body("float", "[1]", "[1]")), "", `input "x": the datatype "float" is not one of BF16, BOOL`},
		{string(body("FP32", "[-1]", "[1]")), "", "negative size"},
		{string(body("FP32", "[65536,65536]", "[1]")), "", "too many elements"},
		{string(body("FP32", "null", "[1]")), "", "it has no shape"},
		{string(body("FP32", `"1"`, "[1]")), "", "inputs.shape cannot be a JSON string"},
		{string(body("FP32", "[1]", "null")), "", "either data or"},
		{string(body("FP32", "[1]", strings.Repeat("[", 100))), "", "nested more than 64"},
		{`{"inputs":[` + strings.Repeat("null,", mostParts+1) + `null]}`, "", "more than 16384 values"},
		{`{"data":[1],"inputs":[` + strings.Repeat("0,", mostParts+1) + `0]}`, "", "more than 16384 values"},
		{`{"instances":[]}`, "", `has no "inputs"`},
		{"{\"id\":\"\xff\"}", "", "not UTF-8"},
		{"NaNaN", "", "not JSON"},
		{`{"inputs":`, "", "not JSON at byte 10"},
		{binary("9"), "abc", "3 bytes are left"},
		{binary("-1"), "abc", "3 bytes are left"},
		{binary("5"), "\x02\x00\x00\x00a", "element 0 runs past the end"},
		{binary("4"), "\x00\x00\x00\x00a", "ends with 1 bytes"},
		{binary("8"), "\x00\x00\x00\x00\x00\x00\x00\x00", "the data has more"},
	} {
		_, err := DecodeREST([]byte(c.header+c.binary), strconv.Itoa(len(c.header)))
		require.Equal(t, codes.InvalidArgument, status.Code(err), c.want)
		require.Contains(t, status.Convert(err).Message(), c.want)
	}
	_, err := DecodeREST([]byte(`{"inputs":[],"outputs":[{"name":"y","parameters":{"classification":3}}]}`), "")
	require.Equal(t, codes.Unimplemented, status.Code(err))
	_, err = DecodeREST([]byte("{}"), "3")
	require.ErrorContains(t, err, "the body has 2 bytes")
}

func TestDataDoesNotCountAsParts(t *testing.T) {
	rows := 2 * mostParts
	r, err := DecodeREST(body("UINT8", fmt.Sprintf("[%d,2]", rows), "["+strings.Repeat("[1,2],", rows-1)+"[1,2]]"), "")
	require.NoError(t, err)
	require.Equal(t, 2*rows, r.Inputs["x"].Len())
}

// requireRoundTrip sends a tensor back through each form, since a response's outputs are written as a request's inputs are.
func requireRoundTrip(t *testing.T, sent *tensor.Tensor, asJSON bool) {
	response := &Response{Outputs: []Output{{"x", sent}}}
	header, binary, err := (&Request{binaryByDefault: !asJSON}).EncodeREST(response)
	require.NoError(t, err)
	require.True(t, json.Valid(header))
	header = bytes.Replace(header, []byte(`"outputs"`), []byte(`"inputs"`), 1)
	r, err := DecodeREST(bytes.Join(append([][]byte{header}, binary...), nil), strconv.Itoa(len(header)))
	require.NoError(t, err)
	requireSame(t, sent, r.Inputs["x"])

	message := r.EncodeGRPC(response)
	r, err = DecodeGRPC(&pb.InferRequest{Inputs: message.Outputs, RawInputContents: message.RawOutputContents})
	require.NoError(t, err)
	requireSame(t, sent, r.Inputs["x"])
}

func TestEveryDatatypeComesBack(t *testing.T) {
	tensors := []*tensor.Tensor{
		tensor.Vector("", "a\x00<é>"), o.Shaped[string](o.Dims(0)), tensor.Scalar[uint64](math.MaxUint64), tensor.Vector[int64](1<<53 + 1),
		tensor.Vector(math.NaN(), math.Inf(-1), math.Copysign(0, -1), math.SmallestNonzeroFloat64, math.MaxFloat64),
		tensor.Vector[float32](math.MaxFloat32, math.SmallestNonzeroFloat32),
	}
	for _, dtype := range dtypes {
		if dtype != tensor.String {
			tensors = append(tensors, o.Random(1, dtype, 3, 5), o.Random(1, dtype, 0, 5))
		}
	}
	for _, sent := range tensors {
		requireRoundTrip(t, sent, true)
		requireRoundTrip(t, sent, false)
	}
	_, _, err := new(Request).EncodeREST(&Response{Outputs: []Output{{"y", tensor.Vector("\xff")}}})
	require.ErrorContains(t, err, `output "y": element 0 is not UTF-8`)
}

func typed(datatype string, size int64, contents *pb.Contents) *pb.InferRequest {
	return &pb.InferRequest{Inputs: []*pb.Tensor{{Name: "x", Datatype: datatype, Shape: []int64{size}, Contents: contents}}}
}

func TestFloat32IsExactToAReaderOfFloat64(t *testing.T) {
	// Its shortest digits, 7.038531e-26, round twice to its neighbour.
	awkward := math.Float32frombits(0x15ae43fd)
	text, err := jsonOf(tensor.Vector(0.1, awkward, -awkward))
	require.NoError(t, err)
	require.Equal(t, "[0.1,7.038530691851209e-26,-7.038530691851209e-26]", string(text))
}

func TestTypedContents(t *testing.T) {
	r, err := DecodeGRPC(typed("INT16", 2, &pb.Contents{IntContents: []int32{-32768, 5}}))
	require.NoError(t, err)
	requireSame(t, tensor.Vector[int16](-32768, 5), r.Inputs["x"])

	both := typed("BOOL", 1, &pb.Contents{BoolContents: []bool{true}})
	both.RawInputContents = [][]byte{{1}}
	raw := typed("BOOL", 1, nil)
	raw.RawInputContents = [][]byte{{2}}
	for want, message := range map[string]*pb.InferRequest{
		"256, is not a value of UINT8": typed("UINT8", 1, &pb.Contents{UintContents: []uint32{256}}),
		"belong in fp32_contents":      typed("FP32", 1, &pb.Contents{Fp64Contents: []float64{1}}),
		"the contents have 0":          typed("FP32", 1, nil),
		"only in raw_input_contents":   typed("FP16", 1, &pb.Contents{Fp32Contents: []float32{1}}),
		"has both":                     both,
		"must be 0 or 1":               raw,
		"raw_input_contents for 1":     {RawInputContents: [][]byte{{}}},
	} {
		_, err := DecodeGRPC(message)
		require.ErrorContains(t, err, want)
	}
}

func TestAMessageIsCountedBeforeItIsDecoded(t *testing.T) {
	unmarshal := func(inputs ...*pb.Tensor) error {
		data, err := proto.Marshal(&pb.InferRequest{Inputs: inputs})
		require.NoError(t, err)
		_, err = UnmarshalGRPC(data)
		return err
	}
	require.NoError(t, unmarshal(&pb.Tensor{Contents: &pb.Contents{IntContents: make([]int32, 2*mostStrings), BytesContents: make([][]byte, 2*mostParts)}}))
	require.ErrorContains(t, unmarshal(make([]*pb.Tensor, mostParts+1)...), "more than 16384")
	require.ErrorContains(t, unmarshal(&pb.Tensor{Shape: make([]int64, mostParts+1)}), "more than 16384")
	require.ErrorContains(t, unmarshal(&pb.Tensor{Contents: &pb.Contents{BytesContents: make([][]byte, mostStrings+1)}}), "send them in raw_input_contents")
}

// requireSound holds a decoder to a status for what it refuses, and to tensors that can be written again.
func requireSound(t *testing.T, r *Request, err error) {
	if err != nil {
		require.Contains(t, []codes.Code{codes.InvalidArgument, codes.Unimplemented}, status.Code(err))
		return
	}
	for _, input := range r.Inputs {
		requireRoundTrip(t, input, false)
	}
}

func FuzzREST(f *testing.F) {
	f.Add(body("FP32", "[2,2]", `[[1,NaN],[-Infinity,"3"]]`), []byte{})
	f.Add(body("BYTES", "[2]", `["a","\u00e9\""]`), []byte{})
	f.Add(body("INT16", "[]", `3`), []byte{})
	f.Add([]byte(`{"id":"a","parameters":{"binary_data_output":true},"outputs":[{"name":"y"}],"inputs":[{"name":"x","datatype":"BYTES","shape":[1],"parameters":{"binary_data_size":5}}]}`), []byte("\x01\x00\x00\x00a"))
	f.Fuzz(func(t *testing.T, header, binary []byte) {
		r, err := DecodeREST(bytes.Join([][]byte{header, binary}, nil), strconv.Itoa(len(header)))
		requireSound(t, r, err)
	})
}

func FuzzGRPC(f *testing.F) {
	raw := typed("BYTES", 1, nil)
	raw.RawInputContents = [][]byte{[]byte("\x01\x00\x00\x00a")}
	raw.Outputs = []*pb.InferRequest_Output{{Name: "y", Parameters: map[string]*pb.Parameter{"p": {}}}}
	for _, message := range []*pb.InferRequest{raw, typed("INT8", 2, &pb.Contents{IntContents: []int32{1, -2}}), typed("FP64", 1, &pb.Contents{Fp64Contents: []float64{1}})} {
		data, err := proto.Marshal(message)
		require.NoError(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var r *Request
		message, err := UnmarshalGRPC(data)
		if err == nil {
			r, err = DecodeGRPC(message)
		}
		requireSound(t, r, err)
	})
}
