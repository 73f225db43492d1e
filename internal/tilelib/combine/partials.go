package combine

import (
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/tile"
)

// Partials returns a dense tensor like result on each of some tiles, and adds to
// a later compute set the vertices that OR them into result. So each element may
// be served by one tile, whatever its type, while the others leave it zero. If
// result is not yet mapped, it is mapped to the tiles that combine it.
func Partials(g *tile.Graph, set *tile.ComputeSet, result *tile.Tensor, tiles []int) []*tile.Tensor {
	all := g.Variable("partial", result.DType(), slices.Concat([]int{len(tiles)}, result.Shape())...)
	partials := make([]*tile.Tensor, len(tiles))
	for i, on := range tiles {
		partials[i] = all.Index(0, i)
		g.Map(partials[i], on)
	}
	// Every share receives from every tile, so among many tiles there are only as many as memory demands.
	const leastShareBytes, mostMessages, tileFraction = 16, 1 << 14, 12
	bytes := result.Len() * result.DType().Size()
	shares := max(mostMessages/len(tiles), intmath.CeilDiv(bytes*len(tiles), g.Target().TileBytes/tileFraction+1))
	shares = min(shares, len(tiles), bytes/leastShareBytes)
	unmapped, sources := result.TileOf() == tile.Unmapped, all.MoveDim(0, result.Rank())
	for i, box := range split.RoundUp.Cut(result.Shape(), shares).Boxes {
		share := result.Box(box.Begin, box.End)
		if unmapped {
			g.Map(share, tiles[i])
		}
		set.Add(tiles[i], union{}, tile.Out(share), tile.In(sources.Box(box.Begin, box.End).MoveDim(result.Rank(), 0)))
	}
	return partials
}

// union ORs the rows of its second operand into its first.
type union struct{}

func (union) Run(o []tile.Operand) error {
	dst := o[0].Data
	for rest := o[1].Data[copy(dst, o[1].Data):]; len(rest) > 0; rest = rest[len(dst):] {
		for i, b := range rest[:len(dst)] {
			dst[i] |= b
		}
	}
	return nil
}

func (union) Cycles(target *tile.Target, o []tile.Operand) int {
	return target.VertexCycles(intmath.CeilDiv(o[0].Len()*o[0].DType.Size(), target.VectorBytes), float64(o[1].Shape[0]))
}
