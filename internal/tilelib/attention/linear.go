package attention

import (
	"math"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/internal/tilelib/grid"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Recurrence is linear attention. For each token, a head's state S decays, gains
// the outer product of k and an update, and answers each query with Scale*qᵀS.
type Recurrence struct {
	// K and V may have fewer heads than Q, as in a [Problem].
	Q, K, V *tile.Tensor
	// State broadcasts to [batch, heads of K, width of K, width of V].
	State *tile.Tensor
	// Decay, which may be nil, broadcasts to K. It is the logarithm of a factor for each row of S.
	Decay *tile.Tensor
	// Beta, which may be nil, has a width of 1. It makes the update Beta*(v - Sᵀk), and not v.
	Beta  *tile.Tensor
	Scale float32
}

// stepsPerVertex is about how many simple operations it takes to add a vertex to a graph.
const stepsPerVertex = 1 << 10

// Linear returns the answers, shaped [batch, tokens, heads, width], and the last state.
func Linear(g *tile.Graph, r Recurrence) (out, state *tile.Tensor) {
	batch, heads, tokens, width, valueWidth := r.K.Dim(0), r.K.Dim(1), r.K.Dim(2), r.K.Dim(3), r.V.Dim(3)
	group := r.Q.Dim(1) / heads
	state = g.Linear("state", tensor.Float32, batch, heads, width, valueWidth)
	g.Copy(state, r.State.Broadcast(state.Shape()...))
	out = g.Linear("answers", tensor.Float32, batch, tokens, heads*group, valueWidth)
	byGroup := func(t *tile.Tensor) *tile.Tensor {
		return g.Reshape(t, batch, tokens, heads, group*t.Dim(3)).Transpose(0, 2, 1, 3)
	}
	answers, queries := byGroup(out), byGroup(r.Q.Transpose(0, 2, 1, 3))
	decay, beta := broadcastMask(r.Decay, r.K.Shape()...), broadcastMask(r.Beta, batch, heads, tokens, 1)

	// A tile takes a long sequence a stretch at a time.
	stretch, tokenBytes := tokens, intmath.CeilDiv(batch*heads, split.TilesOf(g).Count)*(group+2)*(width+valueWidth)*floatBytes
	for stretch > 1 && !grid.Fits(g.Target(), stretch*tokenBytes) {
		stretch = intmath.CeilDiv(stretch, 2)
	}
	stepCycles := float64(group+3) * float64(width*valueWidth*floatBytes) / float64(g.Target().VectorBytes)
	step := recurrenceStep{r.Scale, group, width, valueWidth}
	for first := 0; first < tokens; first += stretch {
		g.Tick(stepsPerVertex * min(batch*heads, split.TilesOf(g).Count))
		end := min(first+stretch, tokens)
		in := func(t *tile.Tensor) tile.Connection {
			if t == nil {
				return tile.In(nil)
			}
			return tile.In(t.Slice(2, first, end)).Rows()
		}
		g.Spread(tile.Work{Name: "linear attention", CyclesPerItem: float64(end-first) * stepCycles, Run: step.run}, 2,
			tile.Out(answers.Slice(2, first, end)).Rows(), tile.InOut(state), in(queries), in(r.K), in(r.V), in(decay), in(beta), tile.Scratch(valueWidth*floatBytes))
	}
	return out, state
}

type recurrenceStep struct {
	scale                    float32
	group, width, valueWidth int
}

func (s recurrenceStep) run(o []tile.Operand) error {
	shape, update := o[0].Shape, tile.Elements[float32](&o[7])
	for i := range shape[0] * shape[1] * shape[2] {
		batch, head, token := i/shape[2]/shape[1], i/shape[2]%shape[1], i%shape[2]
		at := func(operand int) []float32 { return rowsOf(&o[operand], batch, head, token).data }
		o[0].Tick((s.width + s.group) * (s.valueWidth + 1))
		state := rowsOf(&o[1], batch, head, 0).data
		s.advance(state, at(3)[:s.width], at(4)[:s.valueWidth], at(5), at(6), update)
		kernel.Gemm(&kernel.GemmArgs{M: s.group, N: s.valueWidth, K: s.width, A: at(2), LDA: s.width,
			B: state, LDB: s.valueWidth, PanelStride: kernel.Panel, C: at(0), LDC: s.valueWidth, Alpha: s.scale})
	}
	return nil
}

func (s recurrenceStep) advance(state, key, value, decay, beta, update []float32) {
	copy(update, value)
	for d, k := range key {
		row := state[d*len(value):][:len(value)]
		if decay != nil {
			kernel.Mul(row, row, []float32{float32(math.Exp(float64(decay[d])))})
		}
		if beta != nil {
			kernel.Axpy(update, row, -k)
		}
	}
	if beta != nil {
		kernel.Mul(update, update, beta[:1])
	}
	for d, k := range key {
		kernel.Axpy(state[d*len(value):][:len(value)], update, k)
	}
}
