package builtin

import (
	"fmt"
	"math"
	"slices"

	"github.com/inlay/inlay/internal/tilelib/blocking"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile/conv"
)

// blockingDevice describes the simulated target to a library whose vertices multiply floats of a type.
// Their products cost what the planner of convolutions says of one tile.
func blockingDevice(c *opx.Context, operands tensor.DType) *blocking.Device {
	const usualProportion, leastProportion = 0.6, 1.0 / 16
	d := &blocking.Device{Graph: c.Graph, Operands: operands, Partials: tensor.Float32}
	if operands == tensor.Float16 && c.Options.Partials == tensor.Float16 {
		d.Partials = tensor.Float16
	}
	proportion := usualProportion
	if c.Options.MemoryProportion != nil {
		// Any less would save little, at the price of a far longer program.
		proportion = max(*c.Options.MemoryProportion, leastProportion)
	}
	one := *c.Graph.Target()
	d.Budget = int(proportion * float64(one.TileBytes))
	one.Tiles, one.TileBytes = 1, math.MaxInt32
	known := map[[3]int]int{}
	d.Product = func(rows, depth, columns int) int {
		sizes := [3]int{rows, depth, columns}
		if known[sizes] == 0 {
			params := conv.MatMulParams{InputType: operands, Left: []int{rows, depth}, Right: []int{depth, columns}}
			product, err := conv.NewMatMul(&one, params, conv.Options{Partials: d.Partials, Context: c.Graph.Budget().Context()})
			if err != nil {
				panic(err)
			}
			estimate := product.Plan().Estimate()
			known[sizes] = estimate.Steps * estimate.Step.Compute
		}
		return known[sizes]
	}
	return d
}

// noteNarrowCodes is for the first input of an operator that dequantises it.
func noteNarrowCodes(c *opx.Context) {
	if dtype := c.InType(0); dtype.Bits() < 8 {
		noteOnTiles(c, "each "+dtype.String()+" takes a byte of a tile, where a real device would pack them")
	}
}

// noteOnTiles has a simulated target's profile say where an operator is lowered otherwise than a real device would.
func noteOnTiles(c *opx.Context, note string) {
	scope := c.Graph.Scope()
	isSame := func(other fmt.Stringer) bool { return other == blocking.Note(note) }
	if !c.Graph.Target().IsHost() && !slices.ContainsFunc(scope.Notes, isSame) {
		scope.Notes = append(scope.Notes, blocking.Note(note))
	}
}
