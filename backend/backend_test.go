package backend_test

import (
	"bytes"
	"math"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	onnxgo "github.com/owulveryck/onnx-go"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/graph"
	gorgonia "gorgonia.org/tensor"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/backend"
	"github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/models"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

// A program is a model as a user of onnx-go holds it.
type program struct {
	*onnxgo.Model
	t       *testing.T
	backend *backend.Backend
	dumps   *bytes.Buffer
}

func load(t *testing.T, file []byte, options ...backend.Option) program {
	p := program{t: t, dumps: &bytes.Buffer{}}
	p.backend = backend.New(append(options, backend.WithSession(inlay.WithDump(p.dumps, "layout")))...)
	t.Cleanup(func() { require.NoError(t, p.backend.Close()) })
	p.Model = onnxgo.NewModel(p.backend)
	require.NoError(t, p.UnmarshalBinary(file))
	return p
}

func fileOf(t *testing.T, fill func(b *onnx.Builder)) []byte {
	b := onnx.NewBuilder()
	fill(b)
	file, err := b.Bytes()
	require.NoError(t, err)
	return file
}

func (p program) compilations() int { return strings.Count(p.dumps.String(), "# after layout") }

func (p program) run(inputs ...gorgonia.Tensor) []gorgonia.Tensor {
	for i, input := range inputs {
		require.NoError(p.t, p.SetInput(i, input))
	}
	require.NoError(p.t, p.backend.Run())
	outputs, err := p.GetOutputTensors()
	require.NoError(p.t, err)
	return outputs
}

func (p program) named(name string) onnxgo.DataCarrier {
	n, ok := p.GetNodeByName(name)
	require.True(p.t, ok)
	return n.(onnxgo.DataCarrier)
}

func dense[T any](data []T, shape ...int) *gorgonia.Dense {
	return gorgonia.New(gorgonia.WithShape(shape...), gorgonia.WithBacking(data))
}

func vector[T any](data ...T) *gorgonia.Dense { return dense(data, len(data)) }

// scaled is y = x * w, with w = 2.
func scaled(b *onnx.Builder) {
	b.NodeTo([]string{"y"}, "Mul", nil, b.Input("x", tensor.Float32, "n"), b.Initializer("w", tensor.Vector[float32](2)))
	b.Output("y", tensor.Float32, "n")
}

func TestNetworkRunsAgainAndAtOtherSizesWithoutCompiling(t *testing.T) {
	direct, err := inlay.OpenBytes(models.Digits)
	require.NoError(t, err)
	defer direct.Close()
	for _, target := range []inlay.Option{inlay.WithTarget("host"), inlay.WithTiles(7)} {
		p := load(t, models.Digits, backend.WithSession(target))
		var results []any
		for _, batch := range []int{1, 3, 1} {
			image := tensortest.Random(1, tensor.Float32, batch, 1, 16, 16)
			want, err := direct.Run(t.Context(), inlay.Values{"image": image})
			require.NoError(t, err)
			pixels, _ := tensor.Data[float32](image)
			got := p.run(dense(pixels, image.Shape()...))[0]
			require.Equal(t, gorgonia.Shape{batch, 10}, got.Shape())
			require.InDeltaSlice(t, want["probabilities"].(*tensor.Tensor).Float64s(), got.Data(), 1e-5)
			results = append(results, got.Data())
		}
		require.Equal(t, results[0], results[2])
		require.Equal(t, 1, p.compilations())
	}
}

func TestChangesAreNoticed(t *testing.T) {
	p, x := load(t, fileOf(t, scaled)), []float32{1, 2}
	first := p.run(vector(x...))[0]
	x[1] = 5
	require.Equal(t, []float32{2, 10}, p.run()[0].Data())
	require.Equal(t, []float32{2, 4}, first.Data())
	require.Equal(t, 1, p.compilations())

	require.NoError(t, p.named("w").SetTensor(vector[float32](3)))
	require.Equal(t, []float32{3, 15}, p.run()[0].Data())
	require.Equal(t, gorgonia.Shape{2, 1}, p.run(dense(x, 2, 1))[0].Shape())
	require.Equal(t, 3, p.compilations())
}

func TestInputsOfAnyLayoutAndExactType(t *testing.T) {
	transposed := dense([]float32{1, 2, 3, 4, 5, 6}, 2, 3)
	require.NoError(t, transposed.T())
	column, err := dense([]float32{1, 2, 3, 4, 5, 6}, 3, 2).Slice(nil, gorgonia.S(1))
	require.NoError(t, err)
	row, err := dense([]float32{1, 2, 3, 4, 5, 6}, 3, 2).Slice(gorgonia.S(1))
	require.NoError(t, err)
	p := load(t, fileOf(t, scaled))
	for _, c := range []struct {
		input gorgonia.Tensor
		want  []float32
	}{
		{transposed, []float32{2, 8, 4, 10, 6, 12}},
		{column, []float32{4, 8, 12}},
		{row, []float32{6, 8}},
		{gorgonia.New(gorgonia.WithShape(2, 2), gorgonia.AsFortran([]float32{1, 2, 3, 4})), []float32{2, 4, 6, 8}},
		{gorgonia.New(gorgonia.FromScalar(float32(4))), []float32{8}},
		{vector(1, -2), []float32{2, -4}},
		{vector(0.5), []float32{1}},
	} {
		require.Equal(t, c.want, p.run(c.input)[0].Data())
	}
	require.Equal(t, gorgonia.Shape{0, 3}, p.run(gorgonia.New(gorgonia.Of(gorgonia.Float32), gorgonia.WithShape(0, 3)))[0].Shape())
}

func TestPlaceholderFilledInPlace(t *testing.T) {
	p := load(t, fileOf(t, scaled))
	require.NoError(t, p.GetInputTensors()[0].Memset(float32(4)))
	require.Equal(t, []float32{8}, p.run()[0].Data())
}

func TestErrors(t *testing.T) {
	require.ErrorContains(t, backend.New().Run(), "no model")
	require.ErrorContains(t, backend.New(backend.WithOpset(-1)).Run(), "no opset -1")
	p := load(t, fileOf(t, scaled))
	require.ErrorContains(t, p.backend.Run(), `input "x": it has not been set`)
	require.ErrorContains(t, p.SetInput(0, nil), "is nil")
	require.ErrorContains(t, p.named("y").SetTensor(vector(1)), "the model computes it")
	for _, lossy := range []gorgonia.Tensor{vector(0.1), vector(1<<24 + 1), vector("1")} {
		require.NoError(t, p.SetInput(0, lossy))
		require.ErrorContains(t, p.backend.Run(), "does not convert without loss")
	}
	require.Error(t, onnxgo.NewModel(p.backend).UnmarshalBinary(fileOf(t, scaled)))
	require.NoError(t, p.backend.Close())
	require.ErrorIs(t, p.backend.Run(), inlay.ErrClosed)

	p = load(t, fileOf(t, func(b *onnx.Builder) {
		b.Output(b.Node("com.example.Unheard", nil, b.Input("x", tensor.Uint32, 1)), tensor.Float32)
	}))
	require.NoError(t, p.SetInput(0, vector[int32](-1)))
	require.ErrorContains(t, p.backend.Run(), "does not convert without loss")
	require.NoError(t, p.SetInput(0, vector[int32](1)))
	require.IsType(t, &onnxgo.ErrNotImplemented{}, p.backend.Run())
}

func TestOutputsThatAreReadAndInnerValues(t *testing.T) {
	p := load(t, fileOf(t, func(b *onnx.Builder) {
		x := b.Input("x", tensor.Float32, 2)
		b.NodeTo([]string{"inner"}, "Neg", nil, x)
		b.NodeTo([]string{"a"}, "Add", nil, "inner", "inner")
		b.NodeTo([]string{"b"}, "Mul", nil, "a", x)
		b.NodeTo([]string{"c"}, "Abs", nil, "b")
		for _, name := range []string{"a", "b", "c", "x"} {
			b.Output(name, tensor.Float32, 2)
		}
	}))
	for range 2 {
		for i, got := range p.run(vector[float32](1, 2)) {
			require.Equal(t, [][]float32{{-2, -4}, {-2, -8}, {2, 8}, {1, 2}}[i], got.Data())
		}
	}
	require.Equal(t, 2, p.compilations())
	// It is the value of the last run, not of the input as it is now.
	require.NoError(t, p.GetInputTensors()[0].Memset(float32(9)))
	require.Equal(t, []float32{-1, -2}, p.named("inner").GetTensor().Data())
}

func TestOmittedOperandsAndMadeUpInputs(t *testing.T) {
	p := load(t, fileOf(t, func(b *onnx.Builder) {
		b.NodeTo([]string{"top/input", ""}, "Dropout", nil, b.Input("x", tensor.Float32, 2))
		b.NodeTo([]string{"top"}, "Constant", onnx.Attributes{"value": tensor.Scalar[float32](3)})
		b.Output(b.Node("Clip", nil, "top/input", "", "top"), tensor.Float32, 2)
	}))
	require.Equal(t, []float32{-1, 3}, p.run(vector[float32](-1, 5))[0].Data())
}

func TestOpset(t *testing.T) {
	softmax := func(before func(b *onnx.Builder, x string) string) []byte {
		return fileOf(t, func(b *onnx.Builder) {
			b.Output(b.Node("Softmax", nil, before(b, b.Input("x", tensor.Float32, 1, 2, 2))), tensor.Float32, 1, 2, 2)
		})
	}
	plain := softmax(func(_ *onnx.Builder, x string) string { return x })
	newer := softmax(func(b *onnx.Builder, x string) string { return b.Node("HardSwish", nil, x) })
	for _, c := range []struct {
		program
		want float32
	}{{load(t, plain), 0.25}, {load(t, plain, backend.WithOpset(13)), 0.5}, {load(t, newer), 0.5}} {
		require.InDelta(t, c.want, c.run(dense(make([]float32, 4), 1, 2, 2))[0].Data().([]float32)[0], 1e-6)
	}

	older := load(t, fileOf(t, func(b *onnx.Builder) {
		b.Output(b.Node("Slice", onnx.Attributes{"starts": []int{1}, "ends": []int{math.MaxInt32}}, b.Input("x", tensor.Float32, 3)), tensor.Float32, 2)
	}))
	require.Equal(t, []float32{2, 3}, older.run(vector[float32](1, 2, 3))[0].Data())
}

func TestDomainIsRestored(t *testing.T) {
	p := load(t, fileOf(t, func(b *onnx.Builder) {
		sizes := onnx.Attributes{"axes": []int{0}, "sizes": []int{2}}
		b.Output(b.Node("ai.graphcore.DynamicZero", sizes, b.Input("x", tensor.Float32, 3), b.Input("at", tensor.Int64, 1)), tensor.Float32, 3)
	}))
	require.Equal(t, []float32{0, 0, 3}, p.run(vector[float32](1, 2, 3), vector(0))[0].Data())
}

func TestGraphCanBeWalked(t *testing.T) {
	b := load(t, fileOf(t, scaled)).backend
	x, y, w := b.Node(0), b.Node(1), b.Node(2)
	require.Equal(t, []graph.Node{x, y, w}, graph.NodesOf(b.Nodes()))
	require.Equal(t, []graph.Node{x, w}, graph.NodesOf(b.From(y.ID())))
	require.Equal(t, []graph.Node{y}, graph.NodesOf(b.To(w.ID())))
	require.True(t, b.HasEdgeBetween(x.ID(), y.ID()))
	require.False(t, b.HasEdgeFromTo(x.ID(), y.ID()))
	require.Nil(t, b.Node(3))
}

func TestThreadsEndWhenClosedOrCollected(t *testing.T) {
	const threads = 8
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(threads))
	for _, end := range []func(*backend.Backend){func(b *backend.Backend) { require.NoError(t, b.Close()) }, func(*backend.Backend) {}} {
		before := runtime.NumGoroutine()
		b := backend.New(backend.WithSession(inlay.WithThreads(threads)))
		model := onnxgo.NewModel(b)
		require.NoError(t, model.UnmarshalBinary(fileOf(t, scaled)))
		require.NoError(t, model.SetInput(0, vector(make([]float32, 1<<20)...)))
		require.NoError(t, b.Run())
		require.Greater(t, runtime.NumGoroutine(), before+threads/2)
		end(b)
		require.Eventually(t, func() bool {
			runtime.GC()
			return runtime.NumGoroutine() < before+threads/2
		}, 20*time.Second, 10*time.Millisecond)
	}
}

func TestNoOtherPackageLinksOnnxGoOrGorgonia(t *testing.T) {
	listing, err := exec.Command("go", "list", "-f", "{{.ImportPath}} {{.Deps}}", "../...").Output()
	require.NoError(t, err)
	linkers := map[string]bool{}
	for line := range strings.Lines(string(listing)) {
		name, dependencies, _ := strings.Cut(strings.TrimPrefix(line, "github.com/inlay/"), " ")
		linkers[name] = strings.Contains(dependencies, "onnx-go") || strings.Contains(dependencies, "gorgonia")
		require.Equal(t, name == "inlay/backend", linkers[name], name)
	}
	require.Contains(t, linkers, "inlay")
	require.Contains(t, linkers, "inlay/cmd/inlay")
}
