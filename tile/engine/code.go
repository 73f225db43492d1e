package engine

import (
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// The bytes that a simulated tile spends on the program itself. See docs/device.md.
const (
	// runtimeBytes is the threads' stacks, and the code that starts the tile. A tile far
	// smaller than a real one gives them no more than 1/runtimeFraction of its memory.
	runtimeBytes, runtimeFraction = 3168 + 700, 64
	// controlBytes is the supervisor's code for one step, which every tile of the chip has.
	controlBytes = 16
	// kernelBytes is a kernel's code, for each operand that it takes.
	kernelBytes = 256
	// A vertex's state is the address of its kernel, and the address and size of each operand.
	vertexBytes, operandBytes = 4, 6
	// exchangeBytes gives a tile the addresses for an exchange, and messageBytes sends or receives one message.
	exchangeBytes, messageBytes = 8, 4
)

func runtimeBytesOn(target *tile.Target) int {
	return min(runtimeBytes, target.TileBytes/runtimeFraction)
}

// A kernelKey is equal for vertices that run the same code.
type kernelKey struct {
	codelet reflect.Type
	step    string
	dtype   tensor.DType
}

// A listing counts the code of a chain of segments. It is empty on the host.
type listing struct {
	// bytes has an entry for each tile.
	bytes []int
	// holders has, for each kernel, the most operands that it takes on each tile.
	holders map[kernelKey][]int32
}

// A codeCounter adds a segment's steps to the listing of those before it, which it does not change.
// Steps are counted on any thread, so no sum may depend on their order.
type codeCounter struct {
	mutex sync.Mutex
	listing
	// owned has the kernels whose holders are this segment's own copy.
	owned map[kernelKey]bool
	// messages has how many each tile has code for, in each kind of the segment's exchanges.
	messages map[[2]int][]int32
}

func (c *compiler) beginCode() {
	c.counter = &codeCounter{}
	if c.target.IsHost() {
		return
	}
	c.keep(sizeOf[int](memories(&c.target)))
	c.counter.owned, c.counter.messages = map[kernelKey]bool{}, map[[2]int][]int32{}
	if c.previous != nil {
		c.counter.listing = listing{slices.Clone(c.previous.code.bytes), maps.Clone(c.previous.code.holders)}
		return
	}
	c.counter.listing = listing{make([]int, memories(&c.target)), map[kernelKey][]int32{}}
	for t := range c.counter.bytes {
		c.counter.bytes[t] = runtimeBytesOn(&c.target)
	}
}

// countControl charges a step to the tiles of its chip.
func (a *assembler) countControl(chip int) {
	for t := range a.target.Tiles {
		a.counter.bytes[chip*a.target.Tiles+t] += (1 + a.twins) * controlBytes
	}
}

// countVertices charges each vertex's state, and its kernel unless the tile has that already.
func (a *assembler) countVertices(set *tile.ComputeSet, vertices []tile.Vertex) {
	a.counter.mutex.Lock()
	defer a.counter.mutex.Unlock()
	a.countControl(set.Chip)
	var last kernelKey
	var holders []int32
	for i := range vertices {
		v := &vertices[i]
		key := kernelKey{codelet: reflect.TypeOf(v.Codelet), step: set.Name}
		if len(v.Connections) > 0 && v.Connections[0].Tensor != nil {
			key.dtype = v.Connections[0].Tensor.DType()
		}
		if holders == nil || key != last {
			last, holders = key, a.holdersOf(key)
		}
		on := set.Chip*a.target.Tiles + v.Tile
		a.counter.bytes[on] += (1 + a.twins) * (vertexBytes + operandBytes*len(v.Connections))
		if more := len(v.Connections) - int(holders[on]); more > 0 {
			holders[on] += int32(more)
			a.counter.bytes[on] += kernelBytes * more
		}
	}
}

// holdersOf returns a list that may be written.
func (a *assembler) holdersOf(key kernelKey) []int32 {
	counter := a.counter
	if !counter.owned[key] {
		a.keep(sizeOf[int32](len(counter.bytes)))
		own := make([]int32, len(counter.bytes))
		copy(own, counter.holders[key])
		counter.holders[key], counter.owned[key] = own, true
	}
	return counter.holders[key]
}

// countMessages charges the exchange that has just been built. Those that move as many bytes in as
// many deliveries, as the layers of a network do, call the same code with other addresses.
func (x *exchange) countMessages() {
	x.counter.mutex.Lock()
	defer x.counter.mutex.Unlock()
	x.countControl(x.cost.Chip)
	key := [2]int{x.moved, x.count}
	if x.counter.messages[key] == nil {
		x.keep(sizeOf[int32](len(x.counter.bytes)))
		x.counter.messages[key] = make([]int32, len(x.counter.bytes))
	}
	held := x.counter.messages[key]
	for i, on := range x.traffic.tiles {
		more := max(x.traffic.values[i].messages-int(held[on]), 0)
		held[on] += int32(more)
		x.counter.bytes[on] += (1+x.twins)*exchangeBytes + messageBytes*more
	}
}

// accountCode completes the memory of each tile, once all steps have been emitted.
func (c *compiler) accountCode() {
	c.code = c.counter.listing
	for t, bytes := range c.code.bytes {
		c.memory.Tiles[t].Code = bytes
	}
}
