package devicex_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/devicex"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// oneNode builds a graph whose inputs are float32 of the given shapes.
func oneNode(op ir.Op, shapes ...ir.Shape) (*ir.Graph, error) {
	g := &ir.Graph{}
	for _, shape := range shapes {
		g.AddInput("x", ir.TensorInfo(tensor.Float32, shape))
	}
	n, err := g.NewNode("node", op, append([]*ir.Value(nil), g.Inputs...), "y")
	g.Nodes, g.Outputs = []*ir.Node{n}, n.Outputs
	return g, err
}

func TestRunRefusesInputsThatTheGraphDoesNotDeclare(t *testing.T) {
	shape := ir.Shape{ir.Symbol("n"), ir.Int(2)}
	g, err := oneNode(&ops.Elementwise{Name: "Add"}, shape, shape)
	require.NoError(t, err)
	d, err := devicex.New(t.Context(), g, devicex.Options{Target: tile.Host(1)})
	require.NoError(t, err)
	defer d.Close()
	x := o.Ramp(tensor.Float32, 3, 2)
	_, err = d.Run(t.Context(), o.Values(x, x), devicex.RunOptions{})
	require.NoError(t, err)
	for want, inputs := range map[string][]tensor.Value{
		"takes 2 inputs, but is given 1": {x},
		`"x" is missing`:                 {nil, x},
		"is int64[3 2], but the graph":   {x, o.Ramp(tensor.Int64, 3, 2)},
		"is float32[3 1], but the graph": {x, o.Ramp(tensor.Float32, 3, 1)},
		"is float32[2], but the graph":   {x, o.Ramp(tensor.Float32, 2)},
		"is sequence, but the graph":     {x, tensor.Sequence{x}},
		"but n is 3 elsewhere":           {x, o.Ramp(tensor.Float32, 1, 2)},
	} {
		_, err := d.Run(t.Context(), inputs, devicex.RunOptions{})
		require.ErrorContains(t, err, want)
	}
}

func TestOpsFilledInByAProgramAreChecked(t *testing.T) {
	image := ir.Dims(1, 1, 4, 4)
	for want, node := range map[string]struct {
		op     ir.Op
		inputs int
	}{
		`no elementwise operator "relu"`: {&ops.Elementwise{Name: "relu"}, 1},
		"Relu cannot take 2 inputs":      {&ops.Elementwise{Name: "Relu"}, 2},
		"takes at most 2 inputs":         {&ops.MatMul{}, 3},
		"into 0 groups":                  {&ops.Conv{}, 2},
		`"strides" is [0 0]`:             {&ops.Conv{Group: 1, Window: ops.Window{Strides: []int{0, 0}}}, 2},
		`"auto_pad" is "SAME"`:           {&ops.Conv{Group: 1, Window: ops.Window{AutoPad: "SAME"}}, 2},
		`"mode" is ""`:                   {&ops.GridSample{}, 2},
		`"p" is 0, but must be 1 or 2`:   {&ops.LpNormalization{}, 1},
		`"p" is 0, but must be positive`: {&ops.GlobalPool{Name: "GlobalLpPool"}, 1},
		`no global pool ""`:              {&ops.GlobalPool{}, 1},
		`no reduction "Sum"`:             {&ops.Reduce{Name: "Sum"}, 1},
		`"size" is 0`:                    {&ops.LRN{}, 1},
		`"blocksize" is 0`:               {&ops.DepthToSpace{}, 1},
		`"kernel_shape" is required`:     {&ops.MaxPool{}, 1},
		"must have one element":          {&ops.ConstantOfShape{}, 1},
		"must be of one length":          {&ops.Dynamic{Axes: []int{0}}, 2},
		`"reduction" is "sum"`:           {&ops.ScatterND{Reduction: "sum"}, 3},
	} {
		shapes := []ir.Shape{image, image, image}
		_, err := oneNode(node.op, shapes[:node.inputs]...)
		require.ErrorContains(t, err, want)
	}
}

// The first rewrite, for a device that copies its inputs, lets the node overwrite one.
func TestAGraphMayBeRewrittenForOneTargetAndRunOnAnother(t *testing.T) {
	g, err := oneNode(&ops.Elementwise{Name: "Neg"}, ir.Dims(2))
	require.NoError(t, err)
	require.NoError(t, devicex.Rewrite(t.Context(), g, devicex.Options{Target: tiletest.Device(7)}))
	require.NotNil(t, g.Nodes[0].Overwrites)

	d, err := devicex.New(t.Context(), g, devicex.Options{Target: tile.Host(1), Passes: ir.PassOptions{Disable: []string{"inplace"}}})
	require.NoError(t, err)
	defer d.Close()
	x := tensor.Vector[float32](1, 2)
	y, err := d.Run(t.Context(), o.Values(x), devicex.RunOptions{})
	require.NoError(t, err)
	require.Equal(t, []float64{-1, -2}, y[0].(*tensor.Tensor).Float64s())
	require.Equal(t, []float64{1, 2}, x.Float64s())
}

func TestAGraphThatAProgramBuiltIsChecked(t *testing.T) {
	compile := func(g *ir.Graph, ties ...devicex.Tie) error {
		_, err := devicex.New(t.Context(), g, devicex.Options{Target: tile.Host(1), Ties: ties})
		return err
	}
	g, err := oneNode(&ops.Softmax{}, ir.Dims(2), ir.Dims(2))
	require.NoError(t, err)
	require.ErrorContains(t, compile(g), "takes at most 1 inputs, but has 2")

	g, err = oneNode(&ops.Softmax{}, ir.Dims(2))
	require.NoError(t, err)
	require.ErrorContains(t, compile(g, devicex.Tie{}, devicex.Tie{}), "tied to two outputs")
	require.ErrorContains(t, compile(g, devicex.Tie{Output: 1}), "outside the graph")
	g.Nodes = nil
	require.ErrorContains(t, compile(g), `"y" is read before it is defined`)
}
