package attention

import (
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Rotate turns pairs of each head's first elements by angles whose cosines and
// sines broadcast to [batch, tokens, pairs]. A pair is neighbours if interleaved,
// and else lies a number of pairs apart. The result has its heads inside its tokens in memory.
func Rotate(g *tile.Graph, x, cos, sin *tile.Tensor, interleaved bool) *tile.Tensor {
	x = x.Transpose(0, 2, 1, 3)
	out, width, pairs := g.Variable("rotated", tensor.Float32, x.Shape()...), x.Dim(3), cos.Dim(-1)
	forEachHead := func(t *tile.Tensor) tile.Connection {
		return tile.In(t.Unsqueeze(t.Rank()-1).Broadcast(x.Dim(0), x.Dim(1), x.Dim(2), pairs)).Rows()
	}
	cyclesPerFloat := 1.5
	if g.Target().IsHost() {
		cyclesPerFloat = 0.25
	}
	g.Spread(tile.Work{Name: "rotate", CyclesPerItem: cyclesPerFloat * float64(width), Run: func(o []tile.Operand) error {
		shape := o[0].Shape
		for i := range shape[0] * shape[1] {
			of := func(operand int) matrix { return rowsOf(&o[operand], i/shape[1], i%shape[1], 0) }
			turn := kernel.RotateArgs{Cos: of(2).row(0, pairs), Sin: of(3).row(0, pairs), Interleaved: interleaved}
			rotate(turn, of(0), of(1), shape[2:])
		}
		return nil
	}}, 3, tile.Out(out), tile.In(x).Rows(), forEachHead(cos), forEachHead(sin))
	return out.Transpose(0, 2, 1, 3)
}

// rotate turns a token's heads, of a shape [heads, width]. It copies the elements that no angle is for.
func rotate(turn kernel.RotateArgs, dst, src matrix, shape []int) {
	heads, width, turned := shape[0], shape[1], 2*len(turn.Cos)
	if turned > 0 {
		turn.Rows, turn.Dst, turn.DstStride, turn.Src, turn.SrcStride = heads, dst.data, dst.stride, src.data, src.stride
		kernel.Rotate(&turn)
	}
	for head := 0; head < heads && turned < width; head++ {
		copy(dst.row(head, width)[turned:], src.row(head, width)[turned:])
	}
}
