package passes

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
)

func TestIndependentConvolutionsAreGrouped(t *testing.T) {
	for gains, want := range map[bool][]string{
		true:  {"Neg", "ai.graphcore.MultiConv", "ai.graphcore.MultiConv", "Conv", "Concat"},
		false: {"Conv", "Conv", "Neg", "Conv", "Conv", "Conv", "Conv", "Concat"},
	} {
		b := newBuilder(t)
		x := b.input("x", "batch 4 5 5")
		conv := func(x *ir.Value, out int) *ir.Value {
			in, _ := x.Info.Shape[1].Int()
			return b.do("Conv", x, b.weights(out, in, 1, 1))
		}
		first, second := conv(conv(x, 2), 3), conv(b.do("Relu", conv(b.do("Neg", x), 5)), 6)
		outputs := values{b.node(&ops.Concat{Axis: 1}, first, conv(second, 7), conv(x, 8))}
		var sizes []int
		b.run(outputs, Table(Options{Evaluate: fakeEvaluator, MayGain: func(op *ops.MultiConv, _ []*ir.Info) bool {
			sizes = append(sizes, len(op.Members))
			return gains
		}}))
		var types []string
		for _, n := range b.Nodes {
			types = append(types, n.Op.Type().String())
		}
		require.Equal(t, []int{3, 2}, sizes)
		require.Equal(t, want, types)
	}
}
