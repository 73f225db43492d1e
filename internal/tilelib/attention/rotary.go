package attention

import (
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
	step, apart := 1, pairs
	if interleaved {
		step, apart = 2, 1
	}
	g.Spread(tile.Work{Name: "rotate", CyclesPerItem: 1.5 * float64(width), Run: func(o []tile.Operand) error {
		shape := o[0].Shape
		for i := range shape[0] * shape[1] * shape[2] {
			batch, token, head := i/shape[2]/shape[1], i/shape[2]%shape[1], i%shape[2]
			y, x := rowsOf(&o[0], batch, token, head).data[:width], rowsOf(&o[1], batch, token, head).data[:width]
			sines := rowsOf(&o[3], batch, token, head).data[:pairs]
			for p, c := range rowsOf(&o[2], batch, token, head).data[:pairs] {
				a, b := x[p*step], x[p*step+apart]
				y[p*step], y[p*step+apart] = c*a-sines[p]*b, sines[p]*a+c*b
			}
			copy(y[2*pairs:], x[2*pairs:])
		}
		return nil
	}}, 3, tile.Out(out), tile.In(x).Rows(), forEachHead(cos), forEachHead(sin))
	return out.Transpose(0, 2, 1, 3)
}
