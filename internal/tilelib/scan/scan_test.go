package scan

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// On these tiles a line of 3001 is scanned in chunks, and so are the chunks' totals.
func smallTiles() tile.Target {
	target := tiletest.Device(61)
	target.TileBytes = 8 << 10
	return target
}

func TestLongLinesAgreeWithALoop(t *testing.T) {
	const length, lines = 3001, 2
	numbers := make([]int64, length*lines)
	for i := range numbers {
		numbers[i] = int64(i*i%19*2 - 7)
	}
	x, err := tensor.New(numbers, length, lines)
	require.NoError(t, err)
	for variant := range 8 {
		s, want := Scan{variant&1 != 0, variant&2 != 0, variant&4 != 0}, make([]int64, len(numbers))
		for line := range lines {
			sum, product := int64(0), int64(1)
			for step := range length {
				i := step*lines + line
				if s.Reverse {
					i = (length-1-step)*lines + line
				}
				results := map[Scan]int64{{}: sum + numbers[i], {Exclusive: true}: sum, {Product: true}: product * numbers[i], {Product: true, Exclusive: true}: product}
				want[i], sum, product = results[Scan{Product: s.Product, Exclusive: s.Exclusive}], sum+numbers[i], product*numbers[i]
			}
		}
		g := tile.NewGraph(smallTiles())
		g.Store(s.Along(g, tiletest.Input(g, x), 0))
		require.Equal(t, want, tiletest.Run(t, g, x)[0].Int64s(), "%+v", s)
	}
}

func TestColumnsOnTheHostAgreeWithLines(t *testing.T) {
	for k, shape := range [][]int{{1, 1, 16}, {3, 9, 21}, {1, 40, 700}, {2, 2, 4200}, {2, 4200, 1}} {
		numbers := make([]float64, shape[0]*shape[1]*shape[2])
		for i := range numbers {
			numbers[i] = float64(i*i%7%3 + 1)
		}
		for variant := range 8 {
			dtype := []tensor.DType{tensor.Float32, tensor.Uint32, tensor.Int64, tensor.Float64, tensor.Uint64}[(k+variant)%5]
			x, err := tensor.FromFloat64s(dtype, numbers, shape...)
			require.NoError(t, err)
			run := func(target tile.Target) []byte {
				g := tile.NewGraph(target)
				g.Store(Scan{variant&1 != 0, variant&2 != 0, variant&4 != 0}.Along(g, tiletest.Input(g, x), 1))
				return tiletest.Run(t, g, x)[0].Bytes()
			}
			require.Equal(t, run(tiletest.Device(7)), run(tile.Host(4)), "variant %d of %v", variant, x)
		}
	}
}

func TestPositionsOfALongMask(t *testing.T) {
	mask := make([]bool, 2500)
	var want []int64
	for i := range mask {
		if mask[i] = i*i%7 == 2; mask[i] {
			want = append(want, int64(i))
		}
	}
	g := tile.NewGraph(smallTiles())
	positions, count := Positions(g, tiletest.Input(g, tensor.Vector(mask...)))
	g.Store(positions.Slice(0, 0, len(want)+1))
	g.Store(count)
	got := tiletest.Run(t, g, tensor.Vector(mask...))
	require.Equal(t, append(want, int64(len(mask))), got[0].Int64s())
	require.Equal(t, []int64{int64(len(want))}, got[1].Int64s())
}
