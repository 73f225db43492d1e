package attention

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Tokens are the new ones of a step, with the caches that they go into. All floats are float32.
type Tokens struct {
	Q, K, V *tile.Tensor
	// Cos and Sin, which may be nil, have a row for each position. Positions is int64 of [batch, tokens].
	Cos, Sin, Positions *tile.Tensor
	Interleaved         bool

	KeyCache, ValueCache *tile.Tensor
	// Begin has an int32 for each sample: where its first token goes.
	Begin *tile.Tensor
	// Sizes is two int64: the true length of the caches before, and after. Entries beyond a sample's tokens become
	// zeros, unless KeepsOld is set and they were there before.
	Sizes    *tile.Tensor
	KeepsOld bool
}

// The operands of Append's vertex.
const (
	appendRotated = iota
	appendQueries
	appendKeys
	appendValues
	appendPositions
	appendCos
	appendSin
	appendKeyCache
	appendValueCache
	appendBegin
	appendSizes
)

// Append rotates the queries and keys, and writes the keys and values into the caches. It returns the queries.
// It is for the host, where each step of a decoder's layer costs more than its arithmetic.
func Append(g *tile.Graph, t Tokens) *tile.Tensor {
	byToken := func(x *tile.Tensor) *tile.Tensor { return x.Transpose(0, 2, 1, 3) }
	var rotated *tile.Tensor
	if t.Cos != nil {
		rotated = g.Variable("rotated", tensor.Float32, byToken(t.Q).Shape()...)
	}
	a := appender{tokens: t.Q.Dim(2), interleaved: t.Interleaved, keepsOld: t.KeepsOld}
	floats := (t.Q.Dim(1) + 2*t.K.Dim(1)) * t.Q.Dim(3)
	g.Spread(tile.Work{Name: "append tokens", CyclesPerItem: 0.5 * float64(floats), Run: a.run}, 2,
		tile.Out(rotated), tile.In(byToken(t.Q)).Rows(), tile.In(byToken(t.K)).Rows(), tile.In(byToken(t.V)).Rows(),
		tile.In(t.Positions), tile.In(t.Cos).Rows().Whole(), tile.In(t.Sin).Rows().Whole(),
		tile.InOut(t.KeyCache).Rows().Journaled().Whole(), tile.InOut(t.ValueCache).Rows().Journaled().Whole(),
		tile.In(t.Begin).Whole(), tile.In(t.Sizes).Whole())
	if rotated == nil {
		return t.Q
	}
	return byToken(rotated)
}

type appender struct {
	tokens                int
	interleaved, keepsOld bool
}

func (a appender) run(o []tile.Operand) error {
	shape, origin := o[appendKeys].Shape, o[appendKeys].Origin
	sizes := tile.Elements[int64](&o[appendSizes])
	before, after := int(sizes[0]), int(sizes[1])
	for i := range shape[0] * shape[1] {
		sample, token := i/shape[1], i%shape[1]
		entry := int(tile.Elements[int32](&o[appendBegin])[origin[0]+sample]) + origin[1] + token
		turn, err := a.angles(o, i)
		if err != nil {
			return err
		}
		if len(o[appendRotated].Data) > 0 {
			rotate(turn, rowsOf(&o[appendRotated], sample, token, 0), rowsOf(&o[appendQueries], sample, token, 0), o[appendQueries].Shape[2:])
		}
		for k := range 2 {
			cache := &o[appendKeyCache+k]
			rotate(turn, entryOf(cache, origin[0]+sample, entry, before), rowsOf(&o[appendKeys+k], sample, token, 0), o[appendKeys+k].Shape[2:])
			if origin[1]+token == a.tokens-1 {
				a.clearRest(cache, origin[0]+sample, entry+1, before, after)
			}
			turn = kernel.RotateArgs{}
		}
	}
	return nil
}

func (a appender) angles(o []tile.Operand, token int) (kernel.RotateArgs, error) {
	cos, sin := &o[appendCos], &o[appendSin]
	if cos.DType == tensor.Undefined {
		return kernel.RotateArgs{}, nil
	}
	position, rows := tile.Elements[int64](&o[appendPositions])[token], int64(cos.Shape[0])
	if position < -rows || position >= rows {
		return kernel.RotateArgs{}, errors.Errorf("position %d is out of range for the %d rows of cos_cache", position, rows)
	}
	row := func(table *tile.Operand) []float32 {
		return tile.Elements[float32](table)[int((position+rows)%rows)*table.Strides[0]:][:table.Shape[1]]
	}
	return kernel.RotateArgs{Cos: row(cos), Sin: row(sin), Interleaved: a.interleaved}, nil
}

// entryOf returns the heads of one entry of a cache, to be written. Only one that was there before need be journaled.
func entryOf(cache *tile.Operand, sample, entry, before int) matrix {
	heads := matrix{data: tile.Elements[float32](cache)[offsetOf(cache, sample, 0, entry):], stride: cache.Strides[1]}
	for head := 0; cache.Journal != nil && entry < before && head < cache.Shape[1]; head++ {
		cache.Journal.Save(raw.Bytes(heads.row(head, cache.Shape[3])))
	}
	return heads
}

func (a appender) clearRest(cache *tile.Operand, sample, from, before, after int) {
	if a.keepsOld {
		from = max(from, before)
	}
	for entry := from; entry < after; entry++ {
		heads := entryOf(cache, sample, entry, before)
		for head := range cache.Shape[1] {
			clear(heads.row(head, cache.Shape[3]))
		}
		cache.Tick(cache.Shape[1] * cache.Shape[3])
	}
}
