package lengths

import (
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/dynamic"
)

// Lowerer is what the Lowerer of a model's own node offers beyond that of package opx.
type Lowerer interface {
	// TrueInfos describes the inputs and outputs in lines. Those of the Context are padded.
	TrueInfos() (in, out []*ir.Info)
	// X returns the operand, which is one int32.
	X() *tile.Tensor
	// Numbers returns a tensor of lines at x. The Opx must not write it, but may make it an output.
	Numbers(dtype tensor.DType, shape []int, lines ...ir.Dim) *tile.Tensor
	// Room returns a tensor in an output's shape that has an input in its corner and may be written, if that takes no
	// more copying than to read the input. Otherwise it returns nil. isState says that the input is a State's own.
	Room(input, output int) (room *tile.Tensor, isState bool)
}

// A Node is one that is being grown, with its true sizes. Where nothing is padded they are those of its Context.
type Node struct {
	*opx.Context
	TrueIn, TrueOut []*ir.Info
	// lowerer is nil for an applied op.
	lowerer Lowerer
}

// NodeOf finds the true sizes.
func NodeOf(c *opx.Context) Node {
	n := Node{Context: c, TrueIn: c.InInfo, TrueOut: c.OutInfo}
	if n.lowerer, _ = c.Lowerer.(Lowerer); n.lowerer != nil {
		n.TrueIn, n.TrueOut = n.lowerer.TrueInfos()
	}
	return n
}

// X returns the operand. The node must be one of a padded program.
func (n Node) X() *tile.Tensor { return n.lowerer.X() }

// Sizes returns a vector of true sizes.
func (n Node) Sizes(dtype tensor.DType, sizes ...ir.Dim) *tile.Tensor {
	if known := ir.WithElements(dtype, ir.Dims(len(sizes)), sizes).Const; known != nil {
		return n.Constant(known)
	}
	return n.lowerer.Numbers(dtype, []int{len(sizes)}, sizes...)
}

// Length is Sizes for one of int32, or nil if it is not padded.
func (n Node) Length(size ir.Dim) *tile.Tensor {
	if !Varies(size) {
		return nil
	}
	return n.Sizes(tensor.Int32, size)
}

// Extend returns a tensor for an output, with an input, which may be omitted, in its corner. The rest is for the caller to write.
func (n Node) Extend(input, output int) (room *tile.Tensor, isState bool) {
	if n.HasIn(input) && n.lowerer != nil {
		if room, isState = n.lowerer.Room(input, output); room != nil {
			return room, isState
		}
	}
	shape := n.OutShape(output)
	room = n.Graph.Linear("extended", n.OutType(output), shape...)
	if n.HasIn(input) && !n.InInfo[input].Shape.Len().Is(0) {
		n.Graph.Copy(Corner(room, n.InShape(input)), n.In(input))
	}
	return room, false
}

// Put writes part over t, from a true position along an axis on.
func (n Node) Put(t *tile.Tensor, axis int, position ir.Dim, part *tile.Tensor) {
	if begin, fixed := position.Int(); fixed {
		n.Graph.Copy(t.Slice(axis, begin, begin+part.Dim(axis)), part)
	} else {
		n.Must(t, dynamic.Update(n.Graph, t, n.Length(position), part, []int{axis}))
	}
}

// Corner returns the leading box of t.
func Corner(t *tile.Tensor, shape []int) *tile.Tensor { return t.Box(make([]int, len(shape)), shape) }
