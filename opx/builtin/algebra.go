package builtin

import (
	"math"
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/reduce"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func init() {
	registerGrow(growEinsum)
	registerGrow(growDet)
}

// An einsumFactor is a tensor with a different label for each dimension, none of which has size 1.
type einsumFactor struct {
	*tile.Tensor
	labels []rune
}

func newEinsumFactor(g *tile.Graph, t *tile.Tensor, labels []rune) einsumFactor {
	for d := len(labels) - 1; d >= 0; d-- {
		first, size := slices.Index(labels, labels[d]), t.Dim(d)
		switch {
		case size == 1:
			t = t.Squeeze(d)
		case first < d:
			// The diagonal is every size+1st element of the two dimensions together.
			shape := slices.Delete(slices.Clone(t.Shape()), d, d+1)
			shape[first] = size * size
			t = subsample(g, g.Reshape(t.MoveDim(d, first+1), shape...), first, size+1)
		default:
			continue
		}
		labels = slices.Delete(labels, d, d+1)
	}
	return einsumFactor{t, labels}
}

func (e einsumFactor) has(label rune) bool { return slices.Contains(e.labels, label) }

// split returns the labels that pass a test, and the rest.
//
//go:noinline
func (e einsumFactor) split(test func(rune) bool) (pass, fail []rune) {
	for _, label := range e.labels {
		if test(label) {
			pass = append(pass, label)
		} else {
			fail = append(fail, label)
		}
	}
	return pass, fail
}

// dims returns the dimensions and sizes of those of some labels that the factor has.
func (e einsumFactor) dims(labels ...[]rune) (dims, sizes []int) {
	for _, label := range slices.Concat(labels...) {
		if d := slices.Index(e.labels, label); d >= 0 {
			dims, sizes = append(dims, d), append(sizes, e.Dim(d))
		}
	}
	return dims, sizes
}

// matrices joins some labels into rows and others into columns.
func (e einsumFactor) matrices(g *tile.Graph, batch, rows, columns []rune) *tile.Tensor {
	order, sizes := e.dims(batch, rows, columns)
	b, r := len(batch), len(batch)+len(rows)
	return g.Reshape(e.Transpose(order...), append(sizes[:b:b], intmath.Product(sizes[b:r]), intmath.Product(sizes[r:]))...)
}

// summed adds up along the labels that are not wanted.
func (e einsumFactor) summed(f formula, wanted func(rune) bool) einsumFactor {
	kept, dropped := e.split(wanted)
	if len(dropped) == 0 {
		return e
	}
	axes, _ := e.dims(dropped)
	_, shape := e.dims(kept)
	return einsumFactor{f.Graph.Reshape(f.over(reduce.Sum, e.Tensor, axes...), shape...), kept}
}

// times multiplies two factors, and keeps only the labels that are wanted.
func (e einsumFactor) times(f formula, other einsumFactor, wanted func(rune) bool) einsumFactor {
	a := e.summed(f, func(label rune) bool { return wanted(label) || other.has(label) })
	b := other.summed(f, func(label rune) bool { return wanted(label) || e.has(label) })
	shared, rows := a.split(b.has)
	_, columns := b.split(a.has)
	batch, inner := einsumFactor{labels: shared}.split(wanted)
	_, outer := a.dims(batch, rows)
	_, last := b.dims(columns)
	shape := append(outer, last...)
	f.Graph.CheckMemory(saturatedBytes(shape, e.DType()))
	left, right := a.matrices(f.Graph, batch, rows, inner), b.matrices(f.Graph, batch, inner, columns)
	var product *tile.Tensor
	if len(inner) == 0 {
		product = f.of(pointwise.Mul, left, right)
	} else {
		product = f.Apply(&ops.MatMul{}, left, right)
	}
	return einsumFactor{f.Graph.Reshape(product, shape...), slices.Concat(batch, rows, columns)}
}

// saturatedBytes returns the size of a tensor, or a size past any limit if that would overflow.
func saturatedBytes(shape []int, dtype tensor.DType) int {
	bytes := float64(dtype.Size())
	for _, size := range shape {
		bytes *= float64(size)
	}
	return int(min(bytes, math.MaxInt/2))
}

// nextPartner picks the factor that brings the fewest new elements, so that no needless outer product is made.
func (e einsumFactor) nextPartner(others []einsumFactor) int {
	const mostCandidates = 64 // which keeps a long product linear
	best, least := 0, math.Inf(1)
	for i, other := range others[:min(len(others), mostCandidates)] {
		_, added := other.split(e.has)
		_, sizes := other.dims(added)
		// What is shared is likely to be summed away.
		if growth := math.Pow(float64(intmath.Product(sizes)), 2) / float64(other.Len()); growth < least {
			best, least = i, growth
		}
	}
	return best
}

// stepsPerProduct is about the work of planning one product.
const stepsPerProduct = 1 << 16

func growEinsum(c *opx.Context, op *ops.Einsum) error {
	f := formula{c}
	inputs, output, err := op.Labels(c.InInfo)
	if err != nil {
		return err
	}
	var rest []einsumFactor
	for i, labels := range inputs {
		c.Graph.Tick(stepsPerOperand)
		x := f.wide(i)
		if x.Len() == 0 {
			c.SetOut(0, c.Scalar(c.OutType(0), 0).Broadcast(c.OutShape(0)...))
			return nil
		}
		if x.DType().Size() < 4 {
			x = f.as(tensor.Int32, x)
		}
		rest = append(rest, newEinsumFactor(c.Graph, x, labels))
	}
	// pending counts the factors yet to be multiplied that have each label.
	pending := map[rune]int{}
	for _, factor := range rest {
		for _, label := range factor.labels {
			pending[label]++
		}
	}
	wanted := func(label rune) bool { return pending[label] > 0 || slices.Contains(output, label) }
	take := func(i int) einsumFactor {
		factor := rest[i]
		copy(rest[1:], rest[:i])
		rest = rest[1:]
		for _, label := range factor.labels {
			pending[label]--
		}
		return factor
	}
	result := take(0)
	for len(rest) > 0 {
		c.Graph.Tick(stepsPerProduct)
		result = result.times(f, take(result.nextPartner(rest)), wanted)
	}
	result = result.summed(f, wanted)
	order, _ := result.dims(output)
	f.yield(0, result.Transpose(order...))
	return nil
}

func growDet(c *opx.Context, _ *ops.Det) error {
	f, n, count := formula{c}, c.In(0).Dim(-1), intmath.Product(c.OutShape(0))
	if n == 0 {
		c.SetOut(0, c.Scalar(c.OutType(0), 1).Broadcast(c.OutShape(0)...))
		return nil
	}
	matrices := c.Graph.Duplicate("matrices", c.Graph.Reshape(f.as(tensor.Float64, c.In(0)), count, n, n))
	out := c.Graph.Variable("determinants", tensor.Float64, count)
	c.Graph.Spread(tile.Work{Name: "det", CyclesPerItem: math.Pow(float64(n), 3), Run: func(o []tile.Operand) error {
		determinants := tile.Elements[float64](&o[0])
		for i := range determinants {
			determinants[i] = eliminate(tile.Elements[float64](&o[1])[i*n*n:][:n*n], n, &o[0])
		}
		return nil
	}}, 1, tile.Out(out), tile.InOut(matrices))
	f.yield(0, out)
	return nil
}

// eliminate makes a matrix triangular, with partial pivoting, and returns its determinant.
func eliminate(m []float64, n int, ticker tile.Ticker) float64 {
	det := 1.0
	for k := range n {
		ticker.Tick(n)
		pivot := k
		for i := k + 1; i < n; i++ {
			if math.Abs(m[i*n+k]) > math.Abs(m[pivot*n+k]) || math.IsNaN(m[i*n+k]) {
				pivot = i
			}
		}
		if pivot != k {
			det = -det
			for j := k; j < n; j++ {
				m[k*n+j], m[pivot*n+j] = m[pivot*n+j], m[k*n+j]
			}
		}
		row := m[k*n+k : (k+1)*n]
		if det *= row[0]; row[0] == 0 {
			continue
		}
		for i := k + 1; i < n; i++ {
			ticker.Tick(len(row))
			below := m[i*n+k:][:len(row)]
			factor := below[0] / row[0]
			for j, v := range row {
				below[j] -= factor * v
			}
		}
	}
	return det
}
