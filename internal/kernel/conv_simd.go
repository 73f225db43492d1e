//go:build (amd64 || arm64) && !purego

package kernel

// A convolution is a product whose A is never built. A row of A, the window of one output
// pixel, is a series of runs of the input, and assembly finds each through a table of pointers.
// A run is the channels under one tap, or under a whole row of taps if that is dense, and
// either short or clear of the padding.

const (
	convDepth    = 576 // like blockDepth, but the taps of a block share much of their input
	runsPerBlock = 9
	fewPixels    = 2 * tileRows
)

// padding is the run for taps outside the image. It is never written.
var padding [convDepth]float32

func conv(p *ConvArgs) {
	if !useSIMD || p.InChannels == 0 {
		convPlain(p)
		return
	}
	g := GemmArgs{
		N: p.OutChannels, K: p.taps() * p.InChannels, B: p.Weights, LDB: p.LDB, PanelStride: p.PanelStride, Halves: p.Halves,
		Alpha: 1, Epilogue: Epilogue{Bias: p.Bias, Activation: p.Activation},
	}
	g.M, g.LDC = evenlySpaced(p, p.Output.BatchStride, p.Output.Strides)
	if p.Residual.Data != nil {
		var pixels int
		pixels, g.ResidualStride = evenlySpaced(p, p.Residual.BatchStride, p.Residual.Strides)
		g.M = min(g.M, pixels)
	}
	switch {
	case convPointwise(p, &g):
	case g.M <= fewPixels: // spares tiny blocks the clearing of a large table
		var table [runsPerBlock * fewPixels]*float32
		convIndirect(p, &g, table[:])
	default:
		var table [runsPerBlock * blockRows]*float32
		convIndirect(p, &g, table[:])
	}
}

// evenlySpaced returns how many successive output pixels are a constant stride apart in an image.
func evenlySpaced(p *ConvArgs, batchStride int, strides [3]int) (pixels, stride int) {
	steps := [...]int{strides[2], strides[1], strides[0], batchStride}
	pixels = 1
	for i, size := range [...]int{p.Out[2], p.Out[1], p.Out[0], p.Batch} {
		if pixels == 1 {
			stride = steps[i]
		} else if size > 1 && steps[i] != pixels*stride {
			break
		}
		pixels *= size
	}
	return pixels, stride
}

// skip moves an output pixel forward by n.
func (w *Window) skip(p *pixel, n int) {
	p.at[2] += n
	for d := 2; d > 0; d-- {
		p.at[d-1] += p.at[d] / w.Out[d]
		p.at[d] %= w.Out[d]
	}
	p.image += p.at[0] / w.Out[0]
	p.at[0] %= w.Out[0]
}

// convPointwise runs p as plain products, and reports true, if its A is a matrix already.
func convPointwise(p *ConvArgs, g *GemmArgs) bool {
	var strides [3]int
	for d := range strides {
		if p.Kernel[d] != 1 || p.PadBefore[d] > 0 || p.position(d, p.Out[d]-1, 0) >= p.In[d] {
			return false
		}
		strides[d] = p.Stride[d] * p.Input.Strides[d]
	}
	pixels, stride := evenlySpaced(p, p.Input.BatchStride, strides)
	if pixels < g.M {
		return false
	}
	for out := (pixel{}); out.image < p.Batch; p.skip(&out, g.M) {
		g.A, g.LDA = p.Input.from(p.source(out, [3]int{})), stride
		g.C, g.Residual = p.Output.from(out), p.Residual.from(out)
		gemmBlocks(g)
		tick(p.Ticker, g.M*g.N, g.K)
	}
	return true
}

// runCutter cuts the windows of a convolution into runs.
type runCutter struct {
	*ConvArgs
	width  int  // taps in a run
	length int  // floats in a run
	padded bool // whether windows reach past the ends of a row
}

func convIndirect(p *ConvArgs, g *GemmArgs, table []*float32) {
	c := runCutter{p, 1, p.InChannels, p.PadBefore[2] > 0 || p.position(2, p.Out[2]-1, p.Kernel[2]-1) >= p.In[2]}
	if (ConvScratch(p) > 0 || !c.padded && p.Dilation[2] == 1) && p.Input.Strides[2] == p.InChannels {
		c.width, c.length = p.Kernel[2], p.Kernel[2]*p.InChannels
	}
	runs, depth, rows := g.K/c.length, evenShare(c.length, convDepth), rowsPerBlock(g.M)
	group := evenShare(runs, max(1, min(runsPerBlock, convDepth/c.length)))
	t := tileArgs{table: &table[0]}
	for out := (pixel{}); out.image < p.Batch; {
		g.C, g.Residual = p.Output.from(out), p.Residual.from(out)
		for row := 0; row < g.M; row += t.m {
			t.m = c.fitScratch(out.at[2], min(rows, g.M-row), group)
			for run := 0; run < runs; run += group {
				for k := 0; k < c.length; k += depth {
					t.runs, t.k = min(group, runs-run), min(depth, c.length-k)
					c.fillTable(table, out, t.m, span{run, run + t.runs}, k)
					t.multiplyBlock(g, row, run*c.length+k)
					tick(p.Ticker, t.m*t.runs*t.k, g.N)
				}
			}
			p.skip(&out, t.m)
		}
	}
}

// whole returns those of n pixels from column x whose runs from a tap lie wholly in the image.
func (c *runCutter) whole(x, n, tap int) span {
	return inside(c.position(2, x, tap), c.Stride[2], n, c.In[2]-c.width+1)
}

// fitScratch cuts short a block of pixels from column x so that copies of its edge runs fit.
func (c *runCutter) fitScratch(x, pixels, runs int) int {
	if c.width == 1 || !c.padded {
		return pixels
	}
	room := ConvScratch(c.ConvArgs) / (runs * c.length)
	for done := 0; done < pixels; x = 0 {
		n := min(pixels-done, c.Out[2]-x)
		edges := n - c.whole(x, n, 0).size()
		if edges > room {
			return done + room
		}
		done, room = done+n, room-edges
	}
	return pixels
}

// fillTable points at element k of the given runs, for a block of pixels from out.
func (c *runCutter) fillTable(table []*float32, out pixel, pixels int, runs span, k int) {
	scratch := c.Scratch
	first := runs.first * c.width
	firstTap := [3]int{first / c.Kernel[2] / c.Kernel[1], first / c.Kernel[2] % c.Kernel[1], first % c.Kernel[2]}
	for done := 0; done < pixels; {
		n, tap := min(pixels-done, c.Out[2]-out.at[2]), firstTap
		for r := range runs.size() {
			scratch = c.fillRow(table[r*pixels+done:][:n], out, tap, k, scratch)
			tap[2] += c.width
			for d := 2; d > 0 && tap[d] == c.Kernel[d]; d-- {
				tap[d] = 0
				tap[d-1]++
			}
		}
		done += n
		c.advance(&out, n)
	}
}

// fillRow points at one run of each of some pixels in a row, and returns the unused scratch.
func (c *runCutter) fillRow(entries []*float32, out pixel, tap [3]int, k int, scratch []float32) []float32 {
	in := c.source(out, tap)
	if uint(in.at[0]) >= uint(c.In[0]) || uint(in.at[1]) >= uint(c.In[1]) {
		for i := range entries {
			entries[i] = &padding[0]
		}
		return scratch
	}
	data, start, step := c.Input.Data, c.Input.offset(in)+k, c.Stride[2]*c.Input.Strides[2]
	whole := c.whole(out.at[2], len(entries), tap[2])
	for i := whole.first; i < whole.end; i++ {
		entries[i] = &data[start+i*step]
	}
	for _, edge := range [...]span{{0, whole.first}, {whole.end, len(entries)}} {
		for i := edge.first; i < edge.end; i++ {
			entries[i] = &padding[0]
			if taps := inside(in.at[2]+i*c.Stride[2], 1, c.width, c.In[2]); taps.size() > 0 {
				from, to := taps.first*c.InChannels, taps.end*c.InChannels
				clear(scratch[:c.length])
				copy(scratch[from:to], data[start+i*step+from:])
				entries[i], scratch = &scratch[0], scratch[c.length:]
			}
		}
	}
	return scratch
}
