package conv_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/conv"
)

// These tests hold the model to published measurements, which docs/device.md lists.

// checkThroughput allows 35% either way, of the rate and of the time.
func checkThroughput(t *testing.T, target tile.Target, p conv.Params, dtype, partials tensor.DType, published float64) {
	const tolerance = 1.35
	p.InputType = dtype
	plan := mustPlan(t, target, p, conv.Options{Partials: partials})
	teraFLOPs := float64(plan.FLOPs()) * target.ClockHz / float64(cyclesOf(t, lower(t, target, plan))) / 1e12
	t.Logf("%.1f TFLOP/s against %.1f (%.2f) for %v", teraFLOPs, published, teraFLOPs/published, plan)
	assert.LessOrEqual(t, max(teraFLOPs/published, published/teraFLOPs), tolerance, "%v", plan)
}

func TestBowThroughput(t *testing.T) {
	for _, c := range []struct {
		m, n         int
		half, single float64
	}{
		{1024, 4, 6.2, 3.8}, {1024, 16, 20, 11}, {1024, 256, 90, 35}, {1024, 1024, 120, 44},
		{4096, 4, 19, 7.2}, {4096, 16, 62, 22}, {4096, 256, 175, 53}, {4096, 1024, 209, 56}, {4096, 4096, 230, 59},
	} {
		checkThroughput(t, tile.Bow(), dense(c.m, c.m, c.n), tensor.Float16, tensor.Float16, c.half)
		checkThroughput(t, tile.Bow(), dense(c.m, c.m, c.n), tensor.Float32, tensor.Float32, c.single)
	}
}

// No constant was fitted to these.
func TestHeldOutThroughput(t *testing.T) {
	checkThroughput(t, tile.IPU1(), dense(2048, 2048, 2048), tensor.Float32, tensor.Float32, 18.9)
	checkThroughput(t, tile.IPU1(), dense(2048, 2048, 2048), tensor.Float16, tensor.Float32, 58.9)
}

func TestMk1ConvolutionThroughput(t *testing.T) {
	for _, c := range []struct {
		layer     conv.Params
		published [3]float64
	}{
		{square(56, 1, 64, 64), [...]float64{11.9, 26.7, 36.8}},
		{square(56, 3, 64, 64), [...]float64{34.4, 54.3, 65.2}},
		{square(14, 3, 256, 256), [...]float64{26.5, 41.9, 47.9}},
		{square(7, 1, 512, 2048), [...]float64{21.4, 32.8, 42.7}},
	} {
		for i, batch := range [...]int{1, 4, 8} {
			c.layer.Batch = batch
			checkThroughput(t, tile.IPU1(), c.layer, tensor.Float16, tensor.Float32, c.published[i])
		}
	}
}
