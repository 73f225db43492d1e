package passes

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

func TestDifferentiateRefusesWhatMakesNoSense(t *testing.T) {
	g := &ir.Graph{}
	x, n := g.AddInput("x", ir.TensorInfo(tensor.Float32, ir.Dims(2))), g.AddInput("n", ir.TensorInfo(tensor.Int64, ir.Dims(2)))
	g.Outputs = []*ir.Value{x}
	stray := new(ir.Graph).AddInput("stray", x.Info)
	for message, d := range map[string]Derivative{
		"has no output 1":          {Of: 1},
		"has no output -1":         {Of: -1},
		"cannot be differentiated": {For: []*ir.Value{n}},
		"only for its inputs":      {For: []*ir.Value{stray}},
		"the seed is int64":        {Seed: n, For: []*ir.Value{x}},
	} {
		_, err := Differentiate(t.Context(), g, d)
		require.ErrorContains(t, err, message)
	}
}
