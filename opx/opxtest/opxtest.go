// Package opxtest tests an operator, whether built in or custom. It makes a model
// of a single node, and runs it through the whole pipeline.
package opxtest

import (
	"cmp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/compare"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/internal/modeltest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Case is one node with its inputs and what it must give.
type Case struct {
	// Op is written as for onnx.Builder.Node. Name tells its cases apart.
	Op, Name string
	// Opset is the version of the operator's domain. 0 is the default of onnx.Builder.
	Opset int
	// Attrs are the attributes of the node.
	Attrs onnx.Attributes
	// Bodies fills in the attributes that are graphs.
	Bodies map[string]func(body *onnx.Builder)
	// In and Want have nil for an omitted input or output.
	In, Want []tensor.Value
	// Err, if set, is part of the error that loading or running must give.
	// Want then only sets the number of outputs, which is at least 1.
	Err string
	// Tolerance is both the relative and the absolute one for floats. 0 is 1e-5.
	Tolerance float64
	// GradientErr, if set, is part of the error with which [RunGradients] must see the gradient refused.
	GradientErr string
}

// Run runs each case on the host and on a simulated device of 7 tiles. The inputs
// come with symbolic sizes, as weights, transposed and in pieces, and as values
// that may be overwritten. Memory starts as garbage, and the inputs must be left alone.
func Run(t *testing.T, cases ...Case) {
	for _, c := range cases {
		t.Run(c.Op+" "+c.Name, func(t *testing.T) {
			tiletest.EachTarget(t, func(t *testing.T, target tile.Target) {
				for _, way := range modeltest.Feedings {
					c.check(t, target, way)
				}
			})
		})
	}
}

func (c Case) node() modeltest.Node {
	node := modeltest.Node{Op: c.Op, Opset: c.Opset, Attrs: c.Attrs, Bodies: c.Bodies, In: c.In}
	for i := range max(len(c.Want), 1) {
		node.Outputs = append(node.Outputs, c.Err != "" || len(c.Want) == 0 || c.Want[i] != nil)
	}
	return node
}

func (c Case) check(t *testing.T, target tile.Target, way modeltest.Feeding) {
	model, inputs := c.node().Model(t, way)
	disabled := []string{"fold"}
	switch way {
	case modeltest.AsViews:
		// Or the node would choose the layout of the pieces.
		disabled = append(disabled, "layout")
	case modeltest.AsTemporaries:
		disabled = append(disabled, "fuse")
	}
	got, err := modeltest.Run(t, model, devicex.Options{Target: target, Passes: ir.PassOptions{Disable: disabled}}, inputs...)
	if c.Err != "" {
		require.ErrorContains(t, err, c.Err, "fed as %s", way)
		return
	}
	require.NoError(t, err, "fed as %s", way)
	tolerance := cmp.Or(c.Tolerance, 1e-5)
	for i, want := range slices.DeleteFunc(slices.Clone(c.Want), func(v tensor.Value) bool { return v == nil }) {
		require.NoError(t, compare.Values(got[i], want, compare.Tolerance{Relative: tolerance, Absolute: tolerance}), "output %d, fed as %s", i, way)
	}
}
