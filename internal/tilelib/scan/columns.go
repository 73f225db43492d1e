package scan

import (
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/internal/tilelib/dimorder"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tile"
)

const (
	// leastColumns is how many lines must lie side by side for a row of them to repay a call.
	leastColumns = 16
	// A vertex takes up to mostColumns at once, so that the row before is still in cache.
	mostColumns = 4096
)

// adjacentLines returns how many lines along an axis lie side by side in memory.
func adjacentLines(x *tile.Tensor, axis int) int {
	if x.Len() == 0 {
		return 0
	}
	order := dimorder.Of(x)
	return intmath.Product(x.Transpose(order...).Shape()[slices.Index(order, axis)+1:])
}

// downColumns scans x as it lies in memory, as a stack of matrices whose columns run along the axis.
func (s Scan) downColumns(g *tile.Graph, x *tile.Tensor, axis int) *tile.Tensor {
	const cyclesPerElement = 0.5
	order, rows, columns := dimorder.Of(x), x.Dim(axis), adjacentLines(x, axis)
	ordered, shape := x.Transpose(order...), []int{x.Len() / (rows * columns), rows, columns}
	in, out, run := g.Reshape(ordered, shape...), g.Variable("scan", x.DType(), shape...), scanners[x.DType()].columns
	work := tile.Work{CyclesPerItem: cyclesPerElement, Run: func(o []tile.Operand) error {
		run(s, &o[0], &o[1])
		return nil
	}}
	counts := split.Even.Counts([]int{shape[0], columns / leastColumns}, grid.Shares(g, cyclesPerElement*float64(x.Len())))
	grid.Each(g, "scan", shape, []int{counts[0], 1, max(counts[1], intmath.CeilDiv(columns, mostColumns))}, func(b *grid.Box) {
		b.Add(work, b.Len(), tile.Out(b.Of(out)).Rows(), tile.In(b.Of(in)).Rows())
	})
	return g.Reshape(out, ordered.Shape()...).Transpose(dimorder.Inverse(order)...)
}

func scanFloat32Columns(s Scan, out, in *tile.Operand) {
	combine := kernel.Add
	if s.Product {
		combine = kernel.Mul
	}
	scanColumns(s, out, in, combine)
}

func scanPlainColumns[T number](s Scan, out, in *tile.Operand) {
	scanColumns(s, out, in, func(dst, a, b []T) {
		for i, x := range a {
			if s.Product {
				dst[i] = x * b[i]
			} else {
				dst[i] = x + b[i]
			}
		}
	})
}

func scanColumns[T number](s Scan, out, in *tile.Operand, combine func(dst, a, b []T)) {
	rows, columns := in.Shape[1], in.Shape[2]
	first, step := s.walk(rows)
	for matrix := range in.Shape[0] {
		dst, src := tile.Elements[T](out)[matrix*out.Strides[0]:], tile.Elements[T](in)[matrix*in.Strides[0]:]
		sofar, to := dst[first*out.Strides[1]:][:columns], first
		for i := range sofar {
			sofar[i] = T(s.identity())
		}
		if s.Exclusive {
			to += step
		}
		for from := first; to >= 0 && to < rows; from, to = from+step, to+step {
			out.Tick(columns)
			next := dst[to*out.Strides[1]:][:columns]
			combine(next, sofar, src[from*in.Strides[1]:][:columns])
			sofar = next
		}
	}
}
