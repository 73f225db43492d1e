package kernel

import "math"

// DepthwiseArgs describes a convolution in which each channel has its own filter:
// Output = Activation(Input convolved with Weights + Bias + Residual). Padding is zero.
type DepthwiseArgs struct {
	Window
	Batch, Channels int
	Input, Output   Image

	// Group, if 4 or 8, has each output read all the channels of its group of so many. 0 is 1.
	Group int

	// Channel c of tap t, in the order [depth][height][width], is Weights[t*TapStride+c].
	// With groups, t counts the input channels of each tap too.
	Weights   []float32
	TapStride int

	Bias       []float32 // one for each channel, or nil
	Residual   Image     // absent if its Data is nil; may be Output itself
	Activation Activation

	Ticker Ticker // may be nil
}

// PoolArgs describes the pooling of a block of images. Padding takes no part.
type PoolArgs struct {
	Window
	Batch, Channels int
	Input, Output   Image
	Ticker          Ticker // may be nil
}

// windowOp is the way in which the taps of a window combine, channel by channel.
type windowOp uint8

const (
	windowWeighted windowOp = iota
	windowSum
	windowMax
)

// Depthwise convolves each channel of a block of images on its own.
func Depthwise(p *DepthwiseArgs) { checkAndSlide(windowWeighted, p) }

// MaxPool takes the largest value in each window: NaN if one is NaN, and -Inf if there is none.
func MaxPool(p *PoolArgs) { pool(windowMax, p) }

// SumPool adds up each window.
func SumPool(p *PoolArgs) { pool(windowSum, p) }

func pool(op windowOp, p *PoolArgs) {
	checkAndSlide(op, &DepthwiseArgs{Window: p.Window, Batch: p.Batch, Channels: p.Channels, Input: p.Input, Output: p.Output, Ticker: p.Ticker})
}

func checkAndSlide(op windowOp, p *DepthwiseArgs) {
	if isEmpty(p.Batch, &p.Out, p.Channels) {
		return
	}
	p.mustBeValid()
	p.Input.mustHold("Input", p.Batch, &p.In, p.Channels)
	p.mustHoldResult(&p.Output, &p.Residual, p.Bias, p.Batch, p.Channels)
	if op == windowWeighted {
		if p.Group != 0 && (!IsNarrowGroup(p.Group) || p.Channels%p.Group != 0) {
			panic("kernel: invalid group of channels")
		}
		extent(0).along(p.Channels, 1).along(p.weightRows(), p.TapStride).mustFit("Weights", len(p.Weights))
	}
	slide(op, p)
}

// IsNarrowGroup reports whether Depthwise takes groups of so many channels.
func IsNarrowGroup(channels int) bool { return channels == 1 || channels == 4 || channels == 8 }

func (p *DepthwiseArgs) weightRows() int { return p.taps() * max(p.Group, 1) }

func slidePlain(op windowOp, p *DepthwiseArgs) {
	var block [4 * Panel]float32
	for out := (pixel{}); out.image < p.Batch; p.advance(&out, 1) {
		e := Epilogue{Bias: p.Bias, Residual: p.Residual.from(out), Activation: p.Activation}
		for c := 0; c < p.Channels; c += len(block) {
			results := block[:min(len(block), p.Channels-c)]
			combineTaps(op, p, out, c, results)
			e.finish(p.Output.from(out)[c:], results, 0, c)
		}
	}
}

// combineTaps computes the channels of an output pixel from c on.
func combineTaps(op windowOp, p *DepthwiseArgs, out pixel, c int, results []float32) {
	clear(results)
	if op == windowMax {
		for i := range results {
			results[i] = float32(math.Inf(-1))
		}
	}
	taps := 0
	p.eachTap(out, func(tap int, in pixel) {
		taps++
		x := p.Input.from(in)[c:][:len(results)]
		switch op {
		case windowWeighted:
			group := max(p.Group, 1)
			for member := range group {
				for i, w := range p.Weights[(tap*group+member)*p.TapStride+c:][:len(results)] {
					results[i] += x[i&-group+member] * w
				}
			}
		case windowSum:
			binaryPlain(opAdd, results, results, x)
		case windowMax:
			binaryPlain(opMax, results, results, x)
		}
	})
	tick(p.Ticker, taps, len(results))
}
