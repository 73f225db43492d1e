package scores

import (
	"math"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// cyclesPerTerm is for one difference, squared and added.
const cyclesPerTerm = 2

// SquaredDistances returns the square of the Euclidean distance from each row of a to each row
// of b, which are both float32 or both float64. It sums the squares of differences, since
// the faster way, through the products of rows, cancels to noise for points that are near.
func SquaredDistances(g *tile.Graph, a, b *tile.Tensor) *tile.Tensor {
	shape, depth := []int{a.Dim(0), b.Dim(0)}, a.Dim(1)
	if depth == 0 || intmath.Product(shape) == 0 {
		zero, _ := tensor.Zeros(a.DType())
		return g.Constant("zero", zero).Broadcast(shape...)
	}
	distances := g.Variable("distances", a.DType(), shape...)
	counts := squareGrid(shape, grid.Shares(g, cyclesPerTerm*float64(distances.Len())*float64(depth)))
	// A tile takes as many columns of its rows at a time as it has room for.
	const tileFraction = 4
	rowsHeld := intmath.CeilDiv(shape[0], counts[0]) + intmath.CeilDiv(shape[1], counts[1])
	columns := min(max(grid.Budget(g.Target(), tileFraction)/a.DType().Size()/rowsHeld, 1), depth)
	if grid.ExceedsTiles(g, distances.Len()*a.DType().Size()) {
		columns = depth
	}
	for first := 0; first < depth; first += columns {
		end := min(first+columns, depth)
		work, connect := distanceWork(a.DType(), end-first, first == 0), tile.InOut
		if first == 0 {
			connect = tile.Out
		}
		grid.Each(g, work.Name, shape, counts, func(box *grid.Box) {
			const stepsPerVertex = 1 << 8
			g.Tick(stepsPerVertex)
			left := a.Box([]int{box.Begin[0], first}, []int{box.End[0], end})
			right := b.Box([]int{box.Begin[1], first}, []int{box.End[1], end})
			box.Add(work, box.Len(), connect(box.Of(distances)).Rows(), tile.In(left).Rows(), tile.In(right).Rows())
		})
	}
	return distances
}

// squareGrid cuts a matrix into at most so many boxes. Square ones need the fewest rows of the operands.
func squareGrid(shape []int, boxes int) []int {
	down := int(math.Sqrt(float64(boxes) * float64(shape[0]) / float64(shape[1])))
	down = min(max(down, 1), shape[0], boxes)
	return []int{down, min(boxes/down, shape[1])}
}

// distanceWork adds the terms of some columns to the distances, which it first clears if they are fresh.
func distanceWork(dtype tensor.DType, columns int, fresh bool) tile.Work {
	return tile.Work{Name: "distances", CyclesPerItem: cyclesPerTerm * float64(columns), Run: func(o []tile.Operand) error {
		// Below this, the calls of the kernels cost more than they save.
		const leastKernelColumns = 64
		switch {
		case dtype == tensor.Float64:
			addDistances(o, fresh, plainDistances[float64])
		case columns < leastKernelColumns:
			addDistances(o, fresh, plainDistances[float32])
		default:
			addDistances(o, fresh, kernelDistances)
		}
		return nil
	}}
}

// addDistances has add take one point against some others, whose rows are a stride apart.
func addDistances[T float32 | float64](o []tile.Operand, fresh bool, add func(sums, point, others []T, stride int)) {
	out, a, b := &o[0], &o[1], &o[2]
	row := func(o *tile.Operand, i int) []T { return tile.Elements[T](o)[i*o.Strides[0]:][:o.Shape[1]] }
	// A block of b's rows stays in the cache while all of a's meet it.
	const blockElements = 1 << 14
	blockRows := intmath.CeilDiv(blockElements, b.Shape[1])
	points, stride := tile.Elements[T](b), b.Strides[0]
	for first := 0; first < b.Shape[0]; first += blockRows {
		end := min(first+blockRows, b.Shape[0])
		for i := range a.Shape[0] {
			out.Tick((end - first) * b.Shape[1])
			sums := row(out, i)[first:end]
			if fresh {
				clear(sums)
			}
			add(sums, row(a, i), points[first*stride:], stride)
		}
	}
}

// plainDistances keeps four sums, so that additions do not wait for each other.
func plainDistances[T float32 | float64](sums, point, others []T, stride int) {
	for j := range sums {
		x, y := point, others[j*stride:]
		var s0, s1, s2, s3 T
		for ; len(x) >= 4 && len(y) >= 4; x, y = x[4:], y[4:] {
			d0, d1, d2, d3 := x[0]-y[0], x[1]-y[1], x[2]-y[2], x[3]-y[3]
			s0, s1, s2, s3 = s0+d0*d0, s1+d1*d1, s2+d2*d2, s3+d3*d3
		}
		for i := range x {
			d := x[i] - y[i]
			s0 += d * d
		}
		sums[j] += (s0 + s1) + (s2 + s3)
	}
}

// kernelDistances sums in float64, so that a long row loses no precision.
func kernelDistances(sums, point, others []float32, stride int) {
	var buffer [512]float32
	for j := range sums {
		total := 0.0
		for first := 0; first < len(point); first += len(buffer) {
			n := min(len(point)-first, len(buffer))
			differences := buffer[:n]
			kernel.Sub(differences, point[first:][:n], others[j*stride+first:][:n])
			total += float64(kernel.Dot(differences, differences))
		}
		sums[j] += float32(total)
	}
}
