package lowering_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/lowering"
	"github.com/inlay/inlay/opx"
)

// planner calls plan once it has its input, which is when a real Opx spends its time.
type planner struct {
	placer
	plan func()
}

func (*planner) Type() ir.OpType { return ir.OpType{Domain: "test", Name: "Planner"} }

func (p *planner) Grow(c *opx.Context) error {
	c.In(0)
	p.plan()
	return p.placer.Grow(c)
}

func init() {
	opx.Register(new(planner).Type(), func(op ir.Op) opx.Opx { return op.(*planner) })
}

func TestCancelledGrowthStopsAtTheNextNode(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	m, planned := &model{T: t}, 0
	x := m.input("x", 4)
	for range 5 {
		x = m.apply("planner", &planner{placer{Tile: -1}, func() { planned++; cancel() }}, x)
	}
	m.Outputs = append(m.Outputs, x)
	_, err := lowering.Prepare(lowering.Options{Target: tiletest.Device(2)}).Lower(ctx, &m.Graph, []*ir.Info{x.Info})
	require.Equal(t, context.Canceled, err)
	require.Equal(t, 1, planned)
}
