package tests

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile/engine"
)

func chips(n int, more ...inlay.Option) []inlay.Option {
	return append([]inlay.Option{inlay.WithTiles(5), inlay.WithChips(n)}, more...)
}

func requireAllClose(t *testing.T, want, got inlay.Values, context any) {
	t.Helper()
	require.Len(t, got, len(want))
	for name := range want {
		requireClose(t, want[name], got[name], "%s of %v", name, context)
	}
}

// placeAtRandom has the nodes that follow move on from stage to stage. Stages may share a chip.
func placeAtRandom(random *rand.Rand, chips, stages int) func() onnx.Attributes {
	chipOf, stage := make([]int, stages), 0
	for i := range chipOf {
		chipOf[i] = random.IntN(chips)
	}
	return func() onnx.Attributes {
		stage = min(stage+random.IntN(5)/3, stages-1)
		return onnx.Attributes{"__ipu_number": chipOf[stage], "__pipeline_stage": stage}
	}
}

// stacked joins the values of several runs along the first axis.
func stacked(t *testing.T, runs []inlay.Values) inlay.Values {
	joined := inlay.Values{}
	for name, v := range runs[0] {
		var data []byte
		for _, values := range runs {
			data = append(data, values[name].(*tensor.Tensor).Bytes()...)
		}
		first := v.(*tensor.Tensor)
		var err error
		joined[name], err = tensor.FromBytes(first.DType(), data, with(first.Shape(), 0, len(runs)*first.Shape()[0])...)
		require.NoError(t, err)
	}
	return joined
}

func TestRandomGraphsGiveTheSameValuesOnSeveralChips(t *testing.T) {
	for seed := range uint64(*randomGraphs) {
		random := rand.New(rand.NewPCG(seed, 4))
		count, replicas, microBatches := 1+random.IntN(4), 1+random.IntN(3), 4+random.IntN(3)
		// These graphs fix their batch, so each micro-batch is a run of its own.
		plain := newRandomGraph(seed, nil)
		one := open(t, plain.Builder, inlay.WithTiles(5))
		inputs, outputs := make([]inlay.Values, 1+random.IntN(replicas*microBatches)), []inlay.Values{}
		for i := range inputs {
			inputs[i] = maps.Clone(plain.inputs)
			for name, v := range plain.inputs {
				if v := v.(*tensor.Tensor); v.DType().IsFloat() {
					inputs[i][name] = o.Random(random.Uint64(), v.DType(), v.Shape()...)
				}
			}
			outputs = append(outputs, run(t, one, inputs[i]))
		}
		anywhere := func() onnx.Attributes { return onnx.Attributes{"__ipu_number": random.IntN(count)} }
		for placing, place := range []func() onnx.Attributes{nil, placeAtRandom(random, count, 4), anywhere} {
			g, context := newRandomGraph(seed, place), fmt.Sprint("seed ", seed, ", placing ", placing)
			requireAllClose(t, outputs[0], run(t, open(t, g.Builder, chips(count)...), inputs[0]), context)
			few := min(replicas, len(inputs))
			replicated := open(t, g.Builder, chips(count, inlay.WithReplicas(replicas))...)
			requireAllClose(t, stacked(t, outputs[:few]), run(t, replicated, stacked(t, inputs[:few])), context)
			if placing < 2 {
				pipelined := open(t, g.Builder, chips(count, inlay.WithReplicas(replicas), inlay.WithMicroBatches(microBatches))...)
				requireAllClose(t, stacked(t, outputs), run(t, pipelined, stacked(t, inputs)), context)
			}
		}
	}
}

// layers is a chain of square products with an open batch. The last adds the input, which so crosses every cut.
func layers(count, width int, place func(layer int) onnx.Attributes) *onnx.Builder {
	b := onnx.NewBuilder()
	x := b.Input("x", tensor.Float32, "batch", width)
	y := x
	for i := range count {
		var attributes onnx.Attributes
		if place != nil {
			attributes = place(i)
		}
		product := fmt.Sprint("layer", i)
		b.NodeTo([]string{product}, "MatMul", attributes, y, b.Initializer(fmt.Sprint("w", i), o.Random(uint64(i), tensor.Float32, width, width)))
		y = b.Node("Tanh", nil, product)
	}
	output(b, "y", b.Node("Add", nil, y, x))
	return b
}

func onChips(numbers ...int) func(layer int) onnx.Attributes {
	return func(layer int) onnx.Attributes { return onnx.Attributes{"__ipu_number": numbers[layer]} }
}

func rows(batch, width int) inlay.Values {
	return inlay.Values{"x": o.Random(9, tensor.Float32, batch, width)}
}

func chipsOfProducts(p *inlay.Profile) (numbers []int) {
	for _, op := range p.Ops {
		if op.FLOPs > 0 {
			numbers = append(numbers, op.Chip)
		}
	}
	return numbers
}

func TestAnOpenBatchOfAnySizeIsCutAmongMicroBatchesAndReplicas(t *testing.T) {
	b := layers(6, 8, nil)
	one, many := open(t, b), open(t, b, chips(3, inlay.WithMicroBatches(4), inlay.WithReplicas(2))...)
	for _, batch := range []int{1, 5, 8, 19, 80} {
		want := run(t, one, rows(batch, 8))
		requireAllClose(t, want, run(t, many, rows(batch, 8)), batch)
		into := o.Ramp(tensor.Float32, batch, 8)
		require.NoError(t, many.RunInto(t.Context(), rows(batch, 8), inlay.Values{"y": into}))
		requireClose(t, want["y"], into, batch)
	}
}

func TestAutomaticShardingBalancesTheStagesAndPipelinesThem(t *testing.T) {
	const width, microBatches, rowsEach = 128, 16, 8
	b, inputs := layers(8, width, nil), rows(microBatches*rowsEach, width)
	one := profile(t, open(t, b, chips(1, inlay.WithMicroBatches(microBatches))...), inputs)
	four := profile(t, open(t, b, chips(4, inlay.WithMicroBatches(microBatches))...), inputs)
	require.Equal(t, []int{0, 0, 1, 1, 2, 2, 3, 3}, chipsOfProducts(four))
	require.Len(t, four.Chips, 4)
	require.Equal(t, microBatches*rowsEach, four.Items)
	require.Zero(t, one.LinkBytes)

	// Each of three cuts passes on a layer's output and the input, in every cycle of the pipeline.
	const cycles = microBatches + 3
	require.EqualValues(t, cycles*3*2*rowsEach*width*4, four.LinkBytes)
	slowest := slices.MaxFunc(four.Stages, func(a, b inlay.StageProfile) int { return int(a.Cycles - b.Cycles) })
	require.InEpsilon(t, cycles*(slowest.Cycles+four.HandoverCycles), four.Cycles, 0.02)
	require.Greater(t, four.ItemsPerSecond, 2.5*one.ItemsPerSecond)

	// Without a pipeline the chips take turns, and replicas share the batch.
	inputs = rows(rowsEach, width)
	alone, sharded := profile(t, open(t, b, chips(1)...), inputs), profile(t, open(t, b, chips(4)...), inputs)
	require.Greater(t, sharded.Cycles, alone.Cycles)
	replicated := profile(t, open(t, b, chips(1, inlay.WithReplicas(3))...), rows(3*rowsEach, width))
	require.InEpsilon(t, 3*alone.ItemsPerSecond, replicated.ItemsPerSecond, 1e-9)
	require.Len(t, replicated.Chips, 3)
}

// The first layers have many weights and little work, and the last the reverse.
func TestAutomaticShardingGivesUpBalanceToFit(t *testing.T) {
	const width = 256
	b := onnx.NewBuilder()
	y := b.Input("x", tensor.Float32, 1, width)
	for i := range 6 {
		y = b.Node("MatMul", nil, y, b.Initializer(fmt.Sprint("w", i), o.Random(uint64(i), tensor.Float32, width, width)))
	}
	y = b.Node("Expand", nil, y, b.Initializer("shape", o.I64(32, width)))
	for range 40 {
		y = b.Node("Softmax", nil, y)
	}
	output(b, "y", y)
	roomy := profile(t, open(t, b, chips(2)...), rows(1, width))
	require.Equal(t, []int{0, 0, 0, 0, 0, 0}, chipsOfProducts(roomy))
	tight := open(t, b, chips(2, inlay.WithTileBytes(roomy.MaxTileBytes*3/4))...)
	require.Contains(t, chipsOfProducts(profile(t, tight, rows(1, width))), 1)
	requireAllClose(t, run(t, open(t, b), rows(1, width)), run(t, tight, rows(1, width)), "tight")
}

func TestPlacementByAttributesAndByOption(t *testing.T) {
	b, inputs := layers(4, 8, onChips(0, 2, 2, 1)), rows(3, 8)
	want := run(t, open(t, b), inputs)
	for name, c := range map[string]struct {
		options []inlay.Option
		want    []int
	}{
		"the file's":  {chips(3), []int{0, 2, 2, 1}},
		"one chip":    {chips(1), []int{0, 0, 0, 0}},
		"automatic":   {chips(2, inlay.WithoutPasses("place")), []int{0, 0, 1, 1}},
		"by patterns": {chips(3, inlay.WithPlacement("*layer1*", 1), inlay.WithPlacement("*layer3*", 2)), []int{0, 1, 1, 2}},
	} {
		s := open(t, b, c.options...)
		require.Equal(t, c.want, chipsOfProducts(profile(t, s, inputs)), name)
		requireAllClose(t, want, run(t, s, inputs), name)
	}
}

func TestFusionStopsAtAChipsEdge(t *testing.T) {
	b := onnx.NewBuilder()
	y := b.Node("Neg", onnx.Attributes{"__ipu_number": 0}, b.Input("x", tensor.Float32, "batch", 8))
	output(b, "y", b.Node("Relu", onnx.Attributes{"__ipu_number": 1}, y))
	require.EqualValues(t, 3*8*4, profile(t, open(t, b, chips(2)...), rows(3, 8)).LinkBytes)
}

func TestBadPlacementsNameTheirCause(t *testing.T) {
	staged := func(pairs ...[2]int) func(int) onnx.Attributes {
		return func(i int) onnx.Attributes {
			return onnx.Attributes{"__ipu_number": pairs[i][0], "__pipeline_stage": pairs[i][1]}
		}
	}
	for _, c := range []struct {
		place   func(int) onnx.Attributes
		options []inlay.Option
		want    string
	}{
		{onChips(1, 0), chips(2, inlay.WithMicroBatches(4)), `layer1.*flows backwards.*stage 0 on chip 0.*stage 1 on chip 1`},
		{staged([2]int{0, 1}, [2]int{1, 0}), chips(2), `layer1.*flows backwards`},
		{staged([2]int{0, 0}, [2]int{1, 0}), chips(2), `layer1.*that stage is on chip 0`},
		{onChips(0, 2), chips(2), `layer1.*chip 2, but the chips are 0 to 1`},
		{onChips(0, -1), nil, `layer1.*"__ipu_number" must be an integer from 0 up`},
		{nil, chips(4, inlay.WithMicroBatches(3)), `3 micro-batches are too few for a pipeline of 4 stages`},
		{nil, chips(2, inlay.WithPlacement("nothing*", 1)), `no node "nothing\*" to place`},
		{nil, chips(2, inlay.WithPlacement("*", 2)), `chip 2, but the chips are 0 to 1`},
		{nil, chips(2, inlay.WithTarget("host")), `the host has no chips`},
		{nil, chips(1, inlay.WithTarget("host"), inlay.WithMicroBatches(2)), `the host has no pipeline`},
		{nil, chips(64, inlay.WithReplicas(5)), `1 to 256 chips in all`},
		{nil, chips(-1), `1 to 256 chips in all`},
		{nil, chips(1, inlay.WithReplicas(2), inlay.WithState("x", "y")), `a model with state`},
	} {
		_, err := tryOpen(t, layers(2, 8, c.place), c.options...)
		require.Error(t, err, c.want)
		require.Regexp(t, c.want, err.Error())
	}
}

func TestAStageThatCannotFitNamesItsChip(t *testing.T) {
	s := open(t, layers(5, 256, onChips(0, 1, 1, 1, 1)), chips(2, inlay.WithTileBytes(160_000))...)
	_, err := s.Run(t.Context(), rows(1, 256))
	var full *engine.OutOfMemoryError
	require.ErrorAs(t, err, &full)
	require.Equal(t, 1, full.Chip)
	require.ErrorContains(t, err, "of chip 1 needs")
	p := profile(t, s, rows(1, 256))
	require.Equal(t, []bool{false, true, false}, []bool{p.Fits, p.Chips[0].Fits, p.Chips[1].Fits})
}

func TestABatchThatIsMixedOrCutIsRefusedByNode(t *testing.T) {
	for op, attributes := range map[string]onnx.Attributes{"Softmax": {"axis": 0}, "NonZero": nil} {
		b := onnx.NewBuilder()
		output(b, "y", b.Node(op, attributes, b.Node("Relu", nil, b.Input("x", tensor.Float32, "batch", 8))))
		_, err := open(t, b, chips(1, inlay.WithMicroBatches(2))...).Run(t.Context(), rows(4, 8))
		var failure *ir.NodeError
		require.ErrorAs(t, err, &failure, op)
		require.Contains(t, failure.Node, op)
		// Sharding alone takes any model.
		requireAllClose(t, run(t, open(t, b), rows(4, 8)), run(t, open(t, b, chips(2)...), rows(4, 8)), op)
	}
}

func TestStateStaysOnItsChip(t *testing.T) {
	b := onnx.NewBuilder()
	y := b.Node("MatMul", nil, b.Input("x", tensor.Float32, "batch", 8), b.Initializer("w", o.Random(1, tensor.Float32, 8, 8)))
	cache := b.Node("Concat", onnx.Attributes{"axis": 0}, b.Input("past", tensor.Float32, "length", 8), y)
	output(b, "present", cache)
	output(b, "y", b.Node("MatMul", nil, y, b.Node("Transpose", nil, cache)))
	output(b, "next", b.Node("Add", nil, b.Input("sum", tensor.Float32, 1, 8), b.Node("ReduceMax", nil, y, b.Initializer("axes", o.I64(0)))))
	ties := []inlay.Option{inlay.WithState("past", "present"), inlay.WithState("sum", "next")}
	one, err := open(t, b, ties...).NewState()
	require.NoError(t, err)
	three, err := open(t, b, chips(3, ties...)...).NewState()
	require.NoError(t, err)
	for _, batch := range []int{5, 1, 1, 70, 1} {
		want, err := one.Run(t.Context(), rows(batch, 8))
		require.NoError(t, err)
		got, err := three.Run(t.Context(), rows(batch, 8))
		require.NoError(t, err)
		for _, name := range one.Tied() {
			want[name], err = one.Get(t.Context(), name)
			require.NoError(t, err)
			got[name], err = three.Get(t.Context(), name)
			require.NoError(t, err)
		}
		requireAllClose(t, want, got, batch)
	}
}

func TestPiecesThatPassTheMemoryLimitAreRefused(t *testing.T) {
	const width, microBatches, replicas = 8, 1 << 16, 256
	s := open(t, layers(1, width, nil), chips(1, inlay.WithMicroBatches(microBatches), inlay.WithReplicas(replicas), inlay.WithLimits(inlay.Limits{Memory: 1 << 20}))...)
	_, err := s.Run(t.Context(), rows(3, width))
	var tooLarge *inlay.LimitError
	require.ErrorAs(t, err, &tooLarge)
	// The input and the output each have a row in every piece.
	require.Equal(t, 2*microBatches*replicas*width*4, tooLarge.Need)
}

func TestPlacesInABodyChangeNothing(t *testing.T) {
	cycles := func(count int, first, second onnx.Attributes) int64 {
		b := onnx.NewBuilder()
		x := b.Input("x", tensor.Float32, "batch", 8)
		output(b, "y", eitherWay(b, b.Input("c", tensor.Bool, 1), func(body *onnx.Builder) string {
			return body.Node("Relu", second, body.Node("Neg", first, x))
		}))
		inputs := rows(3, 8)
		inputs["c"], _ = tensor.New([]bool{true}, 1)
		return profile(t, open(t, b, chips(count)...), inputs).Cycles
	}
	for _, count := range []int{1, 2} {
		require.Equal(t, cycles(count, nil, nil), cycles(count, onnx.Attributes{"__ipu_number": 7}, onnx.Attributes{"__ipu_number": 1}))
	}
}

// The casts are found to be needed only at a later stage than the one that they belong to.
func TestAPlacedPipelineIsConvertedToFloat16(t *testing.T) {
	b := layers(3, 8, onChips(0, 1, 2))
	output(b, "early", b.Node("Exp", onnx.Attributes{"__ipu_number": 2}, "layer0"))
	want := run(t, open(t, b, chips(3, inlay.WithFloat16())...), rows(3, 8))
	requireAllClose(t, want, run(t, open(t, b, chips(3, inlay.WithFloat16(), inlay.WithMicroBatches(3))...), rows(3, 8)), "pipelined")
}

func TestOnlyOneChipRunsWithoutRoomForCode(t *testing.T) {
	for _, count := range []int{1, 2} {
		var warnings []string
		warn := inlay.WithWarnings(func(warning string) { warnings = append(warnings, warning) })
		s := open(t, layers(2, 8, onChips(0, count-1)), chips(count, inlay.WithTileBytes(1000), warn)...)
		p := profile(t, s, rows(1, 8))
		require.False(t, p.Fits)
		for _, m := range p.Memory {
			require.Less(t, m.Total()-m.Code, p.TileBytes)
		}
		_, err := s.Run(t.Context(), rows(1, 8))
		if count > 1 {
			require.ErrorAs(t, err, new(*engine.OutOfMemoryError))
			continue
		}
		require.NoError(t, err)
		_, err = s.Run(t.Context(), rows(1, 8))
		require.NoError(t, err)
		require.Len(t, warnings, 1)
		require.Contains(t, warnings[0], "does not fit")
	}
}
