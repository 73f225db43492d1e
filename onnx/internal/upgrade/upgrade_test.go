package upgrade

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// formulas is a Graph that names each value by the expression that gives it.
type formulas struct{}

func (formulas) Constant(_ string, t *tensor.Tensor) *ir.Value {
	name := fmt.Sprint(t.Float64s())
	if len(t.Shape()) == 0 {
		name = strings.Trim(name, "[]")
	}
	return &ir.Value{Name: name, Info: ir.ConstInfo(t)}
}

func (formulas) Add(n *Node) ([]*ir.Value, error) {
	arguments := names(n.Inputs)
	for _, key := range slices.Sorted(maps.Keys(n.Attributes)) {
		arguments = append(arguments, fmt.Sprint(key, "=", n.Attributes[key]))
	}
	outputs := make([]*ir.Value, len(n.Outputs))
	for i, name := range n.Outputs {
		if name != "" {
			outputs[i] = &ir.Value{Name: n.Type.Name + strings.Repeat("'", i) + "(" + strings.Join(arguments, ", ") + ")", Info: &ir.Info{}}
		}
	}
	return outputs, nil
}

func names(values []*ir.Value) []string {
	list := make([]string, len(values))
	for i, v := range values {
		if list[i] = "_"; v != nil {
			list[i] = v.Name
		}
	}
	return list
}

var operands = map[string]*ir.Info{
	"x":    ir.TensorInfo(tensor.Float32, ir.Dims(1, 4, 5, 6)),
	"c":    ir.TensorInfo(tensor.Float32, ir.Dims(4)),
	"m":    ir.TensorInfo(tensor.Float32, ir.Dims(4, 5, 6)),
	"two":  ir.ConstInfo(tensor.Scalar[float32](2)),
	"text": ir.TensorInfo(tensor.String, nil),
	"ids":  ir.TensorInfo(tensor.Int64, nil),
	"any":  {},
}

type example struct {
	opset      int
	node       string // the operator and its inputs
	attributes attributes
	outputs    int
	want       string
}

func (e example) run() (string, error) {
	words := strings.Fields(e.node)
	n := &Node{Type: opdef.Standard(words[0]), Attributes: attributes{}, Outputs: slices.Repeat([]string{"y"}, e.outputs)}
	if words[0] == "LabelEncoder" {
		n.Type.Domain = opdef.ML
	}
	maps.Copy(n.Attributes, e.attributes)
	for _, name := range words[1:] {
		if n.Inputs = append(n.Inputs, nil); name != "_" {
			n.Inputs[len(n.Inputs)-1] = &ir.Value{Name: name, Info: operands[name]}
		}
	}
	outputs, err := Add(formulas{}, n, e.opset)
	return strings.Join(names(outputs), "; "), err
}

type (
	i    = int64
	f    = float32
	ints = []int64
)

const floor = "coordinate_transformation_mode=asymmetric, nearest_mode=floor)"

var examples = []example{
	{1, "Relu x", attributes{"consumed_inputs": ints{0}}, 1, "Relu(x)"},
	{6, "Add x c", attributes{"broadcast": i(1), "axis": i(1)}, 1, "Add(x, Unsqueeze(c, [1 2]))"},
	{6, "Mul x m", attributes{"broadcast": i(1)}, 1, "Mul(x, m)"},
	{6, "Gemm x x c", attributes{"broadcast": i(1)}, 1, "Gemm(x, x, c)"},
	{6, "PRelu x c", nil, 1, "PRelu(x, Unsqueeze(c, [1 2]))"},
	{7, "PRelu x c", nil, 1, "PRelu(x, c)"},
	{1, "Cast x", attributes{"to": "INT32"}, 1, "Cast(x, to=6)"},
	{1, "Selu x", attributes{"gamma": f(2)}, 1, "Selu(x, alpha=1.6732, gamma=2)"},
	{6, "Clip x", attributes{"max": f(6)}, 1, "Clip(x, _, 6)"},
	{6, "Clip any", attributes{"min": f(0)}, 1, "Clip(any, CastLike(0, any))"},
	{11, "Softmax x", nil, 1, "Reshape(Softmax(Flatten(x, axis=1), axis=-1), Shape(x), allowzero=1)"},
	{11, "Hardmax x", attributes{"axis": i(3)}, 1, "Hardmax(x, axis=-1)"},
	{13, "Softmax x", attributes{"axis": i(1)}, 1, "Softmax(x, axis=1)"},
	{12, "ReduceSum x", attributes{"axes": ints{1}}, 1, "ReduceSum(x, [1])"},
	{17, "ReduceMean x", attributes{"axes": ints{-1}}, 1, "ReduceMean(x, [-1])"},
	{9, "TopK x", attributes{"k": i(3)}, 1, "TopK(x, [3])"},
	{17, "DFT x", nil, 1, "DFT(x, _, 1)"},
	{1, "Concat x x", nil, 1, "Concat(x, x, axis=1)"},
	{4, "Reshape x", attributes{"shape": ints{-1}}, 1, "Reshape(x, [-1])"},
	{9, "Slice x", attributes{"starts": ints{1}, "ends": ints{2}}, 1, "Slice(x, [1], [2])"},
	{11, "Squeeze x", attributes{"axes": ints{}}, 1, "Squeeze(x)"},
	{11, "Unsqueeze x", attributes{"axes": ints{0}}, 1, "Unsqueeze(x, [0])"},
	{1, "Split x c", nil, 1, "Split(x, Cast(c, to=7))"},
	{11, "Split x", attributes{"split": ints{1}}, 1, "Split(x, [1])"},
	{13, "Split c", nil, 2, "Split(c, num_outputs=2); Split'(c, num_outputs=2)"},
	{1, "Pad c", attributes{"paddings": ints{1, 2}, "value": f(3)}, 1, "Pad(c, [1 2], 3)"},
	{1, "Tile x two two", nil, 1, "Tile(x, [1 1 2 1])"},
	{9, "Scatter x ids x", nil, 1, "ScatterElements(x, ids, x)"},
	{1, "GlobalLpPool x", attributes{"p": f(3)}, 1, "GlobalLpPool(x, p=3)"},
	{3, "GRU x m m", attributes{"output_sequence": i(1)}, 1, "GRU(x, m, m)"},
	{6, "BatchNormalization x c c c c", attributes{"is_test": i(1), "spatial": i(1)}, 1, "BatchNormalization(x, c, c, c, c)"},
	{6, "BatchNormalization x c c c c", nil, 1, "BatchNormalization(x, c, c, c, c, training_mode=1); _; _"},
	{7, "BatchNormalization x m m m m", attributes{"spatial": i(0)}, 1,
		"Reshape(BatchNormalization(Flatten(x)" + strings.Repeat(", Reshape(m, [-1])", 4) + "), Shape(x), allowzero=1)"},
	{18, "GroupNormalization x c c", attributes{"num_groups": i(4)}, 1, "GroupNormalization(x" +
		strings.Repeat(", Reshape(Expand(Reshape(c, [4 1]), Div(Shape(x, end=2, start=1), [4])), [-1])", 2) + ", num_groups=4)"},
	{7, "Dropout x", nil, 2, "Dropout(x, 0.5); CastLike(Dropout'(x, 0.5), x)"},
	{8, "Scan _ x", attributes{"directions": ints{1}}, 1, "Unsqueeze(Scan(Squeeze(x, [0]), scan_input_directions=[1]), [0])"},
	{10, "Resize x two", nil, 1, "Resize(x, _, two, " + floor},
	{10, "Resize x c", nil, 1,
		"Resize(Resize(x, _, Min(c, 1), coordinate_transformation_mode=asymmetric, nearest_mode=ceil), _, Max(c, 1), " + floor},
	{1, "Upsample x", attributes{"height_scale": f(2), "width_scale": f(3)}, 1, "Resize(x, _, [1 1 2 3], " + floor},
	{9, "Upsample x c", nil, 1, "Resize(x, _, c, " + floor},
	{10, "RoiAlign x m ids", nil, 1, "RoiAlign(x, m, ids, coordinate_transformation_mode=output_half_pixel)"},
	{16, "GridSample x x", attributes{"mode": "bicubic"}, 1, "GridSample(x, x, mode=cubic)"},
	{7, "Affine x", attributes{"alpha": f(2), "beta": f(3)}, 1, "Add(Mul(x, 2), 3)"},
	{7, "Scale x", attributes{"scale": f(2)}, 1, "Mul(x, 2)"},
	{7, "ScaledTanh x", attributes{"alpha": f(2), "beta": f(3)}, 1, "Mul(Tanh(Mul(x, 3)), 2)"},
	{7, "ImageScaler x", attributes{"scale": f(2), "bias": []f{1, 2, 3, 4}}, 1, "Add(Mul(x, 2), [1 2 3 4])"},
	{7, "Crop x", attributes{"border": ints{1, 2, 3, 4}}, 1, "Slice(x, [2 1], [-4 -3], [2 3])"},
	{7, "Crop x", attributes{"border": ints{1, 2, 0, 0}, "scale": ints{2, 4}}, 1, "Slice(x, [2 1], [4 5], [2 3])"},
	{7, "MeanVarianceNormalization x", attributes{"normalize_variance": i(0)}, 1, "Sub(x, ReduceMean(x, [2 3]))"},
	{1, "LabelEncoder text", attributes{"classes_strings": []string{"a"}}, 1, "LabelEncoder(text, keys_strings=[a], values_int64s=[0])"},
	{1, "LabelEncoder ids", attributes{"classes_strings": []string{"a"}}, 1, "LabelEncoder(ids, keys_int64s=[0], values_strings=[a])"},
}

func TestUpgrades(t *testing.T) {
	for _, e := range examples {
		got, err := e.run()
		require.NoError(t, err, e.node)
		require.Equal(t, e.want, got)
	}
}

func TestRefusals(t *testing.T) {
	for _, e := range []example{
		{6, "Add x m", attributes{"broadcast": i(1), "axis": i(2)}, 1, "does not broadcast"},
		{6, "Add any c", attributes{"broadcast": i(1), "axis": i(1)}, 1, "known rank"},
		{11, "Unsqueeze x ids", nil, 1, "at most 1 inputs in opset 11"},
		{11, "Unsqueeze x", attributes{"axes": i(1)}, 1, `"axes" must be of type`},
		{13, "Split x", attributes{"num_outputs": i(3)}, 2, "not supported in opset 13"},
		{1, "LpPool x", attributes{"p": f(1.5)}, 1, "whole numbers"},
		{9, "BatchNormalization x c c c c", nil, 5, "saved_mean"},
		{8, "Scan ids x", nil, 1, "sequence_lens"},
		{8, "Scan _ m", nil, 1, "batch of 1"},
		{11, "Softmax", nil, 1, "input 0 is required"},
	} {
		_, err := e.run()
		require.ErrorContains(t, err, e.want)
	}
}

func TestMalformedNodesDoNotPanic(t *testing.T) {
	for _, s := range steps {
		for _, op := range s.types {
			for _, inputs := range []string{"", " _", " any", " _ any", " any any any any any"} {
				for k := range 30 {
					e := example{opset: 1 + k/3*2, node: op.Name + inputs, outputs: k % 3}
					require.NotPanics(t, func() { _, _ = e.run() }, "%v", e)
				}
			}
		}
	}
}
