package infer

import (
	"math"

	"github.com/inlay/inlay/ir"
)

// SliceAxis returns the first position that a Slice takes along an axis, and how many it takes. The step is not 0.
func SliceAxis(size, start, end, step ir.Dim) (first, count ir.Dim) {
	zero, last := ir.Int(0), size.Sub(ir.Int(1))
	stride, ok := step.Int()
	if !ok {
		return ir.Unknown(), ir.Unknown()
	}
	// No size passes this, so a longer step takes the same elements.
	const longest = math.MaxInt >> 4
	stride = max(-longest, min(stride, longest))
	if stride > 0 {
		start, end = slicePosition(start, size, zero, size), slicePosition(end, size, zero, size)
		return start, sliceSpan(start, end, size).CeilDiv(ir.Int(stride))
	}
	start, end = slicePosition(start, size, zero, last), slicePosition(end, size, ir.Int(-1), last)
	return start, sliceSpan(end, start, size).CeilDiv(ir.Int(-stride))
}

// sliceSpan is the distance between two positions, or 0 if they are out of order.
func sliceSpan(from, to, size ir.Dim) ir.Dim {
	span := to.Sub(from)
	if span.Equal(size) {
		return size // which is not negative, even where its expression could be
	}
	return span.Max(ir.Int(0))
}

// slicePosition counts a negative position from the end, and clamps it.
func slicePosition(p, size, low, high ir.Dim) ir.Dim {
	_, concrete := size.Int()
	switch {
	case !concrete && (ir.Int(ir.MaxSymbol).AtMost(p) || p.Equal(size)):
		return high
	case !concrete && p.AtMost(ir.Int(-ir.MaxSymbol)):
		return low.Min(high)
	case p.Is(0) && high.Equal(size):
		return p
	case p.Less(ir.Int(0)):
		return p.Add(size).Max(low).Min(high)
	case ir.Int(0).AtMost(p):
		return p.Min(high)
	}
	return ir.Unknown()
}
