package builtin

import (
	"sync/atomic"

	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
)

// slotBytes is what a sequence's array takes for each item.
const slotBytes = 16

// A spareRoom stands in the last slot of an array that appendItem made, beyond the end of every
// sequence in it. Sequences are immutable and may share the array, so each slot is given out only once.
type spareRoom struct {
	tensor.Optional // which makes it a Value
	// slots counts those that no sequence has taken, this one included.
	slots atomic.Int64
}

// appendItem returns items and one more, in amortised constant time. It leaves items as they are.
func appendItem(call *opx.HostCall, items tensor.Sequence, item tensor.Value) (tensor.Value, error) {
	if spare := int64(cap(items) - len(items)); spare > 1 {
		room, ours := items[:cap(items)][cap(items)-1].(*spareRoom)
		if ours && room.slots.CompareAndSwap(spare, spare-1) {
			return append(items, item), nil
		}
	}
	spare := len(items)/2 + 4
	size := len(items) + 1 + spare
	if err := call.CheckMemory(size * slotBytes); err != nil {
		return nil, err
	}
	call.Tick(size)
	array, room := make(tensor.Sequence, size), &spareRoom{}
	room.slots.Store(int64(spare))
	array[size-1] = room
	return append(array[:copy(array, items)], item), nil
}
