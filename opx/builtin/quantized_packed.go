package builtin

import (
	"bytes"
	"slices"

	"github.com/inlay/inlay/internal/tilelib/quantized"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// packedWeights is the constant weights of a byteProduct, in one of the forms of the host's kernels.
type packedWeights struct {
	dense     *quantized.Weights
	depthwise *quantized.DepthwiseWeights
	from      constantIdentity
	// zeros is the zero points that are part of depthwise weights.
	zeros []byte
}

// constantIdentity tells whether an input is the constant that it was at an earlier shape.
type constantIdentity struct {
	value *tensor.Tensor
	view  *tile.Tensor
}

func (a constantIdentity) equal(b constantIdentity) bool {
	return a.value == b.value && (a.view == b.view || a.view != nil && b.view != nil && a.view.Equal(b.view))
}

// contents returns the constant, or the matrix of which it is the transpose.
func (a constantIdentity) contents(g *tile.Graph, mayTranspose bool) (value *tensor.Tensor, transposed bool) {
	if a.value != nil {
		return a.value, false
	}
	view := a.view
	if transposed = mayTranspose && !view.IsContiguous(); transposed {
		view = view.Transpose(1, 0)
	}
	if !view.IsContiguous() {
		g.CheckMemory(view.Len())
	}
	value, _ = view.ConstantValue()
	return value, transposed
}

// multiplyPacked returns nil if the host's kernels cannot take the weights.
func (x *byteProduct) multiplyPacked(c *opx.Context, left *tile.Tensor, t byteTerms) *tile.Tensor {
	g, shape := c.Graph, c.OutShape(0)
	if !g.Target().IsHost() || !x.pack(c, left, t.RightZero) {
		return nil
	}
	asMatrix := func(t *tile.Tensor) *tile.Tensor { return g.Reshape(t, t.Len()/t.Dim(-1), t.Dim(-1)) }
	if t.Residual != nil {
		if x.conv != nil {
			t.Residual = t.Residual.MoveDim(1, len(shape)-1)
		}
		t.Residual = asMatrix(t.Residual)
	}
	switch {
	case x.conv == nil:
		return g.Reshape(x.packed.dense.Multiply(g, asMatrix(left), t), shape...)
	case x.packed.dense != nil:
		return quantized.AsImages(g, x.packed.dense.Convolve(g, left, x.window(c, left), t), shape[0], shape[2:])
	}
	return quantized.AsImages(g, x.packed.depthwise.Convolve(g, left, x.window(c, left), t), shape[0], shape[2:])
}

func (x *byteProduct) window(c *opx.Context, left *tile.Tensor) quantized.Window {
	return quantized.Window(x.conv.Resolve(left.Shape()[2:], c.InShape(x.weights)[2:]))
}

// pack packs the weights, unless that is done, and reports whether it could.
func (x *byteProduct) pack(c *opx.Context, left, zero *tile.Tensor) bool {
	g, shape := c.Graph, c.InShape(x.weights)
	depthwise := x.conv != nil && x.conv.Group > 1 && shape[1] == 1
	if slices.Contains(shape, 0) || x.conv == nil && len(shape) != 2 || depthwise && (shape[0] != x.conv.Group || zero != nil && !zero.IsConstant()) {
		return false
	}
	packed := packedWeights{from: constantIdentity{value: c.Const(x.weights)}}
	if packed.from.value == nil {
		if packed.from.view = c.In(x.weights); !packed.from.view.IsConstant() {
			return false
		}
	}
	if depthwise && zero != nil {
		zeros, _ := zero.ConstantValue()
		packed.zeros = zeros.Bytes()
	}
	if packed.from.equal(x.packed.from) && bytes.Equal(packed.zeros, x.packed.zeros) {
		return true
	}
	var err error
	switch weights, transposed := packed.from.contents(g, x.conv == nil); {
	case depthwise:
		packed.depthwise = quantized.PackDepthwise(g, weights, packed.zeros)
	case x.conv != nil:
		packed.dense, err = quantized.PackFilters(g, weights, left, x.window(c, left))
	default:
		packed.dense, err = quantized.PackMatrix(g, weights, transposed != x.transposed)
	}
	if err != nil {
		panic(err)
	}
	if packed.from.value != nil {
		c.Release(packed.from.value)
	}
	x.packed = packed
	return true
}
