package padding

import (
	"slices"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/lengths"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
)

// attention accepts the operators whose own Opxs take the number of keys as an operand, if nothing else varies.
func (n *node) attention() bool {
	switch op := n.op.(type) {
	case *forms.Attention:
		keys := n.size(2, -2)
		return n.variesOnly(keys, map[int]int{1: -1, 2: -2, 3: -1, 4: -1}) && n.size(1, -1).Equal(keys) && n.suits(keys, 3, 4)
	case *ops.GroupQueryAttention:
		return n.groupQueryAttention()
	case *ops.MultiHeadAttention:
		const mask, bias, past = 4, 5, 6
		keys, ok := n.keysAfter(past, op.Causal)
		hasPositions := n.input(mask) != nil && n.in[mask].Rank() > 1
		return ok && n.variesOnly(keys, map[int]int{1: -2, 2: -2, mask: -1, bias: -1, past: -2, past + 1: -2}) &&
			n.suits(keys, bias) && (!hasPositions || n.suits(keys, mask))
	case *ops.Attention:
		const mask, past, scores = 3, 4, 3
		keys, ok := n.keysAfter(past, op.Causal)
		return ok && n.variesOnly(keys, map[int]int{1: -2, 2: -2, mask: -1, past: -2, past + 1: -2}) &&
			len(n.out) <= scores && (n.input(mask) == nil || n.in[mask].Rank() > 0 && n.size(mask, -1).Equal(keys))
	}
	return false
}

// size takes an axis that is counted from the end.
func (n *node) size(input, axis int) ir.Dim { return n.in[input].Shape[n.in[input].Rank()+axis] }

// variesOnly reports whether there are always keys, and no input varies but along the axis that is given for it.
func (n *node) variesOnly(keys ir.Dim, axes map[int]int) bool {
	for i, info := range n.in {
		if info == nil {
			continue
		}
		for axis, size := range info.Shape {
			if lengths.Varies(size) && axis-info.Rank() != axes[i] {
				return false
			}
		}
	}
	return !n.cannotPad(keys)
}

// suits reports whether some masks, which may be omitted, broadcast over the keys.
//
//go:noinline
func (n *node) suits(keys ir.Dim, masks ...int) bool {
	return !slices.ContainsFunc(masks, func(i int) bool {
		return n.input(i) != nil && n.in[i].Rank() > 0 && !n.size(i, -1).Is(1) && !n.size(i, -1).Equal(keys)
	})
}

// keysAfter counts the keys of an operator that takes a past key and value, and gives them back with the new ones.
func (n *node) keysAfter(past int, isCausal bool) (keys ir.Dim, ok bool) {
	keys = n.size(1, -2)
	if !keys.Equal(n.size(2, -2)) {
		return keys, false
	}
	if n.input(past) == nil {
		return keys, !isCausal
	}
	// With a length, the causal rule takes the queries for the last of the tokens.
	ok = len(n.out) > 2 && n.size(past, -2).Equal(n.size(past+1, -2)) && (!isCausal || keys.Equal(n.size(0, -2)))
	return keys.Add(n.size(past, -2)), ok
}

func (n *node) groupQueryAttention() bool {
	const past = 3
	elems, _ := n.in[ops.TotalKeysInput].Elements()
	total := elems[0]
	if len(n.out) <= 2 || n.input(past) == nil || !n.size(past, -2).Equal(n.size(past+1, -2)) {
		return false
	}
	added := n.out[1].Shape[2].Sub(n.size(past, -2))
	return !lengths.Varies(added) && n.variesOnly(total, map[int]int{past: -2, past + 1: -2, ops.ScoreBiasInput: -1}) && n.suits(total, ops.ScoreBiasInput)
}
