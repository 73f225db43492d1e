package tile

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/tensor"
)

// Tensor is a view of variables: an arrangement of their elements in a shape.
// It is immutable, and its size does not grow with the number of elements.
type Tensor struct {
	dtype tensor.DType
	shape []int
	// parts are disjoint boxes that cover the shape. An empty tensor has none.
	parts    []part
	metadata *Tensor
	// index is made when a view of many parts is first searched.
	index atomic.Pointer[partIndex]
}

// A part is a box of a tensor that lies in one variable.
type part struct {
	variable *Variable
	offset   int
	// origin is the box's first index in the tensor; nil stands for zeros.
	origin []int
	// factors are ordered by dimension, and outermost first within one.
	factors []factor
}

// A factor is a digit of the index along a dimension. Several to a dimension
// are what lets channel groups survive a reshape. None has size 1.
type factor struct {
	dim, size, stride int
}

// inlineRank is the rank up to which a view of one part takes one allocation.
const inlineRank = 6

// newTensor returns a tensor without parts, and room for the factors of the first.
//
//go:noinline
func newTensor(dtype tensor.DType, metadata *Tensor, shape []int) (*Tensor, []factor) {
	room := &struct {
		Tensor
		sizes   [inlineRank + 2]int
		part    [1]part
		factors [inlineRank]factor
	}{}
	room.Tensor = Tensor{dtype: dtype, shape: append(room.sizes[:0], shape...), parts: room.part[:0], metadata: metadata}
	return &room.Tensor, room.factors[:0]
}

// derive is newTensor for a view of t.
//
//go:noinline
func (t *Tensor) derive(shape []int) (*Tensor, []factor) {
	return newTensor(t.dtype, t.metadata, shape)
}

// appendFactor adds f as the innermost factor so far, merging where it can.
func appendFactor(factors []factor, f factor) []factor {
	if f.size == 1 {
		return factors
	}
	if n := len(factors); n > 0 && factors[n-1].dim == f.dim && factors[n-1].stride == f.size*f.stride {
		factors[n-1] = factor{f.dim, factors[n-1].size * f.size, f.stride}
		return factors
	}
	return append(factors, f)
}

// along returns the factors of one dimension.
func (p *part) along(dim int) []factor {
	begin := 0
	for begin < len(p.factors) && p.factors[begin].dim < dim {
		begin++
	}
	end := begin
	for end < len(p.factors) && p.factors[end].dim == dim {
		end++
	}
	return p.factors[begin:end]
}

func (p *part) start(dim int) int {
	if p.origin == nil {
		return 0
	}
	return p.origin[dim]
}

func (p *part) size(dim int) int { return volume(p.along(dim)) }

func volume(factors []factor) int {
	n := 1
	for _, f := range factors {
		n *= f.size
	}
	return n
}

// rowMajorStrides returns the strides of a dense array.
func rowMajorStrides(shape []int) []int {
	strides := make([]int, len(shape))
	for d, stride := len(shape)-1, 1; d >= 0; d-- {
		strides[d] = stride
		stride *= shape[d]
	}
	return strides
}

func stridedTensor(dtype tensor.DType, shape []int, s Strided) *Tensor {
	t, factors := newTensor(dtype, nil, shape)
	if t.Len() == 0 {
		return t
	}
	for d, size := range shape {
		factors = appendFactor(factors, factor{d, size, s.Strides[d]})
	}
	t.parts = append(t.parts, part{variable: s.Variable, offset: s.Offset, factors: factors})
	return t
}

// DType returns the element type.
func (t *Tensor) DType() tensor.DType { return t.dtype }

// Shape returns the size of each dimension. The caller must not change it.
func (t *Tensor) Shape() []int { return t.shape }

// Rank returns the number of dimensions.
func (t *Tensor) Rank() int { return len(t.shape) }

// Dim returns the size of a dimension. A negative one counts from the end.
func (t *Tensor) Dim(dim int) int {
	if dim < 0 {
		dim += len(t.shape)
	}
	return t.shape[dim]
}

// Len returns the number of elements.
func (t *Tensor) Len() int { return intmath.Product(t.shape) }

// String gives the type and shape, as in "float32[1 3]".
func (t *Tensor) String() string { return fmt.Sprintf("%v%v", t.dtype, t.shape) }

// Variables yields the variables under t, some perhaps more than once.
//
//go:noinline
func (t *Tensor) Variables(yield func(*Variable) bool) {
	for i := range t.parts {
		if (i == 0 || t.parts[i].variable != t.parts[i-1].variable) && !yield(t.parts[i].variable) {
			return
		}
	}
}

// Strided places an array in a variable. Offset and strides count elements.
type Strided struct {
	Variable *Variable
	Offset   int
	Strides  []int
}

// Strided describes t if it is a plain strided array in one variable. A
// dimension of size 1 gets the stride that it would have were it dense around
// those that follow it.
func (t *Tensor) Strided() (Strided, bool) {
	if len(t.parts) != 1 {
		return Strided{}, false
	}
	p := &t.parts[0]
	strides := make([]int, len(t.shape))
	for d, next, dense := len(strides)-1, len(p.factors)-1, 1; d >= 0; d-- {
		if t.shape[d] == 1 {
			strides[d] = dense
			continue
		}
		if p.factors[next].size != t.shape[d] {
			return Strided{}, false
		}
		strides[d] = p.factors[next].stride
		dense = strides[d] * t.shape[d]
		next--
	}
	return Strided{p.variable, p.offset, strides}, true
}

// IsContiguous reports whether t's elements lie side by side in row-major order.
func (t *Tensor) IsContiguous() bool {
	if len(t.parts) != 1 {
		return len(t.parts) == 0
	}
	stride := 1
	for _, f := range slices.Backward(t.parts[0].factors) {
		if f.stride != stride {
			return false
		}
		stride *= f.size
	}
	return true
}

// IsWritable reports whether t can be written: no element of it is constant,
// and none appears twice. In doubt it says no.
func (t *Tensor) IsWritable() bool {
	for i := range t.parts {
		p := &t.parts[i]
		if p.variable.storage == Constant || p.repeats() {
			return false
		}
	}
	return len(t.parts) <= 1 || !t.indexed().overlapping
}

// byStride returns the factors from the outermost in memory to the innermost.
func (p *part) byStride() []factor {
	factors := slices.Clone(p.factors)
	slices.SortStableFunc(factors, func(a, b factor) int { return b.stride - a.stride })
	return factors
}

// reach is the distance from the first element of the factors to the last.
func reach(factors []factor) int {
	n := 0
	for _, f := range factors {
		n += (f.size - 1) * f.stride
	}
	return n
}

func (p *part) repeats() bool {
	factors := p.byStride()
	for i, f := range factors {
		if f.stride <= reach(factors[i+1:]) {
			return true
		}
	}
	return false
}

// overlaps may say yes of parts that only interleave.
func (p *part) overlaps(q *part) bool {
	return p.variable == q.variable && p.offset <= q.offset+reach(q.factors) && q.offset <= p.offset+reach(p.factors)
}

// SharesStorage reports whether t and u may have an element in common.
//
//go:noinline
func (t *Tensor) SharesStorage(u *Tensor) bool {
	if len(t.parts) > len(u.parts) {
		t, u = u, t
	}
	return slices.ContainsFunc(t.parts, func(p part) bool {
		if len(u.parts) > fewParts {
			return u.indexed().overlaps(&p)
		}
		return slices.ContainsFunc(u.parts, func(q part) bool { return p.overlaps(&q) })
	})
}

// Equal reports whether t and u are sure to be the same elements in the same places.
func (t *Tensor) Equal(u *Tensor) bool {
	return t.matches(u, func(p, q *part) bool { return p.variable == q.variable && p.offset == q.offset })
}

// SameLayout reports whether t and u are sure to order their elements alike in
// memory, and to have each on the same tile.
func (t *Tensor) SameLayout(u *Tensor) bool {
	return t.matches(u, func(p, q *part) bool {
		return p.offset == q.offset && p.variable.chip == q.variable.chip && slices.Equal(p.variable.Mapping(), q.variable.Mapping())
	})
}

func (t *Tensor) matches(u *Tensor, same func(p, q *part) bool) bool {
	if !slices.Equal(t.shape, u.shape) || len(t.parts) != len(u.parts) {
		return false
	}
	for i := range t.parts {
		p, q := &t.parts[i], &u.parts[i]
		if !slices.Equal(p.factors, q.factors) || !same(p, q) {
			return false
		}
		for d := range t.shape {
			if p.start(d) != q.start(d) {
				return false
			}
		}
	}
	return true
}

// Reinterpret views t's bytes as another type of the same size.
func (t *Tensor) Reinterpret(dtype tensor.DType) *Tensor {
	if dtype.Size() != t.dtype.Size() {
		panic(fmt.Sprintf("tile: cannot reinterpret %v as %v", t, dtype))
	}
	return &Tensor{dtype: dtype, shape: t.shape, parts: t.parts}
}

// Metadata returns the two int8 values that a float8 tensor carries on one
// tile: its format, as a tensor.DType, and the power of two that scales its
// elements. It is nil if t has none, which stands for a scale of 1.
func (t *Tensor) Metadata() *Tensor { return t.metadata }

// WithMetadata returns t carrying other metadata, which may be computed at run time.
func (t *Tensor) WithMetadata(metadata *Tensor) *Tensor {
	if metadata != nil && (metadata.dtype != tensor.Int8 || !slices.Equal(metadata.shape, []int{2})) {
		panic(fmt.Sprintf("tile: metadata must be int8[2], not %v", metadata))
	}
	return &Tensor{dtype: t.dtype, shape: t.shape, parts: t.parts, metadata: metadata}
}
