package difference

import (
	"fmt"
	"testing"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

type Difference struct{ Lag int }

func (Difference) Type() ir.OpType { return ir.OpType{Domain: "com.example", Name: "Difference"} }

func parse(a *inlay.Attributes) (ir.Op, error) {
	lag := a.Int("lag", 1)
	if lag < 1 {
		return nil, fmt.Errorf("lag must be positive, not %d", lag)
	}
	return Difference{lag}, nil
}

func (op Difference) Infer(c *ir.Inference) error {
	x, lag := c.In[0], ir.Int(op.Lag)
	last := x.Rank() - 1
	if x.DType != tensor.Float32 || last < 0 || x.Shape[last].Less(lag) {
		return fmt.Errorf("the input must be float32 rows of at least %v elements, not %v", lag, x)
	}
	shape := append(ir.Shape{}, x.Shape...)
	shape[last] = shape[last].Sub(lag)
	c.SetTensor(0, x.DType, shape)
	return nil
}

// An element is two loads and a store of 4 bytes, on a tile that moves 8 bytes a cycle.
var subtraction = tile.Work{Name: "difference", CyclesPerItem: 1.5, Run: subtract}

func subtract(operands []tile.Operand) error {
	y, later, earlier := &operands[0], &operands[1], &operands[2]
	ys, as, bs := tile.Elements[float32](y), tile.Elements[float32](later), tile.Elements[float32](earlier)
	var walk func(dim, i, j, k int)
	walk = func(dim, i, j, k int) {
		if dim == len(y.Shape) {
			ys[i] = as[j] - bs[k]
			return
		}
		for n := range y.Shape[dim] {
			walk(dim+1, i+n*y.Strides[dim], j+n*later.Strides[dim], k+n*earlier.Strides[dim])
		}
	}
	walk(0, 0, 0, 0)
	return nil
}

type differenceOpx struct {
	opx.Base
	lag int
}

func (x differenceOpx) Grow(c *opx.Context) error {
	in := c.In(0)
	last := in.Rank() - 1
	earlier, later := in.Slice(last, 0, in.Dim(last)-x.lag), in.Slice(last, x.lag, in.Dim(last))
	y := c.Graph.Clone("y", tensor.Float32, earlier)
	c.Graph.Pointwise(subtraction, tile.Out(y), tile.In(later), tile.In(earlier))
	c.SetOut(0, y)
	return nil
}

func (differenceOpx) CreatorType(*opx.Context, int) opx.CreatorType { return opx.CanUnwind }

func (x differenceOpx) Unwind(c *opx.Context, _ int, layout *tile.Tensor, _ int) (*tile.Tensor, bool) {
	last := layout.Rank() - 1
	rest := tile.Placeholder(layout.DType(), c.InShape(0)...).Slice(last, 0, x.lag)
	return tile.Concat(last, layout, rest), true
}

func (op Difference) Gradient(b *ir.Backward) error {
	lastAxis := b.Graph.Constant("axes", tensor.Vector[int64](-1))
	padded := func(before, after int) *ir.Value {
		pads := b.Graph.Constant("pads", tensor.Vector(int64(before), int64(after)))
		return b.Apply(&ops.Pad{Mode: "constant"}, b.Out[0], pads, nil, lastAxis)
	}
	b.In[0] = b.Apply(&ops.Elementwise{Name: "Sub"}, padded(op.Lag, 0), padded(0, op.Lag))
	return nil
}

func init() {
	err := inlay.Register(inlay.Operator{
		Type: Difference{}.Type(), MinInputs: 1, MaxInputs: 1, MaxOutputs: 1,
		Parse:  parse,
		NewOpx: func(op ir.Op) opx.Opx { return differenceOpx{lag: op.(Difference).Lag} },
	})
	if err != nil {
		panic(err)
	}
}

func TestDifference(t *testing.T) {
	floats := func(shape []int, data ...float32) []tensor.Value {
		x, err := tensor.New(data, shape...)
		if err != nil {
			t.Fatal(err)
		}
		return []tensor.Value{x}
	}
	const op = "com.example.Difference"
	x := floats([]int{2, 4}, 1, 4, 9, 16, 8, 4, 2, 1)
	opxtest.Run(t,
		opxtest.Case{Op: op, Name: "default", In: x, Want: floats([]int{2, 3}, 3, 5, 7, -4, -2, -1)},
		opxtest.Case{Op: op, Name: "lag", Attrs: onnx.Attributes{"lag": 3}, In: x, Want: floats([]int{2, 1}, 15, -7)},
		opxtest.Case{Op: op, Name: "empty", Attrs: onnx.Attributes{"lag": 4}, In: x, Want: floats([]int{2, 0})},
		opxtest.Case{Op: op, Name: "short", Attrs: onnx.Attributes{"lag": 5}, In: x, Err: "at least 5 elements"},
		opxtest.Case{Op: op, Name: "unread", Attrs: onnx.Attributes{"axis": 0}, In: x, Err: `attribute "axis" is not supported`},
	)
	opxtest.RunGradients(t, opxtest.Case{Op: op, Attrs: onnx.Attributes{"lag": 2}, In: x})
}
