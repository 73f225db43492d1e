package engine

import (
	"sync/atomic"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/parallel"
	"github.com/inlay/inlay/tile"
)

// An assembler turns one step at a time into vertices and transfers. Each thread has its own.
//
// A simulated step passes through one twice. The compiler has it measured: its transfers are
// counted and charged to the budget, but dropped. The first run has it assembled, and keeps them.
type assembler struct {
	*Executable
	meter
	measuring bool
	counter   *codeCounter
	// homes is nil until variables have addresses. Until then unplaced stands for each in turn.
	homes    map[*tile.Variable]*home
	unplaced home

	numbers []int
	// pieces are those of the transfer under construction.
	pieces []piece
	// operands are those of the vertex under construction.
	operands []tile.Operand

	// These serve one step on a simulated target at a time.
	stager  stager
	blocks  perTile[int]
	cycles  perTile[int64]
	traffic perTile[traffic]
	// own is what each listener to a gather holds of it.
	own perTile[load]
}

func (a *assembler) fail(format string, args ...any) { panic(errors.Errorf(format, args...)) }

// keepInts copies numbers to shared chunks, so that an executable does not hold on to its graph's views.
//
//go:noinline
func (a *assembler) keepInts(numbers []int) []int {
	const chunk = 128
	if cap(a.numbers)-len(a.numbers) < len(numbers) {
		a.numbers = make([]int, 0, max(chunk, len(numbers)))
	}
	start := len(a.numbers)
	a.numbers = append(a.numbers, numbers...)
	return a.numbers[start:len(a.numbers):len(a.numbers)]
}

// A chore is work that any assembler can do, in any order with others.
type chore func(a *assembler)

// share does chores on all the target's threads, each with an assembler like a. If some panic,
// it returns the position and cause of the first. All before that one have been done.
func (a *assembler) share(chores []chore, measuring bool) (failed int, cause any) {
	var next atomic.Int64
	causes := make([]any, len(chores))
	parallel.For(min(max(a.target.Threads, 1), len(chores)), func(int) {
		helper := &assembler{Executable: a.Executable, meter: a.fork(), measuring: measuring, counter: a.counter, homes: a.homes}
		for i := int(next.Add(1)) - 1; i < len(chores); i = int(next.Add(1)) - 1 {
			if causes[i] = helper.try(chores[i]); causes[i] != nil {
				next.Store(int64(len(chores)))
			}
		}
	})
	for i, cause := range causes {
		if cause != nil {
			return i, cause
		}
	}
	return len(chores), nil
}

// mustShare is share, but panics with the cause.
func (a *assembler) mustShare(chores []chore, measuring bool) {
	if _, cause := a.share(chores, measuring); cause != nil {
		panic(cause)
	}
}

func (a *assembler) try(work chore) (cause any) {
	defer func() { cause = recover() }()
	before := a.temporary
	work(a)
	a.temporary = before
	a.settle()
	return nil
}
