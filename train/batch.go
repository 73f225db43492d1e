package train

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/batch"
	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// A batcher checks a batch, and cuts it into a piece for each run and replica.
type batcher struct {
	options *Options
	model   *ir.Graph
	ports   []inlay.Port
	// axes has the one along which each input has its rows, or -1.
	axes []int
	// fixedRows is the size of the batch if the model fixes it, and else 0.
	fixedRows   int
	accumulates bool
	// rowAxis and classAxis are those of the output.
	rowAxis, classAxis int
	labelType          tensor.DType
	// flatNorm is a batch norm that uses batch statistics, and has one value of a channel in each row. It may be nil.
	flatNorm *ir.Node
	// timeReader is a recurrent layer whose steps of time seem to be the rows. It may be nil.
	timeReader *ir.Node
	// outputShapes remembers the output's shape for those of the inputs.
	outputShapes map[string][]int
}

func newBatcher(g *ir.Graph, o *Options) (*batcher, error) {
	output := g.Outputs[0].Info
	if output.Kind != ir.KindTensor || !output.DType.IsFloat() || !output.Ranked {
		return nil, errors.Errorf("%q is %v, but a loss needs a tensor of floats whose rank is known: name another output", o.Output, output)
	}
	b := &batcher{options: o, model: g, labelType: o.Loss.labelTypeFor(output.DType), outputShapes: map[string][]int{}}
	var declared []*ir.Info
	for _, v := range g.Inputs {
		b.ports, declared = append(b.ports, inlay.Port{Name: v.Name, Type: v.Info}), append(declared, v.Info)
	}
	b.classAxis = -1
	if o.Loss == CrossEntropy {
		var err error
		if b.classAxis, err = o.classAxisOf(g.Outputs[0]); err != nil {
			return nil, err
		}
	}
	b.axes = batch.Axes(declared)
	if i := slices.IndexFunc(b.axes, func(axis int) bool { return axis >= 0 }); i >= 0 && declared[i].Ranked {
		b.followRows(declared[i].Shape[b.axes[i]])
	}
	b.accumulates = o.Accumulate > 1 || b.fixedRows > 0
	return b, nil
}

// followRows finds where the batch, which has a size, lies in the model.
func (b *batcher) followRows(size ir.Dim) {
	b.fixedRows, _ = size.Int()
	for axis, other := range slices.Backward(b.model.Outputs[0].Info.Shape) {
		if axis != b.classAxis && other.Equal(size) {
			b.rowAxis = axis
		}
	}
	for _, n := range ancestors(b.model) {
		switch op := n.Op.(type) {
		case *ops.BatchNormalization:
			if x := n.Inputs[0].Info.Shape; b.options.BatchStatistics && len(x) > 1 && x[0].Equal(size) && len(longDims(x[2:])) == 0 {
				b.flatNorm = n
			}
		case *ops.Recurrent:
			if x := n.Inputs[0].Info.Shape; !op.BatchFirst && len(x) > 1 && x[0].Equal(size) && !x[1].Equal(size) && !size.Is(1) {
				b.timeReader = n
			}
		}
	}
}

// A piece is what one replica works on in one run.
type piece struct {
	inputs inlay.Values
	// labels is nil for the model's own loss. shares says how much each of its terms counts.
	labels, shares *tensor.Tensor
}

// cut returns the pieces of each run in turn. Only a program that trains can use batch statistics.
func (b *batcher) cut(ctx context.Context, inputs inlay.Values, labels *tensor.Tensor, replicas int, trains bool) ([]piece, error) {
	rows, err := b.count(inputs)
	if err != nil {
		return nil, err
	}
	size := b.fixedRows
	if size == 0 {
		size = intmath.CeilDiv(rows, max(b.options.Accumulate, 1)*replicas)
	}
	pieces := make([]piece, intmath.RoundUp(intmath.CeilDiv(rows, size), replicas))
	isPadded := len(pieces)*size > rows && (replicas > 1 || b.fixedRows > 0)
	if isPadded && (b.options.Loss == OwnLoss || trains && b.options.BatchStatistics) {
		return nil, errors.Errorf("a batch of %d does not make %d pieces of %d rows, and padding would change the loss or the batch statistics", rows, len(pieces), size)
	}
	var t *targets
	for i := range pieces {
		taken := rowsFrom(i*size, size, rows, isPadded)
		if trains && b.flatNorm != nil && len(taken) == 1 {
			return nil, b.flatNorm.Blame(errors.Errorf("a batch of %d leaves it a run of one row, and batch statistics need at least two", rows))
		}
		pieces[i].inputs = b.take(inputs, taken, rows)
		if i == 0 {
			if t, err = b.readLabels(ctx, labels, pieces[0].inputs, len(taken), rows); err != nil {
				return nil, err
			}
		}
		pieces[i].labels, pieces[i].shares = t.take(taken, rows-i*size)
	}
	return pieces, nil
}

// rowsFrom lists so many rows. Those past the end are left out, or as padding repeat the last.
func rowsFrom(first, count, rows int, isPadded bool) (taken []int) {
	for row := first; row < first+count && (row < rows || isPadded); row++ {
		taken = append(taken, min(row, rows-1))
	}
	return taken
}

// count returns the size of the batch.
func (b *batcher) count(inputs inlay.Values) (int, error) {
	rows, from := 1, ""
	for i, p := range b.ports {
		if inputs[p.Name] == nil {
			return 0, &inlay.InputError{Input: p.Name, Err: errors.Errorf("it is missing; the model wants %v", p.Type)}
		}
		t, isTensor := inputs[p.Name].(*tensor.Tensor)
		if p.Type.Kind == ir.KindTensor && (!isTensor || t == nil || t.DType() != p.Type.DType || p.Type.Ranked && len(t.Shape()) != p.Type.Rank()) {
			return 0, &inlay.InputError{Input: p.Name, Err: errors.Errorf("it is %v, but the model wants %v", inputs[p.Name], p.Type)}
		}
		if b.axes[i] < 0 || len(t.Shape()) == 0 {
			continue
		}
		size := t.Shape()[b.axes[i]]
		switch {
		case size == 0:
			return 0, &inlay.InputError{Input: p.Name, Err: errors.New("it has no rows")}
		case from != "" && size != rows:
			return 0, &inlay.InputError{Input: p.Name, Err: errors.Errorf("it has %d rows, but input %q has %d", size, from, rows)}
		}
		rows, from = size, p.Name
	}
	return rows, nil
}

func (b *batcher) take(inputs inlay.Values, taken []int, rows int) inlay.Values {
	piece := maps.Clone(inputs)
	if len(taken) == rows && slices.Equal(taken, rowsFrom(0, rows, rows, false)) {
		return piece
	}
	for i, p := range b.ports {
		if t, _ := inputs[p.Name].(*tensor.Tensor); b.axes[i] >= 0 && len(t.Shape()) > 0 {
			piece[p.Name] = batch.Take(t, b.axes[i], taken)
		}
	}
	return piece
}

// mostShapes bounds those that are remembered.
const mostShapes = 256

// outputShape returns that of the value that the loss reads.
func (b *batcher) outputShape(ctx context.Context, inputs inlay.Values) ([]int, error) {
	infos := make([]*ir.Info, len(b.ports))
	for i, p := range b.ports {
		infos[i] = ir.InfoOf(inputs[p.Name])
	}
	key := fmt.Sprint(infos)
	if shape, isKnown := b.outputShapes[key]; isKnown {
		return shape, nil
	}
	if err := infer.CheckInputs(b.model, infos); err != nil {
		return nil, err
	}
	values, err := infer.Values(ctx, b.model, infos)
	if err != nil {
		return nil, err
	}
	output := values[b.model.Outputs[0]]
	shape, isKnown := output.Shape.Ints()
	if !isKnown || !output.Ranked {
		return nil, errors.Errorf("%q is %v, whose sizes depend on the data, so labels cannot be matched to it", b.options.Output, output)
	}
	if len(b.outputShapes) >= mostShapes {
		clear(b.outputShapes)
	}
	b.outputShapes[key] = shape
	return shape, nil
}
