package kernel

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func squareWindow(in, kernel, stride int) Window {
	pad := kernel / 2
	out := (in+2*pad-kernel)/stride + 1
	return Window{
		In: [3]int{1, in, in}, Out: [3]int{1, out, out}, Kernel: [3]int{1, kernel, kernel},
		Stride: [3]int{1, stride, stride}, Dilation: [3]int{1, 1, 1}, PadBefore: [3]int{0, pad, pad},
	}
}

// window returns any geometry, even one whose windows miss the image.
func (s source) window() Window {
	w, pointwise := squareWindow(1, 1, 1), s.IntN(5) == 0
	for d := pick(s, 0, 1, 1, 2); d < 3; d++ {
		w.Out[d], w.Stride[d] = 1+s.IntN(2+3*d*d), pick(s, 1, 1, 2, 3)
		if pointwise {
			w.PadBefore[d] = -s.IntN(2)
			w.In[d] = w.Out[d]*w.Stride[d] - w.PadBefore[d]
			continue
		}
		w.Kernel[d], w.Dilation[d], w.PadBefore[d] = 1+s.IntN(2+2*d), pick(s, 1, 1, 1, 2), s.IntN(3+d)-1
		w.In[d] = max(0, w.Out[d]*w.Stride[d]+s.IntN(5)-1)
	}
	return w
}

func (s source) image(batch int, size [3]int, channels int) Image {
	var m Image
	stride, last := channels, channels-1
	for d := 2; d >= 0; d-- {
		m.Strides[d] = stride + pick(s, 0, 0, 0, 0, 3)
		stride, last = m.Strides[d]*size[d], last+m.Strides[d]*(size[d]-1)
	}
	m.BatchStride = stride
	if !isEmpty(batch, &size, channels) {
		m.Data = s.floats(last + (batch-1)*stride + 1)
	}
	return m
}

func unravel(i int, size [3]int) pixel {
	return pixel{i / size[2] / size[1] / size[0], [3]int{i / size[2] / size[1] % size[0], i / size[2] % size[1], i % size[2]}}
}

// slideModel folds the taps of each window of p. Its step is given the input under a tap.
func slideModel(p *DepthwiseArgs, start float64, step func(total float64, in []float32, tap, channel int) float64) []float64 {
	want := widen(p.Output.Data)
	for i := range p.Batch * p.Out[0] * p.Out[1] * p.Out[2] {
		out := unravel(i, p.Out)
		for c := range p.Channels {
			x := start
			for tap := range p.taps() {
				in, within := pixel{image: out.image}, true
				for d, k := range unravel(tap, p.Kernel).at {
					in.at[d] = out.at[d]*p.Stride[d] + k*p.Dilation[d] - p.PadBefore[d]
					within = within && in.at[d] >= 0 && in.at[d] < p.In[d]
				}
				if within {
					x = step(x, p.Input.from(in), tap, c)
				}
			}
			if p.Bias != nil {
				x += float64(p.Bias[c])
			}
			if p.Residual.Data != nil {
				x += float64(p.Residual.from(out)[c])
			}
			want[p.Output.offset(out)+c] = activate(p.Activation, x)
		}
	}
	return want
}

// layer returns all of a convolution's arguments but its weights.
func (s source) layer(w Window, inChannels, outChannels int) DepthwiseArgs {
	p := DepthwiseArgs{Window: w, Batch: pick(s, 1, 1, 2), Channels: outChannels}
	p.Input, p.Output = s.image(p.Batch, w.In, inChannels), s.image(p.Batch, w.Out, outChannels)
	p.Bias = pick(s, nil, s.floats(outChannels))
	p.Residual = pick(s, Image{}, p.Output, s.image(p.Batch, w.Out, outChannels))
	p.Activation = pick(s, pick(s, activations...), nil)
	return p
}

// convCase returns a convolution without scratch, and its result.
func (s source) convCase(w Window, inChannels, outChannels int) (ConvArgs, []float64) {
	l := s.layer(w, inChannels, outChannels)
	p := ConvArgs{
		Window: w, Batch: l.Batch, InChannels: inChannels, OutChannels: outChannels,
		Input: l.Input, Output: l.Output, Bias: l.Bias, Residual: l.Residual, Activation: l.Activation,
	}
	p.Weights, p.LDB, p.PanelStride = s.panels(w.taps()*inChannels, outChannels)
	return p, slideModel(&l, 0, func(total float64, in []float32, tap, c int) float64 {
		for i, x := range in[:inChannels] {
			total += float64(x) * float64(p.Weights[c/Panel*p.PanelStride+(tap*inChannels+i)*p.LDB+c%Panel])
		}
		return total
	})
}

func checkConv(t *testing.T, s source, w Window, inChannels, outChannels int) {
	p, want := s.convCase(w, inChannels, outChannels)
	p.Scratch = s.floats(ConvScratch(&p))
	what := []any{w, inChannels, outChannels}
	requireResult(t, want, p.Output.Data, roundoff(w.taps()*inChannels), what, func() { Conv(&p) }, func() { convPlain(&p) })
}

func TestConvOfAnyGeometry(t *testing.T) {
	trials(t, 700, func(t *testing.T, s source) {
		checkConv(t, s, s.window(), pick(s, 0, 1, 3, 3, 8, 15, 17), pick(s, s.IntN(5), 5+s.IntN(12), pick(s, 8, 16, 27)))
	})
}

// TestEveryShapeOfTile reaches each height and width that assembly has code of its own for.
func TestEveryShapeOfTile(t *testing.T) {
	trials(t, 3, func(t *testing.T, s source) {
		w := squareWindow(6, 3, 1)
		for rows := 1; rows <= 6; rows++ {
			w.Out = [3]int{1, 1, rows}
			for columns := 1; columns <= Panel; columns++ {
				checkConv(t, s, w, 5, columns)
				checkGemm(t, s, rows, columns, 5)
			}
		}
	})
	// A row of 7 pixels with about 45 channels is cut into one tile of each shape.
	trials(t, 40, func(t *testing.T, s source) {
		w := squareWindow(7, 1, 1)
		w.Out[1] = 1
		for _, group := range []int{1, 4, 8} {
			checkDepthwise(t, s, w, group, 45/group*group)
		}
	})
}

func TestConvAcrossBlocks(t *testing.T) {
	layers := [][5]int{{30, 7, 2, 3, 17}, {14, 3, 1, 70, 5}, {3, 3, 1, 600, 18}, {7, 1, 2, 600, 9}, {12, 11, 1, 5, 2}, {13, 1, 1, 20, 33}}
	trials(t, 42, func(t *testing.T, s source) {
		l := pick(s, layers...)
		checkConv(t, s, squareWindow(l[0], l[1], l[2]), l[3], l[4])
	})
}

func TestConvWithLongFilters(t *testing.T) {
	trials(t, 60, func(t *testing.T, s source) {
		w := squareWindow(1, 1, 1)
		w.Kernel[1], w.Kernel[2], w.Stride[2] = pick(s, 1, 2), pick(s, 32, 100, 251, 700), pick(s, 1, 10, 160)
		w.In[1], w.Out[1], w.Out[2], w.PadBefore[2] = 2, 2, 1+s.IntN(20), pick(s, 0, 0, w.Kernel[2]/2)
		w.In[2] = w.position(2, w.Out[2]-1, w.Kernel[2]) - pick(s, 0, 0, 9)
		checkConv(t, s, w, pick(s, 1, 1, 3), pick(s, 3, 17))
	})
}

func (s source) channels() int { return pick(s, 0, 1, 7, 8, 9, 16, 23, 32, 45, 64, 107) }

func checkDepthwise(t *testing.T, s source, w Window, group, channels int) {
	p := s.layer(w, channels, channels)
	p.Group = group
	p.Weights, p.TapStride = s.matrix(p.taps()*group, channels)
	want := slideModel(&p, 0, func(total float64, in []float32, tap, c int) float64 {
		for i, x := range in[c/group*group:][:group] {
			total += float64(x) * float64(p.Weights[(tap*group+i)*p.TapStride+c])
		}
		return total
	})
	requireResult(t, want, p.Output.Data, roundoff(p.taps()*group), []any{w, group, channels},
		func() { Depthwise(&p) }, func() { slidePlain(windowWeighted, &p) })
}

func TestDepthwise(t *testing.T) {
	trials(t, 300, func(t *testing.T, s source) {
		group := pick(s, 1, 1, 4, 8)
		checkDepthwise(t, s, s.window(), group, s.channels()/group*group)
	})
}

func TestDepthwiseOfCommonSizes(t *testing.T) {
	trials(t, 200, func(t *testing.T, s source) {
		w := squareWindow(1, pick(s, 3, 5, 7), pick(s, 1, 2))
		w.Out[1], w.Out[2], w.PadBefore[2] = 1+s.IntN(3), 5+s.IntN(20), pick(s, w.PadBefore[2], -1, 0, 40)
		w.In[1], w.In[2] = 1+s.IntN(6), w.Out[2]*w.Stride[2]+s.IntN(9)-4
		checkDepthwise(t, s, w, 1, pick(s, 8, 16, 27))
	})
}

func TestPools(t *testing.T) {
	trials(t, 150, func(t *testing.T, s source) {
		p := PoolArgs{Window: s.window(), Batch: 1 + s.IntN(2), Channels: s.channels()}
		p.Input, p.Output = s.image(p.Batch, p.In, p.Channels), s.image(p.Batch, p.Out, p.Channels)
		for range len(p.Input.Data) / 100 {
			p.Input.Data[s.IntN(len(p.Input.Data))] = pick(s, nan, inf, -inf)
		}
		l := DepthwiseArgs{Window: p.Window, Batch: p.Batch, Channels: p.Channels, Input: p.Input, Output: p.Output}
		want := slideModel(&l, math.Inf(-1), func(x float64, in []float32, _, c int) float64 { return max(x, float64(in[c])) })
		requireResult(t, want, p.Output.Data, 0, p.Window, func() { MaxPool(&p) }, func() { slidePlain(windowMax, &l) })
		want = slideModel(&l, 0, func(x float64, in []float32, _, c int) float64 { return x + float64(in[c]) })
		requireResult(t, want, p.Output.Data, roundoff(p.taps()), p.Window, func() { SumPool(&p) }, func() { slidePlain(windowSum, &l) })
	})
}

func TestConvRefusesOverruns(t *testing.T) {
	for message, spoil := range map[string]func(*ConvArgs){
		"Input has 15 elements but needs 16":   func(p *ConvArgs) { p.Input.Data = p.Input.Data[1:] },
		"Output has 16 elements but needs 19":  func(p *ConvArgs) { p.Output.Strides[1]++ },
		"Residual has 9 elements but needs 16": func(p *ConvArgs) { p.Residual = Image{p.Weights, 0, p.Output.Strides} },
		"Weights has 8 elements but needs 9":   func(p *ConvArgs) { p.Weights = p.Weights[1:] },
		"Bias has 0 elements but needs 1":      func(p *ConvArgs) { p.Bias = []float32{} },
		"Scratch has 0 elements but needs 144": func(*ConvArgs) {},
	} {
		image := Image{Data: make([]float32, 16), Strides: [3]int{0, 4, 1}}
		p := ConvArgs{
			Window: squareWindow(4, 3, 1), Batch: 1, InChannels: 1, OutChannels: 1,
			Input: image, Output: image, Weights: make([]float32, 9), LDB: 1,
		}
		spoil(&p)
		require.PanicsWithValue(t, "kernel: "+message, func() { Conv(&p) })
	}
}
