package batch

import (
	"cmp"
	"slices"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
)

const steersByBatch = "what it runs depends on the batch"

// nest follows the rows through the bodies of an op. Every piece must take the same way through them.
func (p prover) nest(op ir.Op, in []*fact) ([]*fact, error) {
	switch op := op.(type) {
	case *ops.Call:
		return p.body(op.Bodies()[0], in)
	case *ops.If:
		return p.branches(op, in)
	case *ops.Loop:
		if !in[ops.TripCountInput].isShared() || !in[ops.ConditionInput].isShared() {
			return nil, unproved(steersByBatch)
		}
		return p.iterations(op, in)
	case *ops.Scan:
		return p.iterations(op, in)
	}
	return nil, unproved(hasNoRule)
}

// body lets no row numbers out, so that the facts of outputs can be compared by their places alone.
func (p prover) body(g *ir.Graph, in []*fact) ([]*fact, error) {
	out, err := p.graph(g, in)
	if slices.ContainsFunc(out, (*fact).countsRows) {
		return nil, unproved("its body gives the numbers of the rows")
	}
	return out, err
}

func (p prover) branches(op *ops.If, in []*fact) ([]*fact, error) {
	if !in[0].isShared() {
		return nil, unproved(steersByBatch)
	}
	if taken, known := op.Branch(in[0].whole); known {
		return p.body(op.Bodies()[taken], in[1:])
	}
	then, thenErr := p.body(op.Bodies()[0], in[1:])
	otherwise, err := p.body(op.Bodies()[1], in[1:])
	if err = cmp.Or(thenErr, err); err != nil {
		return nil, err
	}
	out := make([]*fact, min(len(then), len(otherwise)))
	for i := range out {
		if out[i] = either(then[i], otherwise[i]); out[i] == nil {
			return nil, unproved("its branches do not give the rows alike")
		}
	}
	return out, nil
}

// either describes a value that is one of two, without its contents. It is nil if they have the batch in different ways.
func either(a, b *fact) *fact {
	outer, agrees := commonOuter(a.outer, b.outer)
	isAlike := a.whole.Shape.Equal(b.whole.Shape) && a.piece.Shape.Equal(b.piece.Shape) && a.isConcrete() && b.isConcrete()
	switch {
	case a.kind != b.kind || a.kind == sizes || a.countsRows() || !agrees:
		return nil
	case isAlike:
		return &fact{whole: a.whole.Type(), piece: a.piece.Type(), kind: a.kind, place: place{axis: a.axis, outer: outer}}
	case a.kind == shared:
		return sharedFact(&ir.Info{})
	}
	return nil
}

// iterations finds facts of the carried values that one iteration preserves.
func (p prover) iterations(op ops.Iterator, in []*fact) ([]*fact, error) {
	it := op.Ports()
	inputs, err := firstFacts(op, in)
	var results []*fact
	for widened := true; widened && err == nil; {
		if results, err = p.body(it.Bodies()[0], inputs); err == nil {
			widened, err = widen(it, inputs, results)
		}
	}
	if err != nil {
		return nil, err
	}
	if _, loops := op.(*ops.Loop); loops && !results[0].isShared() {
		return nil, unproved(steersByBatch)
	}
	out := slices.Clone(inputs[it.Input(0):it.Input(it.Carried)])
	wholeIn, _ := infosIn(in)
	wholeResults, _ := infosIn(results)
	for k, along := range it.Stacked {
		stack, err := stacked(results[it.Result(it.Carried+k)], along, op.Trips(wholeIn, wholeResults))
		if err != nil {
			return nil, err
		}
		out = append(out, stack)
	}
	return out, nil
}

// firstFacts describes the inputs of the first iteration.
func firstFacts(op ops.Iterator, in []*fact) ([]*fact, error) {
	it := op.Ports()
	if len(it.Appended) > 0 {
		return nil, unproved(hasOpenSizes)
	}
	wholeIn, pieceIn := infosIn(in)
	whole, wholeErr := op.FirstInputs(wholeIn)
	piece, err := op.FirstInputs(pieceIn)
	if err = cmp.Or(wholeErr, err); err != nil {
		return nil, err
	}
	inputs := make([]*fact, len(in))
	for i, f := range in {
		inputs[i] = sharedFact(whole[i])
		if i >= it.Input(0) {
			inputs[i] = f.with(whole[i], piece[i])
		}
	}
	for k, sliced := range it.Sliced {
		i := it.Input(it.Carried + k)
		along, _ := infer.Axis(sliced.Axis, in[i].whole.Rank())
		switch f := inputs[i]; {
		case f.kind == shared:
		case f.kind == sizes || f.countsRows():
			return nil, mixes(readsBatchSize)
		case f.axis == along:
			return nil, unproved("it scans along the batch")
		case f.axis > along:
			f.axis--
		}
	}
	return inputs, nil
}

// widen makes the facts of the carried inputs cover the results too, and reports whether any changed.
// Each can change only a few times, since it can only lose its bounds, its shape and the freedom of its outer.
func widen(it *ops.Iteration, inputs, results []*fact) (widened bool, err error) {
	for i := range it.Carried {
		if it.IsFixed(i) {
			continue
		}
		before := inputs[it.Input(i)]
		after := either(before, results[it.Result(i)])
		if after == nil {
			return false, unproved("a value that it carries does not keep the rows in one place")
		}
		widened = widened || after.outer != before.outer || after.whole.Kind != before.whole.Kind || before.integers != nil
		inputs[it.Input(i)] = after
	}
	return widened, nil
}

func stacked(one *fact, along ops.ScanAxis, trips ir.Dim) (*fact, error) {
	if one.kind == sizes {
		return nil, mixes(readsBatchSize)
	}
	whole, wholeErr := along.Stack(one.whole.Type(), trips)
	piece, err := along.Stack(one.piece.Type(), trips)
	stack := one.with(whole, piece)
	if added, _ := infer.Axis(along.Axis, one.whole.Rank()+1); one.kind == byRow && added <= one.axis {
		stack.axis++
	}
	return stack, cmp.Or(wholeErr, err)
}
