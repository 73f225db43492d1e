package picture

import (
	"image"
	"math"
)

// A plane is one component of a picture, row by row.
type plane struct {
	levels []uint16
	size   image.Point
}

func newPlane(size image.Point) plane { return plane{make([]uint16, size.X*size.Y), size} }

// A filter weighs the pixels within some distance of a point. Without a weight, it takes the nearest.
type filter struct {
	name   string
	reach  float64
	weight func(distance float64) float64
}

// filters are Pillow's, in the order of its numbers for them.
var filters = []filter{
	{"nearest", 0, nil},
	{"lanczos", 3, func(x float64) float64 { return sinc(x) * sinc(x/3) }},
	{"bilinear", 1, func(x float64) float64 { return 1 - math.Abs(x) }},
	{"bicubic", 2, catmullRom},
	{"box", 0.5, func(float64) float64 { return 1 }},
	{"hamming", 1, func(x float64) float64 { return sinc(x) * (0.54 + 0.46*math.Cos(math.Pi*x)) }},
}

func sinc(x float64) float64 {
	if x == 0 {
		return 1
	}
	return math.Sin(math.Pi*x) / (math.Pi * x)
}

func catmullRom(x float64) float64 {
	x = math.Abs(x)
	if x < 1 {
		return (1.5*x-2.5)*x*x + 1
	}
	return -0.5 * (((x-5)*x+8)*x - 4)
}

// Pillow's weights have so many bits after the point, and it rounds the levels after each axis. Doing the same gives the same bytes.
const weightBits = 22

// A tap is the weights of a run of pixels, which give one pixel of the result.
type tap struct {
	first   int
	weights []int32
}

// taps resizes an axis from one length to another, and gives only the pixels from start up to end.
func (f filter) taps(from, to, start, end int) []tap {
	step := float64(from) / float64(to)
	taps := make([]tap, 0, end-start)
	if f.weight == nil || from == to {
		whole := []int32{1 << weightBits}
		// Pillow adds up the steps, and the rounding of that sum settles ties.
		for i, centre := 0, step/2; i < end; i, centre = i+1, centre+step {
			if i >= start {
				taps = append(taps, tap{min(int(centre), from-1), whole})
			}
		}
		return taps
	}
	for i := start; i < end; i++ {
		// The conversion stops a fused multiply-add, which would settle ties otherwise on some processors.
		taps = append(taps, f.tap(float64((float64(i)+0.5)*step), max(step, 1), from))
	}
	return taps
}

// tap widens the filter by a spread, so that shrinking averages.
func (f filter) tap(centre, spread float64, length int) tap {
	reach := float64(f.reach * spread)
	first, end := max(int(centre-reach+0.5), 0), min(int(centre+reach+0.5), length)
	exact, sum := make([]float64, end-first), 0.0
	for i := range exact {
		if distance := (float64(first+i) - centre + 0.5) * (1 / spread); distance > -f.reach && distance <= f.reach {
			exact[i] = f.weight(distance)
		}
		sum += exact[i]
	}
	t := tap{first, make([]int32, len(exact))}
	for i, weight := range exact {
		if sum != 0 {
			t.weights[i] = int32(math.Round(weight / sum * (1 << weightBits)))
		}
	}
	return t
}

// A resampler gives a window of a resized plane.
type resampler struct {
	columns, rows []tap
	// rowsFirst is Pillow's order for a very tall picture.
	rowsFirst bool
	white     int64
}

func newResampler(f filter, from, to image.Point, window image.Rectangle, white uint32) resampler {
	return resampler{
		columns:   f.taps(from.X, to.X, window.Min.X, window.Max.X),
		rows:      f.taps(from.Y, to.Y, window.Min.Y, window.Max.Y),
		rowsFirst: from.Y > 100*from.X && to.Y < from.Y,
		white:     int64(white),
	}
}

func (r resampler) resize(p plane) plane {
	if r.rowsFirst {
		return r.across(r.down(p))
	}
	return r.down(r.across(p))
}

func (r resampler) level(sum int64) uint16 {
	return uint16(min(max((sum+1<<(weightBits-1))>>weightBits, 0), r.white))
}

func (r resampler) across(p plane) plane {
	result := newPlane(image.Pt(len(r.columns), p.size.Y))
	for y := range p.size.Y {
		for x, t := range r.columns {
			run := p.levels[y*p.size.X+t.first:][:len(t.weights)]
			var sum int64
			for i, weight := range t.weights {
				sum += int64(weight) * int64(run[i])
			}
			result.levels[y*result.size.X+x] = r.level(sum)
		}
	}
	return result
}

func (r resampler) down(p plane) plane {
	width := p.size.X
	result, sums := newPlane(image.Pt(width, len(r.rows))), make([]int64, width)
	for y, t := range r.rows {
		clear(sums)
		for i, weight := range t.weights {
			for x, level := range p.levels[(t.first+i)*width:][:width] {
				sums[x] += int64(weight) * int64(level)
			}
		}
		for x, sum := range sums {
			result.levels[y*width+x] = r.level(sum)
		}
	}
	return result
}
