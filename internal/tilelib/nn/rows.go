// Package nn holds the layers of neural networks that have a fused vertex.
package nn

import (
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/tilelib/blocking"
	"github.com/inlay/inlay/internal/tilelib/dimorder"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Rows views tensors of one shape as matrices, in which a row is some adjacent
// axes. The rows follow one of the tensors through memory.
type Rows struct {
	graph *tile.Graph
	x     *tile.Tensor
	// order lists the axes that count rows, and then the `within` axes of a row.
	order         []int
	within        int
	count, length int
}

// RowsOf takes the axes [first, end) of x for a row.
func RowsOf(g *tile.Graph, x *tile.Tensor, first, end int) *Rows {
	order := slices.DeleteFunc(dimorder.Of(x), func(d int) bool { return d >= first && d < end })
	for d := first; d < end; d++ {
		order = append(order, d)
	}
	shape := x.Shape()
	return &Rows{g, x, order, end - first, intmath.Product(shape[:first]) * intmath.Product(shape[end:]), intmath.Product(shape[first:end])}
}

// longestRow keeps the work on a row, which cannot be interrupted, to some hundredths of a second.
const longestRow = 1 << 24

// CanFuse reports whether the methods apply: a vertex can take a whole row, and x is float32 or, on a simulated target, has 16 bits.
func (r *Rows) CanFuse() bool {
	const operands = 4
	dtype, target := r.x.DType(), r.graph.Target()
	takesType := dtype == tensor.Float32 || dtype.IsFloat() && dtype.Size() == 2 && !target.IsHost()
	return takesType && r.length > 0 && r.length <= longestRow && grid.Fits(target, operands*dtype.Size()*r.length)
}

// in connects a tensor that broadcasts to x, or nil.
func (r *Rows) in(t *tile.Tensor) tile.Connection {
	if t == nil {
		return tile.In(nil)
	}
	return tile.In(r.graph.Reshape(t.Broadcast(r.x.Shape()...).Transpose(r.order...), r.count, r.length)).Rows()
}

// result returns a matrix for an output, and the same elements in x's shape.
// Only the host gains by writing over x: a tile would have to send its rows back.
func (r *Rows) result(overwrite bool) (matrix, shaped *tile.Tensor) {
	ordered := r.x.Transpose(r.order...)
	if !overwrite || !r.graph.Target().IsHost() || !ordered.IsContiguous() {
		ordered = r.graph.Variable("rows", r.x.DType(), ordered.Shape()...)
	}
	return r.graph.Reshape(ordered, r.count, r.length), ordered.Transpose(dimorder.Inverse(r.order)...)
}

// statistic is result for an output with one element to a row.
func (r *Rows) statistic(name string) (vector, shaped *tile.Tensor) {
	shape := slices.Clone(r.x.Transpose(r.order...).Shape())
	for d := len(shape) - r.within; d < len(shape); d++ {
		shape[d] = 1
	}
	ordered := r.graph.Variable(name, tensor.Float32, shape...)
	return r.graph.Reshape(ordered, r.count), ordered.Transpose(dimorder.Inverse(r.order)...)
}

// spread runs a vertex for which a vector of elements takes some cycles.
func (r *Rows) spread(name string, vectorCycles int, run func([]tile.Operand) error, connections ...tile.Connection) {
	const rowCycles = 30
	cycles := rowCycles + float64(vectorCycles*r.length*r.x.DType().Size())/float64(r.graph.Target().VectorBytes)
	if r.x.DType() != tensor.Float32 {
		run = blocking.InFloat32(run)
	}
	r.graph.Spread(tile.Work{Name: name, CyclesPerItem: cycles, Run: run}, 1, connections...)
}

// row returns a row of a matrix, or nil if the operand is absent.
func row(o *tile.Operand, i int) []float32 {
	if o.DType == tensor.Undefined {
		return nil
	}
	return tile.Elements[float32](o)[i*o.Strides[0]:][:o.Shape[1]]
}

// Softmax normalises the exponentials of each row. With overwrite, it may do so in place.
func (r *Rows) Softmax(overwrite bool) *tile.Tensor {
	return r.mapRows("softmax", kernel.Softmax, overwrite)
}

// LogSoftmax is the logarithm of Softmax.
func (r *Rows) LogSoftmax(overwrite bool) *tile.Tensor {
	return r.mapRows("log softmax", kernel.LogSoftmax, overwrite)
}

// softmaxVectorCycles covers the maximum, the exponential and its sum, and the division.
const softmaxVectorCycles = 10

func (r *Rows) mapRows(name string, f func(dst, src []float32), overwrite bool) *tile.Tensor {
	out, y := r.result(overwrite)
	r.spread(name, softmaxVectorCycles, func(o []tile.Operand) error {
		for i := range o[0].Shape[0] {
			f(row(&o[0], i), row(&o[1], i))
		}
		return nil
	}, tile.Out(out), r.in(r.x))
	return y
}

// Norm is the parameters of a normalisation. Its tensors broadcast to the input.
type Norm struct {
	// Bias may be nil.
	Scale, Bias *tile.Tensor
	Epsilon     float32
	// Overwrite lets the result take the input's place.
	Overwrite bool
	// Statistics asks LayerNorm for the mean and inverse standard deviation.
	Statistics bool
}

// LayerNorm standardises each row, and then scales and shifts it.
func (r *Rows) LayerNorm(n Norm) (y, mean, invStd *tile.Tensor) {
	out, y := r.result(n.Overwrite)
	var means, invStds *tile.Tensor
	if n.Statistics {
		means, mean = r.statistic("mean")
		invStds, invStd = r.statistic("inverse deviation")
	}
	epsilon, onHost := n.Epsilon, r.graph.Target().IsHost()
	r.spread("layer norm", 6, func(o []tile.Operand) error {
		means, invStds := tile.Elements[float32](&o[4]), tile.Elements[float32](&o[5])
		if onHost && len(means) == 0 && isSharedShortRow(&o[2]) && isSharedShortRow(&o[3]) {
			rows := shortRows(o, row(&o[3], 0), epsilon)
			rows.LayerNorm()
			return nil
		}
		for i := range o[0].Shape[0] {
			mean, invStd := kernel.LayerNorm(row(&o[0], i), row(&o[1], i), row(&o[2], i), row(&o[3], i), epsilon)
			if len(means) > 0 {
				means[i], invStds[i] = mean, invStd
			}
		}
		return nil
	}, tile.Out(out), r.in(r.x), r.in(n.Scale), r.in(n.Bias), tile.Out(means), tile.Out(invStds))
	return y, mean, invStd
}

// RMSNorm divides each row by its root mean square, and scales it. It takes no bias.
func (r *Rows) RMSNorm(n Norm) *tile.Tensor {
	out, y := r.result(n.Overwrite)
	epsilon, onHost := n.Epsilon, r.graph.Target().IsHost()
	r.spread("rms norm", 4, func(o []tile.Operand) error {
		if onHost && isSharedShortRow(&o[2]) {
			rows := shortRows(o, nil, epsilon)
			rows.RMSNorm()
			return nil
		}
		for i := range o[0].Shape[0] {
			kernel.RMSNorm(row(&o[0], i), row(&o[1], i), row(&o[2], i), epsilon)
		}
		return nil
	}, tile.Out(out), r.in(r.x), r.in(n.Scale))
	return y
}

// NormGradient takes the gradient of the result of LayerNorm, or if it is not centered of RMSNorm, back to x and to
// the scale. The scale's is in x's shape, for the caller to sum. The tensors are float32.
func (r *Rows) NormGradient(gradient *tile.Tensor, n Norm, centered bool) (dx, dscale *tile.Tensor) {
	dxRows, dx := r.result(false)
	dscaleRows, dscale := r.result(false)
	epsilon := n.Epsilon
	r.spread("norm gradient", 12, func(o []tile.Operand) error {
		for i := range o[0].Shape[0] {
			kernel.NormGradient(row(&o[0], i), row(&o[1], i), row(&o[2], i), row(&o[3], i), row(&o[4], i), epsilon, centered)
		}
		return nil
	}, tile.Out(dxRows), tile.Out(dscaleRows), r.in(gradient), r.in(r.x), r.in(n.Scale))
	return dx, dscale
}

// isSharedShortRow reports whether a scale or bias is absent, or short and the same for every row.
func isSharedShortRow(o *tile.Operand) bool {
	return o.DType == tensor.Undefined || o.Shape[1] <= kernel.LongestShortRow && (o.Shape[0] == 1 || o.Strides[0] == 0)
}

// shortRows takes the result, the input and the scale from a vertex's operands.
func shortRows(o []tile.Operand, bias []float32, epsilon float32) kernel.ShortRows {
	return kernel.ShortRows{
		Dst: tile.Elements[float32](&o[0]), Src: tile.Elements[float32](&o[1]),
		Count: o[0].Shape[0], DstStride: o[0].Strides[0], SrcStride: o[1].Strides[0],
		Scale: row(&o[2], 0), Bias: bias, Epsilon: epsilon,
	}
}
