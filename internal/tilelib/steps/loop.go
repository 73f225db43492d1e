package steps

import (
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Loop is a counted loop that reads or writes one position of some tensors in each iteration.
//
// On a simulated target, a long and narrow tensor lies on many tiles, and every one of them would
// take part in every access. So a long loop runs in blocks of iterations, which work on short
// buffers. Plain copies between the blocks fill and empty those.
type Loop struct {
	graph   *tile.Graph
	counter *Counter
	tapes   []*Tape
}

// Tape is a tensor with a position along one axis for each iteration.
type Tape struct {
	graph            *tile.Graph
	axis             int
	reverse, written bool
	// buffer is what the iterations access, at the position of counter. Without blocks it holds the whole.
	whole, buffer *tile.Tensor
	counter       *Counter
}

// NewLoop adds the step that starts the count.
func NewLoop(g *tile.Graph) *Loop { return &Loop{graph: g, counter: NewCounter(g)} }

// Counter returns the number of iterations done, an int64 scalar.
func (l *Loop) Counter() *tile.Tensor { return l.counter.Value() }

// Input returns a tape that reads t along its first axis.
func (l *Loop) Input(t *tile.Tensor, reverse bool) *Tape {
	return l.add(&Tape{whole: t, reverse: reverse})
}

// Output returns a tape that writes a new tensor along an axis.
func (l *Loop) Output(dtype tensor.DType, shape []int, axis int, reverse bool) *Tape {
	return l.add(&Tape{whole: NewStack(l.graph, dtype, shape, axis), axis: axis, reverse: reverse, written: true})
}

func (l *Loop) add(t *Tape) *Tape {
	t.graph, l.tapes = l.graph, append(l.tapes, t)
	return t
}

// While adds a loop that has no tapes. See [tile.Graph.While].
func (l *Loop) While(test func() *tile.Tensor, body func()) {
	l.graph.While(test, func() {
		body()
		l.counter.Advance()
	})
}

// Repeat adds as many iterations as the tapes have positions. It calls body at most once.
func (l *Loop) Repeat(trips int, body func()) {
	if trips == 0 {
		return
	}
	block := trips
	var long []*Tape
	for _, t := range l.tapes {
		if most := t.longestBuffer(); most < trips {
			block, long = min(block, most), append(long, t)
			continue
		}
		t.buffer, t.counter = t.whole, l.counter
		if !t.written {
			t.buffer = Readable(l.graph, t.whole)
		}
	}
	iteration := func() {
		body()
		l.counter.Advance()
	}
	if long == nil {
		l.graph.Repeat(trips, iteration)
	} else {
		l.repeatInBlocks(trips, block, long, iteration)
	}
}

func (l *Loop) repeatInBlocks(trips, block int, tapes []*Tape, iteration func()) {
	g, inBlock := l.graph, NewCounter(l.graph)
	for _, t := range tapes {
		shape := slices.Clone(t.whole.Shape())
		shape[t.axis] = block
		t.buffer, t.counter = NewStack(g, t.whole.DType(), shape, t.axis), inBlock
	}
	call := g.Function(func() {
		iteration()
		inBlock.Advance()
	})
	for i := range intmath.CeilDiv(trips, block) {
		done := i * block
		count := min(block, trips-done)
		for _, t := range tapes {
			if !t.written {
				g.Copy(t.stretch(t.buffer, 0, count), t.stretch(t.whole, done, count))
			}
		}
		g.Repeat(count, func() { g.Add(call) })
		for _, t := range tapes {
			if t.written {
				g.Copy(t.stretch(t.whole, done, count), t.stretch(t.buffer, 0, count))
			}
		}
		inBlock.reset()
		g.Tick(len(tapes) * g.Target().Tiles)
	}
}

// longestBuffer returns how many positions [NewStack] can lay out without cutting the axis among tiles.
// It returns them all where blocks gain nothing: a wide layer is on most tiles in any case.
func (t *Tape) longestBuffer() int {
	const tileFraction = 8 // as in package dynamic
	target, length := t.graph.Target(), t.whole.Dim(t.axis)
	if target.IsHost() {
		return length
	}
	layerBytes := t.whole.Len() / length * t.whole.DType().Size()
	words := intmath.CeilDiv(layerBytes, target.ExchangeBytes)
	fits := float64(layerBytes)*float64(length) <= float64(target.Tiles)*float64(target.TileBytes)
	if words == 0 || 2*words > split.TilesOf(t.graph).Count || !fits {
		return length
	}
	// A tile holds a word or an element of each layer, or two where they do not divide evenly.
	share := 2 * max(target.ExchangeBytes, t.whole.DType().Size())
	return max(min(target.TileBytes/layerBytes, target.TileBytes/tileFraction/share), 1)
}

// stretch returns the positions of so many iterations, after some that are done, in the whole or the buffer.
func (t *Tape) stretch(of *tile.Tensor, done, count int) *tile.Tensor {
	if t.reverse {
		done = of.Dim(t.axis) - done - count
	}
	return of.Slice(t.axis, done, done+count)
}

// Whole returns the tensor, which is complete once the loop has ended.
func (t *Tape) Whole() *tile.Tensor { return t.whole }

func (t *Tape) position() *tile.Tensor { return t.counter.Position(t.buffer.Dim(t.axis), t.reverse) }

// Read returns a copy of the current position, without the axis.
func (t *Tape) Read() *tile.Tensor { return Read(t.graph, t.buffer, t.position()) }

// Write sets the current position to a layer that lacks the axis.
func (t *Tape) Write(layer *tile.Tensor) { Write(t.graph, t.buffer, t.axis, t.position(), layer) }
