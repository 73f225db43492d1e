package inlay

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/ir"
)

// OpenGraph opens a graph that a program builds from [ir] and package ops, as package train does. The inputs and
// outputs have the names of their values. build is given what the options come to. It may change that, and add ties.
// The options that name parts of a file's model, such as [WithOutputs] and [WithState], are refused.
func OpenGraph(build func(*devicex.Options) (*ir.Graph, error), options ...Option) (_ *Session, err error) {
	s := &Session{settings: newSettings(options), resources: newResources()}
	defer s.contain(&err)
	if o := &s.settings; len(o.outputs)+len(o.ties)+len(o.constants)+len(o.lastPositions) > 0 {
		return nil, errors.New("WithOutputs, WithState, WithConstant and WithLastPosition are for a model that is opened from a file")
	}
	if s.target, err = s.settings.resolve(); err != nil {
		return nil, err
	}
	chosen := s.deviceOptions()
	g, err := build(&chosen)
	if err != nil {
		return nil, err
	}
	if err := infer.CheckGraph(g); err != nil {
		return nil, err
	}
	s.target, s.settings.microBatches, s.settings.replicas = chosen.Target, chosen.MicroBatches, chosen.Target.Replicas
	s.inputs, s.outputs = portsOf(g.Inputs), portsOf(g.Outputs)
	s.outputNamed = positions(s.outputs)
	if s.usual, err = devicex.New(s.settings.ctx, g, chosen); err != nil {
		return nil, err
	}
	for _, tie := range chosen.Ties {
		s.settings.ties = append(s.settings.ties, [2]string{s.inputs[tie.Input].Name, s.outputs[tie.Output].Name})
	}
	if err := s.resolveTies(); err != nil {
		s.usual.Close()
		return nil, err
	}
	if chosen.PerReplica {
		s.declareReplicas()
	}
	return s.start(), nil
}

func portsOf(values []*ir.Value) []Port {
	ports := make([]Port, len(values))
	for i, v := range values {
		ports[i] = Port{v.Name, v.Info.Type()}
	}
	return ports
}

// declareReplicas gives the inputs that are not state a first dimension for the replicas.
func (s *Session) declareReplicas() {
	s.settings.replicas = 1 // a run's batch is not cut
	for i, p := range s.inputs {
		if s.tieOfInput[i] < 0 && p.Type.Ranked {
			s.inputs[i].Type = ir.TensorInfo(p.Type.DType, append(ir.Dims(s.target.ReplicaCount()), p.Type.Shape...))
		}
	}
}
