package lowering

import (
	"github.com/inlay/inlay/internal/apart"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
)

// This file says which ops treat the rows of a batch apart. A row is an index of the first axis.
// An op does if, whenever its outputs and some inputs are cut there into any one number of
// equal pieces, each piece of the outputs is what the op makes of those pieces of the inputs.

// A role is what a piece of the outputs needs of one input.
type role = int

const (
	// inPieces is the matching piece, along the first axis.
	inPieces role = 0
	inWhole  role = apart.Whole
	asShape  role = apart.Shape
)

// rowRoles returns a role for each input of a node at concrete sizes, or nil unless it is known to
// treat rows apart. The caller refuses a node with more inputs than roles, or with none in pieces.
func rowRoles(op ir.Op, in []*ir.Info, out ir.Shape) []role {
	// A piece is a stretch of the elements in row-major order, whatever the shape.
	switch op.(type) {
	case *ops.Reshape:
		return []role{inPieces, asShape}
	case *ops.Flatten, *ops.Squeeze, *ops.Unsqueeze:
		return []role{inPieces, inWhole}
	}
	roles := apart.InLayers(op, in, out, 0)
	for _, axis := range roles {
		if axis > 0 {
			return nil
		}
	}
	return roles
}
