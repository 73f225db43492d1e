package report

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

const hostileName = `</script><img src=x onerror="document.title='taken'">` + "\x1b[2J"

// profileOf ends a model, whose input x has rows of 96, at a value.
func profileOf(t *testing.T, b *onnx.Builder, output string, rows int, options ...inlay.Option) *inlay.Profile {
	b.OutputOf(output, nil)
	data, err := b.Bytes()
	require.NoError(t, err)
	s, err := inlay.OpenBytes(data, options...)
	require.NoError(t, err)
	defer s.Close()
	p, err := s.Profile(t.Context(), inlay.Values{"x": o.Random(2, tensor.Float32, rows, 96)})
	require.NoError(t, err)
	return p
}

func newModel() (b *onnx.Builder, input string) {
	b = onnx.NewBuilder()
	return b, b.Input("x", tensor.Float32, "batch", 96)
}

func sampleProfile(t *testing.T, options ...inlay.Option) *inlay.Profile {
	b, x := newModel()
	b.NodeTo([]string{hostileName}, "MatMul", nil, b.Node("Softmax", nil, x), b.Initializer("w", o.Random(1, tensor.Float32, 96, 128)))
	return profileOf(t, b, b.Node("ReduceMax", nil, b.Node("Relu", nil, hostileName)), 64, options...)
}

func misfitProfile(t *testing.T) *inlay.Profile {
	return sampleProfile(t, inlay.WithTiles(12), inlay.WithTileBytes(12000))
}

func layersProfile(t *testing.T, layers, rows int, options ...inlay.Option) *inlay.Profile {
	b, x := newModel()
	for i := range layers {
		weights := b.Initializer(fmt.Sprint("w", i), o.Random(uint64(i), tensor.Float32, 96, 96))
		x = b.Node("Softmax", nil, b.Node("MatMul", nil, x, weights))
	}
	return profileOf(t, b, x, rows, options...)
}

// blocksProfile has attention and then a product with packed weights, on tiles that take them in steps.
func blocksProfile(t *testing.T) *inlay.Profile {
	const columns, blocks = 32, 3
	b, x := newModel()
	scores := b.Node("MatMul", nil, x, b.Initializer("keys", o.Random(1, tensor.Float32, 96, 128)))
	x = b.Node("MatMul", nil, b.Node("Softmax", nil, scores), b.Initializer("values", o.Random(2, tensor.Float32, 128, 96)))
	codes, scales := o.Random(3, tensor.Uint8, columns, blocks, 16), o.Random(4, tensor.Float32, columns*blocks)
	attributes := onnx.Attributes{"K": 96, "N": columns, "block_size": 32}
	x = b.Node("com.microsoft.MatMulNBits", attributes, x, b.Initializer("codes", codes), b.Initializer("scales", scales))
	return profileOf(t, b, x, 256, inlay.WithTiles(4), inlay.WithMemoryProportion(0.1))
}

func pipelineProfile(t *testing.T) *inlay.Profile {
	return layersProfile(t, 8, 24, inlay.WithTiles(12), inlay.WithChips(4), inlay.WithMicroBatches(6))
}

func toText(b *onnx.Builder, x string) string {
	const text = 8
	return b.Node("Cast", onnx.Attributes{"to": text}, x)
}

const firstWeights, secondWeights = 96 * 32, 32 * 2048

// segmentedProfile has two products, and between them two fallback operators.
func segmentedProfile(t *testing.T) *inlay.Profile {
	const float = 1
	b, x := newModel()
	x = b.Node("MatMul", nil, x, b.Initializer("first", o.Random(1, tensor.Float32, 96, firstWeights/96)))
	x = b.Node("Cast", onnx.Attributes{"to": float}, toText(b, x))
	x = b.Node("MatMul", nil, x, b.Initializer("second", o.Random(2, tensor.Float32, 32, secondWeights/32)))
	return profileOf(t, b, x, 2, inlay.WithTiles(12))
}

// taperingProfile needs more room in its first segment than in its last.
func taperingProfile(t *testing.T) *inlay.Profile {
	b, x := newModel()
	x = b.Node("ReduceMax", nil, b.Node("Softmax", nil, x))
	x = b.Node("Cast", onnx.Attributes{"to": 1}, toText(b, x))
	return profileOf(t, b, b.Node("Add", nil, x, b.Initializer("w", o.Random(1, tensor.Float32, 200))), 256, inlay.WithTiles(12))
}

// growingLoopProfile has a body that the host drives, since its tensor doubles each time.
func growingLoopProfile(t *testing.T) *inlay.Profile {
	b, x := newModel()
	body := b.Subgraph()
	body.Input("iteration", tensor.Int64)
	body.OutputOf(body.Node("Identity", nil, body.Input("going", tensor.Bool)), nil)
	rows := body.Input("rows", tensor.Float32, "n", 96)
	doubled := body.Node("Concat", onnx.Attributes{"axis": 0}, rows, rows)
	body.OutputOf(body.Node("MatMul", nil, doubled, b.Initializer("w", o.Random(1, tensor.Float32, 96, 96))), nil)
	x = b.Node("Loop", onnx.Attributes{"body": body}, b.Initializer("trips", tensor.Scalar[int64](3)), "", b.Node("Softmax", nil, x))
	return profileOf(t, b, b.Node("Softmax", nil, x), 4, inlay.WithTiles(12))
}

func fallbackProfile(t *testing.T) *inlay.Profile {
	b, x := newModel()
	return profileOf(t, b, toText(b, x), 4, inlay.WithTiles(12))
}

func simulatedSamples(t *testing.T) map[string]*inlay.Profile {
	return map[string]*inlay.Profile{
		"one chip":   sampleProfile(t, inlay.WithTiles(70)),
		"misfit":     misfitProfile(t),
		"sharded":    layersProfile(t, 6, 8, inlay.WithTiles(12), inlay.WithChips(3)),
		"pipelined":  pipelineProfile(t),
		"replicated": layersProfile(t, 4, 16, inlay.WithTiles(12), inlay.WithChips(2), inlay.WithMicroBatches(4), inlay.WithReplicas(2)),
		"segmented":  segmentedProfile(t),
		"tapering":   taperingProfile(t),
		"loop":       growingLoopProfile(t),
		"fallback":   fallbackProfile(t),
	}
}
