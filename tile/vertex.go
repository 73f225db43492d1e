package tile

import (
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/tensor"
)

// Codelet is the code of a vertex. One codelet may serve many vertices and many
// runs at once, so it keeps no state.
type Codelet interface {
	// Run computes. It must not keep the operands or change their descriptions.
	Run(operands []Operand) error
	// Cycles estimates Run on one tile of a simulated target. The operands have no Data.
	// On the host it is only a hint of whether a run is worth sharing among threads.
	Cycles(target *Target, operands []Operand) int
}

// Operand is what a running vertex sees of a connection: an array in its own tile's memory.
type Operand struct {
	// Data reaches from the first element to the last.
	Data []byte
	// DType is Undefined if the connection has no tensor.
	DType tensor.DType
	// Strides count elements.
	Shape, Strides []int
	// Origin is the connection's.
	Origin []int
	// Journal is set if the connection is [Connection.Journaled] and its storage is persistent.
	Journal Journal
	// Ticker, if not nil, serves [Operand.Tick]. The engine sets it.
	Ticker Ticker
}

// Ticker counts the work of a running vertex.
type Ticker interface {
	Tick(steps int)
}

// Tick counts steps of the vertex's work, of about one simple operation each. Once the run is
// cancelled it soon panics, which the engine recovers. A vertex that may take longer than some
// hundredths of a second must call it as it goes, on any one of its operands.
func (o *Operand) Tick(steps int) {
	if o.Ticker != nil {
		o.Ticker.Tick(steps)
	}
}

// Journal remembers what a run overwrites, so that a failed run can be undone.
type Journal interface {
	// Save notes the present contents of data.
	Save(data []byte)
}

// Len returns the number of elements in the operand's shape.
func (o *Operand) Len() int { return intmath.Product(o.Shape) }

// Elements returns an operand's Data as elements of a type of the right size.
//
//go:noinline
func Elements[T any](o *Operand) []T { return raw.As[T](o.Data) }

// Access says what a vertex does with a connection.
type Access uint8

const (
	// Read leaves the elements as they are.
	Read Access = 1 << iota
	// Write alone means that the vertex sets every element, and reads none before it has.
	Write
)

// Layout is what a vertex requires of an operand's strides. Where the view does
// not meet it, or lies on other tiles, the engine hands over a row-major copy.
type Layout uint8

const (
	// Dense is row-major without gaps.
	Dense Layout = iota
	// Rows has stride 1 in the last dimension. The other strides may be anything, 0 included.
	Rows
	// AnyStrides accepts all strides, 0 included.
	AnyStrides
)

// Connection joins a view to a vertex. [In], [Out], [InOut] and [Scratch] make one.
type Connection struct {
	// Tensor is nil for an absent operand and for scratch memory.
	Tensor *Tensor
	// Origin is passed on to the vertex. [Graph.Spread] sets it to the index at
	// which Tensor starts in the tensor that it was cut from.
	Origin       []int
	ScratchBytes int
	Access       Access
	Layout       Layout
	// KeepsJournal is set by [Connection.Journaled].
	KeepsJournal bool

	whole bool
}

// In connects a view to be read. It may be nil.
func In(t *Tensor) Connection { return Connection{Tensor: t, Access: Read} }

// Out connects a view to be written whole. It may be nil.
func Out(t *Tensor) Connection { return Connection{Tensor: t, Access: Write} }

// InOut connects a view to be updated.
func InOut(t *Tensor) Connection { return Connection{Tensor: t, Access: Read | Write} }

// Scratch connects working memory, of arbitrary contents, that lasts while the vertex runs.
func Scratch(bytes int) Connection { return Connection{ScratchBytes: bytes} }

// Rows relaxes the layout to [Rows].
func (c Connection) Rows() Connection {
	c.Layout = Rows
	return c
}

// AnyStrides relaxes the layout to [AnyStrides].
func (c Connection) AnyStrides() Connection {
	c.Layout = AnyStrides
	return c
}

// Whole has [Graph.Spread] give every vertex all of the view.
func (c Connection) Whole() Connection {
	c.whole = true
	return c
}

// Journaled promises that the vertex passes whatever it is about to overwrite
// to the operand's Journal, if it has one. Otherwise the engine saves all of a
// persistent operand, however little of it changes.
func (c Connection) Journaled() Connection {
	c.KeepsJournal = true
	return c
}

// Vertex is a codelet with its connections, on a tile.
type Vertex struct {
	Tile        int
	Codelet     Codelet
	Connections []Connection
}
