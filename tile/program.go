package tile

import (
	"fmt"
	"slices"

	"github.com/inlay/inlay/tensor"
)

// Program is a [Sequence], *[ComputeSet], *[Copy], *[Load], *[Store], *[Repeat],
// *[While], *[If], *[Call], *[Sweep], *[Exchange], *[Pipeline], *[ReplicaIndex] or [Commit].
// The methods of [Graph] add them.
type Program interface{ isProgram() }

// Scope groups the steps that one operation adds, for profiles and errors.
type Scope struct {
	Name, Type string
	// Owner is for whoever opened the scope.
	Owner any
	// Notes say how the work was planned.
	Notes []fmt.Stringer
	// FLOPs counts the arithmetic that the operation stands for.
	FLOPs int64
}

// Sequence runs programs in turn.
type Sequence []Program

// Copy copies between views of one type and shape that share no element.
type Copy struct {
	Scope    *Scope
	Dst, Src *Tensor
}

// Load copies one of the run's inputs from the caller.
type Load struct {
	Scope *Scope
	Input int
	Dst   *Tensor
	// IsPiece is set by [Graph.LoadPiece].
	IsPiece bool
}

// Store copies one of the run's outputs to the caller.
type Store struct {
	Scope  *Scope
	Output int
	Src    *Tensor
	// IsPiece is set by [Graph.StorePiece].
	IsPiece bool
}

// Repeat runs its body a fixed number of times.
type Repeat struct {
	Count int
	Body  Sequence
}

// While runs Test, and then Body and Test again for as long as Condition is true.
type While struct {
	Scope      *Scope
	Test, Body Sequence
	Condition  *Tensor
}

// If runs one of two branches.
type If struct {
	Scope      *Scope
	Condition  *Tensor
	Then, Else Sequence
}

// Call runs a body that is compiled once, however often this Call is added.
type Call struct {
	Body Sequence
}

// Commit is the point of no return. What a run writes to persistent storage after it is not saved to be
// undone, and the run no longer heeds its context. So no later step may fail. A run that is profiled ignores it.
type Commit struct{}

func (Commit) isProgram()      {}
func (Sequence) isProgram()    {}
func (*ComputeSet) isProgram() {}
func (*Copy) isProgram()       {}
func (*Load) isProgram()       {}
func (*Store) isProgram()      {}
func (*Repeat) isProgram()     {}
func (*While) isProgram()      {}
func (*If) isProgram()         {}
func (*Call) isProgram()       {}

// Add appends a program. A compute set that names no chip gets the present one.
//
//go:noinline
func (g *Graph) Add(p Program) {
	if s, ok := p.(*ComputeSet); ok && s.Chip == 0 {
		s.Chip = g.chip
	}
	g.grow(stepBytes)
	g.program = append(g.program, p)
}

// Record returns what build adds, instead of appending it.
func (g *Graph) Record(build func()) Sequence {
	outer := g.program
	defer func() { g.program = outer }()
	g.program = nil
	build()
	return g.program
}

// Copy appends a copy of src to dst.
func (g *Graph) Copy(dst, src *Tensor) {
	checkCopy(dst, src)
	if dst.Len() > 0 && !dst.Equal(src) {
		g.Add(&Copy{g.scope, dst, src})
	}
}

func checkCopy(dst, src *Tensor) {
	if dst.dtype != src.dtype || !slices.Equal(dst.shape, src.shape) {
		panic(fmt.Sprintf("tile: cannot copy %v to %v", src, dst))
	}
}

// Load appends a copy of the next of the run's inputs to dst.
func (g *Graph) Load(dst *Tensor) { g.load(dst, false) }

func (g *Graph) load(dst *Tensor, isPiece bool) {
	g.Add(&Load{g.scope, len(g.inputs), dst, isPiece})
	g.inputs = append(g.inputs, dst)
}

// Store appends a copy of src to the next of the run's outputs. Of several replicas, the first's counts.
func (g *Graph) Store(src *Tensor) { g.store(src, false) }

func (g *Graph) store(src *Tensor, isPiece bool) {
	g.Add(&Store{g.scope, len(g.outputs), src, isPiece})
	g.outputs = append(g.outputs, src)
}

// Repeat appends a loop of count iterations around what body adds.
func (g *Graph) Repeat(count int, body func()) { g.Add(&Repeat{count, g.Record(body)}) }

// While appends a loop. test adds the steps that compute the condition, a bool of one element.
func (g *Graph) While(test func() *Tensor, body func()) {
	loop := &While{Scope: g.scope}
	loop.Test = g.Record(func() { loop.Condition = checkCondition(test()) })
	loop.Body = g.Record(body)
	g.Add(loop)
}

// If appends a choice, on a bool of one element, between what then and otherwise add.
func (g *Graph) If(condition *Tensor, then, otherwise func()) {
	g.Add(&If{g.scope, checkCondition(condition), g.Record(then), g.Record(otherwise)})
}

// Function returns what body adds as a program that can be added any number of times.
func (g *Graph) Function(body func()) *Call { return &Call{g.Record(body)} }

func checkCondition(t *Tensor) *Tensor {
	if t.dtype != tensor.Bool || t.Len() != 1 {
		panic(fmt.Sprintf("tile: a condition must be one bool, not %v", t))
	}
	return t
}
