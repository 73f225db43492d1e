package lengths

import (
	"slices"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
)

// A Decoder says which axes of a graph's inputs are likely to grow from run to run. A wrong guess costs
// time and nothing else, since a program is used only for inputs of the very shapes that it was made for.
type Decoder struct {
	// growing has an entry for each input.
	growing []growing
	// lead is the first cache, and next its length after a run, in the symbols of the inputs.
	lead    int
	next    ir.Dim
	symbols map[string]forms.InputAxis
}

// A growing input is a cache, or a mask that has an entry for each token so far.
type growing struct {
	isCache, isMask bool
	axis            int
}

// FindDecoder returns nil for a graph without caches. ties has the output of each input that is state. Where
// it is empty, a cache is any input that an output extends and that attention reads.
func FindDecoder(g *ir.Graph, ties map[int]int) *Decoder {
	d := &Decoder{growing: make([]growing, len(g.Inputs)), lead: -1, symbols: map[string]forms.InputAxis{}}
	for i, input := range g.Inputs {
		for axis, size := range input.Info.Shape {
			if name, ok := size.Symbol(); ok {
				d.symbols[name] = forms.InputAxis{Input: i, Axis: axis}
			}
		}
		if output, tied := ties[i]; tied {
			d.addCache(i, input, g.Outputs[output])
		}
	}
	if len(ties) == 0 {
		d.pairCaches(g)
	}
	if d.lead < 0 {
		return nil
	}
	attention := firstAttention(g, g.Inputs[d.lead])
	if attention == nil && len(ties) == 0 {
		return nil
	}
	// An encoder's mask is read, but not on the way to the first attention.
	read, readFirst := readFor(g, g.Outputs), map[*ir.Value]bool{}
	if attention != nil {
		readFirst = readFor(g, attention.Inputs)
	}
	isMask := d.maskTest(g.Inputs[d.lead].Info.Shape)
	for i, input := range g.Inputs {
		_, tied := ties[i]
		if !tied && !d.growing[i].isCache && (attention == nil || readFirst[input] || !read[input]) && isMask(input.Info.Shape) {
			d.growing[i] = growing{isMask: true, axis: input.Info.Rank() - 1}
		}
	}
	return d
}

// mostPairsTried bounds the search for caches. It is enough for 100 layers, with an encoder's caches too.
const mostPairsTried = 1 << 17

// pairCaches looks for an output that extends each input.
func (d *Decoder) pairCaches(g *ir.Graph) {
	taken, tried := make([]bool, len(g.Outputs)), 0
	for i, input := range g.Inputs {
		for k, output := range g.Outputs {
			if tried++; tried > mostPairsTried {
				return
			}
			if !taken[k] && d.addCache(i, input, output) {
				taken[k] = true
				break
			}
		}
	}
}

// addCache reports whether the output extends the input.
func (d *Decoder) addCache(i int, input, output *ir.Value) bool {
	axis, ok := Extends(output.Info, input.Info)
	if !ok {
		return false
	}
	d.growing[i] = growing{isCache: true, axis: axis}
	if d.lead < 0 {
		d.lead, d.next = i, output.Info.Shape[axis]
	}
	return true
}

// maskTest tells a mask by its last axis. A Concat makes a cache past+new long, and then the mask's length has some
// other name. GroupQueryAttention makes it max(past, total), and then the mask's length is that total.
func (d *Decoder) maskTest(cache ir.Shape) func(shape ir.Shape) bool {
	past := cache[d.growing[d.lead].axis]
	added := symbolsOf(d.next.Sub(past))
	pastName, _ := past.Symbol()
	namesTotal := slices.Contains(added, pastName)
	return func(shape ir.Shape) bool {
		if len(shape) == 0 {
			return false
		}
		last := shape[len(shape)-1]
		name, named := last.Symbol()
		return named && !slices.ContainsFunc(cache, last.Equal) && slices.Contains(added, name) == namesTotal
	}
}

// firstAttention finds the first node to weigh the entries of a cache, or nil.
func firstAttention(g *ir.Graph, cache *ir.Value) *ir.Node {
	reached := map[*ir.Value]bool{cache: true}
	for _, n := range g.Nodes {
		if forms.ReadsOnlySizes(n) || !slices.ContainsFunc(n.Inputs, func(v *ir.Value) bool { return reached[v] }) {
			continue
		}
		switch n.Op.(type) {
		case *forms.Attention, *ops.Attention, *ops.MultiHeadAttention, *ops.GroupQueryAttention, *ops.Softmax:
			return n
		}
		for _, v := range n.Outputs {
			reached[v] = v != nil
		}
	}
	return nil
}

// readFor finds the values whose elements some others depend on.
func readFor(g *ir.Graph, wanted []*ir.Value) map[*ir.Value]bool {
	read := map[*ir.Value]bool{}
	for _, v := range wanted {
		read[v] = true
	}
	for _, n := range slices.Backward(g.Nodes) {
		if !forms.ReadsOnlySizes(n) && slices.ContainsFunc(n.Outputs, func(v *ir.Value) bool { return v != nil && read[v] }) {
			for _, v := range n.Inputs {
				read[v] = true
			}
		}
	}
	return read
}

// A Step is how far one run has got.
type Step struct {
	*Decoder
	// X is the operand, and Length the number of tokens after the run.
	X, Length int
	// Buffer is the length of caches that do not grow, since the caller has made room in them. It is 0 if they grow.
	Buffer int
}

// Measure looks at the shapes of a run's inputs. It reports false if nothing grows.
func (d *Decoder) Measure(shapeOf func(input int) []int) (Step, bool) {
	sizeOf := func(input, axis int) ir.Dim {
		if shape := shapeOf(input); axis < len(shape) {
			return ir.Int(shape[axis])
		}
		return ir.Unknown()
	}
	past, _ := sizeOf(d.lead, d.growing[d.lead].axis).Int()
	next, _ := d.next.Substitute(func(name string) ir.Dim {
		if at, ok := d.symbols[name]; ok {
			return sizeOf(at.Input, at.Axis)
		}
		return ir.Unknown()
	}).Int()
	if next > past {
		return Step{Decoder: d, X: past, Length: next}, true
	}
	for i, input := range d.growing {
		if total, _ := sizeOf(i, input.axis).Int(); input.isMask && total > 0 && total <= next {
			return Step{Decoder: d, X: total - 1, Length: total, Buffer: past}, true
		}
	}
	return Step{}, false
}

// Axis returns the axis along which an input of some shape grows with x, or -1.
func (s Step) Axis(input int, shape []int) int {
	g := s.growing[input]
	if g.axis < len(shape) && (g.isCache && s.Buffer == 0 && shape[g.axis] == s.X || g.isMask && shape[g.axis] == s.Length) {
		return g.axis
	}
	return -1
}
