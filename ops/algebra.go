package ops

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/ir"
)

var einsumSyntax = regexp.MustCompile(`^[a-zA-Z]*(\.\.\.)?[a-zA-Z]*$`)

func init() {
	opdef.Define(opdef.Standard("Det"), opdef.Arity{Required: 1, Inputs: 1, Outputs: 1}, opdef.Plain(&Det{}))
	opdef.Define(opdef.Standard("Einsum"), opdef.Arity{Required: 1, Inputs: opdef.Many, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		a.Require("equation")
		op := &Einsum{Equation: strings.ReplaceAll(a.Text("equation", ""), " ", "")}
		left, right, _ := strings.Cut(op.Equation, "->")
		for _, term := range append(strings.Split(left, ","), right) {
			if !einsumSyntax.MatchString(term) {
				a.Fail("equation %q has the term %q, but a term is letters and at most one ellipsis", op.Equation, term)
			}
		}
		return op
	})
}

// Det is the determinant of each matrix.
type Det struct{}

func (*Det) Type() ir.OpType { return opdef.Standard("Det") }

func (*Det) Infer(c *ir.Inference) error {
	x, batch := c.In[0], c.In[0].Rank()-2
	if batch < 0 || x.Shape[batch].Differs(x.Shape[batch+1]) {
		return errors.Errorf("the input has shape %v, but must hold square matrices", x.Shape)
	}
	c.SetTensor(0, x.DType, x.Shape[:batch:batch])
	return infer.Floats.CheckOperands(x)
}

// Einsum sums the products of its inputs over the labels that the output lacks.
type Einsum struct{ Equation string }

func (*Einsum) Type() ir.OpType { return opdef.Standard("Einsum") }

// einsumLabels gives each axis of a term its letter. The axes of the ellipsis count up to -1.
func einsumLabels(term string, rank int) ([]rune, bool) {
	before, after, open := strings.Cut(term, "...")
	labels, spare := []rune(before), rank-len(before)-len(after)
	for axis := -spare; axis < 0; axis++ {
		labels = append(labels, rune(axis))
	}
	return append(labels, []rune(after)...), spare == 0 || spare > 0 && open
}

// Labels names the axes of each input and of the output.
func (op *Einsum) Labels(in []*ir.Info) (inputs [][]rune, output []rune, err error) {
	left, right, explicit := strings.Cut(op.Equation, "->")
	terms, uses, spare := strings.Split(left, ","), map[rune]int{}, 0
	if len(terms) != len(in) {
		return nil, nil, errors.Errorf("equation %q has %d terms, but there are %d inputs", op.Equation, len(terms), len(in))
	}
	for i, term := range terms {
		labels, ok := einsumLabels(term, in[i].Rank())
		if !ok {
			return nil, nil, errors.Errorf("term %q does not fit input %d, of shape %v", term, i, in[i].Shape)
		}
		for _, label := range labels {
			uses[label]++
			spare = max(spare, -int(label))
		}
		inputs = append(inputs, labels)
	}
	if !explicit {
		return inputs, slices.DeleteFunc(slices.Sorted(maps.Keys(uses)), func(label rune) bool { return label > 0 && uses[label] > 1 }), nil
	}
	output = []rune(right)
	if strings.Contains(right, "...") {
		output, _ = einsumLabels(right, len(right)-len("...")+spare)
	}
	for i, label := range output {
		if uses[label] == 0 || slices.Contains(output[:i], label) {
			return nil, nil, errors.Errorf("the output of %q repeats %q, or no input has it", op.Equation, label)
		}
	}
	return inputs, output, nil
}

func (op *Einsum) Infer(c *ir.Inference) error {
	inputs, output, err := op.Labels(c.In)
	if err := cmp.Or(err, infer.Numbers.CheckOperands(c.In...)); err != nil {
		return err
	}
	sizes := map[rune]ir.Dim{}
	for i, labels := range inputs {
		for axis, label := range labels {
			size, agrees := c.In[i].Shape[axis], true
			if other, seen := sizes[label]; seen {
				size, agrees = size.Broadcast(other)
			}
			if !agrees || c.In[i].Shape[axis].Differs(c.In[i].Shape[slices.Index(labels, label)]) {
				return errors.Errorf("input %d has shape %v, whose axis %d disagrees with another of its label in %q", i, c.In[i].Shape, axis, op.Equation)
			}
			sizes[label] = size
		}
	}
	shape := make(ir.Shape, len(output))
	for axis, label := range output {
		shape[axis] = sizes[label]
	}
	c.SetTensor(0, c.In[0].DType, shape)
	return nil
}

func (op *Einsum) Gradient(b *ir.Backward) error {
	t := tape{b}
	for _, x := range b.Inputs {
		t.rankOf(x)
	}
	inputs, output, err := op.Labels(t.infos())
	if err != nil {
		return err
	}
	terms, err := op.spelled(append(inputs, output))
	if err != nil {
		return err
	}
	for i, x := range b.Inputs {
		if t.wants(i) {
			others, operands := slices.Clone(terms[:len(inputs)]), slices.Clone(b.Inputs)
			others[i], operands[i] = terms[len(inputs)], b.Out[0]
			b.In[i] = t.einsumGradient(x, terms[i], strings.Join(others, ","), operands)
		}
	}
	return nil
}

// spelled writes terms with a letter for each axis, that of an ellipsis included.
func (op *Einsum) spelled(terms [][]rune) ([]string, error) {
	spare := []rune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ")
	spare = slices.DeleteFunc(spare, func(letter rune) bool { return strings.ContainsRune(op.Equation, letter) })
	texts := make([]string, len(terms))
	for i, labels := range terms {
		for _, label := range labels {
			if -int(label) > len(spare) {
				return nil, errors.Errorf("its gradient needs a letter for each axis of the ellipsis, and %q leaves too few", op.Equation)
			} else if label < 0 {
				label = spare[-label-1]
			}
			texts[i] += string(label)
		}
	}
	return texts, nil
}

// einsumGradient sums the other operands down to the labels of x that they have. It is the same
// along the rest, and is zero off the diagonal of a label that x repeats.
func (t tape) einsumGradient(x *ir.Value, term, others string, operands []*ir.Value) *ir.Value {
	var shared string
	var missing []int
	for axis, label := range term {
		if strings.ContainsRune(others, label) && !strings.ContainsRune(shared, label) {
			shared += string(label)
		} else {
			missing = append(missing, axis)
		}
	}
	g := t.Apply(&Einsum{Equation: others + "->" + shared}, operands...)
	if missing != nil {
		g = t.Apply(&Unsqueeze{}, g, t.ints(missing...))
	}
	along := func(axis int) *ir.Value {
		shape := append([]int{-1}, slices.Repeat([]int{1}, len(term)-axis-1)...)
		return t.Apply(&Reshape{}, t.positions(t.sizeOf(x, axis)), t.ints(shape...))
	}
	for _, axis := range missing {
		if first := strings.IndexByte(term, term[axis]); first != axis {
			g = t.of(pointwise.Where, t.of(pointwise.Equal, along(first), along(axis)), g, t.number(g, 0))
		}
	}
	return t.summed(t.Apply(&Expand{}, g, t.shapeOf(x)), x)
}
