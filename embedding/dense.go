package embedding

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/nlpodyssey/safetensors"
	"github.com/pkg/errors"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/textfile"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

const weightsFile = "model.safetensors"

var (
	torchPattern = regexp.MustCompile(`^torch\.nn\.(?:\w+\.)*`)
	// activations has the operator for each of PyTorch's classes.
	activations = map[string]string{"Identity": "Identity", "Tanh": "Tanh", "ReLU": "Relu", "GELU": "Gelu", "Sigmoid": "Sigmoid", "SiLU": "Swish"}
	weightTypes = map[safetensors.DType]tensor.DType{
		safetensors.F16: tensor.Float16, safetensors.BF16: tensor.BFloat16, safetensors.F32: tensor.Float32, safetensors.F64: tensor.Float64,
	}
)

type denseSettings struct {
	In         int `json:"in_features"`
	Out        int `json:"out_features"`
	Bias       bool
	Activation string `json:"activation_function"`
	Residual   bool   `json:"use_residual"`
}

// A dense is a linear layer and its activation, as a model of its own.
type dense struct {
	denseSettings
	session *inlay.Session
}

func openDense(m module, options []inlay.Option) (*dense, error) {
	d := &dense{denseSettings: denseSettings{Bias: true, Activation: "Tanh"}}
	if err := textfile.JSON(m.configPath(), &d.denseSettings); err != nil {
		return nil, err
	}
	if !exists(m.Path, weightsFile) {
		return nil, errors.Errorf("%s lacks %s: copy it there, or save the model again with sentence-transformers", m.Path, weightsFile)
	}
	data, err := os.ReadFile(filepath.Join(m.Path, weightsFile))
	if err != nil {
		return nil, err
	}
	if data, err = d.graph(data); err != nil {
		return nil, errors.WithMessage(err, m.Path)
	}
	d.session, err = inlay.OpenBytes(data, options...)
	return d, errors.WithMessage(err, m.Path)
}

func (s denseSettings) graph(weightsData []byte) (_ []byte, err error) {
	activation, known := activations[torchPattern.ReplaceAllString(s.Activation, "")]
	if !known {
		return nil, errors.Errorf("the activation %q is not supported", s.Activation)
	}
	weights, err := safetensors.Deserialize(weightsData)
	if err != nil {
		return nil, errors.WithMessage(err, weightsFile)
	}
	b := onnx.NewBuilder()
	weight := func(name string, shape ...int) string {
		value, failure := readWeight(weights, name, shape)
		if failure != nil {
			err = failure
			return ""
		}
		return b.Node("Cast", onnx.Attributes{"to": tensor.Float32}, b.Initializer(name, value))
	}
	x := b.Input("x", tensor.Float32, "batch", s.In)
	product := func(name string) string {
		return b.Node("Gemm", onnx.Attributes{"transB": 1}, x, weight(name, s.Out, s.In))
	}
	y := product("linear.weight")
	if s.Bias {
		y = b.Node("Add", nil, y, weight("linear.bias", s.Out))
	}
	y = b.Node(activation, nil, y)
	if s.Residual && s.In == s.Out {
		y = b.Node("Add", nil, y, x)
	} else if s.Residual {
		y = b.Node("Add", nil, y, product("residual.weight"))
	}
	b.Output(y, tensor.Float32, "batch", s.Out)
	if err != nil {
		return nil, err
	}
	return b.Bytes()
}

func readWeight(weights safetensors.SafeTensors, name string, shape []int) (*tensor.Tensor, error) {
	view, found := weights.Tensor(name)
	dtype, isFloat := weightTypes[view.DType()]
	if !found || !isFloat || !slices.EqualFunc(view.Shape(), shape, func(a uint64, b int) bool { return b > 0 && a == uint64(b) }) {
		return nil, errors.Errorf("%s lacks %s as floats of the shape %v", weightsFile, name, shape)
	}
	// The copy is aligned, which the file's bytes need not be.
	return tensor.FromBytes(dtype, slices.Clone(view.Data()), shape...)
}

func (d *dense) apply(ctx context.Context, vectors [][]float32) error {
	if len(vectors[0]) != d.In {
		return errors.Errorf("a Dense module takes %d features, but is given %d: the folder's files are not of one model", d.In, len(vectors[0]))
	}
	x, err := tensor.New(slices.Concat(vectors...), len(vectors), d.In)
	if err != nil {
		return err
	}
	outputs, err := d.session.Run(ctx, inlay.Values{"x": x})
	if err != nil {
		return err
	}
	y, err := tensor.Data[float32](outputs[d.session.Outputs()[0].Name])
	copy(vectors, slices.Collect(slices.Chunk(y, d.Out)))
	return err
}

func (d *dense) close() error { return d.session.Close() }
