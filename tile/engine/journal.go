package engine

import (
	"slices"
	"sync"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
)

// A journal is what a run has overwritten in its State, oldest first.
type journal struct {
	mutex   sync.Mutex
	entries []journalEntry
	saved   []byte
	numbers []int
}

// A journalEntry is a strided array. Its sizes, its strides and the strides of
// its saved copy follow each other in the journal's numbers.
type journalEntry struct {
	data                           []byte
	elemSize, rank, numbers, saved int
}

// A commit ends the journal, and the run's heed of its context.
type commit struct{}

func (commit) execute(r *Run) error {
	err := r.interrupted()
	r.committed = err == nil && r.options.Profile == nil
	return err
}

func (commit) rehearse(int, func(*leaf, int)) bool { return true }

// Save implements [tile.Journal].
func (w *worker) Save(data []byte) { w.saveStrided(data, 1, []int{len(data)}, []int{1}) }

func (w *worker) saveStrided(data []byte, elemSize int, sizes, strides []int) {
	if len(data) == 0 || w.run.committed {
		return
	}
	if len(sizes) == 0 {
		w.Save(data[:elemSize])
		return
	}
	j, bytes := &w.run.journal, intmath.Product(sizes)*elemSize
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.entries = makeRoom(w.run, j.entries, 1)
	j.numbers = makeRoom(w.run, j.numbers, 3*len(sizes))
	j.saved = makeRoom(w.run, j.saved, bytes)
	e := journalEntry{data, elemSize, len(sizes), len(j.numbers), len(j.saved)}
	j.numbers = append(append(append(j.numbers, sizes...), strides...), sizes...)
	ownSizes, ownStrides, dense := j.geometry(e)
	elements := 1
	for d, size := range slices.Backward(ownSizes) {
		dense[d] = elements
		elements *= size
	}
	j.saved = j.saved[:e.saved+bytes]
	kernel.CopyInPieces(j.saved[e.saved:], data, elemSize, ownSizes, dense, ownStrides, w.look)
	j.entries = append(j.entries, e)
}

// makeRoom returns one of the lists of r's journal with room for n more, or else fails r and panics.
func makeRoom[T any](r *Run, list []T, n int) []T {
	if cap(list)-len(list) >= n {
		return list
	}
	room := len(list) + max(n, len(list)/2)
	if budget := r.options.JournalBudget; budget != nil {
		if err := budget.Check(r.journal.heldBytes() + sizeOf[T](room-cap(list))); err != nil {
			r.fail(err)
			panic(err)
		}
	}
	return append(make([]T, 0, room), list...)
}

func (j *journal) heldBytes() int {
	return cap(j.saved) + sizeOf[journalEntry](cap(j.entries)) + sizeOf[int](cap(j.numbers))
}

func (j *journal) usedBytes() int {
	return len(j.saved) + sizeOf[journalEntry](len(j.entries)) + sizeOf[int](len(j.numbers))
}

func (j *journal) geometry(e journalEntry) (sizes, strides, dense []int) {
	n := j.numbers[e.numbers:]
	return n[:e.rank], n[e.rank : 2*e.rank], n[2*e.rank : 3*e.rank]
}

// close empties the journal, putting everything back first unless commit is set.
func (j *journal) close(commit bool) {
	if !commit {
		for _, e := range slices.Backward(j.entries) {
			sizes, strides, dense := j.geometry(e)
			kernel.CopyStrided(e.data, j.saved[e.saved:], e.elemSize, sizes, strides, dense)
		}
	}
	clear(j.entries)
	j.entries, j.saved, j.numbers = j.entries[:0], j.saved[:0], j.numbers[:0]
}
