package inlay

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/lengths"
	"github.com/inlay/inlay/internal/suggest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

func portNamed(ports []Port, name string) int {
	return slices.IndexFunc(ports, func(p Port) bool { return p.Name == name })
}

func findPort(ports []Port, role, name, purpose string) (int, error) {
	if i := portNamed(ports, name); i >= 0 {
		return i, nil
	}
	return 0, errors.Errorf("the model has no %s %q %s%s", role, name, purpose, suggest.Among(name, portNames(ports)))
}

func (s *Session) resolveTies() error {
	s.tieOfInput = slices.Repeat([]int{-1}, len(s.inputs))
	for _, names := range s.settings.ties {
		input, err := findPort(s.inputs, "input", names[0], "to tie to state")
		if err != nil {
			return err
		}
		output, err := findPort(s.outputs, "output", names[1], "to tie to state")
		if err != nil {
			return err
		}
		if s.tieOfInput[input] >= 0 {
			return errors.Errorf("input %q is tied to two outputs", names[0])
		}
		if declared := s.inputs[input].Type; declared.Kind > ir.KindTensor || declared.DType == tensor.String {
			return errors.Errorf("input %q is %v, but state must be a tensor of numbers", names[0], declared)
		}
		s.tieOfInput[input] = len(s.ties)
		s.ties = append(s.ties, devicex.Tie{Input: input, Output: output})
	}
	return nil
}

// A tiedValue is what the graph says of the value that a tie carries.
type tiedValue struct {
	// shape is the declared one, with the sizes that inference adds for a cache.
	shape ir.Shape
	// axis is the one that grows, or -1.
	axis int
	// isKept says that runs leave the entries that it has as they are.
	isKept bool
}

func (s *Session) describeTies(g *ir.Graph) {
	for _, tie := range s.ties {
		input, output := g.Inputs[tie.Input], g.Outputs[tie.Output]
		v := tiedValue{shape: slices.Clone(s.inputs[tie.Input].Type.Shape), axis: -1, isKept: input == output}
		if axis, grows := lengths.Extends(output.Info, input.Info); grows {
			v.axis, v.isKept = axis, lengths.BeginsWith(output, input)
			for d, size := range output.Info.Shape {
				if !lengths.Varies(size) {
					v.shape[d] = size
				}
			}
		}
		s.tiedValues = append(s.tiedValues, v)
	}
}

// firstShape returns the shape that a tie starts with, if the inputs settle it. They are nil before the first run.
func (s *Session) firstShape(tie int, inputs Values) ([]int, bool) {
	declared := s.inputs[s.ties[tie].Input].Type
	if !declared.Ranked || declared.DType == tensor.Undefined {
		return nil, false
	}
	shape, open := make([]int, declared.Rank()), 0
	for axis, d := range s.tiedValues[tie].shape {
		if size, fixed := d.Int(); fixed {
			shape[axis] = size
			continue
		}
		port, at := s.givenAxis(d)
		if port == nil || axis == s.tiedValues[tie].axis {
			open++
			continue
		}
		given, _ := inputs[port.Name].(*tensor.Tensor)
		if given == nil || len(given.Shape()) <= at {
			return nil, false
		}
		shape[axis] = given.Shape()[at]
	}
	return shape, open <= 1
}

// givenAxis finds a named size among the inputs that a run is given. The port is nil if it is not there.
func (s *Session) givenAxis(size ir.Dim) (port *Port, axis int) {
	for i, p := range s.inputs {
		if axis := slices.IndexFunc(p.Type.Shape, size.Equal); axis >= 0 && s.tieOfInput[i] < 0 {
			return &s.inputs[i], axis
		}
	}
	return nil, 0
}
