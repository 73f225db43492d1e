package passes

import (
	"slices"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

const (
	// smallBytes is the size up to which any result is worth keeping as a constant.
	smallBytes = 16 << 10
	// maxGrowth lets a larger result be a widened float16, but not a dequantised int8.
	maxGrowth = 2
)

// foldConstants evaluates what depends on constants alone. It goes round again
// only for the nodes whose sizes depended on the values of the round before.
func (o Options) foldConstants(g *ir.Graph) {
	for o.Evaluate != nil {
		static, wanted := foldable(g)
		if len(wanted) == 0 {
			return
		}
		results, ok := o.evaluate(g, static, wanted)
		if !ok {
			return // the fault comes back, with its node, if the node is ever run
		}
		sparse := readersOfSparse(g, static)
		sweep(g, func(e *editor, n *ir.Node) bool {
			for _, v := range n.Outputs {
				if t := results[v]; t != nil {
					constant := g.Constant(v.Name, t)
					constant.Sparse = sparse[n]
					e.forward(v, constant)
				}
			}
			return true
		})
	}
}

// readersOfSparse returns the static nodes that depend on a sparse constant. Their
// results keep its mark, which only asks lowering to count their zeros.
func readersOfSparse(g *ir.Graph, static map[*ir.Node]bool) map[*ir.Node]bool {
	readers := map[*ir.Node]bool{}
	for _, n := range g.Nodes {
		if static[n] && slices.ContainsFunc(n.Inputs, func(v *ir.Value) bool { return v != nil && (v.Sparse || readers[v.Producer]) }) {
			readers[n] = true
		}
	}
	return readers
}

// foldable returns the nodes that can be evaluated, and those of their outputs
// that should become constants. A large view is evaluated only for a reader that
// is: lowering lays a weight out through it at no cost.
func foldable(g *ir.Graph) (static map[*ir.Node]bool, wanted []*ir.Value) {
	static = map[*ir.Node]bool{}
	for _, n := range g.Nodes {
		if canEvaluate(n, static) {
			static[n] = true
		}
	}
	if len(static) == 0 {
		return nil, nil
	}
	seen := map[*ir.Value]bool{}
	var want func(values []*ir.Value)
	want = func(values []*ir.Value) {
		for _, v := range values {
			if v == nil || !static[v.Producer] || seen[v] {
				continue
			}
			seen[v] = true
			if _, views := v.Producer.Op.(ir.Viewer); views && totalBytes(v) > smallBytes {
				want(v.Producer.Inputs)
			} else {
				wanted = append(wanted, v)
			}
		}
	}
	for _, n := range g.Nodes {
		if !static[n] {
			want(n.Inputs)
		}
	}
	want(g.Outputs)
	return static, wanted
}

func canEvaluate(n *ir.Node, static map[*ir.Node]bool) bool {
	settled := true
	for _, v := range n.Inputs {
		if v != nil && !v.IsConstant() {
			settled = false
			if !static[v.Producer] || !v.Info.IsConcrete() {
				return false
			}
		}
	}
	if !repeatable(n.Op) || slices.ContainsFunc(n.Outputs, func(v *ir.Value) bool { return v != nil && v.Info.Kind != ir.KindTensor }) {
		return false
	}
	if slices.ContainsFunc(n.Outputs, func(v *ir.Value) bool { return v != nil && !v.Info.IsConcrete() }) {
		return settled && totalBytes(n.Inputs...) <= smallBytes // a size that depends on the data, as NonZero's
	}
	return totalBytes(n.Outputs...) <= max(smallBytes, maxGrowth*totalBytes(n.Inputs...))
}

// totalBytes adds up the sizes of the values whose shapes are concrete.
func totalBytes(values ...*ir.Value) int {
	total := 0
	for _, v := range values {
		if v != nil && v.Info.IsConcrete() {
			count, _ := v.Info.Shape.Len().Int()
			total += count * max(v.Info.DType.Size(), 1)
		}
	}
	return total
}

// evaluate runs a copy of the static nodes that the wanted values depend on.
func (o Options) evaluate(g *ir.Graph, static map[*ir.Node]bool, wanted []*ir.Value) (map[*ir.Value]*tensor.Tensor, bool) {
	batch, copies := &ir.Graph{Name: g.Name}, map[*ir.Value]*ir.Value{}
	for _, n := range g.Nodes {
		if static[n] {
			copied := &ir.Node{Name: n.Name, Op: n.Op, Inputs: copyValues(batch, copies, n.Inputs, nil)}
			copied.Outputs = copyValues(batch, copies, n.Outputs, copied)
			batch.Nodes = append(batch.Nodes, copied)
		}
	}
	batch.Outputs = copyValues(batch, copies, wanted, nil)
	prune(batch)
	tensors, err := o.Evaluate(batch)
	if err != nil || len(tensors) != len(wanted) || slices.Contains(tensors, nil) {
		return nil, false
	}
	results := make(map[*ir.Value]*tensor.Tensor, len(wanted))
	for i, v := range wanted {
		results[v] = tensors[i]
	}
	return results, true
}
