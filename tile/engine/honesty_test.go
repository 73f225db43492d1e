package engine

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// transposingProgram doubles a matrix column by column, though it is stored by rows, and then rotates the rows.
func transposingProgram(t *testing.T, visit func(operands []tile.Operand)) (*Executable, *tensor.Tensor) {
	const n = 28
	target := tile.IPU2()
	target.Tiles, target.Threads = 7, 1
	g := tile.NewGraph(target)
	x, y := g.Linear("x", tensor.Float32, n, n), g.Linear("y", tensor.Float32, n, n)
	g.Load(x)
	g.Spread(tile.Work{Name: "double", CyclesPerItem: 100, Run: func(o []tile.Operand) error {
		visit(o)
		for i, v := range tile.Elements[float32](&o[1]) {
			tile.Elements[float32](&o[0])[i] = 2 * v
		}
		return nil
	}}, 1, tile.Out(y.Transpose(1, 0)), tile.In(x.Transpose(1, 0)))
	g.Store(g.Contiguous(tile.Concat(0, y.Slice(0, 9, n), y.Slice(0, 0, 9))))
	e, err := Compile(t.Context(), g)
	require.NoError(t, err)
	values := make([]float32, n*n)
	for i := range values {
		values[i] = float32(i + 1)
	}
	input, err := tensor.New(values, n, n)
	require.NoError(t, err)
	return e, input
}

func begin(t *testing.T, e *Executable, profile *Profile) *Run {
	device, err := New(e.target)
	require.NoError(t, err)
	t.Cleanup(device.Close)
	return device.Begin(t.Context(), RunOptions{Profile: profile})
}

func TestAnswerNeedsEveryExchange(t *testing.T) {
	e, input := transposingProgram(t, func([]tile.Operand) {})
	answer := func(program sequence) []float64 {
		variant := *e
		variant.program = program
		out, err := begin(t, e, nil).Execute(&variant, []*tensor.Tensor{input})
		require.NoError(t, err)
		return out[0].Float64s()
	}
	right, exchanges := answer(e.program), 0
	require.Equal(t, []float64{506, 508, 510}, right[:3])
	for i, s := range e.program {
		if s.(*leaf).cost.Kind == Exchange {
			exchanges++
			require.False(t, slices.Equal(right, answer(slices.Delete(slices.Clone(e.program), i, i+1))), "step %d does nothing", i)
		}
	}
	require.Equal(t, 3, exchanges)
}

func TestVerticesSeeOnlyTheirOwnTile(t *testing.T) {
	var run *Run
	next := 0
	e, input := transposingProgram(t, func(operands []tile.Operand) {
		for _, o := range operands {
			require.Equal(t, len(o.Data), cap(o.Data))
			owned := false
			for i := range run.arena[next] {
				owned = owned || &run.arena[next][i] == &o.Data[0]
			}
			require.True(t, owned, "an operand of tile %d lies elsewhere", next)
		}
		next++
	})
	run = begin(t, e, nil)
	_, err := run.Execute(e, []*tensor.Tensor{input})
	require.NoError(t, err)
	require.Equal(t, 7, next)
}

// Each tile is filled with its own number, so after an exchange the foreign bytes are those that crossed.
func TestProfileCountsTheBytesThatReallyMove(t *testing.T) {
	e, input := transposingProgram(t, func([]tile.Operand) {})
	profile := &Profile{}
	run := begin(t, e, profile)
	_, err := run.Execute(e, []*tensor.Tensor{input})
	require.NoError(t, err)
	for i, counted := range slices.Clone(profile.Steps) {
		if counted.Kind != Exchange {
			continue
		}
		for tile, memory := range run.arena {
			fill(memory, byte(tile))
		}
		require.NoError(t, e.program[i].execute(run))
		foreign := 0
		for tile, memory := range run.arena {
			foreign += len(slices.DeleteFunc(slices.Clone(memory), func(b byte) bool { return b == byte(tile) }))
		}
		require.Positive(t, foreign)
		require.EqualValues(t, foreign, counted.Bytes)
	}
}
