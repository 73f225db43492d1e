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
	// spareBytes is what the results of a pass may take in all, beyond maxGrowth times the constants that it finds.
	spareBytes = 4 << 20
	// freeBytes is about the size of the node that a result replaces, so such a result is not counted.
	freeBytes = 256
	// maxRounds keeps folding linear where each size depends on the value before.
	maxRounds = 16
)

// A folder is one pass of folding, over a graph and its bodies.
type folder struct {
	*run
	// room is the bytes that results may still take, and counted the constants that have added to it.
	room    int64
	counted map[*tensor.Tensor]bool
}

func (r *run) fold(g *ir.Graph) {
	if r.Evaluate == nil {
		return
	}
	f := &folder{run: r, room: spareBytes, counted: map[*tensor.Tensor]bool{}}
	forBodies(g, f.foldConstants)
	f.foldConstants(g)
}

// countConstants makes room in proportion to the constants of g.
func (f *folder) countConstants(g *ir.Graph) {
	for _, n := range g.Nodes {
		f.visit(n)
		for _, v := range n.Inputs {
			if v != nil && v.IsConstant() && !f.counted[v.Info.Const] {
				f.counted[v.Info.Const] = true
				f.room += maxGrowth * totalBytes(v)
			}
		}
	}
}

// foldConstants evaluates what depends on constants alone. It goes round again
// only for the nodes whose sizes depended on the values of the round before.
func (f *folder) foldConstants(g *ir.Graph) {
	f.countConstants(g)
	for range maxRounds {
		static, wanted := f.foldable(g)
		if len(wanted) == 0 {
			return
		}
		results, ok := f.evaluate(g, static, wanted)
		if !ok {
			return // the fault comes back, with its node, if the node is ever run
		}
		sparse := readersOfSparse(g, static)
		f.sweep(g, func(e *editor, n *ir.Node) bool {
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
func (f *folder) foldable(g *ir.Graph) (static map[*ir.Node]bool, wanted []*ir.Value) {
	static = map[*ir.Node]bool{}
	kept := f.weightsKeptAsCodes(g)
	for _, n := range g.Nodes {
		f.visit(n)
		if !kept[n] && canEvaluate(n, static) {
			static[n] = true
		}
	}
	if len(static) == 0 {
		return nil, nil
	}
	// read has the values that a node which stays in the graph reads.
	// readWide has those of them that cannot be had as weights of 16 bits.
	read, readWide := map[*ir.Value]bool{}, map[*ir.Value]bool{}
	for _, v := range g.Outputs {
		read[v], readWide[v] = true, true
	}
	for _, n := range slices.Backward(g.Nodes) {
		f.visit(n)
		stays := !static[n]
		for _, v := range n.Outputs {
			switch {
			case !static[n] || v == nil || !read[v]:
			case f.Float32Arithmetic && !readWide[v] && widenedWeight(v) != nil:
				stays = true
			case f.admits(v):
				wanted = append(wanted, v)
			default:
				stays = true
			}
		}
		if stays {
			for i, v := range n.Inputs {
				passesOn := static[n] && rearranges(n) && !readWide[n.Outputs[0]]
				read[v], readWide[v] = true, readWide[v] || !passesOn && (static[n] || !takesHalfWeights(n, i))
			}
		}
	}
	return static, wanted
}

// admits reports whether v should become a constant, and takes the room for it.
func (f *folder) admits(v *ir.Value) bool {
	size := totalBytes(v)
	if !v.Info.IsConcrete() {
		size = smallBytes // as its inputs are at most
	}
	_, views := v.Producer.Op.(ir.Viewer)
	switch {
	case size <= freeBytes:
		return true
	case size > f.room, views && size > smallBytes:
		return false
	}
	f.room -= size
	return true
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
func totalBytes(values ...*ir.Value) (total int64) {
	for _, v := range values {
		if v != nil && v.Info.IsConcrete() {
			count, _ := v.Info.Shape.Len().Int()
			total += int64(count) * int64(max(v.Info.DType.Size(), 1))
		}
	}
	return total
}

// evaluate runs a copy of the static nodes that the wanted values depend on.
func (r *run) evaluate(g *ir.Graph, static map[*ir.Node]bool, wanted []*ir.Value) (map[*ir.Value]*tensor.Tensor, bool) {
	batch, copies := &ir.Graph{Name: g.Name}, map[*ir.Value]*ir.Value{}
	for _, n := range g.Nodes {
		if static[n] {
			r.visit(n)
			copied := &ir.Node{Name: n.Name, Op: n.Op, Inputs: copyValues(batch, copies, n.Inputs, nil)}
			copied.Outputs = copyValues(batch, copies, n.Outputs, copied)
			batch.Nodes = append(batch.Nodes, copied)
		}
	}
	batch.Outputs = copyValues(batch, copies, wanted, nil)
	r.prune(batch)
	tensors, err := r.Evaluate(batch)
	if err != nil || len(tensors) != len(wanted) || slices.Contains(tensors, nil) {
		return nil, false
	}
	results := make(map[*ir.Value]*tensor.Tensor, len(wanted))
	for i, v := range wanted {
		results[v] = tensors[i]
	}
	return results, true
}
