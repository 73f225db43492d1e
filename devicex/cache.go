package devicex

import (
	"container/list"
	"context"
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/inlay/inlay/internal/lengths"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/lowering"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile/engine"
)

// How many sets of shapes stay compiled. A simulated program holds its own
// weights and millions of transfers.
const (
	hostShapes      = 32
	simulatedShapes = 2
)

// A specialisation is one segment of one graph, compiled for concrete shapes.
type specialisation struct {
	*lowering.Segment
	executable *engine.Executable
	// padded is set for a program that is for a capacity. If there can be none, it alone is.
	padded *lengths.Program
	// passedLimit says that a run of a padded program has needed more memory than it may have.
	passedLimit atomic.Bool
	// id starts the keys of the segments that follow. depth counts those that precede.
	id, depth int
	key       string
	// handsOver marks the results that need no copy.
	handsOver   []bool
	storedBytes int
	// place is its element of the cache's list.
	place *list.Element
}

func (s *specialisation) bytes() int {
	if s.Segment == nil {
		return len(s.key)
	}
	return s.Bytes() + len(s.key)
}

// A cache keeps the specialisations that were used most recently.
type cache struct {
	// shapes is how many sets of shapes stay compiled, if they take no more than mostBytes.
	shapes, mostBytes int

	mutex   sync.Mutex
	entries map[string]*specialisation
	// recent has the most recently used first.
	recent list.List
	// compiling has a channel for each key that is being compiled, which is closed when that is over.
	compiling map[string]chan struct{}
	// graphs numbers the main graph and the bodies that fallback operators run, and
	// segments is the longest chain of each. One run needs perRun, their sum, at once.
	graphs                map[*ir.Graph]int
	segments              []int
	perRun, bytes, lastID int
}

func newCache(shapes, mostBytes int) *cache {
	return &cache{
		shapes: shapes, mostBytes: mostBytes,
		entries: map[string]*specialisation{}, compiling: map[string]chan struct{}{}, graphs: map[*ir.Graph]int{},
	}
}

// number returns a graph's number, whose negative starts the key of its first segment.
func (c *cache) number(g *ir.Graph) int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	n, known := c.graphs[g]
	if !known {
		n, c.graphs[g] = len(c.segments), len(c.segments)
		c.segments = append(c.segments, 0)
	}
	return n
}

func (c *cache) get(key []byte) *specialisation {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	s := c.entries[string(key)]
	if s != nil {
		c.recent.MoveToFront(s.place)
	}
	return s
}

// fill compiles the entry for a key, unless another run is doing so. Other keys do not wait for it.
func (c *cache) fill(ctx context.Context, key string, graph int, compile func() (*specialisation, error)) (*specialisation, error) {
	for {
		c.mutex.Lock()
		s, busy := c.entries[key], c.compiling[key]
		if s == nil && busy == nil {
			c.compiling[key] = make(chan struct{})
		}
		c.mutex.Unlock()
		if s != nil {
			return s, nil
		}
		if busy == nil {
			break
		}
		select {
		case <-busy:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	var s *specialisation
	defer func() { c.put(key, graph, s) }()
	s, err := compile()
	return s, err
}

// put ends the compiling of a key. s is nil if that failed.
func (c *cache) put(key string, graph int, s *specialisation) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	close(c.compiling[key])
	delete(c.compiling, key)
	if s == nil {
		return
	}
	c.lastID++
	s.id, s.key, s.place = c.lastID, key, c.recent.PushFront(s)
	c.entries[key] = s
	c.bytes += s.bytes()
	if s.depth >= c.segments[graph] {
		c.perRun += s.depth + 1 - c.segments[graph]
		c.segments[graph] = s.depth + 1
	}
	for len(c.entries) > c.perRun*c.shapes || c.bytes > c.mostBytes && len(c.entries) > 1 {
		oldest := c.recent.Remove(c.recent.Back()).(*specialisation)
		delete(c.entries, oldest.key)
		c.bytes -= oldest.bytes()
	}
}

// appendType adds to a key what [ir.InfoOf] sees of a value.
func appendType(key []byte, v tensor.Value) []byte {
	t, ok := v.(*tensor.Tensor)
	if !ok {
		info := ir.InfoOf(v)
		return append(key, byte(info.Kind), byte(info.DType))
	}
	return appendInts(append(key, byte(ir.KindTensor), byte(t.DType())), t.Shape())
}

//go:noinline
func appendInts(key []byte, numbers []int) []byte {
	key = binary.AppendUvarint(key, uint64(len(numbers)))
	for _, n := range numbers {
		key = binary.AppendUvarint(key, uint64(n))
	}
	return key
}

// appendContents adds the elements of a tensor whose type and shape the key has settled.
func appendContents(key []byte, t *tensor.Tensor) []byte {
	if t.DType() != tensor.String {
		return append(key, t.Bytes()...)
	}
	texts, _ := tensor.Data[string](t)
	for _, text := range texts {
		key = append(binary.AppendUvarint(key, uint64(len(text))), text...)
	}
	return key
}
