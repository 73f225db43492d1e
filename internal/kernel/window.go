package kernel

import (
	"fmt"
	"math"

	"github.com/inlay/inlay/internal/intmath"
)

// Window is the geometry of a sliding window over depth, height and width. Tap k of output o
// reads position o*Stride + k*Dilation - PadBefore, and positions outside [0, In) are padding.
// An unused outer dimension has PadBefore 0 and 1 for all the rest.
type Window struct {
	In, Out, Kernel, Stride, Dilation [3]int
	PadBefore                         [3]int // may be negative
}

// A Ticker counts the steps of a kernel's work as it goes, and may panic to end it.
type Ticker interface{ Tick(steps int) }

// tick counts a×b steps, unless t is nil.
func tick(t Ticker, a, b int) {
	if t != nil {
		t.Tick(int(min(int64(a)*int64(b), math.MaxInt32)))
	}
}

// Image is a block of a batch of images whose channels are adjacent: channel c of pixel
// (d, h, w) of image n is Data[n*BatchStride + d*Strides[0] + h*Strides[1] + w*Strides[2] + c].
type Image struct {
	Data        []float32
	BatchStride int
	Strides     [3]int
}

// pixel is a position in a batch of images.
type pixel struct {
	image int
	at    [3]int
}

func (m *Image) offset(p pixel) int {
	return p.image*m.BatchStride + p.at[0]*m.Strides[0] + p.at[1]*m.Strides[1] + p.at[2]*m.Strides[2]
}

// from returns the data from a pixel on, or nil for an absent image.
func (m *Image) from(p pixel) []float32 {
	if m.Data == nil {
		return nil
	}
	return m.Data[m.offset(p):]
}

func (m *Image) mustHold(name string, batch int, size *[3]int, channels int) {
	if isEmpty(batch, size, channels) {
		return
	}
	e := extent(0).along(channels, 1).along(batch, m.BatchStride)
	for d, n := range size {
		e = e.along(n, m.Strides[d])
	}
	e.mustFit(name, len(m.Data))
}

func isEmpty(batch int, size *[3]int, channels int) bool {
	return batch == 0 || channels == 0 || size[0] == 0 || size[1] == 0 || size[2] == 0
}

// mustBeValid also bounds the geometry, so that arithmetic on positions cannot overflow.
func (w *Window) mustBeValid() {
	const far = 1 << 60
	for d := range 3 {
		reach := extent(0).along(w.Out[d], w.Stride[d]).along(w.Kernel[d], w.Dilation[d])
		pad := int64(w.PadBefore[d])
		if min(w.Kernel[d], w.Stride[d], w.Dilation[d]) < 1 || w.In[d] < 0 || reach > far || pad > far || pad < -far {
			panic(fmt.Sprintf("kernel: invalid window %+v", *w))
		}
	}
}

func (w *Window) taps() int { return w.Kernel[0] * w.Kernel[1] * w.Kernel[2] }

// position returns the input position that a tap of an output reads along dimension d.
func (w *Window) position(d, output, tap int) int {
	return output*w.Stride[d] + tap*w.Dilation[d] - w.PadBefore[d]
}

// source returns the input pixel, perhaps in the padding, that a tap of an output pixel reads.
func (w *Window) source(out pixel, tap [3]int) pixel {
	for d := range tap {
		out.at[d] = w.position(d, out.at[d], tap[d])
	}
	return out
}

// span is the range [first, end).
type span struct{ first, end int }

func (s span) size() int { return s.end - s.first }

// union returns the least span that covers two, either of which may be empty.
func (s span) union(t span) span {
	switch {
	case t.size() == 0:
		return s
	case s.size() == 0:
		return t
	}
	return span{min(s.first, t.first), max(s.end, t.end)}
}

// inside returns those i in [0, n) for which start + i*step lies in [0, limit).
func inside(start, step, n, limit int) span {
	s := span{0, n}
	if start < 0 {
		s.first = min(n, intmath.CeilDiv(-start, step))
	}
	if start+(n-1)*step >= limit {
		s.end = max(s.first, intmath.CeilDiv(limit-start, step))
	}
	return s
}

// tapsInside returns the taps of an output that are not padding along dimension d.
func (w *Window) tapsInside(d, output int) span {
	return inside(w.position(d, output, 0), w.Dilation[d], w.Kernel[d], w.In[d])
}

// advance moves an output pixel forward by n, which must not pass the end of its row.
func (w *Window) advance(p *pixel, n int) {
	p.at[2] += n
	for d := 2; p.at[d] == w.Out[d]; d-- {
		p.at[d] = 0
		if d == 0 {
			p.image++
			return
		}
		p.at[d-1]++
	}
}

// eachTap visits the taps of an output pixel that are not padding, with the pixels they read.
func (w *Window) eachTap(out pixel, visit func(tap int, in pixel)) {
	depth, height, width := w.tapsInside(0, out.at[0]), w.tapsInside(1, out.at[1]), w.tapsInside(2, out.at[2])
	for i := depth.first; i < depth.end; i++ {
		for j := height.first; j < height.end; j++ {
			for k := width.first; k < width.end; k++ {
				visit((i*w.Kernel[1]+j)*w.Kernel[2]+k, w.source(out, [3]int{i, j, k}))
			}
		}
	}
}

// mustHoldResult checks an output, with the optional residual and bias that are added to it.
func (w *Window) mustHoldResult(output, residual *Image, bias []float32, batch, channels int) {
	output.mustHold("Output", batch, &w.Out, channels)
	if bias != nil {
		extent(0).along(channels, 1).mustFit("Bias", len(bias))
	}
	if residual.Data != nil {
		residual.mustHold("Residual", batch, &w.Out, channels)
	}
}
