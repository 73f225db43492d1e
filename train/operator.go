package train

import (
	"context"

	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/passes"
)

// Importing this package lets any Session run ONNX's Gradient operator.
func init() {
	backward.Differentiate = func(ctx context.Context, g *ir.Graph, inputs []*ir.Value) ([]*ir.Value, error) {
		return passes.Differentiate(ctx, g, passes.Derivative{For: inputs})
	}
}
