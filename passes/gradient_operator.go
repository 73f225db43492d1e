package passes

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/backward"
	"github.com/inlay/inlay/ir"
)

// expandGradient puts the nodes that work out one of ONNX's Gradients in its place.
func (e *editor) expandGradient(n *ir.Node, body *ir.Graph) error {
	if backward.Differentiate == nil {
		return errors.New(`this program lacks automatic differentiation: add import _ "github.com/inlay/inlay/train"`)
	}
	var xs []*ir.Value
	for i, gradient := range n.Outputs {
		if gradient != nil {
			xs = append(xs, body.Inputs[i])
		}
	}
	gradients, err := backward.Differentiate(e.Context, body, xs)
	if err != nil {
		return err
	}
	if err := e.giveGradients(body, xs, gradients); err != nil {
		return err
	}
	for i, gradient := range n.Outputs {
		if gradient == nil {
			body.Outputs = slices.Insert(body.Outputs, i, nil)
		}
	}
	e.inline(n, body, n.Inputs)
	return nil
}
