package batch

import (
	"context"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/ir"
)

// prove settles the outputs. So far it goes by their sizes alone.
func (s *Split) prove(ctx context.Context, g *ir.Graph, inputs []*ir.Info) error {
	whole, err := infer.Values(ctx, g, inputs)
	if err != nil {
		return err
	}
	piece, err := infer.Values(ctx, g, s.Inputs)
	if err != nil {
		return err
	}
	for _, v := range g.Outputs {
		out := output{piece: piece[v], place: place{axis: none}}
		for axis, size := range piece[v].Shape {
			if size.Differs(whole[v].Shape[axis]) {
				out.place = place{axis: axis, outer: 1}
			}
		}
		s.outputs = append(s.outputs, out)
	}
	return nil
}
