package lowering

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Creation says who laid out an input or weight. What no claim covers is mapped linearly.
type Creation struct {
	Value    string
	Elements int
	Claims   []Claim
}

// Claim is the elements that one Opx laid out.
type Claim struct {
	Node  *ir.Node
	Input int
	// Path is the nodes between the value and Node, in order.
	Path     []*ir.Node
	Elements int
}

// String names the creators, as in `w: 64 of 64 elements by input 1 of "conv1" (Conv)`.
func (c *Creation) String() string {
	var claims []string
	for _, claim := range c.Claims {
		claims = append(claims, fmt.Sprintf("%d of %d elements by input %d of %q (%v)",
			claim.Elements, c.Elements, claim.Input, claim.Node.Name, claim.Node.Op.Type()))
	}
	return c.Value + ": " + cmp.Or(strings.Join(claims, ", "), "mapped linearly")
}

// create returns new variables for a value without a producer. Each candidate,
// in order of rank, lays out what is still unclaimed.
func (f *frame) create(id int, by use) (*tile.Tensor, *Creation) {
	k, v := f.value(id), f.values[id]
	dtype := opx.DeviceType(k.info.DType)
	shape, _ := k.info.Shape.Ints()
	layout := tile.Placeholder(dtype, shape...)
	creation := &Creation{Value: v.Name, Elements: layout.Len()}
	k.creating = true
	f.graph.Within(&tile.Scope{Name: v.Name}, func() {
		for _, c := range f.candidates(id, by) {
			claimed := layout.Coverage()
			if claimed == layout.Len() {
				break
			}
			if offered, ok := f.layoutFrom(c); ok && slices.Equal(offered.Shape(), shape) {
				layout = layout.Or(offered)
			}
			if more := layout.Coverage() - claimed; more > 0 {
				creation.Claims = append(creation.Claims, f.claim(c, more))
			}
		}
		if layout.Coverage() < layout.Len() {
			layout = layout.Or(f.graph.Linear("linear", dtype, shape...))
		}
		if layout.DType() != dtype || !isCompact(layout) || len(creation.Claims) > 1 {
			layout = f.graph.Clone("unwound", dtype, layout)
		}
	})
	k.creating = false
	f.segment.Creations = append(f.segment.Creations, creation)
	return layout, creation
}

// isCompact reports whether t is all of its variables, and repeats none of them.
func isCompact(t *tile.Tensor) bool {
	var seen []*tile.Variable
	elements := 0
	for v := range t.Variables {
		if v.ElemSize() != t.DType().Size() || v.Storage() != tile.Temporary {
			return false
		}
		if !slices.Contains(seen, v) {
			seen, elements = append(seen, v), elements+v.Len()
		}
	}
	return elements == t.Len()
}

func (f *frame) claim(c *candidate, elements int) Claim {
	claim := Claim{Node: f.find(c.site).Node, Input: c.input, Elements: elements}
	for _, h := range c.path {
		if t := f.find(h.site); t != nil {
			claim.Path = append(claim.Path, t.Node)
		}
	}
	return claim
}

// layoutFrom has a candidate create its input, and unwinds that. It returns
// false if the candidate cannot serve at these sizes, or waits on the very value.
func (f *frame) layoutFrom(c *candidate) (*tile.Tensor, bool) {
	t := f.find(c.site)
	if t == nil || t.context.InInfo[c.input].Shape.Len().Is(0) {
		return nil, false
	}
	if c.hinted {
		from, ok := t.hint(c.input)
		if !ok || !f.canExist(t, []int{from}) {
			return nil, false
		}
		return f.unwind(c, f.graph.Clone("hinted", t.context.InType(c.input), t.Input(from)))
	}
	var layout *tile.Tensor
	t.answerFor(func() { layout = f.createInput(t, c.input) })
	if layout == nil {
		return nil, false
	}
	return f.unwind(c, layout)
}

func (f *frame) createInput(t *task, input int) *tile.Tensor {
	if t.opx.CreatorType(&t.context, input)&opx.CanCreate == 0 {
		return nil
	}
	choices := t.opx.MustExistBeforeCreate(&t.context, input)
	if len(choices) > 0 && !slices.ContainsFunc(choices, func(inputs []int) bool { return f.canExist(t, inputs) }) {
		return nil
	}
	return t.context.Must(t.opx.CreateInput(&t.context, input))
}

// weight returns a constant, packed once into the layout that its reader wants.
// On the host, where a rearrangement at every run costs more than memory, each
// reader gets its own. Those that agree share it. Each chip that reads it has a copy.
func (f *frame) weight(id int, by use) *tile.Tensor {
	v := f.values[id]
	if !f.options.Target.IsHost() {
		by = allUses
	}
	if w := v.weights[by.onChip(f.graph.Chip())]; w != nil {
		f.segment.Creations = append(f.segment.Creations, w.creation)
		return w.tensor
	}
	w := &weight{}
	f.budget.keepWhile(true, func() {
		w.tensor, w.creation = f.create(id, by)
		if i := slices.IndexFunc(*v.packed, w.tensor.SameLayout); i >= 0 {
			w.tensor = (*v.packed)[i]
		} else {
			f.pack(w.tensor, v.Info.Const)
			*v.packed = append(*v.packed, w.tensor)
		}
	})
	if v.weights == nil {
		v.weights = map[use]*weight{}
	}
	v.weights[by.onChip(f.graph.Chip())] = w
	return w.tensor
}

// pack initializes t and releases the value. A simulated target puts that off until a run needs it.
// On the host a large one goes a stretch of rows at a time, so that it is never in memory twice.
func (f *frame) pack(t *tile.Tensor, value *tensor.Tensor) {
	const stretchBytes, wholeRows = 16 << 20, 64
	data := value.Bytes()
	if t.WholeVariable() != nil {
		f.budget.credit(len(data)) // it is shared, not copied
	}
	if !f.options.Target.IsHost() {
		prepared := f.Prepared
		f.graph.InitializeLater(t, value, func() { prepared.release(data) })
		return
	}
	if len(data) <= stretchBytes || t.WholeVariable() != nil {
		if !f.graph.Initialize(t, value) {
			f.release(data)
		}
		return
	}
	rows := t.Dim(0)
	rowBytes := len(data) / rows
	step := max(stretchBytes/rowBytes/wholeRows, 1) * wholeRows
	for row := 0; row < rows; row += step {
		stretch := t.Slice(0, row, min(row+step, rows))
		part, err := tensor.FromBytes(value.DType(), data[row*rowBytes:][:stretch.Dim(0)*rowBytes], stretch.Shape()...)
		must(err)
		if !f.graph.Initialize(stretch, part) {
			f.release(part.Bytes())
		}
	}
}
