package builtin

import (
	"cmp"
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/tilelib/sample"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func init() {
	registerGrow(func(c *opx.Context, op *ops.RoiAlign) error {
		f := formula{c}
		regions := tile.Concat(1, f.as(tensor.Float64, c.In(2)).Unsqueeze(1), f.as(tensor.Float64, c.In(1)))
		samples := cmp.Or(op.SamplingRatio, 2)
		f.yieldRegions(regions, sample.Params{Sampler: &roiAligner{newRegionBins(c), op}, Taps: 4 * samples * samples, Max: op.Max})
		return nil
	})
	registerGrow(func(c *opx.Context, op *ops.MaxRoiPool) error {
		f := formula{c}
		f.yieldRegions(f.as(tensor.Float64, c.In(1)), sample.Params{Sampler: &roiPooler{newRegionBins(c), op.SpatialScale}, Taps: 9, Max: true})
		return nil
	})
	registerFallback(runNonMaxSuppression)
}

// yieldRegions samples the bins of regions, each of which is an image's index and the
// corners x1, y1, x2, y2. To the sampler, the batch is the first of three spatial axes.
func (f formula) yieldRegions(regions *tile.Tensor, p sample.Params) {
	p.Results = f.OutShape(0)[2] * f.OutShape(0)[3]
	f.yield(0, sample.Apply(f.Graph, f.wide(0).MoveDim(1, 0).Unsqueeze(0), regions.Unsqueeze(0), p).Transpose(0, 2, 1, 3))
}

// regionBins has an entry for the batch, the height and the width.
type regionBins struct{ sizes, bins [3]int }

func newRegionBins(c *opx.Context) regionBins {
	in, out := c.InShape(0), c.OutShape(0)
	return regionBins{[3]int{in[0], in[2], in[3]}, [3]int{1, out[2], out[3]}}
}

func (r *regionBins) image(region []float64) (sample.Line, error) {
	if !(region[0] >= 0 && region[0] < float64(r.sizes[0])) {
		return sample.Line{}, errors.Errorf("batch index %v is out of range for %d images", region[0], r.sizes[0])
	}
	return sample.Line{Taps: 1, Start: region[0]}, nil
}

// along returns a region's ends on axis 1 or 2, and a result's bin.
func (r *regionBins) along(region []float64, result, axis int) (from, to float64, bin int) {
	if axis == 1 {
		return region[2], region[4], result / r.bins[2]
	}
	return region[1], region[3], result % r.bins[2]
}

// roiAligner has two taps for each sample.
type roiAligner struct {
	regionBins
	op *ops.RoiAlign
}

func (s *roiAligner) Line(region []float64, _, result, axis int) (sample.Line, error) {
	if axis == 0 {
		return s.image(region)
	}
	from, to, bin := s.along(region, result, axis)
	// The region's size is a float32, since its rounding decides the number of samples.
	start, end := float32(float32(from)*s.op.SpatialScale), float32(float32(to)*s.op.SpatialScale)
	extent := max(end-start, 1)
	if from *= float64(s.op.SpatialScale); s.op.HalfPixel {
		from, extent = from-0.5, (end-0.5)-(start-0.5)
	}
	samples := cmp.Or(float64(s.op.SamplingRatio), math.Ceil(float64(extent/float32(s.bins[axis]))))
	step := float64(extent) / float64(s.bins[axis]) / samples
	line := sample.Line{Start: from + (float64(bin)*samples+0.5)*step, Step: step, Weight: 1 / samples}
	if !(samples > 0) || math.IsNaN(line.Start-line.Start) {
		return sample.Line{}, nil
	}
	if s.op.Max {
		line.Weight = 1
	}
	if s.op.SamplingRatio == 0 {
		// However large the region, visit only the samples on the image and a few around it.
		skipped := min(max(math.Floor((-2-line.Start)/step), 0), samples-1)
		line.Start, samples = line.Start+skipped*step, min(samples-skipped, math.Ceil(float64(s.sizes[axis]+4)/step)+1)
	}
	line.Taps = 2 * int(samples)
	return line, nil
}

func (s *roiAligner) Tap(line sample.Line, axis, tap int) (int, float64) {
	if axis == 0 {
		return int(line.Start), 1
	}
	at, size := line.Start+float64(tap/2)*line.Step, s.sizes[axis]
	if at < -1 || at > float64(size) {
		return 0, 0
	}
	at = min(max(at, 0), float64(size-1))
	position := int(at) + tap%2
	return min(position, size-1), line.Weight * (1 - math.Abs(float64(position)-at))
}

type roiPooler struct {
	regionBins
	scale float32
}

func (s *roiPooler) Line(region []float64, _, result, axis int) (sample.Line, error) {
	if axis == 0 {
		return s.image(region)
	}
	from, to, bin := s.along(region, result, axis)
	from, to = math.Round(float64(float32(from)*s.scale)), math.Round(float64(float32(to)*s.scale))
	width := float32(max(to-from+1, 1)) / float32(s.bins[axis])
	begin := max(from+math.Floor(float64(float32(bin)*width)), 0)
	end := min(from+math.Ceil(float64(float32(bin+1)*width)), float64(s.sizes[axis]))
	if begin < end {
		return sample.Line{Taps: int(end - begin), Start: begin}, nil
	}
	return sample.Line{}, nil
}

func (*roiPooler) Tap(line sample.Line, _, tap int) (int, float64) { return int(line.Start) + tap, 1 }

// A detectionBox has its lower and upper ends on two axes.
type detectionBox struct{ low, high [2]float32 }

func detectionBoxes(numbers []float64, centered bool) []detectionBox {
	boxes := make([]detectionBox, len(numbers)/4)
	for i := range boxes {
		for axis := range 2 {
			a, b := float32(numbers[4*i+axis]), float32(numbers[4*i+2+axis])
			if centered {
				a, b = a-b/2, a+b/2
			}
			boxes[i].low[axis], boxes[i].high[axis] = min(a, b), max(a, b)
		}
	}
	return boxes
}

func (b detectionBox) area() float32 { return (b.high[0] - b.low[0]) * (b.high[1] - b.low[1]) }

// overlap returns the intersection over the union.
func (b detectionBox) overlap(other detectionBox) float32 {
	common := float32(1)
	for axis := range 2 {
		if b.high[axis] <= other.low[axis] || other.high[axis] <= b.low[axis] {
			return 0
		}
		common *= min(b.high[axis], other.high[axis]) - max(b.low[axis], other.low[axis])
	}
	return common / (b.area() + other.area() - common)
}

type boxSuppression struct {
	call           *opx.HostCall
	limit, overlap float64
	// score is NaN if there is no threshold.
	score float64
	// candidates has room for the boxes of one class.
	candidates []int
}

// keep returns the boxes of one class that survive, best first. They are valid until the next call.
func (s *boxSuppression) keep(boxes []detectionBox, scores []float64) []int {
	candidates := s.candidates[:0]
	s.call.Tick(len(scores))
	for i, score := range scores {
		if score > s.score || math.IsNaN(s.score) {
			candidates = append(candidates, i)
		}
	}
	slices.SortFunc(candidates, func(a, b int) int {
		s.call.Tick(1)
		return cmp.Or(cmp.Compare(scores[b], scores[a]), a-b)
	})
	kept := candidates[:0]
	for _, i := range candidates {
		if float64(len(kept)) >= s.limit {
			break
		}
		s.call.Tick(len(kept))
		if !slices.ContainsFunc(kept, func(j int) bool { return float64(boxes[i].overlap(boxes[j])) > s.overlap }) {
			kept = append(kept, i)
		}
	}
	return kept
}

func runNonMaxSuppression(call *opx.HostCall, op *ops.NonMaxSuppression) error {
	option := func(input int, otherwise float64) float64 {
		if input >= len(call.In) || call.In[input] == nil {
			return otherwise
		}
		return call.In[input].(*tensor.Tensor).Float64s()[0]
	}
	s := boxSuppression{call: call, limit: option(2, 0), overlap: option(3, 0), score: option(4, math.NaN())}
	if !(s.overlap >= 0 && s.overlap <= 1) {
		return errors.Errorf("iou_threshold is %v, but must be from 0 to 1", s.overlap)
	}
	corners, scores := call.In[0].(*tensor.Tensor), call.In[1].(*tensor.Tensor)
	classes, count := scores.Shape()[1], min(scores.Shape()[2], scores.Len())
	// Each number is copied as a float64, and those of the boxes again as a float32.
	held := 12*int64(corners.Len()) + 8*int64(scores.Len()) + 8*int64(count)
	reserve := func(indices int) error { return call.CheckMemory(int(min(held+8*int64(indices), math.MaxInt))) }
	if err := reserve(0); err != nil {
		return err
	}
	boxes := detectionBoxes(corners.Float64s(), op.Centered)
	s.candidates = make([]int, count)
	var selected []int64
	for row, rest := 0, scores.Float64s(); len(rest) > 0; row, rest = row+1, rest[count:] {
		kept := s.keep(boxes[row/classes*count:], rest[:count])
		if needed := len(selected) + 3*len(kept); needed > cap(selected) {
			room := max(needed, 2*len(selected))
			if err := reserve(len(selected) + room); err != nil {
				return err
			}
			selected = append(make([]int64, 0, room), selected...)
		}
		for _, box := range kept {
			selected = append(selected, int64(row/classes), int64(row%classes), int64(box))
		}
	}
	var err error
	call.Out[0], err = tensor.New(selected, len(selected)/3, 3)
	return err
}
