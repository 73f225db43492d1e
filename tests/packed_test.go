package tests

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/compare"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

const blockVocabulary, blockWidth, blockHidden = 700, 256, 200

// A blockFormat says how a model stores its blocks of codes.
type blockFormat struct {
	dtype                  tensor.DType
	bits, blockSize, level int
	hasZeros               bool
}

var blockFormats = []blockFormat{
	{tensor.Float32, 4, 32, 4, false}, {tensor.Float32, 4, 128, 4, true}, {tensor.Float32, 8, 16, 4, true},
	{tensor.Float32, 4, 64, 0, true}, {tensor.Float16, 8, 32, 1, false}, {tensor.Float16, 4, 64, 4, true}, {tensor.BFloat16, 8, 256, 4, false},
}

type blockModel struct {
	*onnx.Builder
	blockFormat
	random    *rand.Rand
	constants int
}

func newBlockModel(f blockFormat) *blockModel {
	return &blockModel{Builder: onnx.NewBuilder(), blockFormat: f, random: rand.New(rand.NewPCG(1, 2))}
}

func (m *blockModel) drawn(dtype tensor.DType, draw func() float64, shape ...int) string {
	m.constants++
	return m.Initializer(fmt.Sprint("c", m.constants), o.Tabulate(dtype, shape, func([]int) float64 { return draw() }))
}

// matrix returns codes, scales and zero points.
func (m *blockModel) matrix(k, n int) [3]string {
	anyByte := func() float64 { return float64(m.random.IntN(256)) }
	anyScale := func() float64 { return (m.random.Float64() - 0.5) / float64(int(2)<<m.bits) }
	blocks := (k + m.blockSize - 1) / m.blockSize
	matrix := [3]string{m.drawn(tensor.Uint8, anyByte, n, blocks, m.blockSize*m.bits/8), m.drawn(m.dtype, anyScale, n, blocks)}
	if m.hasZeros {
		matrix[2] = m.drawn(tensor.Uint8, anyByte, n, (blocks*m.bits+7)/8)
	}
	return matrix
}

func (m *blockModel) times(x string, matrix [3]string, k, n int, bias string) string {
	attributes := onnx.Attributes{"K": k, "N": n, "bits": m.bits, "block_size": m.blockSize, "accuracy_level": m.level}
	return m.Node("com.microsoft.MatMulNBits", attributes, x, matrix[0], matrix[1], matrix[2], "", bias)
}

func (m *blockModel) project(x string, k, n int) string { return m.times(x, m.matrix(k, n), k, n, "") }

// blockDecoder is a language model without attention, whose embeddings are tied to its last layer.
func blockDecoder(f blockFormat) *onnx.Builder {
	m := newBlockModel(f)
	do := func(op string, inputs ...string) string { return m.Node(op, nil, inputs...) }
	vector := func() string { return m.drawn(f.dtype, m.random.NormFloat64, blockWidth) }
	tied := m.matrix(blockWidth, blockVocabulary)
	table := do("Reshape", tied[0], m.Initializer("rows", o.I64(blockVocabulary, -1)))
	x := m.Node("com.microsoft.GatherBlockQuantized", onnx.Attributes{"bits": f.bits, "block_size": f.blockSize},
		table, m.Input("ids", tensor.Int32, "batch", "length"), tied[1], tied[2])
	output(m.Builder, "embedded", x)
	x = do("Add", x, do("Relu", m.times(x, m.matrix(blockWidth, blockWidth), blockWidth, blockWidth, vector())))
	x = do("Add", x, do("Add", m.project(x, blockWidth, blockWidth), vector()))
	gate := m.project(x, blockWidth, blockHidden)
	gated := do("Mul", do("Mul", gate, do("Sigmoid", gate)), m.project(x, blockWidth, blockHidden))
	x = do("Add", x, do("Mul", m.project(gated, blockHidden, blockWidth), vector()))
	x = do("Add", m.project(do("Tanh", x), blockWidth, blockWidth), x)
	output(m.Builder, "logits", m.times(x, tied, blockWidth, blockVocabulary, ""))
	return m.Builder
}

// someIds counts some of them from the end.
func someIds(batch, length int) inlay.Values {
	id := func(i []int) float64 { return float64((i[0]*311+i[1]*97)%(2*blockVocabulary) - blockVocabulary) }
	return inlay.Values{"ids": o.Tabulate(tensor.Int32, o.Dims(batch, length), id)}
}

func TestPackedProductsAreNearPlainOnes(t *testing.T) {
	for _, f := range blockFormats {
		packed, plain := open(t, blockDecoder(f), inlay.WithThreads(3)), open(t, blockDecoder(f), inlay.WithoutPasses("pack"))
		unfused := open(t, blockDecoder(f), inlay.WithThreads(1), inlay.WithoutPasses("fuse", "inplace"))
		for _, ids := range []inlay.Values{someIds(1, 1), someIds(1, 7), someIds(3, 50), someIds(1, 0)} {
			got, want := run(t, packed, ids), run(t, plain, ids)
			require.NoError(t, compare.Values(got["embedded"], want["embedded"], compare.Tolerance{}), f)
			require.NoError(t, compare.Values(got["logits"], want["logits"], compare.Tolerance{Absolute: 0.04, Scaled: true}), f)
			require.NoError(t, compare.Values(got["logits"], run(t, unfused, ids)["logits"], compare.Tolerance{Absolute: 0.01, Scaled: true}), f)
		}
	}
}

func TestLogitsDoNotDependOnTheOtherRows(t *testing.T) {
	s := open(t, blockDecoder(blockFormats[0]), inlay.WithThreads(3))
	logits := func(length int) []float64 {
		return run(t, s, someIds(1, length))["logits"].(*tensor.Tensor).Float64s()
	}
	all := logits(140)
	for _, length := range []int{1, 2, 9} {
		require.Equal(t, all[:length*blockVocabulary], logits(length))
	}
}

func TestOnlyAccuracyLevelFourRoundsActivations(t *testing.T) {
	f := blockFormats[0]
	floats := run(t, open(t, blockDecoder(f), inlay.WithoutPasses("pack")), someIds(1, 3))["logits"]
	requireClose(t, floats, run(t, open(t, blockDecoder(f), inlay.WithTiles(7)), someIds(1, 3))["logits"])
	for f.level = range 5 {
		got := run(t, open(t, blockDecoder(f)), someIds(1, 3))["logits"]
		if f.level < 4 {
			requireClose(t, floats, got, f.level)
		} else {
			require.Error(t, compare.Values(got, floats, compare.Tolerance{Absolute: 1e-3, Scaled: true}))
		}
	}
}

func TestPackedModelHasFewStepsAndOneTable(t *testing.T) {
	const weights = blockWidth * (blockVocabulary + 3*blockWidth + 3*blockHidden)
	p := profile(t, open(t, blockDecoder(blockFormats[0])), someIds(1, 1))
	products := 0
	for _, op := range p.Ops {
		if op.Type == "inlay.PackedMatMul" {
			products++
		}
	}
	require.Equal(t, 6, products, "the gate and its partner are one")
	require.InEpsilon(t, weights*(0.5+4.0/32), p.Memory[0].Weights, 0.1)
}

func TestTiedTableRefusesAnIdOutOfRange(t *testing.T) {
	s := open(t, blockDecoder(blockFormats[0]))
	for _, id := range []int32{blockVocabulary, -blockVocabulary - 1} {
		_, err := s.Run(t.Context(), inlay.Values{"ids": o.Shaped(o.Dims(1, 1), id)})
		require.ErrorContains(t, err, fmt.Sprintf("index %d is out of range for an axis of size %d", id, blockVocabulary))
	}
}

func TestWeightsOfTheWrongSizeAreRefusedBehindAReshape(t *testing.T) {
	const k, n = 32, 64
	for input, name := range []string{"B", "scales", "zero_points"} {
		for _, count := range []int{0, 16, 4096} {
			m := newBlockModel(blockFormats[3])
			matrix, dtype := m.matrix(k, n), tensor.Uint8
			if name == "scales" {
				dtype = m.dtype
			}
			matrix[input] = m.Node("Reshape", nil, m.drawn(dtype, m.random.Float64, count), m.Input("shape", tensor.Int64, 1))
			output(m.Builder, "y", m.times(m.Input("x", m.dtype, 1, k), matrix, k, n, ""))
			s, err := tryOpen(t, m.Builder)
			if err == nil {
				_, err = s.Run(t.Context(), inlay.Values{"x": o.Random(1, m.dtype, 1, k), "shape": o.I64(-1)})
			}
			require.ErrorContains(t, err, fmt.Sprintf("%s has shape [%d]", name, count))
		}
	}
}

func TestPackedGraphRunsOnASimulatedTarget(t *testing.T) {
	b, ids := blockDecoder(blockFormats[3]), someIds(2, 5)
	data, err := b.Bytes()
	require.NoError(t, err)
	model, err := onnx.FromBytes(data, onnx.Limits{})
	require.NoError(t, err)
	g, err := model.Graph(t.Context(), onnx.GraphOptions{})
	require.NoError(t, err)
	require.NoError(t, devicex.Rewrite(t.Context(), g, devicex.Options{Target: tile.Host(2)}))
	device, err := devicex.New(t.Context(), g, devicex.Options{Target: tiletest.Device(7)})
	require.NoError(t, err)
	defer device.Close()
	got, err := device.Run(t.Context(), []tensor.Value{ids["ids"]}, devicex.RunOptions{})
	require.NoError(t, err)
	requireClose(t, run(t, open(t, b), ids)["logits"], got[1])
}
