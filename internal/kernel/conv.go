package kernel

// ConvArgs describes Output = Activation(Input convolved with Weights + Bias + Residual), for
// one group of channels. Padding is zero.
type ConvArgs struct {
	Window
	Batch, InChannels, OutChannels int
	Input, Output                  Image

	// Weights is addressed like the B of GemmArgs, with a column for each output channel and
	// rows in the order [depth tap][height tap][width tap][input channel].
	Weights          []float32
	LDB, PanelStride int
	Halves           Halves // may stand for Weights

	Bias       []float32 // one for each output channel, or nil
	Residual   Image     // absent if its Data is nil; may be Output itself
	Activation Activation

	Scratch []float32 // at least ConvScratch, or WinogradScratch, floats
	Ticker  Ticker    // may be nil
}

const (
	// shortRow bounds the floats in a row of taps for which Conv treats the row as a whole,
	// as it must to be fast on the few channels of a network's first layer.
	shortRow = 64
	// With up to fewChannels, as in sound and pictures, that pays for rows of up to longRow.
	fewChannels, longRow = 4, 512
	// edgeScratch is the room for copies of such rows where they reach into the padding.
	edgeScratch = 1024
)

// ConvScratch returns how many floats of scratch Conv needs: at most 1024. It depends only on
// InChannels and on the Kernel and Dilation of the window, and is the same on every processor.
func ConvScratch(p *ConvArgs) int {
	row := p.Kernel[2] * p.InChannels
	if p.Kernel[2] > 1 && p.Dilation[2] == 1 && (p.InChannels < Panel && row <= shortRow || p.InChannels <= fewChannels && row <= longRow) {
		return min(edgeScratch, 16*p.taps()*p.InChannels)
	}
	return 0
}

// Conv convolves a block of images.
func Conv(p *ConvArgs) {
	if isEmpty(p.Batch, &p.Out, p.OutChannels) {
		return
	}
	p.mustFit(ConvScratch(p))
	conv(p)
}

func (p *ConvArgs) mustFit(scratch int) {
	p.mustBeValid()
	p.Input.mustHold("Input", p.Batch, &p.In, p.InChannels)
	p.mustHoldResult(&p.Output, &p.Residual, p.Bias, p.Batch, p.OutChannels)
	if p.InChannels != 0 {
		p.Halves.mustHold("Weights", p.Weights, p.taps()*p.InChannels, p.OutChannels, p.LDB, p.PanelStride)
	}
	if scratch > 0 {
		extent(scratch-1).mustFit("Scratch", len(p.Scratch))
	}
}

func convPlain(p *ConvArgs) {
	for j := 0; j < p.OutChannels; j += Panel {
		weights, ldb := p.Halves.panel(p.Weights, j/Panel*p.PanelStride, p.taps()*p.InChannels, min(Panel, p.OutChannels-j), p.LDB)
		for out := (pixel{}); out.image < p.Batch; p.advance(&out, 1) {
			var panel [Panel]float32
			sums := panel[:min(Panel, p.OutChannels-j)]
			tick(p.Ticker, p.taps(), p.InChannels)
			if p.InChannels > 0 {
				p.eachTap(out, func(tap int, in pixel) {
					addRowTimesPanel(sums, p.Input.from(in)[:p.InChannels], weights[tap*p.InChannels*ldb:], ldb)
				})
			}
			e := Epilogue{Bias: p.Bias, Residual: p.Residual.from(out), Activation: p.Activation}
			e.finish(p.Output.from(out)[j:], sums, 0, j)
		}
	}
}
