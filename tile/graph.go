package tile

import (
	"fmt"
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/limit"
	"github.com/inlay/inlay/internal/parallel"
	"github.com/inlay/inlay/internal/raw"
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

// Program returns the steps added so far.
func (g *Graph) Program() Sequence { return g.program }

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

// Constant returns a linearly mapped constant that shares the value's memory.
func (g *Graph) Constant(name string, value *tensor.Tensor) *Tensor {
	t := g.Linear(name, value.DType(), value.Shape()...)
	g.Initialize(t, value)
	return t
}

// Initialize makes constants of the variables under t, which no step may write,
// and sets t's elements to the value's. Where t is a whole variable in row-major
// order, it shares the value's memory, and Initialize returns true.
func (g *Graph) Initialize(t *Tensor, value *tensor.Tensor) (shared bool) {
	if t.dtype != value.DType() || !slices.Equal(t.shape, value.Shape()) {
		panic(fmt.Sprintf("tile: cannot initialize %v with %v", t, value))
	}
	if v := t.WholeVariable(); v != nil {
		must(g.budget.Charge(len(value.Bytes())))
		v.storage, v.data = Constant, value.Bytes()
		return true
	}
	for v := range t.Variables {
		if v.storage != Constant {
			must(g.budget.Charge(v.size * v.elemSize))
			v.storage, v.data = Constant, raw.Aligned(v.size*v.elemSize)
		}
	}
	const bytesWorthAThread, stepsPerBlock = 256 << 10, 256
	look := func() { must(g.budget.Context().Err()) }
	size := t.dtype.Size()
	for b := range Blocks(t, RowMajor(t.dtype, t.shape...)) {
		g.Tick(stepsPerBlock + b.Len())
		shares := b.Shares(min(b.Len()*size/bytesWorthAThread, g.target.Threads))
		parallel.For(len(shares), func(i int) {
			dst, src := shares[i].Views[0], shares[i].Views[1]
			to := dst.Variable.data[dst.Offset*size:]
			if shares[i].isDense(0) {
				raw.Populate(to[:shares[i].Len()*size])
			}
			kernel.CopyInPieces(to, value.Bytes()[src.Offset*size:], size, shares[i].Sizes, dst.Strides, src.Strides, look)
		})
	}
	return false
}

// ConstantValue returns t's elements if they are all constant. The result may
// share the constant's memory, and must not be changed.
func (t *Tensor) ConstantValue() (*tensor.Tensor, bool) {
	if !t.IsConstant() {
		return nil, false
	}
	size := t.dtype.Size()
	var data []byte
	if len(t.parts) == 1 && t.IsContiguous() {
		data = t.parts[0].variable.data[t.parts[0].offset*size:][:t.Len()*size]
	} else {
		data = make([]byte, t.Len()*size)
		for b := range Blocks(RowMajor(t.dtype, t.shape...), t) {
			dst, src := b.Views[0], b.Views[1]
			kernel.CopyStrided(data[dst.Offset*size:], src.Variable.data[src.Offset*size:], size, b.Sizes, dst.Strides, src.Strides)
		}
	}
	value, err := tensor.FromBytes(t.dtype, data, t.shape...)
	return value, err == nil
}

// IsConstant reports whether all of t lies in constants.
func (t *Tensor) IsConstant() bool {
	return !slices.ContainsFunc(t.parts, func(p part) bool { return p.variable.storage != Constant })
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
