package upgrade

import "github.com/inlay/inlay/ir"

// broadcastMaskOverKeys expands a mask of one column, which later opsets would pad with hidden keys.
func broadcastMaskOverKeys(r *rewrite) {
	const key, mask, pastKey = 1, 3, 4
	r.atMost(6)
	if !r.hasInput(mask) {
		return
	}
	if info := r.input(mask).Info; info.Ranked && (info.Rank() == 0 || info.Shape[info.Rank()-1].Differs(ir.Int(1))) {
		return
	}
	tokens := func(input int) *ir.Value {
		return r.emit("Shape", attributes{"start": int64(-2), "end": int64(-1)}, r.input(input))
	}
	keys := tokens(key)
	if r.hasInput(pastKey) {
		keys = r.emit("Add", nil, tokens(pastKey), keys)
	}
	r.setInput(mask, r.emit("Expand", nil, r.input(mask), keys))
}
