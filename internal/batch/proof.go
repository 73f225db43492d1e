package batch

import (
	"context"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
)

// A prover infers each node twice: at the whole batch, and at a piece, which is smaller. The axis of a value whose
// sizes differ is the one that has the batch. A rule for the op then has to show that each row there comes from that row alone.
type prover struct {
	ctx             context.Context
	rows, pieceRows int
}

// prove settles the outputs, given the inputs of the whole batch.
func (s *Split) prove(ctx context.Context, g *ir.Graph, inputs []*ir.Info) error {
	in := make([]*fact, len(inputs))
	for i, info := range inputs {
		in[i] = sharedFact(info)
		if s.InPieces[i] {
			in[i] = &fact{whole: info.Type(), piece: s.Inputs[i], kind: byRow, place: place{axis: s.axes[i], outer: 1}}
		}
	}
	out, err := prover{ctx, s.rows, s.pieceRows}.graph(g, in)
	for i, f := range out {
		joined := output{piece: f.piece, place: place{axis: none}}
		switch {
		case f.countsRows():
			return g.Outputs[i].Producer.Blame(mixes("it gives the numbers of the rows"))
		case f.kind == sizes:
			joined.sizes = f.whole.Const
		case f.kind == byRow:
			joined.place = place{axis: f.axis, outer: max(f.outer, 1)}
		}
		s.outputs = append(s.outputs, joined)
	}
	return err
}

func (p prover) graph(g *ir.Graph, inputs []*fact) ([]*fact, error) {
	facts := make(map[*ir.Value]*fact, len(inputs)+len(g.Nodes))
	for i, v := range g.Inputs {
		facts[v] = inputs[i]
	}
	factsOf := func(values []*ir.Value) []*fact {
		list := make([]*fact, len(values))
		for i, v := range values {
			if list[i] = facts[v]; v != nil && list[i] == nil {
				list[i] = sharedFact(v.Info)
			}
		}
		return list
	}
	for _, n := range g.Nodes {
		if err := p.ctx.Err(); err != nil {
			return nil, err
		}
		out, err := p.node(n, factsOf(n.Inputs))
		if _, isBlamed := err.(*ir.NodeError); isBlamed || err != nil && p.ctx.Err() != nil {
			return nil, err
		} else if err != nil {
			return nil, n.Blame(err)
		}
		for i, v := range n.Outputs {
			if v != nil {
				facts[v] = out[i]
			}
		}
	}
	return factsOf(g.Outputs), nil
}

func (p prover) node(n *ir.Node, in []*fact) ([]*fact, error) {
	allShared := !slices.ContainsFunc(in, func(f *fact) bool { return !f.isShared() })
	if _, nests := n.Op.(ir.Nester); nests && (!allShared || mayDraw(n.Op)) {
		return p.nest(n.Op, in)
	}
	s, err := p.infer(n, in)
	switch {
	case err != nil:
		return nil, err
	case s.draws():
		return nil, mixes("every piece would draw its random numbers as if it were the first")
	case allShared:
		s.out[0].integers = s.integers()
		return s.out, nil
	case s.settlesConstants():
		return s.out, nil
	}
	return s.out, s.follow()
}

// A step is the proof for one node. Its outputs start as shared.
type step struct {
	prover
	*ir.Node
	in, out []*fact
	// needsData says that the op wants the contents of an input, which only a run will give.
	needsData bool
}

func (p prover) infer(n *ir.Node, in []*fact) (*step, error) {
	wholeIn, pieceIn := infosIn(in)
	outputs := max(len(n.Outputs), 1)
	whole, needs, err := ir.Infer(n.Op, wholeIn, outputs)
	if err != nil {
		return nil, err
	}
	piece, pieceNeeds, err := ir.Infer(n.Op, pieceIn, outputs)
	if err != nil {
		return nil, unproved(errors.WithMessagef(err, "it takes a batch of %d, but not a piece of %d", p.rows, p.pieceRows).Error())
	}
	s := &step{prover: p, Node: n, in: in, needsData: len(needs)+len(pieceNeeds) > 0}
	for i := range whole {
		s.out = append(s.out, &fact{whole: whole[i], piece: piece[i]})
	}
	return s, nil
}

// mayDraw reports whether an op, or any in its bodies, may draw random numbers.
func mayDraw(op ir.Op) bool {
	if nester, nests := op.(ir.Nester); nests {
		for _, body := range nester.Bodies() {
			if slices.ContainsFunc(body.Nodes, func(n *ir.Node) bool { return mayDraw(n.Op) }) {
				return true
			}
		}
	}
	volatile, ok := op.(ir.Volatile)
	return ok && volatile.IsVolatile()
}

func (s *step) draws() bool {
	if dropout, ok := s.Op.(*ops.Dropout); ok && !s.needsData {
		whole, _ := infosIn(s.in)
		return dropout.Ratio(whole) != 0
	}
	return mayDraw(s.Op)
}

// settlesConstants needs no rule where inference has computed all the outputs, and their shapes do not have the batch.
func (s *step) settlesConstants() bool {
	for _, f := range s.out {
		if f.whole.Const == nil || f.piece.Const == nil || !f.whole.Shape.Equal(f.piece.Shape) {
			return false
		}
	}
	for _, f := range s.out {
		if string(f.whole.Const.Bytes()) != string(f.piece.Const.Bytes()) {
			f.kind = sizes
		}
	}
	return true
}

// follow proves that the outputs are byRow, and finds their places.
func (s *step) follow() error {
	isOpen := func(f *fact) bool { return !f.isConcrete() }
	if s.needsData || slices.ContainsFunc(s.in, isOpen) || slices.ContainsFunc(s.out, isOpen) {
		return unproved(hasOpenSizes)
	}
	hasElements := false
	for i, f := range s.out {
		if i > 0 && s.Outputs[i] == nil {
			continue
		}
		if err := s.findAxis(f); err != nil {
			return err
		}
		hasElements = hasElements || !f.whole.Shape.Len().Is(0)
	}
	if !hasElements {
		return nil
	}
	if s.out[0].kind != byRow {
		return unproved(hasNoRule)
	}
	outer, err := s.outer()
	for _, f := range s.out {
		if f.kind == byRow && outer > 1 && f.size(f.axis)%(outer*s.rows) != 0 {
			return unproved(hasNoRule)
		}
		f.outer = outer
	}
	return err
}

// findAxis makes an output byRow. Only one without elements may stay shared.
func (s *step) findAxis(f *fact) error {
	if f.whole.Rank() != f.piece.Rank() {
		return unproved("the rank of its result depends on the size of the batch")
	}
	for axis, size := range f.whole.Shape {
		piece := f.piece.Shape[axis]
		switch {
		case size.Equal(piece):
		case f.kind == byRow:
			return mixes("its result has the batch along two axes")
		case f.size(axis)%s.rows != 0 || !piece.Is(f.size(axis)/s.rows*s.pieceRows):
			return mixes("the size of its result is not in proportion to the batch")
		default:
			f.kind, f.axis = byRow, axis
		}
	}
	if f.kind == byRow || f.whole.Shape.Len().Is(0) {
		return nil
	}
	if slices.ContainsFunc(s.in, func(f *fact) bool { return f != nil && f.kind == byRow }) {
		return mixes("it gives one result for all of them")
	}
	return mixes(readsBatchSize)
}
