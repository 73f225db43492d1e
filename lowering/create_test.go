package lowering_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/lowering"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// placer passes on its first input, which it wants on one tile. With Tile at -1 it has no say.
type placer struct {
	opx.Base
	Tile     int
	Priority float64
	Needs    [][]int
	created  *int
}

func (*placer) Type() ir.OpType { return ir.OpType{Domain: "test", Name: "Placer"} }

func (*placer) Infer(c *ir.Inference) error {
	c.Set(0, c.In[0].Type())
	return nil
}

func (p *placer) Grow(c *opx.Context) error {
	for i := range c.InInfo {
		c.In(i)
	}
	c.SetOut(0, c.Graph.Duplicate("copy", c.In(0)))
	return nil
}

func (p *placer) CreatorType(_ *opx.Context, input int) opx.CreatorType {
	if input == 0 && p.Tile >= 0 {
		return opx.CanCreate
	}
	return opx.Deadend
}

func (p *placer) CreatePriority(*opx.Context, int) float64        { return p.Priority }
func (p *placer) MustExistBeforeCreate(*opx.Context, int) [][]int { return p.Needs }

func (p *placer) CreateInput(c *opx.Context, _ int) (*tile.Tensor, error) {
	if len(p.Needs) == 1 {
		c.In(p.Needs[0][0])
	}
	if p.created != nil {
		*p.created++
	}
	// The last dimension goes outermost, so that the order in memory can be told too.
	shape := c.InShape(0)
	last := len(shape) - 1
	t := c.Graph.Variable("placed", c.InType(0), slices.Concat(shape[last:], shape[:last])...).MoveDim(0, last)
	c.Graph.Map(t, p.Tile)
	return t, nil
}

func init() {
	opx.Register(new(placer).Type(), func(op ir.Op) opx.Opx { return op.(*placer) })
}

type model struct {
	*testing.T
	ir.Graph
}

func (m *model) input(name string, shape ...int) *ir.Value {
	return m.AddInput(name, ir.TensorInfo(tensor.Float32, ir.Dims(shape...)))
}

func (m *model) ints(values ...int64) *ir.Value { return m.Constant("ints", tensor.Vector(values...)) }

func (m *model) node(name string, op ir.Op, outputs int, inputs ...*ir.Value) *ir.Node {
	n, err := m.NewNode(name, op, inputs, slices.Repeat([]string{name}, outputs)...)
	require.NoError(m, err)
	m.Nodes = append(m.Nodes, n)
	return n
}

func (m *model) apply(name string, op ir.Op, inputs ...*ir.Value) *ir.Value {
	return m.node(name, op, 1, inputs...).Outputs[0]
}

func (m *model) slice(x *ir.Value, begin, end int64) *ir.Value {
	return m.apply("slice", &ops.Slice{}, x, m.ints(begin), m.ints(end))
}

func (m *model) place(name string, p placer, inputs ...*ir.Value) *ir.Value {
	m.Outputs = append(m.Outputs, m.apply(name, &p, inputs...))
	return m.Outputs[len(m.Outputs)-1]
}

type grown struct {
	*lowering.Segment
	m *model
}

func (m *model) grow(config lowering.Options) grown {
	if config.Target.Tiles == 0 {
		config.Target = tiletest.Device(9)
	}
	var infos []*ir.Info
	for _, v := range m.Inputs {
		infos = append(infos, v.Info)
	}
	s, err := lowering.Prepare(config).Lower(m.Context(), &m.Graph, infos)
	require.NoError(m, err)
	return grown{s, m}
}

func (g grown) layout(v *ir.Value) *tile.Tensor {
	return g.Graph.Inputs()[slices.Index(g.Loads, lowering.Source{Slot: slices.Index(g.m.Inputs, v)})]
}

// tiles lists the tile of each element of a vector.
func (g grown) tiles(v *ir.Value) []int {
	var tiles []int
	for i := range g.layout(v).Len() {
		tiles = append(tiles, g.layout(v).Index(0, i).TileOf())
	}
	return tiles
}

// claims words who created a value, as "creator via path: elements".
func (g grown) claims(v *ir.Value) []string {
	var claims []string
	for _, c := range g.Creations[slices.IndexFunc(g.Creations, func(c *lowering.Creation) bool { return c.Value == v.Name })].Claims {
		var path []string
		for _, n := range c.Path {
			path = append(path, n.Name)
		}
		claims = append(claims, fmt.Sprintf("%s via %v: %d", c.Node.Name, path, c.Elements))
	}
	return claims
}

func TestPartialCreatorsClaimInOrderOfRank(t *testing.T) {
	m := &model{T: t}
	x := m.input("x", 10)
	m.place("A", placer{Tile: 5}, m.slice(x, 0, 6))
	m.place("B", placer{Tile: 7, Priority: 1}, m.slice(x, 4, 8))
	g := m.grow(lowering.Options{})
	require.Equal(t, []int{5, 5, 5, 5, 7, 7, 7, 7, 0, 0}, g.tiles(x))
	require.Equal(t, []string{"B via [slice]: 4", "A via [slice]: 4"}, g.claims(x))
	for v := range g.layout(x).Variables {
		require.Equal(t, 10, v.Len(), "unused storage is dropped")
	}
}

func TestRankIsPriorityThenCoverageThenSchedule(t *testing.T) {
	m := &model{T: t}
	x, y, z := m.input("x", 4), m.input("y", 4), m.input("z", 4)
	m.place("first", placer{Tile: 1}, x)
	m.place("second", placer{Tile: 2}, x)
	m.place("partial", placer{Tile: 3}, m.slice(y, 0, 3))
	m.place("whole", placer{Tile: 4}, y)
	m.place("meek", placer{Tile: 5, Priority: -1}, z)
	m.place("plain", placer{Tile: 6}, z)
	g := m.grow(lowering.Options{})
	require.Equal(t, []string{"first via []: 4"}, g.claims(x))
	require.Equal(t, []string{"whole via []: 4"}, g.claims(y))
	require.Equal(t, []string{"plain via []: 4"}, g.claims(z))
	require.Empty(t, m.grow(lowering.Options{LinearLayouts: true}).claims(x))
}

func TestLayoutUnwindsThroughViewsAndElementwiseOps(t *testing.T) {
	m := &model{T: t}
	x, y, bias := m.input("x", 12), m.input("y", 4, 2), m.input("bias", 3)
	shaped := m.apply("reshape", &ops.Reshape{}, x, m.ints(4, 3))
	sum := m.apply("add", &ops.Elementwise{Name: "Add"}, shaped, bias)
	joined := m.apply("concat", &ops.Concat{Axis: 1}, sum, y)
	cast := m.apply("cast", &ops.Cast{To: tensor.Float64}, joined)
	m.place("P", placer{Tile: 8}, cast)
	g := m.grow(lowering.Options{})
	require.Equal(t, []string{"P via [reshape add concat cast]: 12"}, g.claims(x))
	require.Equal(t, []string{"P via [concat cast]: 8"}, g.claims(y))
	require.NotContains(t, fmt.Sprint(g.claims(bias)), "P via", "a broadcast operand is a dead end")
	matrix, ok := g.layout(x).Reshape(4, 3)
	require.True(t, ok)
	require.True(t, matrix.Transpose(1, 0).IsContiguous())
	require.Equal(t, tensor.Float32, matrix.DType())
	require.Equal(t, 8, matrix.TileOf())

	m = &model{T: t}
	x = m.input("x", 2, 3, 4)
	m.place("P", placer{Tile: 2}, m.apply("transpose", &ops.Transpose{Perm: []int{1, 2, 0}}, x))
	require.True(t, m.grow(lowering.Options{}).layout(x).IsContiguous(), "the two permutations cancel")
}

func TestEachOutputOfANodeHasItsOwnPath(t *testing.T) {
	m := &model{T: t}
	x := m.input("x", 6)
	parts := m.node("split", &ops.Split{}, 2, x, m.ints(2, 4)).Outputs
	m.place("A", placer{Tile: 1}, m.apply("identity", &ops.Identity{}, parts[0]))
	m.place("B", placer{Tile: 2}, parts[1])
	g := m.grow(lowering.Options{})
	require.Equal(t, []int{1, 1, 2, 2, 2, 2}, g.tiles(x))
	require.Equal(t, []string{"B via [split]: 4", "A via [split identity]: 2"}, g.claims(x))
}

func TestCreationWaitsForValuesLaterInTheSchedule(t *testing.T) {
	m := &model{T: t}
	x, y := m.input("x", 4), m.input("y", 4)
	m.place("early", placer{Tile: -1}, x)
	m.place("late", placer{Tile: 3, Needs: [][]int{{1}}}, x, m.apply("neg", &ops.Elementwise{Name: "Neg"}, y))
	g := m.grow(lowering.Options{})
	require.Equal(t, []string{"late via []: 4"}, g.claims(x))

	var order []string
	for _, p := range g.Graph.Program() {
		if steps := p.(tile.Sequence); len(steps) == 1 {
			if step, ok := steps[0].(*tile.Copy); ok {
				order = append(order, step.Scope.Name)
			} else if step, ok := steps[0].(*tile.ComputeSet); ok {
				order = append(order, step.Scope.Name)
			}
		}
	}
	require.Equal(t, []string{"early", "neg", "late"}, order, "execution keeps its order")
}

func TestOnlyAValueOnTheCycleIsDemoted(t *testing.T) {
	m := &model{T: t}
	outside, a, b := m.input("outside", 4), m.input("a", 4), m.input("b", 4)
	needsSecond := [][]int{{1}}
	m.place("O", placer{Tile: 1, Needs: needsSecond}, outside, a)
	m.place("A", placer{Tile: 2, Needs: needsSecond}, a, b)
	m.place("B", placer{Tile: 3, Needs: needsSecond, Priority: 1}, b, a)
	m.place("free", placer{Tile: 4}, b)
	g := m.grow(lowering.Options{})
	require.Equal(t, []string{"O via []: 4"}, g.claims(outside))
	require.Equal(t, []string{"A via []: 4"}, g.claims(a))
	require.Equal(t, []string{"free via []: 4"}, g.claims(b))
}

func TestOneCompleteSetOfPrerequisitesSuffices(t *testing.T) {
	for want, needs := range map[int][][]int{1: {{1}, {2}}, 0: {{1, 2}, {1}}} {
		m := &model{T: t}
		x, y := m.input("x", 4), m.input("y", 4)
		m.place("P", placer{Tile: 1, Needs: needs}, x, m.apply("sum", &ops.Reduce{Name: "ReduceSum"}, x), y)
		require.Len(t, m.grow(lowering.Options{}).claims(x), want)
	}
}

func TestHintedInputTakesTheLayoutOfAnother(t *testing.T) {
	m := &model{T: t}
	x, y := m.input("x", 3, 5), m.input("y", 3, 5)
	m.place("P", placer{Tile: 6}, x, y).Producer.LayoutFrom = map[int]int{1: 0}
	g := m.grow(lowering.Options{})
	require.True(t, g.layout(y).SameLayout(g.layout(x)))
	require.False(t, g.layout(y).SharesStorage(g.layout(x)))
}

func TestHostPacksAWeightOnceForAllShapes(t *testing.T) {
	m, created, released := &model{T: t}, 0, 0
	value, err := tensor.New([]float32{1, 2, 3, 4, 5, 6}, 2, 3)
	require.NoError(t, err)
	x, w := m.AddInput("x", ir.TensorInfo(tensor.Float32, ir.UnknownDims(1))), m.Constant("w", value)
	m.place("P", placer{created: &created}, w, x)
	m.place("Q", placer{created: &created}, w, x)
	prepared := lowering.Prepare(lowering.Options{Target: tile.Host(1), Release: func([]byte) { released++ }})
	for n := range 3 {
		s, err := prepared.Lower(t.Context(), &m.Graph, []*ir.Info{ir.TensorInfo(tensor.Float32, ir.Dims(n+1))})
		require.NoError(t, err)
		require.Equal(t, []*tensor.Tensor{value, value}, tiletest.Run(t, s.Graph, tensor.Vector(make([]float32, n+1)...)))
	}
	require.Equal(t, 2, created, "once for each reader")
	require.Equal(t, 1, released, "readers that agree share one copy")
}

func TestHostReleasesALargeWeightAsItPacksIt(t *testing.T) {
	const rows, columns = 4200, 1024
	numbers := make([]float32, rows*columns)
	for i := range numbers {
		numbers[i] = float32(i)
	}
	value, err := tensor.New(numbers, rows, columns)
	require.NoError(t, err)
	m, released := &model{T: t}, []int{}
	m.place("P", placer{}, m.Constant("w", value))
	config := lowering.Options{Target: tile.Host(1), Release: func(data []byte) { released = append(released, len(data)/4/columns) }}
	s, err := lowering.Prepare(config).Lower(t.Context(), &m.Graph, nil)
	require.NoError(t, err)
	require.Equal(t, []int{4096, 104}, released)
	require.True(t, slices.Equal(value.Bytes(), tiletest.Run(t, s.Graph)[0].Bytes()))
}
