package datafile

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

var (
	square = shaped([]float32{1.5, 2, -3, 4}, 2, 2)
	matrix = floats("n m")
	texts  = declared(tensor.String, "n m")
)

var jsonCases = []readCase{
	{"nested", "\ufeff[[1.5, 2],\r\n [-3, 4e0]]\r\n", matrix, square, ""},
	{"by name", `{"y": 1, "x": [[1.5,2],[-3,4]]}`, matrix, square, ""},
	{"exact int64", "[9007199254740993, -9223372036854775808, 9.007199254740993e15]", declared(tensor.Int64, "n"),
		tensor.Vector[int64](1<<53+1, math.MinInt64, 1<<53+1), ""},
	{"exact uint64", "18446744073709551615", declared(tensor.Uint64, ""), tensor.Scalar[uint64](math.MaxUint64), ""},
	{"strings", `["é", ""]`, declared(tensor.String, "n"), tensor.Vector("é", ""), ""},
	{"bools", "[true, false, 1]", declared(tensor.Bool, "n"), tensor.Vector(true, false, true), ""},
	{"empty", "[[],[]]", matrix, shaped([]float32{}, 2, 0), ""},
	{"sequence", "[[1],[2,3]]", &ir.Info{Kind: ir.KindSequence, Item: floats("n")},
		tensor.Sequence{tensor.Vector[float32](1), tensor.Vector[float32](2, 3)}, ""},
	{"map", `{"7": 0.5}`, &ir.Info{Kind: ir.KindMap, DType: tensor.Int64, Item: floats("")},
		tensor.Map{Keys: tensor.Vector[int64](7), Values: tensor.Vector[float32](0.5)}, ""},
	{"absent", "null", &ir.Info{Kind: ir.KindOptional, Item: matrix}, tensor.Optional{}, ""},
	{"ragged", "[[1,2],[3]]", matrix, nil, "index [1]: expected an array of length 2"},
	{"null", "[[1,2],[3,null]]", matrix, nil, "index [1 1]: expected a number"},
	{"fraction", "[1, 2.5]", declared(tensor.Int32, "n"), nil, `index [1]: "2.5" is not a whole number`},
	{"too large", "[128]", declared(tensor.Int8, "n"), nil, "fits in int8"},
	{"past int64", "[9223372036854775808]", declared(tensor.Int64, "n"), nil, "fits in int64"},
	{"overflow", "[1e39]", floats("n"), nil, "does not fit in float32"},
	{"syntax", "[1,\n2,\n]", matrix, nil, "line 3"},
	{"two values", "[1]\n[2]", matrix, nil, "more follows"},
	{"wrong names", `{"one":1,"two":2}`, matrix, nil, `no member is named "x"; it has ["one" "two"]`},
}

var tableCases = []readCase{
	{"plain", "1.5,2\n-3,4", matrix, square, ""},
	{"spreadsheet", "\ufeffa,\"b; c\",\r\n1.5,2,\r\n\r\n,,\r\n-3, \"4\",\r\n", matrix, square, "skipped the header"},
	{"title", "Run of 2024\n\na;b\n1.5;2\n-3;4\n", matrix, square, "ends on line 3"},
	{"stated delimiter", "sep=;\n1.5;2\n-3;4\n", matrix, square, ""},
	{"tabs", "1.5\t2\r-3\t4\r", matrix, square, ""},
	{"savetxt", "# a b\n1.5e+00  2.0e+00\n-3.0e+00 4.0e+00\n", matrix, square, "header"},
	{"decimal commas", "1,5;2\n-3;4\n", matrix, square, "decimal marks"},
	{"UTF-16", "\xff\xfe1\x00\t\x002\x00", declared(tensor.Int64, "n 2"), shaped([]int64{1, 2}, 1, 2), ""},
	{"column", "v\n1\n2\n", floats("n"), tensor.Vector[float32](1, 2), "reshaped"},
	{"optional", "1.5,2\n-3,4", &ir.Info{Kind: ir.KindOptional, Item: matrix}, tensor.Optional{Value: square}, ""},
	{"strings", "x\nhello there\n\"a, b\"\n", declared(tensor.String, "n"), tensor.Vector("hello there", "a, b"), "header"},
	{"a bar in a string", "red,a|b\nblue,c|d\n", texts, shaped([]string{"red", "a|b", "blue", "c|d"}, 2, 2), "--header"},
	{"an empty string", "good\n\"\"\nbad\n\"\"\n\n", texts, shaped([]string{"good", "", "bad", ""}, 4, 1), "--header"},
	{"a blank line among strings", "good\n\nbad\n", texts, shaped([]string{"good", "", "bad"}, 3, 1), "line 2 is empty"},
	{"a mark in one string", "good\nbad; very\n", texts, shaped([]string{"good", "bad; very"}, 2, 1), "--header"},
	{"the input's name as data", "x,o\no,x\n", texts, shaped([]string{"x", "o", "o", "x"}, 2, 2), "--header"},
	{"spaces around a string", "x\n a\n", texts, shaped([]string{" a"}, 1, 1), `line 2, column "x": the spaces around " a"`},
	{"a column too many", "a,b\n1,done\n", floats("n 1"), nil, "takes 1 of the 2 columns"},
	{"bars", "1.5|2\n-3|4\n", matrix, square, ""},
	{"two delimiters", "a,b;c\nd,e;f\n", texts, nil, "--delimiter"},
	{"a blank line among numbers", "1\n\n2\n", matrix, shaped([]float32{1, 2}, 2, 1), "line 2 is empty"},
	{"pandas' missing value in one column", "1\n\"\"\n2\n", matrix, nil, "line 2, column 1: the value is missing"},
	{"a delimiter behind the first row", "1.5,2,\n-3,4\n", matrix, square, "delimiters at the end"},
	{"delimiters behind a later row", "a,b\n1.5,2\n-3,4,,\n", matrix, square, "delimiters at the end"},
	{"a late decimal comma", strings.Repeat("1;1\n", 1000) + "1,5;1\n", matrix,
		shaped(append(slices.Repeat([]float32{1}, 2000), 1.5, 1), 1001, 2), "decimal marks"},
	{"doubled carriage returns", "good\r\r\nbad\r\r\n", texts, shaped([]string{"good", "bad"}, 2, 1), "--header"},
	{"the order of named columns", "b,a\n1.5,2\n-3,4\n", matrix, square, `in the order of the file: ["b" "a"]`},
	{"column numbers above integers", "0,1,2\n3,4,5\n", matrix, nil, "give --header or --no-header"},
	{"thousands", "1,234;2\n", matrix, nil, `line 1, column 1: the comma in "1,234"`},
	{"both marks", "1.234;2,5\n", matrix, nil, "line 1, column 2: the comma"},
	{"decimal commas in one column", "v\n1,5\n2,5\n", matrix, nil, "line 2 has 2 columns, but the header has 1"},
	{"ragged", "1,2\n\n3\n", matrix, nil, "line 3 has 1 columns"},
	{"missing", "1\t\t3\n", matrix, nil, "line 1, column 2: the value is missing"},
	{"missing last", "1,2\n3,\n", matrix, nil, "line 2, column 2: the value is missing"},
	{"typo in the first row", "1.O\n2\n", matrix, nil, `line 1, column 1: "1.O" is not a number`},
	{"gap in the first row", "#N/A\n2\n", matrix, nil, "line 1, column 1"},
	{"row index", ",a\n0,1.5\n", matrix, nil, "row index"},
	{"column numbers", "0,1\n1.5,2\n", matrix, nil, "line 1 may be data"},
	{"only a header", "a,b\n", matrix, nil, "no rows of data"},
	{"not UTF-8", "caf\xe9\n", declared(tensor.String, "n"), nil, "not UTF-8"},
	{"sequence", "1", &ir.Info{Kind: ir.KindSequence}, nil, "holds one tensor"},
}

func TestJSON(t *testing.T)  { checkFiles(t, "a.json", Media{}, jsonCases) }
func TestTable(t *testing.T) { checkFiles(t, "a.csv", Media{}, tableCases) }
func FuzzJSON(f *testing.F)  { fuzz(f, "a.json", jsonCases) }
func FuzzTable(f *testing.F) { fuzz(f, "a.csv", tableCases) }

func TestText(t *testing.T) {
	documents := declared(tensor.String, "n")
	checkFiles(t, "a.txt", Media{}, []readCase{
		{"a comma", "Hello, world\n", documents, tensor.Vector("Hello, world"), ""},
		{"every line as it is", "x\r\n\r\n\"a\" b\r\n# c;d\r\n\r\n", documents, tensor.Vector("x", "", `"a" b`, "# c;d"), "line 2 is empty"},
		{"savetxt", "# 2 2\n1.5e+00 2.0e+00\n-3.0e+00 4.0e+00\n# the end\n", matrix, square, ""},
		{"savetxt of integers", "0 1\n2 3\n", matrix, shaped([]float32{0, 1, 2, 3}, 2, 2), ""},
		{"savetxt with commas", "1.5,2\n-3,4\n", matrix, square, ""},
	})
}
