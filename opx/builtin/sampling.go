package builtin

import (
	"math"
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/resample"
	"github.com/inlay/inlay/internal/tilelib/sample"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func init() {
	registerGrow(growGridSample)
	registerGrow(growAffineGrid)
	registerGrow(growDeformConv)
}

// lineAround starts the taps that a filter has around a coordinate. Start is the first tap's
// position, and Step the coordinate's distance from it. A coordinate that is not a number has no taps.
func lineAround(at float64, taps int) sample.Line {
	if !(math.Abs(at) < 1<<52) {
		return sample.Line{}
	}
	start := math.Floor(at) - float64((taps-1)/2)
	return sample.Line{Taps: taps, Start: start, Step: at - start, Weight: 1}
}

type gridSampler struct {
	op     *ops.GridSample
	sizes  []int
	taps   int
	filter resample.Filter
	// narrow rounds coordinates to float32, which decides the ties between nearest pixels.
	narrow bool
}

func growGridSample(c *opx.Context, op *ops.GridSample) error {
	f, shape := formula{c}, c.OutShape(0)
	s := &gridSampler{op: op, sizes: c.InShape(0)[2:], taps: 2, filter: resample.Linear()}
	switch op.Mode {
	case "nearest":
		s.taps, s.narrow = 1, c.InType(1) != tensor.Float64
	case "cubic":
		s.taps, s.filter = 4, resample.Cubic(-0.75)
	}
	points := c.Graph.Reshape(f.as(tensor.Float64, c.In(1)), shape[0], intmath.Product(shape[2:]), len(s.sizes))
	taps := int(min(math.Pow(float64(s.taps), float64(len(s.sizes))), math.MaxInt32))
	x := c.In(0)
	// A float64 does not hold every integer of 64 bits.
	if op.Mode != "nearest" || x.DType().Size() < 8 {
		x = f.interpolable(0)
	}
	f.yield(0, sample.Apply(c.Graph, x, points, sample.Params{Sampler: s, Results: 1, Taps: taps}))
	return nil
}

func (s *gridSampler) Line(point []float64, _, _, axis int) (sample.Line, error) {
	size, at := float64(s.sizes[axis]), point[len(point)-1-axis]+1
	if s.op.AlignCorners {
		at = s.rounded(s.rounded(at) / 2 * (size - 1))
	} else {
		at = s.rounded(s.rounded(s.rounded(at)*size)-1) / 2
	}
	if s.op.Padding == "border" {
		// Farther out, every tap is on the border anyway.
		at = min(max(at, -2), size+1)
	}
	if s.taps == 1 {
		at = math.RoundToEven(at)
	}
	return lineAround(at, s.taps), nil
}

func (s *gridSampler) rounded(x float64) float64 {
	if s.narrow {
		return float64(float32(x))
	}
	return x
}

func (s *gridSampler) Tap(line sample.Line, axis, tap int) (int, float64) {
	position, size := int64(line.Start)+int64(tap), int64(s.sizes[axis])
	if position < 0 || position >= size {
		position = s.padded(position, size)
	}
	return int(position), s.filter.Weight(math.Abs(float64(tap) - line.Step))
}

// padded returns the pixel that stands in for a position outside an axis.
func (s *gridSampler) padded(position, size int64) int64 {
	switch {
	case s.op.Padding == "zeros":
		return -1
	case s.op.Padding == "border" || size == 1:
		return min(max(position, 0), size-1)
	}
	// The mirror is at the centre of the last pixel, or else at its edge.
	period, mirror := 2*size, 2*size-1
	if s.op.AlignCorners {
		period, mirror = 2*size-2, 2*size-2
	}
	position = (position%period + period) % period
	return min(position, mirror-position)
}

func growAffineGrid(c *opx.Context, op *ops.AffineGrid) error {
	f, shape := formula{c}, c.OutShape(0)
	theta, rank := f.wide(0), len(shape)-2
	column := func(j int) *tile.Tensor {
		return c.Graph.Reshape(theta.Index(2, j), slices.Concat(shape[:1], slices.Repeat([]int{1}, rank), []int{rank})...)
	}
	sum := column(rank)
	for axis, size := range shape[1 : rank+1] {
		span := float64(size)
		if op.AlignCorners {
			span = max(span-1, 1)
		}
		along := append([]int{size}, slices.Repeat([]int{1}, rank-axis)...)
		coordinates := f.tabulated(size, func(i int) float64 { return float64(i-(size-1-i)) / span })
		sum = f.of(pointwise.Add, sum, f.of(pointwise.Mul, c.Graph.Reshape(f.as(theta.DType(), coordinates), along...), column(rank-1-axis)))
	}
	f.yield(0, sum)
	return nil
}

// deformSampler's queries are the output's pixels, with a result for each tap of the
// kernel. Their numbers are the offsets, by tap and axis, and then perhaps the mask.
type deformSampler struct {
	ops.ResolvedWindow
	taps int
}

func (s *deformSampler) Line(numbers []float64, pixel, tap, axis int) (sample.Line, error) {
	rank := len(s.Kernel)
	output, k := pixel/intmath.Product(s.Output[axis+1:])%s.Output[axis], tap/intmath.Product(s.Kernel[axis+1:])%s.Kernel[axis]
	line := lineAround(float64(output*s.Strides[axis]+k*s.Dilations[axis]-s.PadsBefore[axis])+numbers[tap*rank+axis], 2)
	if mask := numbers[s.taps*rank:]; axis == 0 && len(mask) > 0 {
		line.Weight = mask[tap]
	}
	return line, nil
}

func (*deformSampler) Tap(line sample.Line, _, tap int) (int, float64) {
	position := min(max(line.Start+float64(tap), -1), math.MaxInt32)
	return int(position), line.Weight * (1 - math.Abs(float64(tap)-line.Step))
}

// growDeformConv samples a column for each output pixel, and convolves the columns pointwise.
func growDeformConv(c *opx.Context, op *ops.DeformConv) error {
	f, g, in, weights := formula{c}, c.Graph, c.InShape(0), c.InShape(1)
	s := &deformSampler{op.Resolve(in[2:], weights[2:]), intmath.Product(weights[2:])}
	images, pixels := in[0]*op.OffsetGroup, intmath.Product(s.Output)
	byPixel := func(input int) *tile.Tensor {
		return g.Reshape(f.as(tensor.Float64, c.In(input)), images, c.InShape(input)[1]/op.OffsetGroup, pixels).Transpose(0, 2, 1)
	}
	x, queries := f.wide(0), byPixel(2)
	if c.HasIn(4) {
		queries = tile.Concat(2, queries, byPixel(4))
	}
	if in[1] > 0 {
		x = g.Reshape(x, slices.Concat([]int{images, in[1] / op.OffsetGroup}, in[2:])...)
		x = sample.Apply(g, x, queries, sample.Params{Sampler: s, Results: s.taps, Taps: 1 << min(len(s.Kernel), 30)}).Transpose(0, 1, 3, 2)
	}
	f.yield(0, c.Apply(&ops.Conv{Group: op.Group},
		g.Reshape(x, in[0], in[1]*s.taps, pixels), g.Reshape(f.wide(1), weights[0], weights[1]*s.taps, 1), f.wide(3)))
	return nil
}
