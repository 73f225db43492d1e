package kernel

import (
	"slices"

	"github.com/inlay/inlay/internal/intmath"
)

// Windows locates windows in an image of 8-bit codes that has its padding. Its offsets are in bytes.
type Windows struct {
	Data []byte
	// The windows start on a grid with these sizes and strides.
	Sizes, Strides []int
	// Runs says where the parts of a window are, from its start.
	Runs []int
	// A kernel takes Count windows from First on, in row-major order.
	First, Count int
}

// mustHold panics unless so many bytes can be read at each run of each window.
func (w *Windows) mustHold(bytes int) {
	last := extent(0).along(2, slices.Min(w.Runs)).along(2, slices.Max(w.Runs)-slices.Min(w.Runs)).along(bytes, 1)
	for d, size := range w.Sizes {
		last = last.along(size, w.Strides[d])
	}
	last.mustFit("the image", len(w.Data))
	extent(0).along(2, w.First).along(w.Count, 1).mustFit("the grid of windows", intmath.Product(w.Sizes))
}

// locate fills and returns a list of where windows start, from the given one of those that are taken.
func (w *Windows) locate(starts []int, window int) []int {
	width, stride := w.Sizes[len(w.Sizes)-1], w.Strides[len(w.Sizes)-1]
	for done := 0; done < len(starts); {
		at, rest := 0, w.First+window+done
		line := starts[done:min(len(starts), done+width-rest%width)]
		for d, size := range slices.Backward(w.Sizes) {
			at += rest % size * w.Strides[d]
			rest /= size
		}
		for i := range line {
			line[i] = at
			at += stride
		}
		done += len(line)
	}
	return starts
}

// channelRun is the channels that the kernels here read at a time: a vector of bytes.
func channelRun() int { return 4 * integerLanes() }

// ChannelOverread returns how many bytes, which may hold anything, are read after so many channels.
func ChannelOverread(channels int) int { return -channels & (channelRun() - 1) }

// windowBlock returns how many of some windows a call of assembly takes.
func windowBlock(windows, taps int) int {
	const mostWindows = 64
	return evenShare(windows, min(max(burst8Bit/SumColumns/taps, 1), mostWindows))
}

// DepthwiseWeights holds weights less their zero points, in the order of the kernel.
type DepthwiseWeights struct {
	Taps int
	// Data has, for each run of channels and each pair of taps, the two weights of each channel.
	// It is nil for weights that are all 1.
	Data []int16
}

// DepthwiseWeightsLen returns the length of the weights of so many channels, whole blocks of SumColumns of which are consecutive.
func DepthwiseWeightsLen(channels, taps int) int {
	return intmath.RoundUp(channels, SumColumns) * intmath.RoundUp(taps, 2)
}

// Set sets a weight.
func (w DepthwiseWeights) Set(channel, tap int, weight int16) { w.Data[w.index(channel, tap)] = weight }

// index follows the instructions that widen bytes, which spread every 16 over four vectors.
func (w DepthwiseWeights) index(channel, tap int) int {
	run := channelRun()
	c := channel % run
	position := c%16/4*run/4 + c/16*4 + c%4
	return (channel-c)*intmath.RoundUp(w.Taps, 2) + tap/2*2*run + 2*position + tap%2
}

// IntegerDepthwiseArgs describes, for each window and channel, the sum over the taps of (Input-Zero)*Weights.
type IntegerDepthwiseArgs struct {
	// Input is unsigned, with a run of channels for each tap.
	Input       Windows
	InputCoding Coding // as it was before it was made unsigned
	Channels    int
	Weights     DepthwiseWeights
	// WeightSums has the sum of each channel's weights, or one for all.
	WeightSums []int32

	IntegerResult

	Scratch  []byte          // at least IntegerDepthwiseScratch bytes, aligned to 8
	Progress ProductProgress // may be nil
}

// IntegerDepthwiseScratch returns the bytes of scratch that IntegerDepthwise needs.
func IntegerDepthwiseScratch(windows, taps int) int {
	return windowBlock(windows, taps)*(4*SumColumns+intBytes) + 4*SumColumns
}

// tapsArgs describes the taps of some windows. Tap k of row r starts at in[rows[r]+taps[k]].
type tapsArgs struct {
	in         []byte
	rows, taps []int

	// These serve the sums of each of a run of channels.
	weights    []int16
	pairStride int // in bytes
	sums       []int32

	// These serve the maxima of each of so many channels, and the sum of them all.
	out      []byte
	channels int
	flip     uint32
	// lastQuad has the bits of the channels that do not make a whole quad, all of which is read.
	lastQuad uint32
}

// IntegerDepthwise convolves or sums each channel of an image by itself.
func IntegerDepthwise(p *IntegerDepthwiseArgs) {
	windows, taps := p.Input.Count, p.Weights.Taps
	if windows == 0 || p.Channels == 0 {
		return
	}
	mustMatch("the runs of the input", len(p.Input.Runs), taps)
	p.Input.mustHold(p.Channels + ChannelOverread(p.Channels))
	p.mustHold(windows, p.Channels)

	var f finishArgs
	t, scratch, block := tapsArgs{taps: p.Input.Runs}, p.Scratch, windowBlock(windows, taps)
	f.sums = carve[int32](&scratch, block*SumColumns)
	if ones := carve[int16](&scratch, 2*SumColumns); p.Weights.Data == nil {
		for i := range ones {
			ones[i] = 1
		}
		t.weights = ones
	}
	t.rows = carve[int](&scratch, block)
	for row := 0; row < windows; row += block {
		f.rows = min(block, windows-row)
		t.rows = p.Input.locate(t.rows[:f.rows], row)
		for column := 0; column < p.Channels; column += SumColumns {
			reportProducts(p.Progress, f.rows, SumColumns*taps)
			f.columns = min(SumColumns, p.Channels-column)
			if row == 0 || p.Channels > SumColumns {
				p.prepareChannels(&f, column)
			}
			p.place(&f, row, column)
			p.convolveBlock(&t, &f, column)
		}
		p.activate(row, f.rows, p.Channels)
	}
}

func (p *IntegerDepthwiseArgs) prepareChannels(f *finishArgs, column int) {
	p.prepare(f, column)
	if zero := int32(p.InputCoding.unsignedZero()); zero != 0 {
		for j := range f.columns {
			f.start[j] -= zero * entry(p.WeightSums, column+j)
		}
	}
}

func (p *IntegerDepthwiseArgs) convolveBlock(t *tapsArgs, f *finishArgs, column int) {
	run, taps := channelRun(), intmath.RoundUp(p.Weights.Taps, 2)
	for first := 0; first < f.columns; first += run {
		if p.Weights.Data != nil {
			t.weights, t.pairStride = p.Weights.Data[(column+first)*taps:][:run*taps], 4*run
		}
		t.in, t.sums = p.Input.Data[column+first:], f.sums[first:]
		if p.Quantizes && hasBlockKernels() {
			requantizeTaps(t, f) // a run is then the whole block
			return
		}
		sumTaps(t)
	}
	p.finish(f)
}

func sumTapsPlain(t *tapsArgs) {
	run, pair := channelRun(), DepthwiseWeights{Taps: 2}
	for c := range run {
		weights := t.weights[pair.index(c, 0):]
		for r, row := range t.rows {
			var sum int32
			for k, tap := range t.taps {
				sum += int32(t.in[row+tap+c]) * int32(weights[k/2*t.pairStride/2+k%2])
			}
			t.sums[r*SumColumns+c] = sum
		}
	}
}

// MaxCodesScratch is the bytes of scratch that MaxCodes needs.
const MaxCodesScratch = 64 * intBytes

// MaxCodes gives each channel's largest tap in each window of an unsigned image, made signed if that is asked.
func MaxCodes(dst []byte, image *Windows, channels int, signed bool, scratch []byte, progress ProductProgress) {
	mustMatch("dst", len(dst), image.Count*channels)
	if len(dst) == 0 {
		return
	}
	overread, taps := ChannelOverread(channels), len(image.Runs)
	image.mustHold(channels + overread)
	t := tapsArgs{in: image.Data, taps: image.Runs, channels: channels, flip: uint32(signFlip(signed))}
	block := windowBlock(image.Count, taps*intmath.CeilDiv(channels, SumColumns))
	starts := carve[int](&scratch, block)
	// Assembly writes whole vectors, whose ends the next windows overwrite. So it cannot take the last ones.
	safe := image.Count - intmath.CeilDiv(overread, channels)
	for row := 0; row < image.Count; row += len(t.rows) {
		end := image.Count
		if row < safe {
			end = safe
		}
		t.rows, t.out = image.locate(starts[:min(block, end-row)], row), dst[row*channels:]
		reportProducts(progress, len(t.rows), taps*channels)
		if row < safe {
			maxTaps(&t)
		} else {
			maxTapsPlain(&t)
		}
	}
}

func maxTapsPlain(t *tapsArgs) {
	for r, row := range t.rows {
		out := t.out[r*t.channels:][:t.channels]
		clear(out)
		for _, tap := range t.taps {
			for c, code := range t.in[row+tap:][:len(out)] {
				out[c] = max(out[c], code)
			}
		}
		flipBytesPlain(out, out, byte(t.flip))
	}
}
