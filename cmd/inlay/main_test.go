package main

import (
	"cmp"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/pkg/errors"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/inlay/inlay/internal/lmtest"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/models"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"inlay": main}) }

// TestScripts runs testdata/*.txtar, each in a folder that holds the files of fixtures.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:   "testdata",
		Setup: func(env *testscript.Env) error { return fixtures(env.WorkDir) },
		Cmds:  map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}

// exits runs a command, and requires an exit code: exits CODE COMMAND ARGS...
func exits(ts *testscript.TestScript, _ bool, args []string) {
	var exit interface{ ExitCode() int }
	if err := ts.Exec(args[1], args[2:]...); !errors.As(err, &exit) || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

func fixtures(folder string) error {
	files, err := map[string][]byte{"digits.onnx": models.Digits, "digit.png": models.DigitPNG}, error(nil)
	keep := func(data []byte, failure error) []byte {
		if failure != nil {
			err = failure
		}
		return data
	}

	sum := onnx.NewBuilder()
	sum.NodeTo([]string{"../a/sum\x1b"}, "Add", nil, sum.Input("left", tensor.Float32, "n"), sum.Input("right", tensor.Float32, "n"))
	sum.Output("../a/sum\x1b", tensor.Float32, "n")
	for name, want := range map[string]float64{"good": 22, "bad": 23} {
		files["cases/"+name+"/model.onnx"] = keep(sum.Bytes())
		for file, values := range map[string][]float64{"input_0": {1, 2}, "input_1": {10, 20}, "output_0": {11, want}} {
			files["cases/"+name+"/test_data_set_0/"+file+".pb"] = keep(onnx.MarshalValue("", o.F32(o.Dims(2), values...)))
		}
	}
	files["sum.onnx"] = keep(sum.Bytes())

	for file, input := range map[string]string{
		"swapped/input_0": "right", "swapped/input_1": "left", "twice/input_0": "left", "twice/input_1": "left",
		"extra/input_0": "left", "extra/input_1": "right", "extra/input_2": "", "short/input_0": "left",
		"override/input_0": "left", "override/input_1": "right", "strange/input_0": "data",
	} {
		files[file+".pb"] = keep(onnx.MarshalValue(input, o.F32(o.Dims(1), float64(len(input)))))
	}
	difference := onnx.NewBuilder()
	difference.NodeTo([]string{"y"}, "Sub", nil, difference.Input("left", tensor.Float32, 1), difference.Input("right", tensor.Float32, 1))
	difference.Output("y", tensor.Float32, 1)
	files["difference.onnx"] = keep(difference.Bytes())
	difference.Initializer("right", o.F32(o.Dims(1), 100))
	files["defaulted.onnx"] = keep(difference.Bytes())

	for file, shapes := range map[string][2][]any{"steps.onnx": {{"time", "batch"}, {"time", "batch"}}, "names.onnx": {{"batch", 2}, {"n", 2}}, "unnamed.onnx": {{nil, 2}, {2}}} {
		b := onnx.NewBuilder()
		b.OutputOf(b.Node("Add", nil, b.Input("left", tensor.Float32, shapes[0]...), b.Input("right", tensor.Float32, shapes[1]...)), nil)
		files[file] = keep(b.Bytes())
	}

	exotic := onnx.NewBuilder()
	exotic.OutputOf(exotic.Node("com.example.Second", nil, exotic.Node("com.example.First", nil, exotic.Input("x", tensor.Float32, 1))), nil)
	files["exotic.onnx"] = keep(exotic.Bytes())

	decoders := lmtest.Decoders()
	files["concat.onnx"], files["fused.onnx"] = decoders["optimum"]["model.onnx"], decoders["genai"]["built.onnx"]
	files["merged.onnx"] = lmtest.EncoderDecoders()["merged"]["decoder_model_merged.onnx"]

	files["tone.wav"] = lmtest.Recording(1, 0, 1)
	listener := lmtest.Listener(nil, []int64{lmtest.French, 0, 0, lmtest.A + 1})
	return cmp.Or(err, lmtest.Folder(files).Write(folder), trainingFixtures(folder), tableFixtures(folder), lmtest.Alphabet().Write(filepath.Join(folder, "alphabet")), listener.Write(filepath.Join(folder, "listener")),
		lmtest.Sentences().Write(filepath.Join(folder, "sentences")))
}
