// Package modeltest runs built models for tests, with every check turned on.
package modeltest

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/compare"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

// Open loads a built model, with the verifier on and memory poisoned. The test closes it.
func Open(t testing.TB, b *onnx.Builder, options devicex.Options) (*devicex.Devicex, error) {
	graph, err := load(t, b)
	if err != nil {
		return nil, err
	}
	options.Poison, options.Passes.Verify = true, true
	d, err := devicex.New(t.Context(), graph, options)
	if err == nil {
		t.Cleanup(d.Close)
	}
	return d, err
}

// Run runs a built model once, and requires that it leaves its inputs alone.
func Run(t testing.TB, b *onnx.Builder, options devicex.Options, inputs ...tensor.Value) ([]tensor.Value, error) {
	d, err := Open(t, b, options)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	return runLeavingInputs(t, d, inputs)
}

func runLeavingInputs(t testing.TB, d *devicex.Devicex, inputs []tensor.Value) ([]tensor.Value, error) {
	before := slices.Clone(inputs)
	for i, v := range inputs {
		if input, ok := v.(*tensor.Tensor); ok {
			before[i] = input.Clone()
		}
	}
	outputs, err := d.Run(t.Context(), inputs, devicex.RunOptions{})
	for i := range inputs {
		require.NoError(t, compare.Values(inputs[i], before[i], compare.Tolerance{}), "input %d was written", i)
	}
	return outputs, err
}
