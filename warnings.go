package inlay

import (
	"fmt"
	"slices"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// warnOfUnrealChip tells of a simulated chip that is larger than any that was made.
func (s *Session) warnOfUnrealChip() {
	real, _ := tile.TargetNamed(s.target.Name) // a Session's target has one of the names
	if s.settings.warn == nil || s.target.IsHost() || s.target.Tiles <= real.Tiles && s.target.TileBytes <= real.TileBytes {
		return
	}
	s.settings.warn(fmt.Sprintf("no such chip exists: a real %s has %d tiles of %d bytes; --chips (WithChips in Go) shards a model over several", real.Name, real.Tiles, real.TileBytes))
}

// warnOfIdlePartials tells of float16 partials that no product of the compiled graph uses.
func (s *settings) warnOfIdlePartials(g *ir.Graph) {
	if s.warn == nil || s.opx.Partials != tensor.Float16 || hasProduct(g, tensor.Float16) {
		return
	}
	warning := "float16 partials have no effect, since the model has no float16 product"
	if !s.float16 {
		warning += "; --float16 (WithFloat16 in Go) converts a float32 model"
	}
	s.warn(warning)
}

func hasProduct(g *ir.Graph, dtype tensor.DType) bool {
	return slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool {
		if nester, ok := n.Op.(ir.Nester); ok {
			return slices.ContainsFunc(nester.Bodies(), func(body *ir.Graph) bool { return hasProduct(body, dtype) })
		}
		return forms.IsProduct(n.Op) && n.Inputs[0].Info.DType == dtype
	})
}
