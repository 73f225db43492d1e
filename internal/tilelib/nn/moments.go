package nn

import (
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/tile"
)

// Elements are summed in float32, a block at a time, as differences from a center near their
// mean. Blocks are merged in float64. So a mean that dwarfs the deviation costs no accuracy.

// moments are the mean of some elements, and the sum of their squared differences from it.
type moments struct{ mean, squares float64 }

// add takes a block of elements, given by their differences from a center, into the moments of so many before.
func (m *moments) add(before, count int, center float32, sum, squares float64) {
	offset, share := sum/float64(count), float64(count)/float64(before+count)
	step := float64(center) - m.mean + offset
	m.mean += step * share
	m.squares += max(squares-sum*offset, 0) + step*step*share*float64(before)
}

// mergePieces takes the moments [piece, channel] of pixels that were cut evenly.
func mergePieces(parts []moments, pieces, pixels int) (mean, variance float64) {
	channels := len(parts) / pieces
	// Differences from one of the means keep that of a constant image exact.
	origin, sum, squares := parts[0].mean, 0.0, 0.0
	for piece := range pieces {
		begin, end := split.Even.Bounds(pixels, pieces, piece)
		count := float64(end - begin)
		for _, part := range parts[piece*channels:][:channels] {
			d := part.mean - origin
			sum += count * d
			squares += part.squares + count*d*d
		}
	}
	count := float64(pixels) * float64(channels)
	offset := sum / count
	return origin + offset, max(squares/count-offset*offset, 0)
}

// lineBlock is how many adjacent elements of a channel are taken at once, and stay in the first-level cache.
const lineBlock = 2048

// from returns the elements of an operand from an index into its first two dimensions on.
func from(o *tile.Operand, i, j int) []float32 {
	return tile.Elements[float32](o)[i*o.Strides[0]+j*o.Strides[1]:]
}

// measureChannelsFirst sets the moments [sample, channel] of its second operand.
func measureChannelsFirst(o []tile.Operand) error {
	all, shape := tile.Elements[moments](&o[0]), o[1].Shape
	clear(all)
	for i := range all {
		line := from(&o[1], i/shape[1], i%shape[1])[:shape[2]]
		for first := 0; first < len(line); first += lineBlock {
			block := line[first:min(first+lineBlock, len(line))]
			o[0].Tick(len(block))
			center := kernel.Sum(block) / float32(len(block))
			sum, squares := kernel.Deviations(block, center)
			all[i].add(first, len(block), center, sum, squares)
		}
	}
	return nil
}

// pixelsInRow returns how many pixels of a channels-last image a kernel takes for one row,
// which is then long enough to repay a call, and if possible a whole number of its steps.
func pixelsInRow(channels int) int {
	const longEnough = 512
	pixels := 1
	for pixels*channels < longEnough {
		pixels *= 2
	}
	return pixels
}

// scratchRows is how many such rows a vertex needs.
const scratchRows = 3

// isDense reports whether the pixels of a channels-last operand lie side by side.
func isDense(o *tile.Operand) bool { return o.Strides[1] == o.Shape[2] }

// repeatStart fills x with copies of its first n elements.
func repeatStart(x []float32, n int) {
	for ; n < len(x); n *= 2 {
		copy(x[n:], x[:n])
	}
}

// measureChannelsLast centers each block on the mean so far, which saves a pass. Any distance between
// the two means is part of the variance, and a block's limited growth keeps it from swamping the rest.
func measureChannelsLast(o []tile.Operand) error {
	const growth, mostRows = 16, 256
	x := &o[1]
	pixels, channels, rowPixels := x.Shape[1], x.Shape[2], 1
	if isDense(x) {
		rowPixels = pixelsInRow(channels)
	}
	for sample := range x.Shape[0] {
		all := tile.Elements[moments](&o[0])[sample*channels:][:channels]
		for channel := range all {
			all[channel] = moments{mean: float64(from(x, sample, 0)[channel])}
		}
		for done := 0; done < pixels; {
			count := min(pixels-done, growth*max(done, 1), mostRows*rowPixels)
			o[0].Tick(count * channels)
			addPixels(all, done, pixelBlock{from(x, sample, done), count, x.Strides[1], min(rowPixels, count)}, tile.Elements[float32](&o[2]))
			done += count
		}
	}
	return nil
}

// A pixelBlock is count pixels that lie stride apart, of which rowPixels make a row.
type pixelBlock struct {
	data                     []float32
	count, stride, rowPixels int
}

// addPixels takes a block into the moments, one for each channel, of so many pixels before.
func addPixels(all []moments, before int, b pixelBlock, scratch []float32) {
	channels := len(all)
	width := b.rowPixels * channels
	sums, squares, centers := scratch[:width], scratch[width:2*width], scratch[2*width:3*width]
	clear(scratch[:2*width])
	for channel := range all {
		centers[channel] = float32(all[channel].mean)
	}
	repeatStart(centers, channels)
	rows, rowStride := b.count/b.rowPixels, b.rowPixels*b.stride
	kernel.AddDeviations(sums, squares, centers, b.data, rows, rowStride)
	if rest := b.count % b.rowPixels * channels; rest > 0 {
		kernel.AddDeviations(sums[:rest], squares[:rest], centers[:rest], b.data[rows*rowStride:], 1, rowStride)
	}
	for channel := range all {
		sum, sumOfSquares := 0.0, 0.0
		for i := channel; i < width; i += channels {
			sum += float64(sums[i])
			sumOfSquares += float64(squares[i])
		}
		all[channel].add(before, b.count, centers[channel], sum, sumOfSquares)
	}
}
