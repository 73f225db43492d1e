package onnx_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/ir"
)

func names(values []*ir.Value) (list []string) {
	for _, v := range values {
		list = append(list, v.Name)
	}
	return list
}

func TestBodiesAreClosed(t *testing.T) {
	outer := graph(t, built(t, branches())).Nodes[0]
	require.Equal(t, []string{"c", "q", "c", "p"}, names(outer.Inputs))
	bodies := outer.Op.(ir.Nester).Bodies()
	nested, shadow := bodies[0], bodies[1]
	require.Equal(t, []string{"q", "c", "p"}, names(nested.Inputs))
	require.Equal(t, names(nested.Inputs), names(shadow.Inputs))

	require.Same(t, shadow.Nodes[0].Outputs[0], shadow.Outputs[0])
	require.Equal(t, ir.KindUnknown, shadow.Nodes[1].Outputs[0].Info.Kind)

	require.Equal(t, nested.Inputs[1:], nested.Nodes[0].Inputs)
	sum := nested.Nodes[0].Op.(ir.Nester).Bodies()[0]
	require.Same(t, sum.Inputs[0], sum.Nodes[0].Inputs[0])
	w := sum.Nodes[0].Inputs[1]
	require.True(t, w.IsConstant() && w.Sparse)
	require.Equal(t, []float64{0, 1}, w.Info.Const.Float64s())
}
