package tile

import (
	"fmt"
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/limit"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/tensor"
)

// Graph is a program under construction for a target.
type Graph struct {
	target          Target
	program         Sequence
	scope           *Scope
	chip            int
	inputs, outputs []*Tensor
	kept            []*Tensor
	strategy        strategy
	budget          Budget
	ticker          limit.Ticker
	// unfinished has the compute sets whose vertices are yet to be made.
	unfinished []*ComputeSet
	likenesses []likeness
	// models has the tensors of [Graph.Repeated], which no step uses.
	models map[any]*Tensor
	// size is about the bytes that the steps, vertices and mappings take.
	size int
	tileAllocator
}

// tileAllocator gives the embedded field an unexported name.
type tileAllocator = split.Allocator

// NewGraph returns an empty graph.
func NewGraph(target Target) *Graph {
	g := &Graph{target: target, scope: &Scope{}, budget: unlimited{}}
	g.strategy = strategyFor(g)
	split.SetTiles(&g.tileAllocator, split.Tiles{Count: target.Tiles})
	return g
}

// Target returns the device that the graph is for. The caller must not change it.
func (g *Graph) Target() *Target { return &g.target }

// Inputs returns the destination of each [Graph.Load], in order.
func (g *Graph) Inputs() []*Tensor { return g.inputs }

// Outputs returns the source of each [Graph.Store], in order.
func (g *Graph) Outputs() []*Tensor { return g.outputs }

// Keep leaves t on the device when the program ends, for a graph that continues it.
func (g *Graph) Keep(t *Tensor) { g.kept = append(g.kept, t) }

// Kept returns what was passed to [Graph.Keep].
func (g *Graph) Kept() []*Tensor { return g.kept }

// Scope returns the scope that new steps belong to.
func (g *Graph) Scope() *Scope { return g.scope }

// Within puts the steps that build adds in a scope.
func (g *Graph) Within(scope *Scope, build func()) {
	outer := g.scope
	defer func() { g.scope = outer }()
	g.scope = scope
	build()
}

// variableName qualifies a name by the operation that it serves.
func (g *Graph) variableName(name string) string {
	if g.scope.Name == "" {
		return name
	}
	return g.scope.Name + "/" + name
}

// Variable returns a new temporary variable in row-major order, not yet mapped to tiles.
func (g *Graph) Variable(name string, dtype tensor.DType, shape ...int) *Tensor {
	must(g.checkSize(dtype, shape))
	return rowMajor(g.variableName(name), g.chip, dtype, shape)
}

// checkSize refuses a tensor whose bytes an int cannot count.
func (g *Graph) checkSize(dtype tensor.DType, shape []int) error {
	bytes := float64(dtype.Size())
	for _, size := range shape {
		bytes *= float64(size)
	}
	// Where an int has 32 bits, a temporary may overflow it although the node's operands do not.
	if bytes >= math.MaxInt {
		g.CheckMemory(math.MaxInt)
		return errors.Errorf("%v%v is too large for this machine", dtype, slices.Clone(shape))
	}
	return nil
}

// RowMajor returns a row-major array outside any graph, such as a caller's value
// that a view is zipped with.
func RowMajor(dtype tensor.DType, shape ...int) *Tensor { return rowMajor("", 0, dtype, shape) }

func rowMajor(name string, chip int, dtype tensor.DType, shape []int) *Tensor {
	if dtype.Size() == 0 || slices.ContainsFunc(shape, func(size int) bool { return size < 0 }) {
		panic(fmt.Sprintf("tile: a variable cannot be %v%v", dtype, slices.Clone(shape)))
	}
	v := newVariable(name, intmath.Product(shape), dtype.Size())
	v.chip = chip
	return stridedTensor(dtype, shape, Strided{Variable: v, Strides: rowMajorStrides(shape)})
}

// Linear returns a new row-major variable, mapped by [Graph.MapLinearly].
func (g *Graph) Linear(name string, dtype tensor.DType, shape ...int) *Tensor {
	t := g.Variable(name, dtype, shape...)
	g.MapLinearly(t)
	return t
}

// WholeVariable returns the variable that t is all of, in row-major order, or nil.
func (t *Tensor) WholeVariable() *Variable {
	if len(t.parts) == 1 && t.IsContiguous() && t.parts[0].variable.size == t.Len() {
		return t.parts[0].variable
	}
	return nil
}

// Persist gives the variables under t [Persistent] storage.
func Persist(t *Tensor) {
	for v := range t.Variables {
		v.storage = Persistent
	}
}

// Partial lets a vector, which is all of one variable, be loaded from a tensor of any shape that has no more elements,
// and on the host be stored to one. Only vertices may use it, and their operand may end where that tensor does.
func Partial(vector *Tensor) {
	for v := range vector.Variables {
		v.partial = true
	}
}

// Reshape returns t in another shape: as a view where one exists, and else as a copy.
func (g *Graph) Reshape(t *Tensor, shape ...int) *Tensor {
	view, ok := t.Reshape(shape...)
	if !ok {
		view, _ = g.Contiguous(t).Reshape(shape...)
	}
	return view
}

// Contiguous returns t if it is in row-major order without gaps, and else a copy that is.
func (g *Graph) Contiguous(t *Tensor) *Tensor {
	if t.IsContiguous() {
		return t
	}
	dense := g.Linear("contiguous", t.dtype, t.shape...).WithMetadata(t.metadata)
	g.Copy(dense, t)
	return dense
}

// Duplicate returns a writable copy of t that is laid out like it.
func (g *Graph) Duplicate(name string, t *Tensor) *Tensor {
	clone := g.Clone(name, t.dtype, t)
	g.Copy(clone, t)
	return clone
}
