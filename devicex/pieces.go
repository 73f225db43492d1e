package devicex

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/batch"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// This file runs a batch in pieces: one for each micro-batch of each replica.

func (o *Options) pieces() int { return max(o.MicroBatches, 1) * o.Target.ReplicaCount() }

// mostMicroBatches is far more than it takes to keep a pipeline full.
const mostMicroBatches = 1 << 16

func (o *Options) checkPieces() error {
	switch {
	case o.MicroBatches < 0 || o.MicroBatches > mostMicroBatches:
		return errors.Errorf("the number of micro-batches must be from 1 to %d, not %d", mostMicroBatches, o.MicroBatches)
	case o.MicroBatches > 1 && o.Target.IsHost():
		return errors.New("the host has no pipeline for micro-batches: choose a simulated target")
	case o.PerReplica && o.MicroBatches > 1:
		return errors.New("a graph for one replica cannot run in micro-batches")
	case o.pieces() > 1 && len(o.Ties) > 0 && !o.PerReplica:
		return errors.New("a model with state can be sharded over chips, but cannot run in micro-batches or replicas")
	}
	return nil
}

// asReplicas describes inputs that come with a piece for each replica.
func asReplicas(inputs []*ir.Info) *batch.Split {
	split := &batch.Split{Inputs: inputs, InPieces: make([]bool, len(inputs))}
	for i, info := range inputs {
		if split.InPieces[i] = info.Rank() > 0; split.InPieces[i] {
			inputs[i] = ir.TensorInfo(info.DType, info.Shape[1:])
		}
	}
	return split
}

func (r *run) inPieces() ([]tensor.Value, error) {
	var err error
	if r.split, err = batch.Plan(r.ctx, r.graph, describe(r.inputs), r.options.pieces()); err != nil {
		return nil, err
	}
	if err := r.checkMemory(r.split.Bytes()); err != nil {
		return nil, err
	}
	r.inputs = slices.Clone(r.inputs)
	for i, v := range r.inputs {
		if r.split.InPieces[i] {
			r.inputs[i] = r.split.Cut(i, v.(*tensor.Tensor))
		}
	}
	first, err := r.first(r.inputs, nil)
	if err != nil {
		return nil, err
	}
	// The caller's tensors are for the joined outputs.
	buffer := r.buffer
	r.buffer = nil
	outputs, _, err := r.whole(first, nil)
	r.buffer = buffer
	for i := 0; i < len(outputs) && err == nil; i++ {
		source := first.Results[i]
		isInPieces := source.Stored || source.Constant == nil && r.split.InPieces[source.Slot]
		outputs[i] = r.split.Join(i, outputs[i].(*tensor.Tensor), isInPieces)
		if buffer != nil {
			outputs[i], err = r.copyOut(i, outputs[i])
		}
	}
	if err != nil {
		return nil, err
	}
	return outputs, nil
}
