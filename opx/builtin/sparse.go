package builtin

import (
	"fmt"
	"slices"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/conv"
	"github.com/inlay/inlay/tile/sparse"
)

// leastSparseSpeedup keeps a product dense where the estimates are too close to call.
const leastSparseSpeedup = 1.1

// A sparseChoice is whether a matrix product takes a weight as sparse. It is made once,
// and on a simulated target again if the other operand changes shape.
type sparseChoice struct {
	// shapes are those of the operands when the choice was made.
	shapes [2][]int
	// verdict is empty if neither operand was a candidate.
	verdict sparseVerdict
	// weight is the input that is sparse, if operand is set.
	weight  int
	params  sparse.Params
	operand *sparse.Operand
}

type sparseVerdict string

func (v sparseVerdict) String() string { return string(v) }

func (s *sparseChoice) note(c *opx.Context) {
	if scope := c.Graph.Scope(); s.verdict != "" {
		scope.Notes = append(scope.Notes, s.verdict)
	}
}

// chooseSparse returns nil if the product is to be dense.
func (x matrixProduct) chooseSparse(c *opx.Context) *sparseChoice {
	s, shapes := x.sparse, x.shapes(c)
	if s.shapes[0] == nil || !c.Graph.Target().IsHost() && !slices.EqualFunc(s.shapes[:], shapes[:], slices.Equal) {
		*s = sparseChoice{shapes: shapes}
		for _, weight := range []int{1, 0} {
			if s.operand == nil && sparseBatchSuits(shapes, weight) && isSparseCandidate(c, weight) {
				s.consider(c, x, weight)
			}
		}
	}
	if s.operand == nil || !slices.Equal(shapes[s.weight], s.shapes[s.weight]) || !sparseBatchSuits(shapes, s.weight) {
		return nil
	}
	return s
}

// sparseBatchSuits reports whether the weight is one matrix, or one for each of the other operand's.
func sparseBatchSuits(shapes [2][]int, weight int) bool {
	w, x := shapes[weight], shapes[1-weight]
	return len(w) >= 2 && (intmath.Product(w[:len(w)-2]) == 1 || len(x) == len(w) && slices.Equal(w[:len(w)-2], x[:len(x)-2])) &&
		intmath.Product(w) > 0 && intmath.Product(x) > 0
}

func isSparseCandidate(c *opx.Context, input int) bool {
	// An applied op has a new Opx for each shape, which would have to choose again.
	if c.IsApplied() || c.OutType(0) != tensor.Float32 && c.OutType(0) != tensor.Float16 {
		return false
	}
	if c.InType(1-input) != c.OutType(0) {
		return false // the other operand is a weight of 16 bits
	}
	v := c.Node.Inputs[input]
	for v.Producer != nil && rearranges(v) {
		v = v.Producer.Input(0)
	}
	return v.IsConstant() && (v.Sparse || c.Options.Sparse)
}

// rearranges reports whether v is all of its producer's first input, in a known shape.
func rearranges(v *ir.Value) bool {
	switch v.Producer.Op.(type) {
	case *ops.Transpose, *ops.Reshape, *ops.Flatten, *ops.Squeeze, *ops.Unsqueeze, *ops.Identity:
		return v.Info.IsConcrete()
	}
	return false
}

// rearrangedConstant returns a view of the constant behind a candidate, and that constant.
func rearrangedConstant(v *ir.Value) (*tile.Tensor, *tensor.Tensor) {
	g := tile.NewGraph(tile.Host(1))
	if v.Producer == nil {
		return g.Constant(v.Name, v.Info.Const), v.Info.Const
	}
	t, source := rearrangedConstant(v.Producer.Input(0))
	if op, ok := v.Producer.Op.(*ops.Transpose); ok {
		return t.Transpose(op.Permutation(t.Rank())...), source
	}
	value, _ := t.ConstantValue()
	shape, _ := v.Info.Shape.Ints()
	return g.Reshape(g.Constant(v.Name, value), shape...), source
}

// bestBlocks plans for the size of block that suits a weight best. It returns a nil
// plan if the weight is beyond what a sparse operand can hold.
func bestBlocks(c *opx.Context, m *prunedMatrix, dense []int) (best sparse.Params, plan *sparse.Plan, speedup float64) {
	shape := m.value.Shape()
	params := sparse.Params{DType: m.value.DType(), Groups: m.rows / shape[len(shape)-2], M: shape[len(shape)-2], K: m.columns}
	for _, edge := range []int{16, 8, 4, 1} {
		if params.M%edge != 0 || params.K%edge != 0 {
			continue
		}
		params.Block, params.NonZeros = sparse.Block{Rows: edge, Columns: edge}, m.count(edge)*edge*edge
		if p, err := planSparse(c, params, dense); err == nil {
			if estimate := sparseMust(p.Speedup(nil)); plan == nil || estimate > speedup {
				best, plan, speedup = params, p, estimate
			}
		}
	}
	return best, plan, speedup
}

// consider takes a weight as sparse if that beats the dense product.
func (s *sparseChoice) consider(c *opx.Context, x matrixProduct, weight int) {
	view, source := rearrangedConstant(c.Node.Inputs[weight])
	view = x.turned(weight, view)
	if weight == 1 {
		view = view.MoveDim(view.Rank()-1, view.Rank()-2)
	}
	value, _ := view.ConstantValue()
	if value.DType() != c.OutType(0) {
		value = sparseMust(elementwise.Convert(value, c.OutType(0), expr.Rounding{}))
	}
	m := newPrunedMatrix(value)
	params, plan, speedup := bestBlocks(c, m, s.shapes[1-weight])
	s.params = params
	if plan == nil {
		s.verdict = sparseVerdict(fmt.Sprintf("chose dense: input %d is too large for a sparse operand", weight))
		return
	}
	var pattern *sparse.Pattern
	if speedup >= leastSparseSpeedup {
		pattern = sparseMust(plan.Pack(m.coordinates(s.params.Block)))
		speedup = sparseMust(plan.Speedup(pattern))
	}
	choice := "dense"
	if speedup >= leastSparseSpeedup {
		choice, s.weight, s.operand = "sparse", weight, sparseMust(plan.CreateLeft(c.Graph, "weights"))
		sparseMust(s, plan.Initialize(c.Graph, s.operand, pattern))
		c.Release(source)
	}
	s.verdict = sparseVerdict(fmt.Sprintf("chose %s: input %d has density %.3g in %v blocks, at which sparse is estimated %.2f times as fast",
		choice, weight, float64(s.params.NonZeros)/float64(value.Len()), s.params.Block, speedup))
}

// sparseMust fails the node, as [Context.Must] does.
func sparseMust[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// planSparse takes n from the shape of the dense operand.
func planSparse(c *opx.Context, params sparse.Params, dense []int) (*sparse.Plan, error) {
	params.N = intmath.Product(dense) / (params.Groups * params.K)
	return sparse.NewPlan(c.Graph.Target(), params, sparse.Options{Partials: c.Options.Partials, MemoryProportion: c.Options.MemoryProportion})
}

// form has a weight on the right multiply from the left: X·W is (Wᵀ·Xᵀ)ᵀ.
func (s *sparseChoice) form() sparse.Form {
	return sparse.Form{TransposeRight: s.weight == 1, TransposeResult: s.weight == 1}
}

// createDense lays out the other operand.
func (s *sparseChoice) createDense(c *opx.Context, shape []int) *tile.Tensor {
	t := c.Must(sparseMust(planSparse(c, s.params, shape)).CreateRight(c.Graph, "operand", s.form()))
	if view, ok := t.Reshape(shape...); ok && !s.foldsBatch(shape) {
		return view
	}
	return c.Graph.Linear("operand", t.DType(), shape...)
}

// foldsBatch reports whether a batch of matrices on the right of one weight must be set side by side.
func (s *sparseChoice) foldsBatch(dense []int) bool {
	return s.weight == 0 && len(dense) > 2 && intmath.Product(dense[:len(dense)-2]) > s.params.Groups
}

func (s *sparseChoice) multiply(c *opx.Context, x *tile.Tensor, tail conv.Tail) *tile.Tensor {
	g, p, shape := c.Graph, s.params, c.OutShape(0)
	plan, folds, n := sparseMust(planSparse(c, p, x.Shape())), s.foldsBatch(x.Shape()), x.Len()/(p.Groups*p.K)
	// matrices brings X, or what has the result's shape, to three dimensions.
	matrices := func(t *tile.Tensor, size int) *tile.Tensor {
		if s.weight == 1 {
			return g.Reshape(t, p.Groups, n, size)
		}
		if folds {
			t = t.MoveDim(t.Rank()-2, 0)
		}
		return g.Reshape(t, p.Groups, size, n)
	}
	if tail.Residual != nil {
		tail.Residual = matrices(tail.Residual, p.M)
	}
	if tail.Bias != nil && folds {
		tail.Bias = g.Reshape(tail.Bias.Broadcast(n/tail.Bias.Len(), tail.Bias.Len()), n)
	}
	y := c.Must(plan.Multiply(g, s.operand, matrices(x, p.K), s.form(), tail))
	if !folds {
		return g.Reshape(y, shape...)
	}
	rows := len(shape) - 2
	return g.Reshape(y, slices.Concat(shape[rows:rows+1], shape[:rows], shape[rows+1:])...).MoveDim(0, rows)
}

// A prunedMatrix is a stack of matrices of float32 or float16, stored dense.
type prunedMatrix struct {
	value         *tensor.Tensor
	rows, columns int
	// kept has a 1 for each element that is not zero.
	kept []byte
}

func newPrunedMatrix(value *tensor.Tensor) *prunedMatrix {
	m := &prunedMatrix{value: value, columns: value.Shape()[len(value.Shape())-1], kept: make([]byte, value.Len())}
	m.rows = value.Len() / m.columns
	if value.DType() == tensor.Float32 {
		markNonZeros(m.kept, raw.As[uint32](value.Bytes()))
	} else {
		markNonZeros(m.kept, raw.As[uint16](value.Bytes()))
	}
	return m
}

// markNonZeros shifts out the sign, so that -0 is a zero.
func markNonZeros[T uint16 | uint32](kept []byte, bits []T) {
	for i, x := range bits {
		kept[i] = byte(min(x<<1, 1))
	}
}

// eachBlock visits the square blocks that are not all zeros.
func (m *prunedMatrix) eachBlock(edge int, visit func(row, column int)) {
	for row := 0; row < m.rows; row += edge {
		for column := 0; column < m.columns; column += edge {
			for i := range edge {
				if slices.Contains(m.kept[(row+i)*m.columns+column:][:edge], 1) {
					visit(row, column)
					break
				}
			}
		}
	}
}

func (m *prunedMatrix) count(edge int) (blocks int) {
	m.eachBlock(edge, func(int, int) { blocks++ })
	return blocks
}

func (m *prunedMatrix) coordinates(block sparse.Block) *sparse.COO {
	coo, size, edge := &sparse.COO{Block: block}, m.value.DType().Size(), block.Rows
	var values []byte
	m.eachBlock(edge, func(row, column int) {
		coo.Rows, coo.Columns = append(coo.Rows, row), append(coo.Columns, column)
		for i := range edge {
			values = append(values, m.value.Bytes()[((row+i)*m.columns+column)*size:][:edge*size]...)
		}
	})
	coo.Values = sparseMust(tensor.FromBytes(m.value.DType(), values, len(values)/size))
	return coo
}
