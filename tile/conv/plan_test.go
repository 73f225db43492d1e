package conv_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/conv"
	"github.com/inlay/inlay/tile/engine"
)

// square describes a float32 convolution of one image that keeps its size.
func square(size, kernel, in, out int) conv.Params {
	d := conv.Dim{Input: size, Kernel: kernel, InputTransform: conv.Transform{Padding: [2]int{kernel / 2, kernel / 2}}}
	return conv.Params{InputType: tensor.Float32, Batch: 1, Groups: 1, InChannels: in, OutChannels: out, Dims: []conv.Dim{d, d}}
}

func dense(rows, in, out int) conv.Params {
	return conv.Params{InputType: tensor.Float32, Batch: rows, Groups: 1, InChannels: in, OutChannels: out}
}

func mustPlan(t testing.TB, target tile.Target, p conv.Params, o conv.Options) *conv.Plan {
	plan, err := conv.NewPlan(&target, p, o)
	require.NoError(t, err)
	return plan
}

func loaded(g *tile.Graph, t *tile.Tensor) *tile.Tensor {
	g.Load(t)
	return t
}

// rehearse returns the profile of a graph that must fit, without running it.
func rehearse(t testing.TB, g *tile.Graph) *engine.Profile {
	executable, err := engine.Compile(t.Context(), g)
	require.NoError(t, err)
	require.NoError(t, executable.Fits())
	profile := &engine.Profile{}
	require.True(t, profile.Rehearse(executable))
	return profile
}

// lower adds a plan to a new graph, with operands of its own making.
func lower(t testing.TB, target tile.Target, plan *conv.Plan) *tile.Graph {
	g := tile.NewGraph(target)
	out, err := plan.Convolution(g, loaded(g, plan.CreateInput(g, "input")), loaded(g, plan.CreateWeights(g, "weights")), conv.Tail{})
	require.NoError(t, err)
	g.Store(out)
	return g
}

func cyclesOf(t testing.TB, g *tile.Graph) int {
	cycles, _ := tiletest.Cost(rehearse(t, g))
	return int(cycles)
}

func randomPartition(r *rand.Rand, dims int) conv.Partition {
	ways := func() int { return pick(r, 1, 1, 1, 2, 2, 3) }
	c := conv.Partition{
		Method: conv.Method(r.IntN(4)), Order: pick(r, conv.AsGiven, conv.Swapped),
		Batch: ways(), Groups: ways(), InChannels: ways(), OutChannels: ways(),
	}
	for d := range dims {
		c.Field[d], c.Kernel[d] = ways(), ways()
	}
	*pick(r, &c.SerialBatch, &c.SerialInChannels, &c.SerialOutChannels) = pick(r, 1, 2, 2, 3, 4)
	return c
}

// forcedPlan tries random constraints until some can be met.
func forcedPlan(r *rand.Rand, target tile.Target, p conv.Params) *conv.Plan {
	for {
		options := conv.Options{Constraints: randomPartition(r, len(p.Dims)), StartTile: r.IntN(target.Tiles), Partials: pick(r, tensor.Float16, tensor.Float32)}
		if plan, err := conv.NewPlan(&target, p, options); err == nil {
			return plan
		}
	}
}

func TestForcedPlansMatchNaive(t *testing.T) {
	eachTarget(t, func(t *testing.T, target tile.Target) {
		r, seen := rand.New(rand.NewPCG(7, 8)), map[string]bool{}
		for range 200 {
			p := randomParams(r)
			if len(p.Dims) == 0 {
				p.Batch *= 12
			}
			if p.InputType == tensor.Float16 && r.IntN(3) == 0 {
				p.OutputType = tensor.Float32
			}
			plan := forcedPlan(r, target, p)
			newBench(t, r, target).checkConvolution(p, plan)
			c := plan.Partition()
			for feature, has := range map[string]bool{
				"swapped": c.Order == conv.Swapped, "expanded": c.Method == conv.ExpandedMatrixUnit, "kernel": c.Kernel[0] > 1,
				"serial batch": c.SerialBatch > 1, "serial in": c.SerialInChannels > 1, "serial out": c.SerialOutChannels > 1,
			} {
				seen[feature] = seen[feature] || has
			}
		}
		for feature, has := range seen {
			assert.True(t, has, "no plan was %s", feature)
		}
	})
}

func TestPartialsAreSummedInTwoStages(t *testing.T) {
	target, p := tiletest.Device(400), dense(2, 2*397, 5)
	plan := mustPlan(t, target, p, conv.Options{Constraints: conv.Partition{Method: conv.VectorUnit, InChannels: 397}})
	require.Positive(t, plan.Estimate().Step.LaterReduceExchange)
	newBench(t, rand.New(rand.NewPCG(1, 1)), target).checkConvolution(p, plan)
	require.InEpsilon(t, cyclesOf(t, lower(t, target, plan)), plan.Estimate().Cycles, 0.1)
}

func TestSerialSplitsAreLoops(t *testing.T) {
	target := tiletest.Device(16)
	for steps, c := range map[string]conv.Partition{"dynamic update": {SerialOutChannels: 4}, "clear": {SerialInChannels: 4}} {
		g := lower(t, target, mustPlan(t, target, square(16, 3, 64, 128), conv.Options{Constraints: c}))
		runs := map[string]int{}
		for _, s := range rehearse(t, g).Steps {
			runs[s.Name] = s.Runs
		}
		require.Equal(t, 4, runs["convolution"])
		require.Equal(t, 4, runs["dynamic slice"])
		require.Contains(t, runs, steps)
	}
}

// everyPlan forces each partition that a target has room for.
func everyPlan(target tile.Target, p conv.Params, options conv.Options) (plans []*conv.Plan) {
	c := &options.Constraints
	splits := []*int{&c.Batch, &c.Groups, &c.InChannels, &c.OutChannels}
	for d := range p.Dims {
		splits = append(splits, &c.Field[d], &c.Kernel[d])
	}
	var try func(splits []*int, tiles int)
	try = func(splits []*int, tiles int) {
		if len(splits) > 0 {
			for *splits[0] = 1; *splits[0] <= tiles; *splits[0]++ {
				try(splits[1:], tiles / *splits[0])
			}
		} else if plan, err := conv.NewPlan(&target, p, options); err == nil {
			plans = append(plans, plan)
		}
	}
	serial := [][3]int{{1, 1, 1}}
	for n := 2; n <= max(p.Batch, p.InChannels, p.OutChannels); n++ {
		for i, size := range [...]int{p.Batch, p.InChannels, p.OutChannels} {
			if steps := [3]int{1, 1, 1}; size%n == 0 {
				steps[i] = n
				serial = append(serial, steps)
			}
		}
	}
	for _, c.Method = range []conv.Method{conv.VectorUnit, conv.MatrixUnit, conv.ExpandedMatrixUnit} {
		for _, c.Order = range []conv.Order{conv.AsGiven, conv.Swapped} {
			for _, steps := range serial {
				c.SerialBatch, c.SerialInChannels, c.SerialOutChannels = steps[0], steps[1], steps[2]
				try(splits, target.Tiles)
			}
		}
	}
	return plans
}

func TestSearchAgreesWithBruteForce(t *testing.T) {
	grouped, half := square(9, 3, 4, 8), dense(20, 64, 33)
	grouped.Groups, grouped.Dims, half.InputType = 3, grouped.Dims[:1], tensor.Float16
	target := tiletest.Device(8)
	for _, p := range []conv.Params{square(10, 3, 9, 25), dense(4, 49, 64), grouped, half} {
		var all []conv.Estimate
		for _, plan := range everyPlan(target, p, conv.Options{}) {
			all = append(all, plan.Estimate())
		}
		least := func(cost func(e conv.Estimate) int, allowed func(e conv.Estimate) bool) int {
			best := math.MaxInt
			for _, e := range all {
				if allowed == nil || allowed(e) {
					best = min(best, cost(e))
				}
			}
			return best
		}
		found := func(o conv.Options) conv.Estimate { return mustPlan(t, target, p, o).Estimate() }
		cycles, bytes := func(e conv.Estimate) int { return e.Cycles }, func(e conv.Estimate) int { return e.Bytes }

		fastest := found(conv.Options{})
		assert.Equal(t, least(cycles, nil), fastest.Cycles, "cycles of %v", p)
		assert.Equal(t, least(bytes, nil), found(conv.Options{MemoryProportion: new(0.0)}).Bytes, "bytes of %v", p)

		room := (fastest.Bytes + least(bytes, nil)) / 2
		assert.Equal(t, least(cycles, func(e conv.Estimate) bool { return e.Bytes <= room }),
			found(conv.Options{MemoryProportion: new((float64(room) + 0.5) / float64(target.TileBytes))}).Cycles, "cycles in %d bytes of %v", room, p)

		limit := 2 * fastest.Cycles
		assert.Equal(t, least(func(e conv.Estimate) int { return e.Tiles }, func(e conv.Estimate) bool { return e.Cycles <= limit }),
			found(conv.Options{CycleLimit: limit}).Tiles, "tiles of %v", p)

		for _, steps := range []int{1, 3} {
			reference := conv.Estimate{Steps: steps, Step: conv.StepCycles{InputExchange: 20, Compute: fastest.Step.Compute / steps}}
			excess := func(e conv.Estimate) int { return e.Step.Excess(reference.Step) }
			if want := least(excess, func(e conv.Estimate) bool { return e.Steps == steps }); want < math.MaxInt {
				assert.Equal(t, want, excess(found(conv.Options{Reference: &reference})), "excess of %v", p)
			}
		}
	}
}

func TestExcessCountsOnlyWhatIsLonger(t *testing.T) {
	require.Equal(t, 50, conv.StepCycles{InputExchange: 150, Compute: 300}.Excess(conv.StepCycles{InputExchange: 100, Compute: 500}))
}

func TestEstimateIsCloseToTheProgram(t *testing.T) {
	r := rand.New(rand.NewPCG(9, 10))
	for range 200 {
		p, target := randomParams(r), tiletest.Device(pick(r, 1, 7, 16, 64, 200))
		p.InChannels, p.OutChannels = p.InChannels*pick(r, 1, 1, 4), p.OutChannels*pick(r, 1, 1, 4)
		plan := mustPlan(t, target, p, conv.Options{})
		if r.IntN(2) == 0 {
			plan = forcedPlan(r, target, p)
		}
		if plan.FLOPs() > 0 {
			assert.InEpsilon(t, cyclesOf(t, lower(t, target, plan)), plan.Estimate().Cycles, 0.1, "%v\n%+v\n%+v", plan, p.Dims, plan.Estimate().Step)
		}
	}
}

func TestMemoryProportionBoundsTemporaries(t *testing.T) {
	target, p := tiletest.Device(16), dense(256, 256, 256)
	peak := func(share float64) (*conv.Plan, int, string) {
		plan := mustPlan(t, target, p, conv.Options{MemoryProportion: &share})
		g := lower(t, target, plan)
		tiles := rehearse(t, g).Memory.Tiles
		fullest := slices.MaxFunc(tiles, func(a, b engine.TileMemory) int { return cmp.Compare(a.Total()-a.Code, b.Total()-b.Code) })
		return plan, fullest.Total() - fullest.Code, fmt.Sprint(g.Scope().Notes)
	}
	const operands = 3 * 256 * 256 * 4 / 16
	roomy, most, _ := peak(0.6)
	tight, less, notes := peak(0.06)
	require.Greater(t, tight.Estimate().Steps, 1)
	require.Greater(t, tight.Estimate().Cycles, roomy.Estimate().Cycles)
	require.Less(t, less, most)
	require.LessOrEqual(t, less, operands+target.TileBytes*6/100)
	require.NotContains(t, notes, "exceeds")
	_, _, notes = peak(0.001)
	require.Contains(t, notes, "exceeds its memory proportion")
}

func TestPlanKeepsToItsTiles(t *testing.T) {
	target := tiletest.Device(16)
	g := lower(t, target, mustPlan(t, target, square(16, 3, 32, 32), conv.Options{StartTile: 14, Tiles: 4}))
	var used []int
	for _, p := range g.Program() {
		if set, ok := p.(*tile.ComputeSet); ok {
			for _, v := range set.Vertices {
				used = append(used, v.Tile)
			}
		}
	}
	slices.Sort(used)
	require.Equal(t, []int{0, 1, 14, 15}, slices.Compact(used))
}

func TestPartitionReproducesItsPlan(t *testing.T) {
	r, target := rand.New(rand.NewPCG(11, 12)), tiletest.Device(40)
	for range 100 {
		p := randomParams(r)
		plan := mustPlan(t, target, p, conv.Options{MemoryProportion: new(pick(r, 0, 0.6))})
		require.Equal(t, plan.Estimate(), mustPlan(t, target, p, conv.Options{Constraints: plan.Partition()}).Estimate(), plan)
	}
}

func TestTransformsAreChosenWhereTheyPay(t *testing.T) {
	choose := func(p conv.Params) conv.Partition {
		return mustPlan(t, tiletest.Device(16), p, conv.Options{}).Partition()
	}
	require.Equal(t, conv.ExpandedMatrixUnit, choose(square(64, 5, 2, 256)).Method)
	require.Equal(t, conv.MatrixUnit, choose(square(64, 3, 64, 64)).Method)
	require.Equal(t, conv.Swapped, choose(dense(16, 256, 2048)).Order)
	require.Equal(t, conv.AsGiven, choose(dense(2048, 256, 16)).Order)
}

func TestPlanningAtOnce(t *testing.T) {
	target, estimates := tiletest.Device(32), make([]conv.Estimate, 16)
	var group sync.WaitGroup
	for i := range estimates {
		group.Go(func() {
			plan, err := conv.NewPlan(&target, square(12+i%2, 3, 16, 16), conv.Options{})
			assert.NoError(t, err)
			estimates[i] = plan.Estimate()
		})
	}
	group.Wait()
	require.NotEqual(t, estimates[0], estimates[1])
	require.Equal(t, slices.Repeat(estimates[:2], 8), estimates)
}

func TestImpossibleRequestsAreNamed(t *testing.T) {
	with := func(change func(p *conv.Params)) conv.Params {
		p := square(8, 3, 40, 40)
		change(&p)
		return p
	}
	plain, pin := square(8, 3, 40, 40), func(c conv.Partition) conv.Options { return conv.Options{Constraints: c} }
	for message, c := range map[string]struct {
		conv.Params
		conv.Options
	}{
		"cannot multiply elements of type uint8":   {Params: with(func(p *conv.Params) { p.InputType = tensor.Uint8 })},
		"cannot give an output of type float8":     {Params: with(func(p *conv.Params) { p.InputType = tensor.Float8E5M2 })},
		"none may be negative":                     {Params: with(func(p *conv.Params) { p.Batch = -1 })},
		"at most 3 spatial dimensions":             {Params: with(func(p *conv.Params) { p.Dims = slices.Repeat(p.Dims, 2) })},
		"dimension 1: the kernel spans 21":         {Params: with(func(p *conv.Params) { p.Dims[1].KernelTransform.Dilation = 10 })},
		"truncation [5 5] exceeds its size 8":      {Params: with(func(p *conv.Params) { p.Dims[0].InputTransform.Truncation = [2]int{5, 5} })},
		"is too large":                             {Params: with(func(p *conv.Params) { p.Batch, p.Groups = 1<<25, 1<<25 })},
		"partials must be float32 or float16":      {plain, conv.Options{Partials: tensor.Int32}},
		"memory proportion is NaN":                 {plain, conv.Options{MemoryProportion: new(math.NaN())}},
		"cycle limit of 10: the fastest takes":     {plain, conv.Options{CycleLimit: 10}},
		"from tile 16 on, since the target has 16": {plain, conv.Options{StartTile: 16}},
		"need 24 tiles, but there are 16":          {plain, pin(conv.Partition{Field: [3]int{8, 3}})},
		"3 grains of 16, too few to split 4 ways":  {plain, pin(conv.Partition{Method: conv.MatrixUnit, OutChannels: 4})},
		"cannot be split into 3 equal steps":       {plain, pin(conv.Partition{SerialInChannels: 3})},
		"more than one serial split":               {plain, pin(conv.Partition{SerialInChannels: 2, SerialOutChannels: 2})},
		"without a field can be swapped":           {plain, pin(conv.Partition{Order: conv.Swapped})},
		"the batch needs swapped operands":         {plain, pin(conv.Partition{SerialBatch: 2})},
		"there are 2 spatial dimensions":           {plain, pin(conv.Partition{Kernel: [3]int{1, 1, 2}})},
		"matrix unit cannot multiply float64":      {with(func(p *conv.Params) { p.InputType = tensor.Float64 }), pin(conv.Partition{Method: conv.MatrixUnit})},
	} {
		target := tiletest.Device(16)
		_, err := conv.NewPlan(&target, c.Params, c.Options)
		assert.ErrorContains(t, err, message)
	}
}

func BenchmarkSearch(b *testing.B) {
	target := tile.IPU2()
	for b.Loop() {
		// Each target is new to the cache.
		target.TileBytes++
		mustPlan(b, target, square(56, 3, 64, 64), conv.Options{})
	}
}
