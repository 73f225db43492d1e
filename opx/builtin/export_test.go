package builtin

import (
	"github.com/inlay/inlay/internal/tilelib/attention"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tile"
)

// Attend lets tests pose problems that no one operator does.
func Attend(g *tile.Graph, p attention.Problem, options opx.Options) *tile.Tensor {
	return formula{&opx.Context{Graph: g, Node: &ir.Node{}, Options: &options}}.attend(p)
}
