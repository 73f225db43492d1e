package devicex

import (
	"encoding/binary"
	"sync"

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
	// id starts the keys of the segments that follow. depth counts those that precede.
	id, depth int
	lastUsed  uint64
}

// A cache keeps the specialisations that were used most recently.
type cache struct {
	mutex   sync.Mutex
	entries map[string]*specialisation
	// graphs numbers the main graph and the bodies that fallback operators run, and
	// segments is the longest chain of each. One run needs their sum at once.
	graphs   map[*ir.Graph]int
	segments []int
	shapes   int
	clock    uint64
}

// rootKey starts the key of a graph's first segment.
func (c *cache) rootKey(key []byte, g *ir.Graph) ([]byte, int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	n, known := c.graphs[g]
	if !known {
		if c.graphs == nil {
			c.graphs, c.entries = map[*ir.Graph]int{}, map[string]*specialisation{}
		}
		n, c.graphs[g] = len(c.segments), len(c.segments)
		c.segments = append(c.segments, 1)
	}
	return binary.AppendVarint(key, int64(-n)), n
}

func (c *cache) get(key []byte) *specialisation {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	s := c.entries[string(key)]
	if s != nil {
		c.clock++
		s.lastUsed = c.clock
	}
	return s
}

func (c *cache) put(key []byte, graph int, s *specialisation) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.clock++
	s.id, s.lastUsed = int(c.clock), c.clock
	c.entries[string(key)] = s
	c.segments[graph] = max(c.segments[graph], s.depth+1)
	perRun := 0
	for _, n := range c.segments {
		perRun += n
	}
	if len(c.entries) <= perRun*c.shapes {
		return
	}
	oldest, when := "", c.clock
	for key, entry := range c.entries {
		if entry.lastUsed < when {
			oldest, when = key, entry.lastUsed
		}
	}
	delete(c.entries, oldest)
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
