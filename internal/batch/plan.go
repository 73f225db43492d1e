package batch

import (
	"context"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/ir"
)

// Plan decides how to cut concrete inputs into so many pieces, for a graph that has been through the passes.
// It returns an [*ir.NodeError] if a node mixes the rows of a batch, or is not known to treat them apart.
//
// If the model fixes its batch, a piece is one such batch. The inputs may then hold up to one
// for each piece, one after another, and these are independent runs whose outputs are joined likewise.
func Plan(ctx context.Context, g *ir.Graph, inputs []*ir.Info, pieces int) (*Split, error) {
	if pieces < 1 {
		return nil, errors.Errorf("a batch cannot be cut into %d pieces", pieces)
	}
	if len(inputs) != len(g.Inputs) || slices.Contains(inputs, nil) {
		return nil, infer.CheckInputs(g, inputs)
	}
	for i, info := range inputs {
		if err := checkIsTensor("input", g.Inputs[i], info); err != nil {
			return nil, err
		}
	}
	for _, v := range g.Outputs {
		if err := checkIsTensor("output", v, v.Info); err != nil {
			return nil, err
		}
	}
	if _, isFixed := batchSize(infosOf(g.Inputs)).Int(); isFixed {
		return planFixed(ctx, g, inputs, pieces)
	}
	return planOpen(ctx, g, inputs, pieces)
}

func checkIsTensor(what string, v *ir.Value, info *ir.Info) error {
	if info.Kind == ir.KindTensor || info.Kind == ir.KindUnknown {
		return nil
	}
	return errors.Errorf("%s %q is of kind %v, but micro-batches and replicas take and give only tensors", what, v.Name, info.Kind)
}

func planFixed(ctx context.Context, g *ir.Graph, inputs []*ir.Info, pieces int) (*Split, error) {
	declared := infosOf(g.Inputs)
	runs, axes := min(fixedRuns(declared, inputs), pieces), Axes(declared)
	for i := range declared {
		given, fixed := sizeAt(inputs, i, 0), sizeAt(declared, i, 0)
		switch {
		case given == none || fixed == none:
		case given == runs*fixed && runs > 1:
			axes[i] = 0
		case given != fixed:
			return nil, errors.Errorf("input %q has %d rows, but the model fixes them at %d, which is one micro-batch: give k x %d rows, with one k from 1 to %d for all the inputs that are cut",
				g.Inputs[i].Name, given, fixed, fixed, pieces)
		case runs > 1:
			axes[i] = none
		}
	}
	s := newSplit(inputs, axes, runs, pieces)
	return s.ifPlanned(s.joinRuns(ctx, g))
}

func planOpen(ctx context.Context, g *ir.Graph, inputs []*ir.Info, pieces int) (*Split, error) {
	if err := infer.CheckInputs(g, inputs); err != nil {
		return nil, err
	}
	declared := infosOf(g.Inputs)
	batch, rows, axes := batchSize(declared), openRows(declared, inputs), Axes(declared)
	named := make([]int, len(axes))
	for i, axis := range axes {
		named[i] = axisOf(declared[i], batch)
		if sizeAt(inputs, i, axis) != rows {
			axes[i], named[i] = none, none
		}
	}
	s, err := planAlong(ctx, g, inputs, axes, rows, pieces)
	if err != nil && !batch.IsUnknown() && !slices.Equal(axes, named) {
		// An input without the name may have the batch's size by chance.
		if other, _ := planAlong(ctx, g, inputs, named, rows, pieces); other != nil {
			return other, nil
		}
	}
	return s, err
}

func planAlong(ctx context.Context, g *ir.Graph, inputs []*ir.Info, axes []int, rows, pieces int) (*Split, error) {
	s := newSplit(inputs, axes, rows, pieces)
	if s.pieceRows == rows {
		// The first piece is the whole batch.
		s.rows, s.pieceRows = 1, 1
		return s.ifPlanned(s.joinRuns(ctx, g))
	}
	if err := infer.CheckInputs(g, s.Inputs); err != nil {
		return nil, errors.WithMessage(err, "an input that has the batch along two axes cannot be cut into micro-batches")
	}
	return s.ifPlanned(s.prove(ctx, g, inputs))
}

func (s *Split) ifPlanned(err error) (*Split, error) {
	if err != nil {
		return nil, err
	}
	return s, nil
}

func newSplit(inputs []*ir.Info, axes []int, rows, pieces int) *Split {
	s := &Split{Inputs: slices.Clone(inputs), InPieces: make([]bool, len(inputs)), axes: axes, pieces: pieces, rows: rows, pieceRows: intmath.CeilDiv(rows, pieces)}
	for i, axis := range axes {
		if axis == none {
			continue
		}
		size := sizeAt(inputs, i, axis) / max(rows, 1) * s.pieceRows
		s.Inputs[i] = ir.TensorInfo(inputs[i].DType, infer.WithSize(inputs[i].Shape, axis, ir.Int(size)))
		s.InPieces[i] = true
	}
	return s
}

// joinRuns settles the outputs where each piece is a run of its own, so that nothing needs proving.
func (s *Split) joinRuns(ctx context.Context, g *ir.Graph) error {
	if err := infer.CheckInputs(g, s.Inputs); err != nil {
		return err
	}
	infos, err := infer.Values(ctx, g, s.Inputs)
	for _, v := range g.Outputs {
		out := output{piece: infos[v], place: place{axis: none}}
		if s.rows > 1 {
			out.place = place{axis: 0, outer: 1}
		}
		s.outputs = append(s.outputs, out)
	}
	return err
}
