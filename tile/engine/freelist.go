package engine

import "math/bits"

// A freeList is the unused bytes of a memory: some gaps, and all from top on.
type freeList struct {
	top int
	// ends has the end of each gap by its beginning, and begins the reverse.
	ends, begins map[int]int
	// classes lists the gaps by size, with some that have since been taken or merged.
	classes [classesPerDoubling * bits.UintSize][]extent
}

const (
	classBits          = 3
	classesPerDoubling = 1 << classBits
)

func classOf(size int) int {
	shift := max(bits.Len(uint(size))-classBits-1, 0)
	return shift*classesPerDoubling + size>>shift
}

// newFreeList takes the extents that are in use, in order.
func newFreeList(used []extent) *freeList {
	f := &freeList{ends: map[int]int{}, begins: map[int]int{}}
	for _, e := range used {
		gap := extent{f.top, e.begin}
		f.top = max(f.top, e.end)
		f.add(gap)
	}
	return f
}

// add frees an extent, and merges it with its free neighbours.
func (f *freeList) add(e extent) {
	if e.begin >= e.end {
		return
	}
	if begin, ok := f.begins[e.begin]; ok {
		f.remove(extent{begin, e.begin})
		e.begin = begin
	}
	if end, ok := f.ends[e.end]; ok {
		f.remove(extent{e.end, end})
		e.end = end
	}
	if e.end == f.top {
		f.top = e.begin
		return
	}
	f.ends[e.begin], f.begins[e.end] = e.end, e.begin
	class := &f.classes[classOf(e.end-e.begin)]
	*class = append(*class, e)
}

func (f *freeList) remove(e extent) {
	delete(f.ends, e.begin)
	delete(f.begins, e.end)
}

// take returns the address of some bytes, from the smallest class whose newest gap holds them.
func (f *freeList) take(size int) int {
	for class := classOf(size); class < len(f.classes) && len(f.ends) > 0; class++ {
		if gap := f.newest(class); gap.end-gap.begin >= max(size, 1) {
			f.remove(gap)
			f.add(extent{gap.begin + size, gap.end})
			return gap.begin
		}
	}
	f.top += size
	return f.top - size
}

// newest returns an empty extent if a class has no gap.
func (f *freeList) newest(class int) extent {
	for gaps := &f.classes[class]; len(*gaps) > 0; *gaps = (*gaps)[:len(*gaps)-1] {
		if gap := (*gaps)[len(*gaps)-1]; f.ends[gap.begin] == gap.end {
			return gap
		}
	}
	return extent{}
}
