package main

import (
	"context"
	"encoding/json"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/inlay/inlay/embedding"
)

const failedLinesName = "failed_lines"

var failedLines = beam.NewCounter("embedcorpus", failedLinesName)

func init() {
	beam.RegisterFunction(formatVector)
	beam.RegisterFunction(formatFailure)
}

type vectorLine struct {
	ID     string    `json:"id"`
	Vector []float32 `json:"vector"`
}

type failureLine struct {
	ID    string `json:"id"`
	Error string `json:"error"`
}

func formatVector(id string, e embedding.Embedding) (string, error) {
	line, err := json.Marshal(vectorLine{id, e.Vector})
	return string(line), err
}

func formatFailure(ctx context.Context, id, message string) (string, error) {
	failedLines.Inc(ctx, 1)
	line, err := json.Marshal(failureLine{id, message})
	return string(line), err
}
