package serve

import (
	"context"
	"slices"
	"time"

	"github.com/pkg/errors"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/batch"
	pb "github.com/inlay/inlay/serve/internal/inferencepb"
	"github.com/inlay/inlay/serve/internal/queue"
	"github.com/inlay/inlay/tensor"
)

// chooseBatching leaves batching off, with a warning, where it would change answers.
func (v *version) chooseBatching(ctx context.Context, chosen map[string]Batching, config *pb.ModelConfig) {
	batching, isNamed := chosen[v.name]
	switch {
	case v.tensors == nil:
		return
	case isNamed:
	case config == nil:
		batching = chosen[""]
	case config.DynamicBatching != nil:
		const longest = uint64(time.Hour / time.Microsecond)
		batching = Batching{int(config.MaxBatchSize), time.Duration(min(config.DynamicBatching.MaxQueueDelayMicroseconds, longest)) * time.Microsecond}
	}
	err := v.tensors.checkHasBatch()
	if err == nil {
		v.maxBatch = int(config.GetMaxBatchSize())
	}
	if batching.Rows < 2 {
		return
	}
	if err == nil {
		err = v.tensors.checkRowsApart(ctx)
	}
	if err == errUntested {
		v.log.Warn("requests will be batched as was asked, but " + err.Error())
	} else if err != nil {
		v.log.Warn("requests will not be batched", "reason", err.Error())
		return
	}
	v.batching, v.maxBatch = batching, batching.Rows
}

// jobFor lets a request share a batch with those whose tensors differ only in their first size.
func (v *version) jobFor(inputs inlay.Values) queue.Job[inlay.Values] {
	job := queue.Job[inlay.Values]{Input: inputs, Rows: 1}
	if v.maxBatch == 0 {
		return job
	}
	rows, isEven := rowsOf(inputs)
	if !isEven {
		return job
	}
	job.Rows = rows
	// An input that the model has a default for was not seen to have a batch.
	if rows > 0 && len(inputs) == len(v.tensors.inputs) && !slices.ContainsFunc(v.tensors.inputs, func(p port) bool { return inputs[p.name] == nil }) {
		job.Kind = describe(inputs, 1)
	}
	return job
}

// rowsOf returns the first size of the tensors, if all have the same.
func rowsOf(values inlay.Values) (rows int, isEven bool) {
	for _, value := range values {
		shape := value.(*tensor.Tensor).Shape()
		if len(shape) == 0 || isEven && shape[0] != rows {
			return 0, false
		}
		rows, isEven = shape[0], true
	}
	return rows, isEven
}

func join(requests []inlay.Values) inlay.Values {
	if len(requests) == 1 {
		return requests[0]
	}
	joined := inlay.Values{}
	for name := range requests[0] {
		parts := make([]*tensor.Tensor, len(requests))
		for i, request := range requests {
			parts[i] = request[name].(*tensor.Tensor)
		}
		joined[name] = batch.Concat(parts)
	}
	return joined
}

// split gives each request its rows of the outputs.
func split(outputs inlay.Values, requests []inlay.Values) ([]inlay.Values, error) {
	total, isEven := rowsOf(outputs)
	parts, first := make([]inlay.Values, len(requests)), 0
	for i, request := range requests {
		rows, _ := rowsOf(request)
		if first+rows > total {
			isEven = false
			break
		}
		parts[i] = inlay.Values{}
		for name, value := range outputs {
			parts[i][name] = batch.Rows(value.(*tensor.Tensor), first, rows)
		}
		first += rows
	}
	if !isEven || first != total {
		return nil, errors.Errorf("the outputs %s do not have a row for each row of the inputs", describe(outputs, 0))
	}
	return parts, nil
}
