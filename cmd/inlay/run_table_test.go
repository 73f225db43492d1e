package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

// churnModel scores "no" with the age less the income, and "yes" with 100 in Paris and 200 in Oslo.
func churnModel(strict, zipped bool) *onnx.Builder {
	b, classes := onnx.NewBuilder(), onnx.Attributes{"classlabels_strings": []string{"no", "yes"}}
	age, income := b.Input("age", tensor.Float32, nil, 1), b.Input("income", tensor.Float32, nil, 1)
	zeros := map[bool]int{true: 0, false: 1}[strict]
	hot := b.Node("ai.onnx.ml.OneHotEncoder", onnx.Attributes{"cats_strings": []string{"Paris", "Oslo"}, "zeros": zeros}, b.Input("city", tensor.String, nil, 1))
	features := b.Node("Concat", onnx.Attributes{"axis": 1}, age, income, b.Node("Flatten", nil, hot))
	b.NodeTo([]string{"label", "scores"}, "ai.onnx.ml.LinearClassifier", onnx.Attributes{
		"classlabels_strings": classes["classlabels_strings"], "coefficients": []float32{1, -1, 0, 0, 0, 0, 100, 200}, "intercepts": []float32{0, 0},
	}, features)
	b.OutputOf("label", nil)
	if zipped {
		b.NodeTo([]string{"p"}, "ai.onnx.ml.ZipMap", classes, "scores")
		b.OutputOf("p", nil)
	} else {
		b.OutputOf("scores", nil)
	}
	return b
}

func tableFixtures(folder string) (err error) {
	models := map[string]*onnx.Builder{"churn": churnModel(true, true), "lenient": churnModel(false, false)}
	define := func(file string, dtype tensor.DType, shape []any, op string, attributes onnx.Attributes, constants ...*tensor.Tensor) {
		b := onnx.NewBuilder()
		inputs := []string{b.Input("x", dtype, shape...)}
		for _, c := range constants {
			inputs = append(inputs, b.Initializer("c", c))
		}
		b.NodeTo([]string{"y"}, op, attributes, inputs...)
		b.OutputOf("y", nil)
		models[file] = b
	}
	define("negate", tensor.Float32, []any{"n", 2}, "Neg", nil)
	define("pairs", tensor.Float32, []any{2, 2}, "Neg", nil)
	define("vector", tensor.Float32, []any{2}, "Neg", nil)
	define("running", tensor.Float32, []any{"n", 2}, "CumSum", nil, tensor.Scalar[int64](0))
	define("total", tensor.Float32, []any{"n", 2}, "ReduceSum", onnx.Attributes{"keepdims": 0})
	define("echo", tensor.String, []any{"n"}, "Identity", nil)
	define("coded", tensor.Int64, []any{"n"}, "ai.onnx.ml.OneHotEncoder", onnx.Attributes{"cats_int64s": []int64{1, 2}, "zeros": 0})
	for file, b := range models {
		err = cmp.Or(err, b.Save(filepath.Join(folder, file+".onnx")))
	}
	return err
}

func TestRowsKeepTheirPlacesAcrossBatches(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, tableFixtures("."))
	var table, want strings.Builder
	table.WriteString("city,income,age\n")
	want.WriteString("age,label,p_no,p_yes\n")
	for age := 1000; age < 3500; age++ {
		fmt.Fprintf(&table, "Oslo,1,%d\n", age)
		fmt.Fprintf(&want, "%d,no,%d,200\n", age, age-1)
	}
	run := func(data string) (stdout, stderr string) {
		require.NoError(t, os.WriteFile("t.csv", []byte(data), 0o666))
		var out, errs bytes.Buffer
		execute(t.Context(), []string{"run", "churn.onnx", "--table", "t.csv", "--keep", "age"}, &out, &errs)
		return out.String(), errs.String()
	}
	stdout, stderr := run(table.String())
	assert.Empty(t, stderr)
	assert.Equal(t, want.String(), stdout)

	_, stderr = run(strings.Replace(table.String(), "Oslo,1,2776", "Rome,1,2776", 1))
	assert.Contains(t, stderr, `row 1777, line 1778, column "city": the model has no category "Rome"`)
}
