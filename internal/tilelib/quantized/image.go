package quantized

import (
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Window is how a kernel slides over an image. Each list has an entry for every spatial dimension.
type Window struct {
	Kernel, Strides, Dilations, PadsBefore, PadsAfter, Output []int
}

// withAxis returns the window with a first axis, all of which the kernel covers.
func (w Window) withAxis(size int) Window {
	first := func(entry int, list []int) []int { return slices.Concat([]int{entry}, list) }
	return Window{first(size, w.Kernel), first(1, w.Strides), first(1, w.Dilations), first(0, w.PadsBefore), first(0, w.PadsAfter), first(1, w.Output)}
}

// paddedShape returns the shape of some images, [batch, field..., channels], with the padding that windows reach.
func (w Window) paddedShape(shape []int) (padded []int, elements float64) {
	padded, elements = slices.Clone(shape), 1
	for d := range w.Kernel {
		padded[1+d] = max(w.PadsBefore[d]+shape[1+d], (w.Output[d]-1)*w.Strides[d]+(w.Kernel[d]-1)*w.Dilations[d]+1)
	}
	for _, size := range padded {
		elements *= float64(size)
	}
	return padded, elements
}

// An image is a batch of padded images, with their channels last, as a kernel reads it.
type image struct {
	// codes is dense. It may be followed by elements that are only there to be overread.
	codes *tile.Tensor
	// windows lacks the data and the range.
	windows kernel.Windows
}

// A reading is what a kernel needs of an image.
type reading struct {
	form     kernel.ByteForm
	overread int
	// joinsTaps says that the taps along the last axis make one run.
	joinsTaps bool
}

// newImage pads x, which is [batch, field..., channels], with a scalar or else with the code 0.
// It copies nothing if x will do as it is.
func newImage(g *tile.Graph, x, padding *tile.Tensor, w Window, r reading) image {
	shape, elements := w.paddedShape(x.Shape())
	if elements > math.MaxInt/4 {
		panic(errors.Errorf("the padded input, %v, is too large", shape))
	}
	x = g.Contiguous(x)
	asItIs := kernel.ByteForm{Signed: x.DType() == tensor.Int8}
	if !slices.Equal(shape, x.Shape()) || r.form != asItIs || r.overread > 0 {
		x = newPadder(x, shape, w.PadsBefore, r.form).add(g, x, padding, r.overread)
	}
	return image{x, w.locate(g, shape, r)}
}

// locate describes the windows of dense images of some shape.
func (w Window) locate(g *tile.Graph, shape []int, r reading) kernel.Windows {
	strideOf := func(d int) int { return intmath.Product(shape[d+1:]) * r.form.Size() }
	windows := kernel.Windows{Sizes: slices.Concat(shape[:1], w.Output), Strides: []int{strideOf(0)}, Runs: []int{0}}
	g.CheckMemory(min(intmath.Product(w.Kernel), math.MaxInt/16) * 16)
	for d, taps := range w.Kernel {
		// A stride that is never taken may be too large to count in bytes.
		windows.Strides = append(windows.Strides, min(w.Strides[d], shape[1+d])*strideOf(1+d))
		if r.joinsTaps && d == len(w.Kernel)-1 {
			break
		}
		runs := make([]int, 0, len(windows.Runs)*taps)
		for _, run := range windows.Runs {
			g.Tick(taps)
			for tap := range taps {
				runs = append(runs, run+tap*w.Dilations[d]*strideOf(1+d))
			}
		}
		windows.Runs = runs
	}
	return joinLines(windows)
}

// joinLines makes one dimension of the last ones, as far as their windows are evenly spaced. The kernels divide once for each line.
func joinLines(w kernel.Windows) kernel.Windows {
	for last := len(w.Sizes) - 1; last > 0 && w.Strides[last-1] == w.Sizes[last]*w.Strides[last]; last-- {
		w.Sizes[last-1] *= w.Sizes[last]
		w.Strides[last-1] = w.Strides[last]
		w.Sizes, w.Strides = w.Sizes[:last], w.Strides[:last]
	}
	return w
}

func (im *image) count() int { return intmath.Product(im.windows.Sizes) }

// some returns the windows [begin, end) of a vertex's operand.
func (im *image) some(codes []byte, begin, end int) kernel.Windows {
	w := im.windows
	w.Data, w.First, w.Count = codes, begin, end-begin
	return w
}

// A padder copies dense images into larger ones, in another form. It joins the
// last dimensions, as far as they have no padding, into lines.
type padder struct {
	in, out, before []int
	form            kernel.ByteForm
	signed          bool
}

func newPadder(x *tile.Tensor, shape, padsBefore []int, form kernel.ByteForm) *padder {
	p := &padder{slices.Clone(x.Shape()), slices.Clone(shape), slices.Concat([]int{0}, padsBefore, []int{0}), form, x.DType() == tensor.Int8}
	for last := len(shape) - 1; last > 0 && p.in[last] == p.out[last]; last-- {
		size := p.in[last]
		for _, list := range []*[]int{&p.in, &p.out, &p.before} {
			*list = (*list)[:last]
			(*list)[last-1] *= size
		}
	}
	return p
}

func (p *padder) add(g *tile.Graph, x, padding *tile.Tensor, overread int) *tile.Tensor {
	const lineCycles = 80
	cyclesPerCode := 1.0/8 + lineCycles/float64(p.out[len(p.out)-1])
	codes, size := intmath.Product(p.out)+overread, p.form.Size()
	out := g.Variable("padded", tensor.Uint8, codes*size)
	grid.Each(g, "pad", []int{codes}, []int{grid.Shares(g, float64(codes)*cyclesPerCode)}, func(b *grid.Box) {
		begin := b.Begin[0]
		work := tile.Work{CyclesPerItem: cyclesPerCode, Run: func(o []tile.Operand) error {
			p.fill(o[0].Data, begin, o[1].Data, scalarCode(&o[2]))
			return nil
		}}
		b.Add(work, b.Len(), tile.Out(out.Slice(0, begin*size, b.End[0]*size)), tile.In(x), tile.In(padding))
	})
	return out
}

// scalarCode reads an operand of one byte, which stands for 0 if it is absent.
func scalarCode(o *tile.Operand) byte {
	if len(o.Data) == 0 {
		return 0
	}
	return o.Data[0]
}

// fill writes the padded images from some position on.
func (p *padder) fill(dst []byte, position int, src []byte, padding byte) {
	last, size := len(p.out)-1, p.form.Size()
	take := func(codes int) []byte {
		taken := dst[:min(codes*size, len(dst))]
		dst = dst[len(taken):]
		return taken
	}
	for line, at := position/p.out[last], position%p.out[last]; len(dst) > 0; line, at = line+1, 0 {
		if source, inside := p.sourceOf(line); inside && at < p.before[last]+p.in[last] {
			p.form.Fill(take(max(p.before[last]-at, 0)), padding, p.signed)
			skipped := max(at-p.before[last], 0)
			middle := take(p.in[last] - skipped)
			p.form.Convert(middle, src[source*p.in[last]+skipped:][:len(middle)/size], p.signed)
			at = p.before[last] + p.in[last]
		}
		p.form.Fill(take(p.out[last]-at), padding, p.signed)
	}
}

// sourceOf returns the line of the input that a line of the output holds, unless it is all padding.
func (p *padder) sourceOf(line int) (source int, inside bool) {
	lines := 1
	for d := len(p.out) - 2; d >= 0; d-- {
		index := line%p.out[d] - p.before[d]
		if index < 0 || index >= p.in[d] {
			return 0, false
		}
		source += index * lines
		lines *= p.in[d]
		line /= p.out[d]
	}
	return source, line == 0
}
