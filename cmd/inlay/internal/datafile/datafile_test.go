package datafile

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

// declared describes a tensor whose shape is spelled as in "batch 3".
func declared(dtype tensor.DType, shape string) *ir.Info {
	dims := ir.Shape{}
	for field := range strings.FieldsSeq(shape) {
		d := ir.Symbol(field)
		if n, err := strconv.Atoi(field); err == nil {
			d = ir.Int(n)
		}
		dims = append(dims, d)
	}
	return ir.TensorInfo(dtype, dims)
}

func floats(shape string) *ir.Info { return declared(tensor.Float32, shape) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func shaped[T tensor.Element](values []T, shape ...int) *tensor.Tensor {
	return must(tensor.New(values, shape...))
}

// A readCase expects a value, with a note if says is set, or else an error that says it.
type readCase struct {
	name, data string
	info       *ir.Info
	want       tensor.Value
	says       string
}

func (c readCase) check(t *testing.T, got tensor.Value, notes []string, err error) {
	if c.want == nil {
		require.ErrorContains(t, err, c.says)
		return
	}
	require.NoError(t, err)
	assert.Equal(t, c.want.String(), got.String())
	assert.Equal(t, must(onnx.MarshalValue("", c.want)), must(onnx.MarshalValue("", got)))
	if c.says == "" {
		assert.Empty(t, notes)
	}
	assert.Contains(t, strings.Join(notes, "\n"), c.says)
}

func checkFiles(t *testing.T, file string, options Media, cases []readCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			got, notes, err := Decode(file, []byte(c.data), Want{"x", c.info}, options)
			c.check(t, got, notes, err)
		})
	}
}

// fuzz checks that whatever a format accepts has the declared type and shape.
func fuzz(f *testing.F, file string, cases []readCase) {
	infos := []*ir.Info{floats("n m"), declared(tensor.Int8, "n 2 2"), declared(tensor.String, "n"), declared(tensor.Uint8, "n 3 2 2")}
	for _, c := range cases {
		f.Add([]byte(c.data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, info := range infos {
			if v, _, err := Decode(file, data, Want{"x", info}, Media{}); err == nil {
				require.Equal(t, info.DType, v.(*tensor.Tensor).DType())
				require.True(t, fits(v.(*tensor.Tensor).Shape(), info.Shape), "%v for %v", v, info)
			}
		}
	})
}

func TestArguments(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, WriteFile("[1].JSON", []byte("[5]")))
	require.NoError(t, WriteFile("x.xlsx", nil))
	for _, c := range []readCase{
		{"scalar", "16000", declared(tensor.Int64, ""), tensor.Scalar[int64](16000), ""},
		{"scalar for a vector", "16000", declared(tensor.Int64, "1"), tensor.Vector[int64](16000), ""},
		{"array", "[1,2,3]", floats("batch n"), shaped([]float32{1, 2, 3}, 1, 3), "reshaped [3] to [1 3]"},
		{"list", "-.5, 2", floats("2"), tensor.Vector[float32](-0.5, 2), ""},
		{"truth", "True", declared(tensor.Bool, ""), tensor.Scalar(true), ""},
		{"text", `"a,b"`, declared(tensor.String, "1"), tensor.Vector("a,b"), ""},
		{"undeclared", "2", nil, tensor.Scalar[float32](2), "read as float32"},
		{"file named like an array", "[1].JSON", floats("1"), tensor.Vector[float32](5), ""},
		{"mistyped file", "1.nyp", floats("1"), nil, `file "1.nyp" does not exist`},
		{"bare word", "hello", declared(tensor.String, "1"), nil, "double quotes"},
		{"open array", "[1,2", floats("2"), nil, "ends too soon"},
		{"unknown format", "x.xlsx", floats("2"), nil, "x.xlsx: the name must end in"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, notes, err := Read(c.data, Want{"x", c.info}, Media{})
			c.check(t, got, notes, err)
		})
	}
}

func TestProtobuf(t *testing.T) {
	sequence := tensor.Sequence{tensor.Vector[int32](1, 2)}
	checkFiles(t, "a.pb", Media{}, []readCase{
		{"sequence", string(must(onnx.MarshalValue("x", sequence))), &ir.Info{Kind: ir.KindSequence}, sequence, ""},
		{"damaged", "\xff", floats("1"), nil, "a.pb: "},
	})
}

func TestReshape(t *testing.T) {
	for _, c := range []struct {
		from     []int
		declared string
		want     []int
		says     string
	}{
		{[]int{8, 8}, "n 1 8 8", []int{1, 1, 8, 8}, ""},
		{[]int{5, 8, 8}, "n 1 8 8", []int{5, 1, 8, 8}, ""},
		{[]int{8, 8}, "n 8 8 1", []int{1, 8, 8, 1}, ""},
		{[]int{5}, "n 1", []int{5, 1}, ""},
		{[]int{5, 1}, "n", []int{5}, ""},
		{[]int{5, 64}, "n 1 8 8", []int{5, 1, 8, 8}, ""},
		{[]int{64, 1}, "n 8 8", []int{1, 8, 8}, ""},
		{[]int{6}, "2 3", []int{2, 3}, ""},
		{[]int{3, 2}, "2 3", nil, "shape [3 2], but the model wants [2 3]"},
		{[]int{8, 8, 3}, "n 3 8 8", nil, "the model wants"},
		{[]int{5}, "a b 1", nil, "more than one way"},
	} {
		got, err := new(reader).reshape(must(tensor.Zeros(tensor.Float32, c.from...)), floats(c.declared))
		if c.want == nil {
			assert.ErrorContains(t, err, c.says)
		} else if assert.NoError(t, err) {
			assert.Equal(t, c.want, got.Shape())
		}
	}
}

func TestWriteFileLeavesNothingHalfDone(t *testing.T) {
	dir := t.TempDir()
	file, folder := filepath.Join(dir, "file"), filepath.Join(dir, "folder")
	require.NoError(t, WriteFile(file, []byte("longer")))
	require.NoError(t, WriteFile(file, []byte("new")))
	assert.Equal(t, "new", string(must(os.ReadFile(file))))

	require.NoError(t, os.Mkdir(folder, 0o777))
	assert.ErrorContains(t, WriteFile(folder, []byte("new")), folder)
	assert.Len(t, must(os.ReadDir(dir)), 2)
}
