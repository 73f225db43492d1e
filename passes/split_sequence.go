package passes

import (
	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// sliceSplitItem turns an item of a SplitToSequence into a Slice, which is a view, and has a shape and a gradient.
// PyTorch writes split, chunk and unbind so. What is not known to be valid is left to fail as it runs.
func sliceSplitItem(e *editor, n *ir.Node) bool {
	if _, ok := n.Op.(*ops.SequenceAt); !ok || n.Inputs[0].Producer == nil {
		return false
	}
	source := n.Inputs[0].Producer
	split, ok := source.Op.(*ops.SplitToSequence)
	position, isKnown := scalar(n.Inputs[1])
	x := source.Input(0)
	if !ok || !isKnown || !x.Info.Ranked {
		return false
	}
	axis, err := infer.Axis(split.Axis, x.Info.Rank())
	if err != nil {
		return false
	}
	length, isKnown := x.Info.Shape[axis].Int()
	sizes := tensor.Scalar[int64](1)
	if given := source.Input(1); given != nil {
		sizes = given.Info.Const
	}
	if !isKnown || sizes == nil {
		return false
	}
	begin, end, isValid := itemBounds(int64(length), sizes, int64(position))
	if !isValid {
		return false
	}
	list := func(i int64) *ir.Value { return e.g.Constant(n.Name+".item", tensor.Vector(i)) }
	item := e.add(n, &ops.Slice{}, x, list(begin), list(end), list(int64(axis)))
	if !split.KeepDims && len(sizes.Shape()) == 0 && sizes.Int64s()[0] == 1 {
		item = e.add(n, &ops.Squeeze{}, item, list(int64(axis)))
	}
	return e.forward(n.Outputs[0], item)
}

// itemBounds locates one of the pieces of a length, which have the sizes of a list or else all one size.
func itemBounds(length int64, split *tensor.Tensor, position int64) (begin, end int64, isValid bool) {
	sizes := split.Int64s()
	if len(split.Shape()) > 0 {
		return listedBounds(length, sizes, position)
	}
	size := min(sizes[0], length)
	if size <= 0 {
		return 0, 0, false
	}
	count := (length-1)/size + 1
	if position < 0 {
		position += count
	}
	return position * size, min((position+1)*size, length), position >= 0 && position < count
}

func listedBounds(length int64, sizes []int64, position int64) (begin, end int64, isValid bool) {
	if position < 0 {
		position += int64(len(sizes))
	}
	total := int64(0)
	for i, size := range sizes {
		if size < 0 || size > length-total {
			return 0, 0, false
		}
		if int64(i) == position {
			begin, end, isValid = total, total+size, true
		}
		total += size
	}
	return begin, end, isValid && total == length
}
