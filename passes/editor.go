package passes

import (
	"slices"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// A rule looks back from a node through its inputs' producers. If it finds its
// pattern it rewrites through the editor, and returns true.
type rule func(e *editor, n *ir.Node) bool

// An editor rewrites a graph in one walk. It counts readers as it goes, and
// removes each node as it loses its last, so rules always see true counts.
type editor struct {
	*run
	g *ir.Graph
	// nodes is those walked or added so far.
	nodes []*ir.Node
	// current is the node that the rules are looking at.
	current *ir.Node
	// readers counts input positions and graph outputs.
	readers map[*ir.Value]int
	removed map[*ir.Node]bool
	// successors holds what later readers of a value read instead.
	successors map[*ir.Value]*ir.Value
	// refined holds the values of which more is known than their readers were inferred with.
	refined map[*ir.Value]bool
	// static holds the added values that depend on constants alone.
	static map[*ir.Value]bool
	// scaled says how the added values that are weights came about.
	scaled map[*ir.Value]scaledWeights
	// lastRead has, for a node of many outputs, the position of one that was last seen to have a reader.
	lastRead map[*ir.Node]int
	sizes    *sizes
}

// sweep offers each node to the rules in turn, until one rewrites it.
func (r *run) sweep(g *ir.Graph, rules ...rule) {
	e := &editor{run: r, g: g, nodes: make([]*ir.Node, 0, len(g.Nodes)), readers: make(map[*ir.Value]int, 2*len(g.Nodes)),
		removed: map[*ir.Node]bool{}, successors: map[*ir.Value]*ir.Value{}, refined: map[*ir.Value]bool{}, static: map[*ir.Value]bool{},
		scaled: map[*ir.Value]scaledWeights{}, lastRead: map[*ir.Node]int{}}
	e.retain(g.Outputs)
	for _, n := range g.Nodes {
		r.visit(n)
		n.Overwrites = nil // what was safe before a rewrite may not be after it
		e.retain(n.Inputs)
	}
	for _, n := range g.Nodes {
		r.visit(n)
		if e.redirect(n.Inputs) {
			e.reinfer(n)
		}
		e.current = n
		firstAdded := len(e.nodes)
		for _, apply := range rules {
			if apply(e, n) {
				break
			}
		}
		for _, added := range e.nodes[firstAdded:] {
			added.Place = n.Place
		}
		e.nodes = append(e.nodes, n)
	}
	e.redirect(g.Outputs)
	g.Nodes = slices.DeleteFunc(e.nodes, func(n *ir.Node) bool { return e.removed[n] })
}

func (e *editor) retain(values []*ir.Value) {
	for _, v := range values {
		if v != nil {
			e.readers[v]++
		}
	}
}

// release undoes retain, and appends the names of the nodes that this removes to names, if not nil.
// It keeps a stack of its own, since a chain of any length may go at once.
func (e *editor) release(values []*ir.Value, names *[]string) {
	type removal struct {
		node *ir.Node
		rest []*ir.Value
	}
	stack := append(make([]removal, 0, 8), removal{rest: values})
	for len(stack) > 0 {
		top := &stack[len(stack)-1]
		if len(top.rest) == 0 {
			noteName(top.node, names)
			stack = stack[:len(stack)-1]
			continue
		}
		v := top.rest[0]
		top.rest = top.rest[1:]
		if v == nil {
			continue
		}
		e.readers[v]--
		if e.readers[v] == 0 && v.Producer != nil && e.markIfUnread(v.Producer) {
			stack = append(stack, removal{v.Producer, v.Producer.Inputs})
		}
	}
}

func noteName(n *ir.Node, names *[]string) {
	if n != nil && names != nil {
		*names = append(append(*names, n.Name), n.Merged...)
	}
}

func (e *editor) removeIfUnread(n *ir.Node, names *[]string) {
	if e.markIfUnread(n) {
		e.release(n.Inputs, names)
		noteName(n, names)
	}
}

// markIfUnread reports whether it has marked n as removed. The search for a reader
// resumes where it last ended, so that releasing many outputs in turn is linear.
func (e *editor) markIfUnread(n *ir.Node) bool {
	if e.removed[n] {
		return false
	}
	first := e.lastRead[n]
	for i := range n.Outputs {
		if at := (first + i) % len(n.Outputs); e.readers[n.Outputs[at]] > 0 {
			if at != first {
				e.lastRead[n] = at
			}
			return false
		}
	}
	e.visit(n)
	e.removed[n] = true
	return true
}

// redirect puts successors in place of values, and reports whether more is now known of any.
func (e *editor) redirect(values []*ir.Value) (refined bool) {
	for i, v := range values {
		if successor := e.successors[v]; successor != nil {
			values[i] = successor
		}
		refined = refined || e.refined[v] || e.refined[values[i]]
	}
	return refined
}

// reinfer describes n's outputs afresh. If that fails they stay as they were: the
// node may lie in a branch that is never taken, and otherwise fails when it is lowered.
func (e *editor) reinfer(n *ir.Node) {
	before := infos(n.Outputs)
	if n.Infer() != nil {
		return
	}
	for i, v := range n.Outputs {
		if v != nil && !sameInfo(before[i], v.Info) {
			e.refined[v] = true
		}
	}
}

func infos(values []*ir.Value) []*ir.Info {
	described := make([]*ir.Info, len(values))
	for i, v := range values {
		if v != nil {
			described[i] = v.Info
		}
	}
	return described
}

func sameInfo(a, b *ir.Info) bool {
	if a == b || a.Kind != b.Kind || a.DType != b.DType || a.Ranked != b.Ranked || a.Item != b.Item || !a.Shape.Equal(b.Shape) {
		return a == b
	}
	x, followed := a.Elements()
	y, _ := b.Elements()
	return ir.Shape(x).Equal(y) && (followed || a.Const == b.Const)
}

// forward makes the readers of an output of the current node read another value.
func (e *editor) forward(from, to *ir.Value) bool {
	e.successors[from] = to
	if !sameInfo(from.Info, to.Info) {
		e.refined[from] = true
	}
	e.readers[to] += e.readers[from]
	e.readers[from] = 0
	e.removeIfUnread(from.Producer, nil)
	return true
}

// maxMerged bounds the names that a node lists, which a long chain of rewrites would copy at each step.
const maxMerged = 128

// become gives the current node, which keeps its outputs, another op and inputs. It
// takes the name of main, and lists as merged the other nodes that are no longer needed.
func (e *editor) become(n, main *ir.Node, op ir.Op, inputs ...*ir.Value) bool {
	var names []string
	for len(inputs) > 0 && inputs[len(inputs)-1] == nil {
		inputs = inputs[:len(inputs)-1]
	}
	e.retain(inputs)
	e.release(n.Inputs, &names)
	names = append(append(names, n.Name), n.Merged...)
	n.Name, n.Op, n.Inputs = main.Name, op, inputs
	names = slices.DeleteFunc(names, func(name string) bool { return name == n.Name || name == "" })
	n.Merged = slices.Compact(names[:min(len(names), maxMerged)])
	return true
}

// add places a node before the current one, for which it is named, and returns
// its output. The rule must have made sure that the op accepts the inputs.
//
//go:noinline
func (e *editor) add(current *ir.Node, op ir.Op, inputs ...*ir.Value) *ir.Value {
	return e.addN(current, op, 1, inputs...)[0]
}

// addN is add for several outputs.
func (e *editor) addN(current *ir.Node, op ir.Op, outputs int, inputs ...*ir.Value) []*ir.Value {
	name := current.Name
	if v := output(current); v != nil {
		name = v.Name
	}
	// If the op refuses the inputs, nothing is known of its outputs, and lowering reports the fault.
	n, _ := e.g.NewNode(current.Name, op, inputs, slices.Repeat([]string{name + "." + op.Type().Name}, outputs)...)
	e.retain(inputs)
	e.nodes = append(e.nodes, n)
	static := !slices.ContainsFunc(inputs, func(v *ir.Value) bool { return v != nil && !e.isStatic(v) })
	for _, v := range n.Outputs {
		e.static[v] = static
	}
	return n.Outputs
}

// replace makes the readers of the current node's outputs read other values.
func (e *editor) replace(current *ir.Node, values []*ir.Value) bool {
	for i, v := range current.Outputs {
		if v != nil {
			e.forward(v, values[i])
		}
	}
	e.removeIfUnread(current, nil)
	return true
}

// isStatic reports whether v is a constant, or will be once it is folded.
func (e *editor) isStatic(v *ir.Value) bool { return v.IsConstant() || e.static[v] }

// reshape returns v in a shape of as many elements.
func (e *editor) reshape(current *ir.Node, v *ir.Value, sizes ...int) *ir.Value {
	if v.Info.Shape.Equal(ir.Dims(sizes...)) {
		return v
	}
	shape := ir.WithElements(tensor.Int64, ir.Dims(len(sizes)), ir.Dims(sizes...))
	return e.add(current, &ops.Reshape{AllowZero: true}, v, e.g.NewValue(v.Name+".shape", shape))
}

// filled returns a float constant whose elements are all x.
func (e *editor) filled(name string, dtype tensor.DType, x float64, sizes ...int) *ir.Value {
	count, _ := ir.Dims(sizes...).Len().Int()
	return e.floats(name, dtype, slices.Repeat([]float64{x}, count), sizes...)
}

// floats returns a float constant.
func (e *editor) floats(name string, dtype tensor.DType, values []float64, sizes ...int) *ir.Value {
	t, _ := tensor.FromFloat64s(dtype, values, sizes...) // fails only for types that are not real
	return e.g.Constant(name, t)
}

// vector returns a constant with its elements along one axis.
func (e *editor) vector(constant *ir.Value) *ir.Value {
	if constant.Info.Rank() == 1 {
		return constant
	}
	t, _ := constant.Info.Const.Reshape(constant.Info.Const.Len()) // the counts agree
	return e.g.Constant(constant.Name, t)
}

// sole returns v's producer if v has one reader, and the producer no other output and the current node's place.
//
//go:noinline
func (e *editor) sole(v *ir.Value) *ir.Node {
	if v == nil || v.Producer == nil || e.readers[v] != 1 || len(v.Producer.Outputs) != 1 || areApart(v.Producer, e.current) {
		return nil
	}
	return v.Producer
}

// areApart reports whether two nodes are to run on different chips, or in different stages.
func areApart(a, b *ir.Node) bool { return a.Place != nil && b.Place != nil && *a.Place != *b.Place }

// output returns the first output of n that is not omitted, or nil.
func output(n *ir.Node) *ir.Value {
	for _, v := range n.Outputs {
		if v != nil {
			return v
		}
	}
	return nil
}
