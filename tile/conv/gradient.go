package conv

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/tilelib/epilogue"
	"github.com/inlay/inlay/tile"
)

func reversed(ends [2]int) [2]int { return [2]int{ends[1], ends[0]} }

// undoOutput returns the transform that spreads the output's gradient over the result before its transform.
func (d Dim) undoOutput() Transform {
	t := d.OutputTransform
	kept := dilated(d.output()-both(t.Padding), max(t.Stride, 1))
	return Transform{Truncation: t.Padding, Dilation: t.Stride, Padding: [2]int{t.Truncation[0], d.correlated() - t.Truncation[0] - kept}}
}

// undo returns the transform that takes the gradient of a transformed operand,
// which is not flipped, to that of the operand.
func (t Transform) undo() OutputTransform {
	return OutputTransform{Truncation: t.Padding, Stride: t.Dilation, Padding: t.Truncation}
}

// InputGradient describes the convolution that gives the gradient of the input.
// It takes the gradient of the output, and weights that [TransposeAndFlipWeights] wrote.
func (p Params) InputGradient() Params {
	p.InChannels, p.OutChannels, p.Dims = p.OutChannels, p.InChannels, slices.Clone(p.Dims)
	for i, d := range p.Dims {
		in, kernel, out := d.undoOutput(), d.KernelTransform, d.InputTransform.undo()
		for end := range 2 {
			if span := kernel.apply(d.Kernel); span > 0 {
				in.Padding[end] += span - 1
			} else {
				out.Truncation[end]++
			}
		}
		// Flipping both operands flips the result.
		in.Flip, kernel.Flip = d.InputTransform.Flip, kernel.Flip != d.InputTransform.Flip
		kernel.Truncation, kernel.Padding = reversed(kernel.Truncation), reversed(kernel.Padding)
		p.Dims[i] = Dim{Input: d.output(), Kernel: d.Kernel, InputTransform: in, KernelTransform: kernel, OutputTransform: out}
	}
	return p
}

// weightsGradient describes the convolution of the input, with its batch and
// channels exchanged, by the gradient of the output.
func (p Params) weightsGradient() Params {
	p.Batch, p.InChannels, p.Dims = p.InChannels, p.Batch, slices.Clone(p.Dims)
	for i, d := range p.Dims {
		in, kernel := d.InputTransform, d.undoOutput()
		in.Flip, kernel.Flip = in.Flip != d.KernelTransform.Flip, d.KernelTransform.Flip
		p.Dims[i] = Dim{Input: d.Input, Kernel: d.output(), InputTransform: in, KernelTransform: kernel, OutputTransform: d.KernelTransform.undo()}
	}
	return p
}

// swapWithin splits the first two dimensions of t into three, exchanges two of those, and merges them again.
func swapWithin(g *tile.Graph, t *tile.Tensor, sizes [3]int, a, b int, merged [2]int) *tile.Tensor {
	rest := t.Shape()[2:]
	return g.Reshape(swapDims(g.Reshape(t, slices.Concat(sizes[:], rest)...), a, b), slices.Concat(merged[:], rest)...)
}

func swapDims(t *tile.Tensor, a, b int) *tile.Tensor {
	order := make([]int, t.Rank())
	for d := range order {
		order[d] = d
	}
	order[a], order[b] = b, a
	return t.Transpose(order...)
}

// transposedAndFlipped views weights with their channels exchanged and their kernel reversed.
func transposedAndFlipped(g *tile.Graph, weights *tile.Tensor, groups int) *tile.Tensor {
	out, in := weights.Dim(0)/groups, weights.Dim(1)
	t := swapWithin(g, weights, [3]int{groups, out, in}, 1, 2, [2]int{groups * in, out})
	for d := 2; d < t.Rank() && t.Len() > 0; d++ {
		taps := make([]*tile.Tensor, t.Dim(d))
		for i := range taps {
			taps[len(taps)-1-i] = t.Slice(d, i, i+1)
		}
		t = tile.Concat(d, taps...)
	}
	return t
}

// TransposeAndFlipWeights sets dst to the weights that [Params.InputGradient]
// takes: src with the input and output channels of each group exchanged, and
// each spatial dimension reversed. The metadata of float8 weights is not copied.
func TransposeAndFlipWeights(g *tile.Graph, dst, src *tile.Tensor, groups int) error {
	if src == nil || src.Rank() < 2 || groups < 1 || src.Dim(0)%groups != 0 {
		return errors.Errorf("%v are not the weights of %d groups", src, groups)
	}
	shape := slices.Concat([]int{groups * src.Dim(1), src.Dim(0) / groups}, src.Shape()[2:])
	if err := epilogue.CheckOperand("the destination", dst, src.DType(), shape...); err != nil {
		return err
	}
	if !dst.IsWritable() || dst.SharesStorage(src) {
		return errors.New("the destination must be writable, and apart from the weights")
	}
	g.Copy(dst, transposedAndFlipped(g, src, groups))
	return nil
}
