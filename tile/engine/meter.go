package engine

import (
	"context"
	"math"
	"sync"
	"unsafe"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/limit"
	"github.com/inlay/inlay/tile"
)

// A meter holds a compile to its context and its graph's budget, and panics with their errors.
type meter struct {
	ctx context.Context
	// graph is nil for work that has been paid for. Its budget is asked under the mutex.
	graph  *tile.Graph
	mutex  *sync.Mutex
	ticker limit.Ticker
	// uncharged is the latest bytes of the executable, and temporary all those of the compiler.
	uncharged, temporary int
	// twins is how many other steps the present one is measured for.
	twins int
	// unchecked is how much of both the budget has not been asked about.
	unchecked int
}

// bytesPerCheck makes the budget cheap to keep to.
const bytesPerCheck = 64 << 10

func sizeOf[T any](count int) int {
	size := int(unsafe.Sizeof(*new(T)))
	return min(count, math.MaxInt/2/size) * size
}

// fork returns a meter for another thread.
func (m *meter) fork() meter {
	return meter{ctx: m.ctx, graph: m.graph, mutex: m.mutex, temporary: m.temporary}
}

func (m *meter) look() {
	if err := m.ctx.Err(); err != nil {
		panic(err)
	}
}

// tick counts work that allocates nothing.
func (m *meter) tick(steps int) { m.ticker.Tick(m.ctx, steps) }

// keep counts bytes that the executable is about to gain, and the work of making them.
func (m *meter) keep(bytes int) {
	bytes *= 1 + m.twins
	m.uncharged += bytes
	m.count(bytes)
}

// borrow is keep for bytes that are needed only until the compile ends.
func (m *meter) borrow(bytes int) {
	m.temporary = intmath.SaturatingAdd(m.temporary, bytes)
	m.count(bytes)
}

func (m *meter) count(bytes int) {
	m.unchecked += bytes
	if m.unchecked >= bytesPerCheck {
		m.settle()
	}
}

func (m *meter) settle() {
	m.look()
	uncharged := m.uncharged
	m.uncharged, m.unchecked = 0, 0
	if m.graph == nil {
		return
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if err := m.graph.Budget().Charge(uncharged); err != nil {
		panic(err)
	}
	m.graph.CheckMemory(m.temporary)
}
