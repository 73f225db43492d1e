// Compose adds an operator that is made of built-in ones, and runs a model that uses it.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
)

// swiGLU is SiLU(x·gate) * (x·up), the gated layer of many language models.
type swiGLU struct{}

func (swiGLU) Type() ir.OpType { return ir.OpType{Domain: "com.example", Name: "SwiGLU"} }

func (swiGLU) Infer(c *ir.Inference) error {
	x, gate, up := c.In[0], c.In[1], c.In[2]
	if !gate.Shape.Equal(up.Shape) {
		return errors.New("the two weights must have one shape")
	}
	out, _, err := ir.Infer(&ops.MatMul{}, []*ir.Info{x, gate}, 1)
	if err == nil {
		c.Set(0, out[0])
	}
	return err
}

type swiGLUOpx struct{ opx.Base }

// Grow has no vertex of its own. Each op that it applies is planned for the target as a node would be.
func (swiGLUOpx) Grow(c *opx.Context) error {
	gate := c.Apply(&ops.MatMul{}, c.In(0), c.In(1))
	up := c.Apply(&ops.MatMul{}, c.In(0), c.In(2))
	activated := c.Apply(&ops.Elementwise{Name: "Swish", Alpha: 1}, gate)
	c.SetOut(0, c.Apply(&ops.Elementwise{Name: "Mul"}, activated, up))
	return nil
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func model() []byte {
	b := onnx.NewBuilder()
	x := b.Input("x", tensor.Float32, "batch", 2)
	gate := b.Initializer("gate", must(tensor.New([]float32{1, 0, 0, -1}, 2, 2)))
	up := b.Initializer("up", must(tensor.New([]float32{1, 1, 1, 1}, 2, 2)))
	b.NodeTo([]string{"y"}, "com.example.SwiGLU", nil, x, gate, up)
	b.Output("y", tensor.Float32, "batch", 2)
	return must(b.Bytes())
}

func main() {
	err := inlay.Register(inlay.Operator{
		Type: swiGLU{}.Type(), MinInputs: 3, MaxInputs: 3, MaxOutputs: 1,
		Parse:  func(*inlay.Attributes) (ir.Op, error) { return swiGLU{}, nil },
		NewOpx: func(ir.Op) opx.Opx { return swiGLUOpx{} },
	})
	if err != nil {
		log.Fatal(err)
	}
	x := must(tensor.New([]float32{1, 2}, 1, 2))
	for _, target := range []string{"host", "ipu2"} {
		s := must(inlay.OpenBytes(model(), inlay.WithTarget(target)))
		out := must(s.Run(context.Background(), inlay.Values{"x": x}))
		fmt.Printf("%s %.4f\n", target, must(tensor.Data[float32](out["y"])))
		s.Close()
	}
}
