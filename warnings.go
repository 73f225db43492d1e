package inlay

import (
	"slices"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// warnOfIdlePartials tells of float16 partials that no product of the compiled graph uses.
func (s *settings) warnOfIdlePartials(g *ir.Graph) {
	if s.warn == nil || s.opx.Partials != tensor.Float16 || hasFloat16Product(g) {
		return
	}
	warning := "float16 partials have no effect, since the model has no float16 product"
	if !s.float16 {
		warning += "; --float16 (WithFloat16 in Go) converts a float32 model"
	}
	s.warn(warning)
}

func hasFloat16Product(g *ir.Graph) bool {
	return slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool {
		if nester, ok := n.Op.(ir.Nester); ok {
			return slices.ContainsFunc(nester.Bodies(), hasFloat16Product)
		}
		return forms.IsProduct(n.Op) && n.Inputs[0].Info.DType == tensor.Float16
	})
}
