package lowering_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/lowering"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
)

// twins gives one new tensor as both its outputs.
type twins struct{ opx.Base }

func (twins) Type() ir.OpType { return ir.OpType{Domain: "test", Name: "Twins"} }

func (twins) Infer(c *ir.Inference) error {
	c.Set(0, c.In[0].Type())
	c.Set(1, c.In[0].Type())
	return nil
}

func (twins) Grow(c *opx.Context) error {
	both := c.Graph.Duplicate("both", c.In(0))
	c.SetOut(0, both)
	c.SetOut(1, both)
	return nil
}

func init() {
	opx.Register(twins{}.Type(), func(ir.Op) opx.Opx { return twins{} })
}

func TestOutputsShareStorageUnlessOneIsOverwritten(t *testing.T) {
	for _, inPlace := range []bool{false, true} {
		m := &model{T: t}
		pair := m.node("twins", twins{}, 2, m.input("x", 4)).Outputs
		negation := m.node("negation", &ops.Elementwise{Name: "Neg"}, 1, pair[1])
		m.Outputs = []*ir.Value{pair[0], negation.Outputs[0], pair[1]}
		if inPlace {
			negation.Overwrites = pair[1]
		}
		stored := m.grow(lowering.Options{}).Graph.Outputs()
		require.False(t, stored[0].SharesStorage(stored[1]))
		require.Equal(t, !inPlace, stored[0].SharesStorage(stored[2]))
	}
}
