package serve

import (
	"context"
	"slices"
	"time"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/batch"
	pb "github.com/inlay/inlay/serve/internal/inferencepb"
	"github.com/inlay/inlay/serve/internal/queue"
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
	job.Rows = max(batch.RowsOf(inputs), 1)
	// An input that the model has a default for was not seen to have a batch.
	if len(inputs) == len(v.tensors.inputs) && !slices.ContainsFunc(v.tensors.inputs, func(p port) bool { return inputs[p.name] == nil }) {
		job.Kind = batch.KindOf(inputs)
	}
	return job
}
