package passes

import (
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/ir"
)

func onlyInPlace(options Options) []ir.Pass {
	return slices.DeleteFunc(Table(options), func(p ir.Pass) bool { return p.Name != "inplace" })
}

func TestInPlaceRefusals(t *testing.T) {
	// Each graph's first output comes from the node that is refused.
	for reason, build := range map[string]func(b builder, x, y *ir.Value) values{
		"it is a graph input":  func(b builder, x, _ *ir.Value) values { return values{b.do("Neg", b.do("Transpose", x))} },
		"it is a constant":     func(b builder, _, _ *ir.Value) values { return values{b.do("Neg", b.do("Identity", b.weights(2)))} },
		"it is a graph output": func(b builder, _, y *ir.Value) values { return values{b.do("Neg", y), b.do("Transpose", y)} },
		"another input shares its storage": func(b builder, _, y *ir.Value) values {
			return values{b.do("Add", y, b.do("Transpose", y))}
		},
		"its type or shape may differ from the output's": func(b builder, _, y *ir.Value) values {
			return values{b.do("Add", y, b.input("z", "n 2 2"))}
		},
		"another reader cannot run earlier": func(b builder, _, y *ir.Value) values {
			z := b.do("Neg", y)
			return values{z, b.do("MatMul", z, y)}
		},
	} {
		b := newBuilder(t)
		x := b.input("x", "2 2")
		outputs, got := build(b, x, b.do("Exp", x)), ""
		b.run(outputs, onlyInPlace(Options{refused: func(n *ir.Node, input int, why string) {
			if n == outputs[0].Producer && input == 0 {
				got = why
			}
		}}))
		require.Equal(t, reason, got)
		require.Nil(t, outputs[0].Producer.Overwrites, reason)
	}
}

func TestInPlaceRunsOtherReadersFirst(t *testing.T) {
	b := newBuilder(t)
	y := b.do("Exp", b.input("x", "2 2"))
	writer, reader := b.do("Add", y, y), b.do("Softmax", y)
	b.run(values{writer, reader}, onlyInPlace(Options{}))
	require.Same(t, y, writer.Producer.Overwrites)
	require.Equal(t, []*ir.Node{y.Producer, reader.Producer, writer.Producer}, b.Nodes)
}

func TestInPlaceOnState(t *testing.T) {
	b := newBuilder(t)
	state, other := b.input("state", "2"), b.input("other", "2")
	first := b.do("Neg", state)
	second, untied := b.do("Exp", first), b.do("Neg", other)
	b.run(values{second, untied, b.do("Softmax", other)}, onlyInPlace(Options{State: map[int]int{0: 0, 1: 2}}))
	require.Same(t, state, first.Producer.Overwrites)
	require.Same(t, first, second.Producer.Overwrites)
	require.Nil(t, untied.Producer.Overwrites)
}

// simulate runs a graph on memory cells that hold a hash of how they were computed.
// It returns the final contents of the inputs and outputs.
func simulate(g *ir.Graph) (contents []byte) {
	cells := map[*ir.Value]*[]byte{}
	for _, v := range g.Inputs {
		cells[v] = new([]byte(v.Name))
	}
	for _, n := range g.Nodes {
		if _, views := n.Op.(ir.Viewer); views {
			cells[n.Outputs[0]] = cells[n.Inputs[0]]
			continue
		}
		hash := fnv.New64a()
		hash.Write([]byte(n.Name))
		for _, v := range n.Inputs {
			hash.Write(*cells[v])
		}
		if cells[n.Outputs[0]] = cells[n.Overwrites]; n.Overwrites == nil {
			cells[n.Outputs[0]] = new([]byte)
		}
		*cells[n.Outputs[0]] = hash.Sum(nil)
	}
	for _, v := range append(g.Inputs, g.Outputs...) {
		contents = append(contents, *cells[v]...)
	}
	return contents
}

func TestInPlaceKeepsValues(t *testing.T) {
	r, accepted := rand.New(rand.NewPCG(1, 2)), 0
	for range 500 {
		b := newBuilder(t)
		all := values{b.input("x", "2 2")}
		pick := func() *ir.Value { return choose(r, all[max(len(all)-5, 0):]) }
		for range 20 {
			all = append(all, choose(r, []func() *ir.Value{
				func() *ir.Value { return b.do(choose(r, []string{"Neg", "Transpose", "Softmax"}), pick()) },
				func() *ir.Value { return b.do("Add", pick(), pick()) },
				func() *ir.Value { return b.node(&forms.MatMul{Alpha: 1}, pick(), pick(), b.input("bias", "2"), pick()) },
			})())
		}
		b.Outputs = values{pick(), pick(), choose(r, all)}
		want := simulate(b.Graph)
		b.run(b.Outputs, onlyInPlace(Options{}))
		require.Equal(t, want, simulate(b.Graph), "%v", b.Graph)
		for _, n := range b.Nodes {
			if n.Overwrites != nil {
				accepted++
			}
		}
	}
	require.Greater(t, accepted, 1000)
}
