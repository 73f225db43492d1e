package quantized

import (
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/tilelib/epilogue"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// These are the cycles that a core takes to finish a sum, and to fetch a weight or an input.
const resultCycles, weightCycles, inputCycles = 1.0 / 3, 1.0 / 6, 1.0 / 12

// Multiply returns the product of a matrix of 8-bit integers with the weights.
func (w *Weights) Multiply(g *tile.Graph, a *tile.Tensor, terms Terms) *tile.Tensor {
	return w.multiplyWindows(g, a, Window{}, terms)
}

// Convolve takes x as [batch, channels, field...], and returns a matrix with a row
// for each pixel of the result. That is also the shape of the residual.
func (w *Weights) Convolve(g *tile.Graph, x *tile.Tensor, window Window, terms Terms) *tile.Tensor {
	if w.planar {
		return w.multiplyWindows(g, x.Unsqueeze(x.Rank()), window.withAxis(x.Dim(1)), terms)
	}
	return w.multiplyWindows(g, channelsLast(x), window, terms)
}

func channelsLast(x *tile.Tensor) *tile.Tensor { return x.MoveDim(1, x.Rank()-1) }

func (w *Weights) multiplyWindows(g *tile.Graph, x *tile.Tensor, window Window, terms Terms) *tile.Tensor {
	im := newImage(g, x, terms.LeftZero, window, reading{w.packing.LeftForm(), w.packing.Overread(), w.joinsTaps})
	rows, columns, depth := im.count(), w.groups*w.columns, w.packing.Runs*w.packing.Run
	out := terms.newResult(g, rows, columns)
	g.Scope().FLOPs += 2 * int64(rows) * int64(columns) * int64(depth)
	plan := matrixPlan{
		rows: rows, columns: columns, rowGrain: kernel.IntegerTileRows, columnGrain: w.columnGrain(out.DType()),
		perElement: float64(depth)*w.packing.ProductCycles() + resultCycles, perColumn: float64(depth) * weightCycles,
		perRow: float64(x.Len()) / float64(rows) / float64(w.groups) * inputCycles,
	}
	p := &product{w, image{windows: im.windows}, terms.finisher(), x.DType() == tensor.Int8}
	plan.each(g, "integer product", func(b *grid.Box, s share) {
		work := tile.Work{CyclesPerItem: plan.perElement, Run: func(o []tile.Operand) error { return p.run(o, s) }}
		panels := w.panels.Slice(0, w.panelOf(s.begin[1]), w.panelOf(s.end[1]-1)+1)
		scratch := tile.Scratch(w.packing.IntegerGemmScratch(s.end[0] - s.begin[0]))
		b.Add(work, s.len(), terms.connect(out, s, tile.In(im.codes), tile.In(panels), scratch)...)
	})
	return out
}

// columnGrain keeps groups and panels whole, and shares from writing to one cache line.
func (w *Weights) columnGrain(result tensor.DType) int {
	if w.groups > 1 {
		return intmath.RoundUp(kernel.SumColumns, w.span())
	}
	return max(w.packing.Width, kernel.SumColumns/result.Size())
}

// A product is what the vertices of one have in common.
type product struct {
	*Weights
	image
	*finisher
	signed bool
}

func (p *product) run(o []tile.Operand, s share) error {
	codes, panels, scratch := o[termOperands].Data, o[termOperands+1].Data, o[termOperands+2].Data
	for column := s.begin[1]; column < s.end[1]; column += p.span() {
		channel, own := column/p.columns*p.packing.Run, column-s.begin[1]
		args := kernel.IntegerGemmArgs{
			A: p.some(codes[channel*p.packing.LeftForm().Size():], s.begin[0], s.end[0]), ASigned: p.signed, AZero: scalarCode(&o[leftZeroOperand]),
			N: min(p.span(), s.end[1]-column), IntegerPacking: p.packing, Schedules: p.schedules[p.panelOf(column):],
			B:     panels[(p.panelOf(column)-p.panelOf(s.begin[1]))*p.packing.PanelBytes():],
			BZero: fromColumn(o[rightZeroOperand].Data, own), IntegerResult: p.result(o, own), Scratch: scratch, Progress: &o[epilogue.OutOperand],
		}
		kernel.IntegerGemm(&args)
	}
	return nil
}
