package datafile

import (
	"archive/zip"
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"

	"codeberg.org/sbinet/npyio/npy"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/tensor"
)

func npyFile(descr, fortran, shape, body string) string {
	return string(numpyHeader(fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': (%s), }", descr, fortran, shape))) + body
}

func saved(t *tensor.Tensor) string {
	var file strings.Builder
	return must(&file, WriteNPY(&file, t)).String()
}

// versioned has the bytes "ab" under a header of a version.
func versioned(major byte, dictionary string) string {
	length := string([]byte{byte(len(dictionary)), 0, 0, 0})
	return npyMagic + string([]byte{major, 0}) + length[:2*min(major, 2)] + dictionary + "ab"
}

var column = shaped([]uint8("ab"), 2, 1)

var npyCases = []readCase{
	{"no last comma", versioned(1, "{'descr': '|u1', 'fortran_order': False, 'shape': (2, 1)}\n"), nil, column, ""},
	{"any order and quotes", versioned(2, `{"shape":(2,1,),"fortran_order":False,"descr":"u1"}`), nil, column, ""},
	{"version 3", versioned(3, "{ 'descr' : '|u1' ,\n'fortran_order': False, 'shape': ( 2 , 1 ), }  \n"), nil, column, ""},
	{"Python 2", versioned(1, "{'descr': '|u1', 'fortran_order': False, 'shape': (2L, 1L), }"), nil, column, ""},
	{"later version", versioned(4, "{}"), nil, nil, "version 4.0"},
	{"key twice", versioned(1, "{'descr': '|u1', 'shape': (2,), 'shape': (2,)}"), nil, nil, "malformed"},
	{"further key", versioned(1, "{'descr': '|u1', 'fortran_order': False, 'shape': (2,), 'a': True}"), nil, nil, "malformed"},
	{"negative size", versioned(1, "{'descr': '|u1', 'fortran_order': False, 'shape': (-2, -1)}"), nil, nil, "impossible shape"},
	{"records", versioned(3, "{'descr': [('é', '|u1')], 'fortran_order': False, 'shape': (2,)}"), nil, nil, "named fields"},
	{"Fortran order", npyFile("|u1", "True", "2, 3, 2", "agciekbhdjfl"), nil, shaped([]uint8("abcdefghijkl"), 2, 3, 2), ""},
	{"big-endian", npyFile(">i2", "False", "2,", "\x01\x02\xff\xfe"), nil, tensor.Vector[int16](258, -2), ""},
	{"big-endian complex", npyFile(">c8", "False", "", "\x3f\x80\x00\x00\x40\x00\x00\x00"), nil, tensor.Scalar[complex64](1 + 2i), ""},
	{"float16", npyFile("<f2", "False", "1,", "\x00\x3e"), floats("1"), tensor.Vector[float32](1.5), "float16 to float32"},
	{"bool", npyFile("|b1", "False", "2,", "\x02\x00"), nil, tensor.Vector(true, false), ""},
	{"unicode", npyFile(">U2", "False", "1,", "\x00\x00\x00\xe9\x00\x00\x00\x00"), nil, tensor.Vector("é"), ""},
	{"bytes", npyFile("|S2", "False", "2,", "a\x00bc"), nil, tensor.Vector("a", "bc"), ""},
	{"float64", saved(tensor.Vector(0.1, math.Inf(1))), floats("2"), tensor.Vector(0.1, float32(math.Inf(1))), "float64 to float32"},
	{"int64", saved(tensor.Vector[int64](-128, 127)), declared(tensor.Int8, "2"), tensor.Vector[int8](-128, 127), "int64 to int8"},
	{"complex128", saved(tensor.Scalar(1 + 2i)), declared(tensor.Complex64, ""), tensor.Scalar[complex64](1 + 2i), "to complex64"},
	{"whole floats", saved(tensor.Vector(3.0, 1<<63)), declared(tensor.Uint64, "2"), tensor.Vector[uint64](3, 1<<63), "to uint64"},
	{"fraction", saved(tensor.Vector(1, 2.5)), declared(tensor.Int64, "2"), nil, "element 1: 2.5 is not a whole number"},
	{"NaN", saved(tensor.Scalar(math.NaN())), declared(tensor.Int64, ""), nil, "NaN is not a whole number"},
	{"too large", saved(tensor.Scalar[int64](1 << 31)), declared(tensor.Int32, ""), nil, "2147483648 does not fit in int32"},
	{"negative", saved(tensor.Scalar[int64](-1)), declared(tensor.Uint64, ""), nil, "-1 does not fit in uint64"},
	{"past int64", saved(tensor.Scalar[uint64](1 << 63)), declared(tensor.Int64, ""), nil, "does not fit in int64"},
	{"overflow", saved(tensor.Scalar(1e6)), declared(tensor.Float16, ""), nil, "does not fit in float16"},
	{"strings for numbers", saved(tensor.Scalar("1")), floats(""), nil, "the data is string"},
	{"objects", npyFile("|O", "False", "1,", "."), nil, nil, "unsupported"},
	{"claims much data", npyFile("<f4", "False", "4294967296, 4294967296", ""), nil, nil, "but the file holds 0"},
	{"claims a long header", "\x93NUMPY\x02\x00\xff\xff\xff\xff", nil, nil, "longer than the file"},
	{"malformed header", "\x93NUMPY\x01\x00\x02\x00{}", nil, nil, "malformed"},
	{"another format", "1,2,3,4,5,6,7,8", nil, nil, "not a NumPy file"},
}

// archive holds, under each name, the name's length.
func archive(names ...string) string {
	var file strings.Builder
	w := zip.NewWriter(&file)
	for _, name := range names {
		must(must(w.Create(name + ".npy")).Write([]byte(saved(tensor.Scalar(int64(len(name)))))))
	}
	return must(&file, w.Close()).String()
}

func boastfulArchive() string {
	var file strings.Builder
	w := zip.NewWriter(&file)
	must(w.CreateRaw(&zip.FileHeader{Name: "x.npy", UncompressedSize64: 1 << 30}))
	return must(&file, w.Close()).String()
}

var npzCases = []readCase{
	{"by name", archive("other", "x"), nil, tensor.Scalar[int64](1), ""},
	{"only member", archive("arr_0"), nil, tensor.Scalar[int64](5), `the only member, "arr_0"`},
	{"ambiguous", archive("one", "two"), nil, nil, `it has ["one" "two"]`},
	{"claims much data", boastfulArchive(), nil, nil, "more than the file can hold"},
}

func TestNPY(t *testing.T) { checkFiles(t, "a.npy", Media{}, npyCases) }
func TestNPZ(t *testing.T) { checkFiles(t, "a.npz", Media{}, npzCases) }
func FuzzNPY(f *testing.F) { fuzz(f, "a.npy", npyCases) }
func FuzzNPZ(f *testing.F) { fuzz(f, "a.npz", npzCases) }

func TestWriteNPYKeepsEveryRealValue(t *testing.T) {
	widened := map[tensor.DType]tensor.DType{
		tensor.BFloat16: tensor.Float32, tensor.Float8E5M2: tensor.Float32, tensor.Float4E2M1: tensor.Float32,
		tensor.Int4: tensor.Int8, tensor.Uint2: tensor.Uint8,
	}
	for _, dtype := range numpyTypes {
		if isReal(dtype) {
			widened[dtype] = dtype
		}
	}
	for from, to := range widened {
		original := must(tensor.FromInt64s(from, []int64{-2, 0, 1}, 3, 1))
		got := must(decodeNPY([]byte(saved(original))))
		assert.Equal(t, to.String()+"[3 1]", got.String())
		assert.Equal(t, original.Float64s(), got.Float64s(), from)
	}
}

func TestWriteNPYStrings(t *testing.T) {
	original := tensor.Vector("héllo", "", "日本")
	assert.Equal(t, original, must(decodeNPY([]byte(saved(original)))))
}

func TestAnotherReaderAgreesWithWriteNPY(t *testing.T) {
	file := bytes.NewBufferString(saved(square))
	assert.Equal(t, 128+16, file.Len())
	r := must(npy.NewReader(file))
	var values []float32
	require.NoError(t, r.Read(&values))
	assert.Equal(t, []int{2, 2}, r.Header.Descr.Shape)
	assert.Equal(t, []float32{1.5, 2, -3, 4}, values)
}
