package inlay

import (
	"maps"
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// This file serves the options that ask less of a model than its file offers: WithConstant and WithLastPosition.

func (s *Session) checkConstants() error {
	var ports []Port
	for _, p := range s.model.Inputs {
		ports = append(ports, Port{p.Name, p.Info})
	}
	for _, name := range slices.Sorted(maps.Keys(s.settings.constants)) {
		i, err := findPort(ports, "input", name, "to make constant")
		if err != nil {
			return err
		}
		value := s.settings.constants[name]
		if value == nil || !matches(value, ports[i].Type) {
			return &InputError{name, errors.Errorf("its constant is %v, but the model wants %v", value, ports[i].Type)}
		}
	}
	return nil
}

func (s *Session) declareLastPositions() {
	for i, p := range s.outputs {
		if rank := p.Type.Rank(); rank >= 2 && slices.Contains(s.settings.lastPositions, p.Name) {
			s.outputs[i].Type = ir.TensorInfo(p.Type.DType, infer.WithSize(p.Type.Shape, rank-2, ir.Int(1)))
		}
	}
}

// keepLastPositions slices the outputs. The passes then move each Slice ahead of the work that it spares.
func (s *Session) keepLastPositions(g *ir.Graph) error {
	for _, name := range s.settings.lastPositions {
		if _, err := findPort(s.outputs, "output", name, "to keep the last position of"); err != nil {
			return err
		}
		output := &g.Outputs[s.outputNamed[name]]
		inputs := []*ir.Value{*output}
		for _, bound := range []int64{-1, math.MaxInt64, -2} {
			inputs = append(inputs, g.Constant(name+".bound", tensor.Vector(bound)))
		}
		slice, err := g.NewNode(name+".last", &ops.Slice{}, inputs, name+".last")
		if err != nil {
			return errors.Errorf("output %q is %v, which has no axis of positions", name, (*output).Info)
		}
		g.Nodes, *output = append(g.Nodes, slice), slice.Outputs[0]
	}
	return nil
}
