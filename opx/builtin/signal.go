package builtin

import (
	"math"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/fft"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// cosineWindows has each window's terms in 1, cos x and cos 2x.
var cosineWindows = map[string][3]float64{
	"HannWindow": {0.5, -0.5, 0}, "HammingWindow": {25.0 / 46, -21.0 / 46, 0}, "BlackmanWindow": {0.42, -0.5, 0.08},
}

func init() {
	registerGrow(growDFT)
	registerGrow(growSTFT)
	registerGrow(growMelWeightMatrix)
	registerGrow(growCosineWindow)
}

// signalRows takes [..., samples, parts] to the complex rows of a transform of some length.
func signalRows(g *tile.Graph, x *tile.Tensor, length int) *tile.Tensor {
	x = g.Reshape(x, intmath.Product(x.Shape()[:x.Rank()-2]), x.Dim(-2), x.Dim(-1))
	return fft.Fit(g, fft.Fit(g, x, 1, length), 2, 2)
}

func growDFT(c *opx.Context, op *ops.DFT) error {
	f, g := formula{c}, c.Graph
	axis, err := op.Axis(c.InInfo)
	if err != nil {
		return err
	}
	x := f.as(tensor.Float64, c.In(0)).MoveDim(axis, c.InInfo[0].Rank()-2)
	outputs, parts := c.OutShape(0)[axis], c.OutShape(0)[x.Rank()-1]
	var y *tile.Tensor
	switch {
	case op.Inverse && op.OneSided:
		// The mirrored half of the spectrum adds as much to the real part as the half that is given.
		y = fft.Modulate(g, signalRows(g, x, outputs/2+1), func(k int) complex128 {
			if k == 0 || 2*k == outputs {
				return 1
			}
			return 2
		})
		y = f.with(pointwise.Div, fft.Transform(g, fft.Fit(g, y, 1, outputs), fft.Inverse).Slice(2, 0, 1), float64(outputs))
	case op.Inverse:
		y = f.with(pointwise.Div, fft.Transform(g, signalRows(g, x, outputs), fft.Inverse), float64(outputs))
	default:
		length := x.Dim(-2)
		if c.HasIn(1) {
			length = int(c.Const(1).Int64s()[0])
		}
		y = fft.Transform(g, signalRows(g, x, length), fft.Forward).Slice(1, 0, outputs)
	}
	batch := x.Shape()[: x.Rank()-2 : x.Rank()-2]
	f.yield(0, g.Reshape(y, append(batch, outputs, parts)...).MoveDim(len(batch), axis))
	return nil
}

func growSTFT(c *opx.Context, _ *ops.STFT) error {
	f := formula{c}
	x := f.as(tensor.Float64, c.In(0))
	if x.Rank() == 2 {
		x = x.Unsqueeze(2)
	}
	length := x.Dim(1)
	if c.HasIn(3) {
		length = int(c.Const(3).Int64s()[0])
	} else if c.HasIn(2) {
		length = c.InShape(2)[0]
	}
	frames := fft.Frames(c.Graph, x, length, int(c.Const(1).Int64s()[0]))
	if c.HasIn(2) {
		frames = f.of(pointwise.Mul, frames, f.as(tensor.Float64, c.In(2)).Unsqueeze(1))
	}
	f.yield(0, fft.Transform(c.Graph, signalRows(c.Graph, frames, length), fft.Forward).Slice(1, 0, c.OutShape(0)[2]))
	return nil
}

// tabulated computes a float64 vector whose elements depend only on their positions.
func (f formula) tabulated(n int, at func(i int) float64) *tile.Tensor {
	const cycles = 40
	out := f.Graph.Variable("table", tensor.Float64, n)
	f.Graph.Spread(tile.Work{Name: "tabulate", CyclesPerItem: cycles, Run: func(o []tile.Operand) error {
		values := tile.Elements[float64](&o[0])
		for i := range values {
			o[0].Tick(cycles)
			values[i] = at(o[0].Origin[0] + i)
		}
		return nil
	}}, 1, tile.Out(out))
	return out
}

func growCosineWindow(c *opx.Context, op *ops.CosineWindow) error {
	f, terms, size := formula{c}, cosineWindows[op.Name], c.OutShape(0)[0]
	period := float64(size)
	if !op.Periodic {
		period--
	}
	f.yield(0, f.tabulated(size, func(i int) float64 {
		x := 2 * math.Pi * float64(i) / period
		return terms[0] + terms[2]*math.Cos(2*x) + terms[1]*math.Cos(x)
	}))
	return nil
}

func growMelWeightMatrix(c *opx.Context, _ *ops.MelWeightMatrix) error {
	f, bins, bands := formula{c}, c.OutShape(0)[0], c.OutShape(0)[1]
	number := func(input int) float64 { return c.Const(input).Float64s()[0] }
	length, rate, lower, upper := number(1), number(2), number(3), number(4)
	// edge returns the bin at which a band starts. It peaks at the next edge, and ends at the one after.
	edge := func(band int) float64 {
		hertz := lower + (700+lower)*(math.Pow((700+upper)/(700+lower), float64(band)/float64(bands+2))-1)
		return math.Floor((length + 1) * hertz / rate)
	}
	if !(lower >= 0 && lower <= upper && edge(bands+1) <= float64(bins)) {
		return errors.Errorf("the edges are %v and %v Hz, but must rise from 0 to half the sample rate of %v", lower, upper, rate)
	}
	f.yield(0, f.tabulated(bins*bands, func(i int) float64 {
		bin, band := float64(i/bands), i%bands
		switch start, peak, end := edge(band), edge(band+1), edge(band+2); {
		case bin == peak:
			return 1
		case bin > start && bin < peak:
			return (bin - start) / (peak - start)
		case bin > peak && bin < end:
			return (end - bin) / (end - peak)
		}
		return 0
	}))
	return nil
}
