package ops

import (
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

func init() {
	opdef.Define((*MurmurHash3)(nil).Type(), opdef.Arity{Required: 1, Inputs: 1, Outputs: 1}, func(a *opdef.Attributes) ir.Op {
		// A seed of 32 bits may be written with a sign or without.
		seed := opdef.Get(a, "seed", "an integer", int64(0))
		return &MurmurHash3{Seed: uint32(seed), Signed: a.Int("positive", 1) != 1}
	})
}

// MurmurHash3 gives the 32-bit hash of each element: of a string's bytes, or of a number's in little-endian order.
type MurmurHash3 struct {
	Seed uint32
	// Signed gives the same bits as int32, and not as uint32.
	Signed bool
}

func (*MurmurHash3) Type() ir.OpType { return ir.OpType{Domain: opdef.Microsoft, Name: "MurmurHash3"} }

func (op *MurmurHash3) Infer(c *ir.Inference) error {
	const keyTypes = featureTypes | textType | 1<<tensor.Uint32 | 1<<tensor.Uint64
	dtype := tensor.Uint32
	if op.Signed {
		dtype = tensor.Int32
	}
	c.SetTensor(0, dtype, c.In[0].Shape)
	return keyTypes.CheckOperands(c.In[0])
}
