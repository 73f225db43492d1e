package kernel

import (
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/raw"
)

// DeltaArgs describes the gradient of the weights of a convolution, for one group of channels: the sum,
// over the output's pixels, of each tap's input times the pixel's gradient. No size may be zero.
type DeltaArgs struct {
	Window
	Batch, InChannels, OutChannels int
	Input                          Image
	// Gradient has the output's pixels in row-major order, PixelStride apart.
	Gradient    []float32
	PixelStride int
	// The pixels are cut into Parts, of which only one is summed.
	Part, Parts int

	// Deltas is addressed like the Weights of ConvArgs, but for the first row of a tap being TapStride after that of the one before.
	Deltas                      []float32
	TapStride, LDB, PanelStride int

	Scratch []float32
	Ticker  Ticker // may be nil
}

func (p *DeltaArgs) pixels() int { return p.Batch * p.Out[0] * p.Out[1] * p.Out[2] }

// own returns the part's share of so many things.
func (p *DeltaArgs) own(count int) span {
	return span{intmath.Fraction(count, p.Part, p.Parts), intmath.Fraction(count, p.Part+1, p.Parts)}
}

func (p *DeltaArgs) pixelAt(i int) pixel {
	row, plane := i/p.Out[2], i/p.Out[2]/p.Out[1]
	return pixel{plane / p.Out[0], [3]int{plane % p.Out[0], row % p.Out[1], i % p.Out[2]}}
}

const (
	// A block of the direct method has about deltaRows taps and channels of deltaDepth pixels, and stays in L2.
	deltaRows, deltaDepth = 288, 192
)

// directBlock returns the input channels and the pixels of a block.
func (p *DeltaArgs) directBlock() (channels, pixels int) {
	channels = evenShare(p.InChannels, max(deltaRows/p.taps(), 1))
	if p.InChannels >= Panel {
		channels = min(intmath.RoundUp(channels, Panel), p.InChannels)
	}
	return channels, min(max(2*deltaRows*deltaDepth/(channels*p.taps()), 1), deltaDepth)
}

// DeltaScratch returns how many floats of scratch Deltas needs. It depends only on Kernel and the channels.
func DeltaScratch(p *DeltaArgs) int {
	channels, pixels := p.directBlock()
	return channels*p.taps()*(2*pixels+Panel) + pixels*intmath.RoundUp(p.OutChannels, Panel)
}

// Deltas sets deltas whose PanelStride is Panel. The part must have a pixel.
// It sets the windows of a few pixels side by side, so that the pixels are the depth of a product.
func Deltas(p *DeltaArgs) {
	slab, most := p.directBlock()
	own, taps := p.own(p.pixels()), p.taps()
	depth := evenShare(own.size(), most)
	panels, rest := cut(p.Scratch, most*intmath.RoundUp(p.OutChannels, Panel))
	windows, transposed := cut(rest, most*slab*taps)
	g := GemmArgs{N: p.OutChannels, LDA: most + Panel, LDC: p.LDB, Alpha: 1}
	for first := own.first; first < own.end; first += depth {
		g.K = min(depth, own.end-first)
		p.takeGradient(&g, first, panels)
		for channel := 0; channel < p.InChannels; channel += slab {
			channels := min(slab, p.InChannels-channel)
			rows, stride := p.windowsFrom(windows, first, g.K, span{channel, channel + channels})
			transpose(transposed, g.LDA, rows, stride, g.K, taps*channels)
			g.M = channels
			if p.TapStride == channels*p.LDB {
				g.M *= taps
			}
			for row := 0; row < taps*channels; row += g.M {
				g.A, g.C = transposed[row*g.LDA:], p.Deltas[row/channels*p.TapStride+channel*p.LDB:]
				if first > own.first {
					g.Residual, g.ResidualStride = g.C, g.LDC
				}
				Gemm(&g)
				tick(p.Ticker, g.M*g.K, g.N)
			}
		}
	}
}

// takeGradient makes some pixels the right operand of a product. It packs them if their rows are far apart.
func (p *DeltaArgs) takeGradient(g *GemmArgs, first int, panels []float32) {
	g.B, g.LDB, g.PanelStride = p.Gradient[first*p.PixelStride:], p.PixelStride, Panel
	if p.PixelStride <= 8*Panel || g.N%Panel != 0 {
		return
	}
	copyFloats(panels, g.B, []int{g.N / Panel, g.K, Panel}, []int{g.K * Panel, Panel, 1}, []int{Panel, g.LDB, 1})
	g.B, g.LDB, g.PanelStride = panels, Panel, g.K*Panel
}

func copyFloats(dst, src []float32, sizes, dstStrides, srcStrides []int) {
	CopyStrided(raw.Bytes(dst), raw.Bytes(src), floatBytes, sizes, dstStrides, srcStrides)
}

// transpose takes a matrix of some rows and columns from src.
func transpose(dst []float32, dstStride int, src []float32, srcStride, rows, columns int) {
	copyFloats(dst, src, []int{columns, rows}, []int{dstStride, 1}, []int{1, srcStride})
}

// windowsFrom returns a row for each of some pixels, with some channels of each tap. It gathers them in room unless the input has them so.
func (p *DeltaArgs) windowsFrom(room []float32, first, count int, channels span) (rows []float32, stride int) {
	out, n := p.pixelAt(first), channels.size()
	if step := p.Input.Strides[2]; p.isPointwise() && p.Input.Strides[1] == p.In[2]*step &&
		p.Input.Strides[0] == p.In[1]*p.Input.Strides[1] && p.Input.BatchStride == p.In[0]*p.Input.Strides[0] {
		return p.Input.from(out)[channels.first:], step
	}
	line, step := p.Kernel[2]*n, p.Dilation[2]*p.Input.Strides[2]
	stride = p.taps() * n
	for i := range count {
		window := room[i*stride:][:stride]
		depth, height, width := p.tapsInside(0, out.at[0]), p.tapsInside(1, out.at[1]), p.tapsInside(2, out.at[2])
		if depth.size()*height.size()*width.size() < p.taps() {
			clear(window)
		}
		for z := depth.first; z < depth.end && width.size() > 0; z++ {
			from := p.Input.offset(p.source(out, [3]int{z, height.first, width.first})) + channels.first
			for y := height.first; y < height.end; y++ {
				to := window[(z*p.Kernel[1]+y)*line:][width.first*n : width.end*n]
				if step == n {
					copy(to, p.Input.Data[from:])
				} else {
					for x := range width.size() {
						copy(to[x*n:][:n], p.Input.Data[from+x*step:])
					}
				}
				from += p.Dilation[1] * p.Input.Strides[1]
			}
		}
		p.advance(&out, 1)
	}
	return room, stride
}

func (w *Window) isPointwise() bool {
	ones := [3]int{1, 1, 1}
	return w.Kernel == ones && w.Stride == ones && w.PadBefore == [3]int{} && w.In == w.Out
}

// DepthwiseDeltas is Deltas for InChannels filters of one channel each, which are adjacent within a tap. It needs no scratch.
// The part must have a row of pixels. The deltas are themselves a depthwise convolution, whose filter is the gradient.
func DepthwiseDeltas(p *DeltaArgs) {
	// Each tap goes over the same few rows, which stay in L1.
	const cachedFloats = 4096
	own := p.own(p.pixels() / p.Out[2])
	deltas := Image{Data: p.Deltas, Strides: [3]int{p.Kernel[1] * p.Kernel[2] * p.TapStride, p.Kernel[2] * p.TapStride, p.TapStride}}
	d := DepthwiseArgs{
		Window: Window{In: p.In, Out: p.Kernel, Kernel: [3]int{1, 1, p.Out[2]}, Stride: p.Dilation, Dilation: p.Stride},
		Batch:  1, Channels: p.InChannels, Input: p.Input, Output: deltas, TapStride: p.PixelStride, Ticker: p.Ticker,
	}
	for row := own.first; row < own.end; row += d.Kernel[1] {
		out := p.pixelAt(row * p.Out[2])
		d.Kernel[1] = min(max(cachedFloats/(p.Out[2]*p.InChannels), 2), p.Out[1]-out.at[1], own.end-row)
		for axis, at := range out.at {
			d.PadBefore[axis] = -p.position(axis, at, 0)
		}
		d.Input.Data, d.Weights = p.Input.from(pixel{image: out.image}), p.Gradient[row*p.Out[2]*p.PixelStride:]
		Depthwise(&d)
		d.Residual = deltas
	}
}
