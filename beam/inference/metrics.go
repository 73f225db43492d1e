package inference

import "github.com/apache/beam/sdks/v2/go/pkg/beam"

const namespace = "inlay"

var (
	modelsOpened   = beam.NewCounter(namespace, "models_opened")
	recordsDone    = beam.NewCounter(namespace, "records")
	recordsFailed  = beam.NewCounter(namespace, "failed_records")
	batchesRun     = beam.NewCounter(namespace, "batches")
	batchesRetried = beam.NewCounter(namespace, "retried_batches")
	batchSizes     = beam.NewDistribution(namespace, "batch_size")
	batchLatencies = beam.NewDistribution(namespace, "batch_microseconds")
)
