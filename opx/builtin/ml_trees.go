package builtin

import (
	"slices"
	"sync"

	"github.com/inlay/inlay/internal/forest"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func init() {
	register(func(op *ops.Trees) opx.Opx { return &trees{op: op, compiled: map[tensor.DType]*treeTable{}} })
}

// trees gives each vertex some rows and the whole forest. No simulated tile
// could hold that, so on those targets it is a fallback operator.
type trees struct {
	opx.Base
	op *ops.Trees
	// compiling guards compiled, since many runs may call a fallback operator at once. They take turns to grow.
	compiling sync.Mutex
	compiled  map[tensor.DType]*treeTable
}

// A treeTable is a [forest.Table] of any type.
type treeTable struct {
	score func(totals []float64, x []byte, features int, scratch []byte, tick func(steps int))
	cost  func(rows int) (cyclesPerRow float64, scratchBytes int)
	bytes int
}

func newTreeTable[T forest.Feature](f *forest.Forest, tick func(steps int)) *treeTable {
	t := forest.Compile[T](f, tick)
	score := func(totals []float64, x []byte, features int, scratch []byte, tick func(steps int)) {
		t.Score(totals, raw.As[T](x), features, scratch, tick)
	}
	return &treeTable{score, t.Cost, t.Bytes()}
}

// featureType returns float32, float64 or int64. Integers are rounded to meet
// float32 thresholds, as scikit-learn rounded them when it chose those.
func (x *trees) featureType(given tensor.DType) tensor.DType {
	switch {
	case given == tensor.Float64:
		return tensor.Float64
	case given.IsInteger() && x.op.WideThresholds:
		return tensor.Int64
	}
	return tensor.Float32
}

func (x *trees) compile(dtype tensor.DType, tick func(steps int)) *treeTable {
	switch dtype {
	case tensor.Float32:
		return newTreeTable[float32](x.op.Forest, tick)
	case tensor.Float64:
		return newTreeTable[float64](x.op.Forest, tick)
	}
	return newTreeTable[int64](x.op.Forest, tick)
}

func (*trees) OnHost(c *opx.Context) bool { return !c.Graph.Target().IsHost() }

func (x *trees) Grow(c *opx.Context) error {
	g, f, targets := c.Graph, formula{c}, x.op.Forest.Targets
	features := f.featureRows(0, x.featureType(c.InType(0)))
	table := x.compiled[features.DType()]
	if table == nil {
		g.CheckMemory(x.op.Forest.CompileBytes())
		table = x.compile(features.DType(), g.Tick)
		if err := g.Budget().Charge(table.bytes); err != nil {
			return err
		}
	}
	totals := g.Variable("scores", tensor.Float64, features.Dim(0), targets)
	winners := g.Variable("winners", tensor.Int64, features.Dim(0))
	op := x.op
	cycles, scratchBytes := table.cost(features.Dim(0))
	cycles += stepsPerScore * float64(targets)
	g.Spread(tile.Work{Name: "trees", CyclesPerItem: cycles, Run: func(o []tile.Operand) error {
		totals := tile.Elements[float64](&o[0])
		table.score(totals, o[2].Data, o[2].Shape[1], o[3].Data, o[0].Tick)
		finishTreeScores(op, totals, tile.Elements[int64](&o[1]), o[0].Tick)
		return nil
	}}, 1, tile.Out(totals), tile.Out(winners), tile.In(features), tile.Scratch(scratchBytes))
	if op.Labels == nil {
		f.yield(0, totals)
	} else {
		if c.HasOut(0) {
			f.yield(0, c.Apply(&ops.Gather{}, c.In(1), winners))
		}
		f.yield(1, totals)
	}
	// The budget takes back its charge if the growth is abandoned, so the table is kept only now.
	x.compiled[features.DType()] = table
	return nil
}

// fallbackTable compiles the forest for a type of feature, on first use.
func (x *trees) fallbackTable(m *meter, dtype tensor.DType) *treeTable {
	x.compiling.Lock()
	defer x.compiling.Unlock()
	if x.compiled[dtype] == nil {
		m.check(1, x.op.Forest.CompileBytes())
		x.compiled[dtype] = x.compile(dtype, m.Tick)
	}
	return x.compiled[dtype]
}

func (x *trees) RunOnHost(call *opx.HostCall) error { return runMetered(call, x.run) }

func (x *trees) run(m *meter) error {
	op, features := x.op, m.input(0)
	rows, columns := hostRows(features)
	totals, scores := newMetered[float64](m, rows, op.Forest.Targets)
	winners := makeMetered[int](m, rows)
	dtype, output := tensor.Float32, 0
	if op.Name == "TreeEnsemble" {
		dtype = features.DType()
	}
	if wanted := x.featureType(features.DType()); wanted != features.DType() {
		features = castOffTiles(m, features, &ops.Cast{To: wanted})
	}
	table := x.fallbackTable(m, features.DType())
	_, scratchBytes := table.cost(rows)
	table.score(totals, features.Bytes(), columns, makeMetered[byte](m, scratchBytes), m.Tick)
	finishTreeScores(op, totals, winners, m.Tick)
	if op.Labels != nil {
		m.Out[0] = lookUp(m, op.Labels, nil, winners, rows)
		output = 1
	}
	if output < len(m.Out) {
		m.Out[output] = castOffTiles(m, scores, &ops.Cast{To: dtype})
	}
	return nil
}

const stepsPerScore = 16

// finishTreeScores turns each row's totals into its scores, and notes which was the highest before the transform.
func finishTreeScores[I int | int64](op *ops.Trees, totals []float64, winners []I, tick func(steps int)) {
	transform, targets := scoreTransform(op.PostTransform), op.Forest.Targets
	for i := range winners {
		tick(stepsPerScore * targets)
		row := totals[i*targets:][:targets]
		completeTreeScores(op, row)
		winners[i] = I(max(slices.Index(row, slices.Max(row)), 0))
		transform.Row(row)
	}
}

func completeTreeScores(op *ops.Trees, row []float64) {
	if len(op.Base) > 0 {
		for i := range row {
			row[i] += op.Base[i%len(op.Base)]
		}
	}
	switch op.Binary {
	case ops.BinaryMargin:
		row[0], row[1] = -row[0], row[0]
	case ops.BinaryProbability:
		// Rounding comes first, or the weights' own would decide a tied vote.
		p := float64(float32(row[0]))
		row[0], row[1] = 1-p, p
	}
}
