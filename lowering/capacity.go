package lowering

import (
	"context"
	"fmt"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/lengths"
	"github.com/inlay/inlay/internal/tilelib/ragged"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/lowering/internal/padding"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// LowerPadded is Lower for inputs whose sizes may be lines in a cache's length, which is now at most top. It serves package devicex.
//
// The segment is the only one, and takes the length as one more input. The Program says at which lengths it holds.
// An error says only that there is no such segment for those lengths: Lower may still succeed.
func (p *Prepared) LowerPadded(ctx context.Context, g *ir.Graph, inputs []*ir.Info, now, top int, states ...State) (*Segment, lengths.Program, error) {
	span := lengths.NewSpan(ctx, now, top)
	padded := &paddedProgram{span: span, slot: len(inputs), x: map[int]*tile.Tensor{}, numbers: map[string]*tile.Tensor{}}
	padded.scope = tile.Scope{Name: "length", Type: "Length"}
	segment, err := p.grow(ctx, &cursor{graph: g, slots: len(inputs) + 1, states: states}, func(f *frame) {
		f.padded, f.known = padded, newTable(len(f.values))
		for i, info := range padding.PaddedInfos(span, inputs) {
			*f.value(f.inputs[i]) = known{info: info, slot: i + 1}
			f.value(f.inputs[i]).setTrueInfo(inputs[i])
		}
	})
	padded.First, padded.Last = span.First, span.Last
	return segment, padded.Program, err
}

// A paddedProgram is the part of a growth that is for a capacity.
type paddedProgram struct {
	lengths.Program
	span *lengths.Span
	// slot is where the run has the length.
	slot int
	// x has it on each chip.
	x       map[int]*tile.Tensor
	numbers map[string]*tile.Tensor
	// scope has the steps that work out sizes and pad inputs.
	scope tile.Scope
}

func (k *known) setTrueInfo(info *ir.Info) {
	if padding.FollowsLength(info) {
		k.lines = info
	}
}

func (k *known) trueInfo() *ir.Info {
	if k.lines != nil {
		return k.lines
	}
	return k.info
}

func (t *task) followsLength() bool {
	return t.frame.padded != nil && slices.ContainsFunc(t.inputs, func(id int) bool { return id != omitted && t.frame.value(id).lines != nil })
}

// inferPadded returns the padded inputs and outputs, and notes the true outputs and any Opx that stands in.
func (t *task) inferPadded() (in, out []*ir.Info, err error) {
	t.trueIn = make([]*ir.Info, len(t.inputs))
	for i, id := range t.inputs {
		if id != omitted {
			t.trueIn[i] = t.frame.value(id).trueInfo()
		}
	}
	plan, err := padding.For(t.Op, t.trueIn, len(t.outputs), t.frame.padded.span)
	if err != nil {
		return nil, nil, err
	}
	for i, id := range t.outputs {
		if id != omitted {
			t.frame.value(id).setTrueInfo(plan.TrueOut[i])
		}
	}
	if t.trueOut = plan.TrueOut; plan.Opx != nil {
		t.opx, t.hasStandIn = plan.Opx, true
	}
	return plan.In, plan.Out, nil
}

// TrueInfos, X, Numbers and Room make a task a lengths.Lowerer.
func (t *task) TrueInfos() (in, out []*ir.Info) {
	if t.trueIn == nil {
		return t.context.InInfo, t.context.OutInfo
	}
	return t.trueIn, t.trueOut
}

func (t *task) X() *tile.Tensor { return t.frame.x() }

func (t *task) Numbers(dtype tensor.DType, shape []int, lines ...ir.Dim) *tile.Tensor {
	f, key := t.frame, fmt.Sprint(t.frame.graph.Chip(), dtype, shape, lines)
	if x := f.x(); f.padded.numbers[key] == nil {
		f.first(&f.padded.scope, func() { f.padded.numbers[key] = ragged.Evaluate(f.graph, x, dtype, shape, lengths.LinesOf(lines)) })
	}
	// The nodes share these, which the pass that lets one overwrite another's output could not know.
	if slices.ContainsFunc(t.outputs, t.isWrittenLater) {
		return f.graph.Duplicate("sizes", f.padded.numbers[key])
	}
	return f.padded.numbers[key]
}

func (t *task) Room(input, output int) (room *tile.Tensor, isState bool) {
	f, id, shape := t.frame, t.inputs[input], t.context.OutShape(output)
	k := f.value(id)
	if f != f.root || f.values[id].producer >= 0 {
		return nil, false
	}
	if k.slot > 0 && !k.stored && lengths.IsPadded(k.lines) {
		room = f.graph.Variable("extended", k.info.DType, shape...)
		ragged.Unpack(f.graph, room, f.loadPacked(id), f.x(), lengths.LinesOf(k.lines.Shape))
		return room, false
	}
	for _, s := range f.segment.States {
		if f.inputs[s.Input] == id && f.outputs[s.Output] == t.outputs[output] && f.hasOneReader(id) && t.Input(input).Equal(lengths.Corner(s.Storage, s.Shape)) {
			return lengths.Corner(s.Storage, shape), true
		}
	}
	return nil, false
}

// hasOneReader reports whether a value's elements are read only once, and so may be written over by that reader.
func (f *frame) hasOneReader(id int) bool {
	readers := 0
	for _, u := range f.values[id].uses {
		if !forms.ReadsOnlySizes(f.nodes[u.node].Node) {
			readers++
		}
	}
	return readers == 1 && !f.values[id].isOutput
}

func (g *growth) x() *tile.Tensor {
	chip := g.graph.Chip()
	if g.padded.x[chip] == nil {
		g.padded.x[chip] = g.root.loadInto(g.graph.Linear("length", tensor.Int32), Source{Slot: g.padded.slot})
	}
	return g.padded.x[chip]
}

// newPacked returns a vector that has room for the elements of a padded value, and that the caller's tensor may not fill.
func (f *frame) newPacked(id int) *tile.Tensor {
	info := f.value(id).info
	shape, _ := info.Shape.Ints()
	vector := f.graph.Linear(f.values[id].Name, info.DType, intmath.Product(shape))
	tile.Partial(vector)
	return vector
}

func (f *frame) loadPacked(id int) *tile.Tensor {
	k := f.value(id)
	if k.packed == nil {
		k.packed = f.loadInto(f.newPacked(id), Source{Slot: k.slot - 1})
	}
	return k.packed
}

func (f *frame) loadPadded(id int) *tile.Tensor {
	k, packed, x := f.value(id), f.loadPacked(id), f.x()
	shape, _ := k.info.Shape.Ints()
	t := f.graph.Variable(f.values[id].Name, k.info.DType, shape...)
	f.first(&f.padded.scope, func() { ragged.Unpack(f.graph, t, packed, x, lengths.LinesOf(k.lines.Shape)) })
	return t
}

// packOutput readies a padded value for the caller. Its producer does that at once, while the value is in cache.
func (f *frame) packOutput(id int) *tile.Tensor {
	if !f.options.Target.IsHost() {
		panic(errors.Errorf("the size of %q is not known until it is copied from the device", f.values[id].Name))
	}
	k, padded := f.value(id), f.tensor(id, allUses)
	if k.packed == nil {
		k.packed = f.newPacked(id)
		ragged.Pack(f.graph, k.packed, padded, f.x(), lengths.LinesOf(k.lines.Shape))
	}
	return k.packed
}
