// Package epilogue is the last step of a convolution or product, fused into the
// vertex that has its sums: Activation(Alpha × sums + Bias + Residual).
package epilogue

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Epilogue turns sums into an output. A vertex can hold one that came from [New], or was compiled.
type Epilogue struct {
	Alpha float32
	// Accumulates is set if the residual is what the output already holds.
	Accumulates bool
	// BiasByRow is set if the output is [row, ..., group, column] and the bias [group, row].
	BiasByRow bool
	// Bias has the output's last dimensions, and Residual its shape. Either may be nil.
	Bias, Residual *tile.Tensor
	Activation     pointwise.Activation

	// The compiled activation, for the type of the sums.
	activate32 kernel.Activation
	activate64 elementwise.Unary[float64]
}

// Identity leaves the sums as they are.
var Identity = Epilogue{Alpha: 1}

// New checks and compiles the epilogue for an output with so many channels. Alpha is 1 if nil.
func New(dtype tensor.DType, shape []int, channels int, alpha *float32, bias, residual *tile.Tensor, activation pointwise.Activation) (Epilogue, error) {
	e := Epilogue{Alpha: 1, Bias: bias, Residual: residual, Activation: activation}
	if alpha != nil {
		e.Alpha = *alpha
	}
	if err := activation.Check(dtype); err != nil {
		return e, err
	}
	if dtype.IsInteger() && float32(int64(e.Alpha)) != e.Alpha {
		return e, errors.Errorf("alpha is %v, but must be whole for %v", e.Alpha, dtype)
	}
	if bias != nil {
		if err := CheckOperand("the bias", bias, dtype, channels); err != nil {
			return e, err
		}
	}
	e.Compile(dtype)
	if residual == nil {
		return e, nil
	}
	return e, CheckOperand("the residual", residual, dtype, shape...)
}

// CheckOperand refuses a tensor, in a graph or in memory, that is nil or of another type or shape.
func CheckOperand[T interface {
	comparable
	DType() tensor.DType
	Shape() []int
}](name string, t T, dtype tensor.DType, shape ...int) error {
	if t == *new(T) || t.DType() != dtype || !slices.Equal(t.Shape(), shape) {
		return errors.Errorf("%s must be %v%v, not %v", name, dtype, slices.Clone(shape), t)
	}
	return nil
}

// Compile prepares a valid activation for an output of the given type.
func (e *Epilogue) Compile(dtype tensor.DType) {
	switch a := e.Activation; {
	case a.Name == "":
	case a.IsClip():
		e.activate32 = kernel.Clip{Min: a.Min, Max: a.Max}
	case dtype == tensor.Float64:
		e.activate64 = elementwise.NewUnary[float64](a.Expr(dtype, expr.Arg(0)))
	default:
		e.activate32 = elementwise.NewUnary[float32](a.Expr(tensor.Float32, expr.Arg(0)))
	}
}

// IsIdentity reports whether the epilogue leaves the sums as they are.
func (e *Epilogue) IsIdentity() bool {
	return e.Alpha == 1 && e.Bias == nil && e.Residual == nil && e.Activation.Name == ""
}

// OverwriteResidual returns the residual, which is to serve as the output.
func (e *Epilogue) OverwriteResidual() *tile.Tensor {
	out := e.Residual
	e.Residual, e.Accumulates = nil, true
	return out
}

// The first operands of a vertex with an epilogue. Its own follow, from Operands on.
const (
	OutOperand = iota
	biasOperand
	residualOperand
	Operands
)

// Connect returns a vertex's connections: its dense parts of the output, the bias and the residual, and then its own.
//
//go:noinline
func (e *Epilogue) Connect(out, bias, residual *tile.Tensor, own ...tile.Connection) []tile.Connection {
	result := tile.Out(out)
	if e.Accumulates {
		result = tile.InOut(out)
	}
	connections := make([]tile.Connection, 0, Operands+len(own))
	connections = append(connections, result, tile.In(bias), tile.In(residual))
	return append(connections, own...)
}

// ConnectBox is Connect for a box of the whole output, whose rows may be any stride apart.
func (e *Epilogue) ConnectBox(out *tile.Tensor, begin, end []int, own ...tile.Connection) []tile.Connection {
	connections := e.Connect(out.Box(begin, end), BoxOf(e.Bias, begin, end), BoxOf(e.Residual, begin, end), own...)
	for i := range Operands {
		connections[i].Layout = tile.Rows
	}
	return connections
}

// BoxOf returns the part of a bias or residual, which may be nil, that goes with a box of the output.
func BoxOf(t *tile.Tensor, begin, end []int) *tile.Tensor {
	if t == nil {
		return nil
	}
	missing := len(begin) - t.Rank()
	return t.Box(begin[missing:], end[missing:])
}

// ResidualOf returns the operand that holds the residual, which has no Data if there is none.
func (e *Epilogue) ResidualOf(o []tile.Operand) *tile.Operand {
	if e.Accumulates {
		return &o[OutOperand]
	}
	return &o[residualOperand]
}

// Cycles estimates a simulated tile: an instruction on each vector for each term, and more for the activation.
func (e *Epilogue) Cycles(target *tile.Target, o []tile.Operand) int {
	const clipCost, curveCost = 2, 8
	cost := 0
	for _, present := range [...]bool{e.Alpha != 1, o[biasOperand].DType != tensor.Undefined, e.ResidualOf(o).DType != tensor.Undefined} {
		if present {
			cost++
		}
	}
	if e.Activation.IsClip() {
		cost += clipCost
	} else if e.Activation.Name != "" {
		cost += curveCost
	}
	out := &o[OutOperand]
	return cost * intmath.CeilDiv(out.Len()*out.DType.Size(), target.VectorBytes)
}

// ForKernel returns all but Alpha as a float32 kernel takes it, from an index into the output's last dimensions on.
func (e *Epilogue) ForKernel(o []tile.Operand, at ...int) kernel.Epilogue {
	k := kernel.Epilogue{Activation: e.activate32}
	if bias := &o[biasOperand]; len(bias.Data) > 0 {
		k.Bias = tile.Elements[float32](bias)[offsetOf(bias, at):]
	}
	if residual := e.ResidualOf(o); len(residual.Data) > 0 {
		k.Residual, k.ResidualStride = tile.Elements[float32](residual)[offsetOf(residual, at):], rowStride(residual)
	}
	return k
}

// Expr is the epilogue as a float32 expression, for sums that need a scale too. The bias and the residual may be nil.
func (e *Epilogue) Expr(sums, scale, bias, residual *expr.Expr) *expr.Expr {
	if e.Alpha != 1 {
		scale = scale.Mul(expr.Const(float64(e.Alpha)))
	}
	x := sums.Cast(tensor.Float32).Mul(scale)
	if bias != nil {
		x = x.Add(bias)
	}
	if residual != nil {
		x = x.Add(residual)
	}
	return e.Activation.Expr(tensor.Float32, x)
}
