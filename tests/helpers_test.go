// Package tests holds the end-to-end tests, which use Inlay as a program would.
package tests

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/compare"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

func tryOpen(t testing.TB, b *onnx.Builder, options ...inlay.Option) (*inlay.Session, error) {
	t.Helper()
	data, err := b.Bytes()
	require.NoError(t, err)
	s, err := inlay.OpenBytes(data, options...)
	if err == nil {
		t.Cleanup(func() { require.NoError(t, s.Close()) })
	}
	return s, err
}

func open(t testing.TB, b *onnx.Builder, options ...inlay.Option) *inlay.Session {
	t.Helper()
	s, err := tryOpen(t, b, options...)
	require.NoError(t, err)
	return s
}

func run(t testing.TB, s *inlay.Session, inputs inlay.Values) inlay.Values {
	t.Helper()
	outputs, err := s.Run(t.Context(), inputs)
	require.NoError(t, err)
	return outputs
}

func profile(t testing.TB, s *inlay.Session, inputs inlay.Values) *inlay.Profile {
	t.Helper()
	p, err := s.Profile(t.Context(), inputs)
	require.NoError(t, err)
	return p
}

// output names a value, and makes it an output.
func output(b *onnx.Builder, name, value string) {
	b.NodeTo([]string{name}, "Identity", nil, value)
	b.OutputOf(name, nil)
}

func eachTarget(t *testing.T, test func(t *testing.T, target inlay.Option)) {
	t.Run("host", func(t *testing.T) { test(t, inlay.WithThreads(2)) })
	t.Run("7 tiles", func(t *testing.T) { test(t, inlay.WithTiles(7)) })
}

func requireClose(t testing.TB, want, got tensor.Value, context ...any) {
	t.Helper()
	require.NoError(t, compare.Values(got, want, compare.Tolerance{Relative: 1e-4, Absolute: 1e-5, Scaled: true}), context...)
}

func bytesAllocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}
