package kernel

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWinograd(t *testing.T) {
	trials(t, 120, func(t *testing.T, s source) {
		w, in, out := squareWindow(1, 3, 1), pick(s, 8, 8, 24, 72, 136), pick(s, 16, 16, 48, 80)
		longest := 9
		if in*out == 8*16 {
			longest = 45 // several blocks of squares
		}
		for d := 1; d < 3; d++ {
			w.Out[d], w.PadBefore[d] = 1+s.IntN(longest), s.IntN(5)-1
			w.In[d] = max(0, w.Out[d]+s.IntN(5)-2)
		}
		if longest == 9 && s.IntN(3) == 0 {
			w.Kernel[0], w.Stride[0], w.Dilation[0] = 1+s.IntN(3), 1+s.IntN(2), 1+s.IntN(2)
			w.In[0], w.Out[0], w.PadBefore[0] = s.IntN(4), 1+s.IntN(3), s.IntN(4)-1
		}
		p, want := s.convCase(w, in, out)
		p.Scratch = s.floats(WinogradScratch(&p))
		for i := range p.Scratch {
			p.Scratch[i] = nan
		}
		requireResult(t, want, p.Output.Data, 2*roundoff(w.taps()*in), []any{w, in, out},
			func() { Winograd(&p) }, func() { WithoutAssembly(func() { Winograd(&p) }) })
	})
}

func TestWinogradChecksItsArgumentsAndDoesNotAllocate(t *testing.T) {
	p := ConvArgs{Window: squareWindow(6, 3, 1), Batch: 1, InChannels: 8, OutChannels: 16, Weights: filled(9 * 8 * 16), LDB: Panel}
	p.Input, p.Output, p.Scratch = denseImage(p.In, 8), denseImage(p.Out, 16), filled(WinogradScratch(&p))
	require.Zero(t, testing.AllocsPerRun(3, func() { Winograd(&p) }))
	p.Scratch = p.Scratch[1:]
	require.Panics(t, func() { Winograd(&p) })
	p.Stride[2] = 2
	require.PanicsWithValue(t, "kernel: the convolution does not suit Winograd", func() { Winograd(&p) })
}
