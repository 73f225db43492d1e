package builtin

import (
	"math"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
)

func init() {
	register(func(op *ops.Cast) opx.Opx {
		return &cast{op: &ops.CastLike{Saturate: op.Saturate, RoundMode: op.RoundMode}, to: op.To}
	})
	register(func(op *ops.CastLike) opx.Opx { return &cast{op: op} })
}

// cast lowers Cast and CastLike.
type cast struct {
	unwindsFirst
	op *ops.CastLike
	// to is Undefined for CastLike.
	to   tensor.DType
	expr *expr.Expr
}

func castRounding(op *ops.Cast) expr.Rounding {
	directions := map[string]expr.Direction{"up": expr.Up, "down": expr.Down, "nearest": expr.Nearest}
	return expr.Rounding{Saturate: op.Saturate, Direction: directions[op.RoundMode]}
}

func (x *cast) Grow(c *opx.Context) error {
	if c.InType(0) == c.OutType(0) && c.InPlace(0) != nil {
		c.SetOut(0, c.In(0))
		return nil
	}
	if x.expr == nil {
		x.expr = expr.Arg(0).CastWith(c.OutType(0), castRounding(x.op.Cast(c.OutType(0))))
	}
	mapOutput(c, x.expr, c.In(0))
	return nil
}

func (*cast) OnHost(c *opx.Context) bool {
	return (c.InInfo[0].DType == tensor.String) != (c.OutInfo[0].DType == tensor.String)
}

func (x *cast) RunOnHost(call *opx.HostCall) (err error) {
	in, to := call.In[0].(*tensor.Tensor), x.to
	if to == tensor.Undefined {
		to = call.In[1].(*tensor.Tensor).DType()
	}
	if to == tensor.String {
		call.Out[0], err = tensor.New(formatElements(in), in.Shape()...)
		return err
	}
	numbers, err := parseElements(in, to)
	if err != nil {
		return err
	}
	call.Out[0], err = elementwise.Convert(numbers, to, castRounding(x.op.Cast(to)))
	return err
}

// formatElements writes each number plainly, in the fewest digits that read back as it.
func formatElements(t *tensor.Tensor) []string {
	texts := make([]string, t.Len())
	if !t.DType().IsFloat() {
		for i, n := range t.Int64s() {
			texts[i] = strconv.FormatInt(n, 10)
			if t.DType() == tensor.Uint64 {
				texts[i] = strconv.FormatUint(uint64(n), 10)
			}
		}
		return texts
	}
	for i, x := range t.Float64s() {
		texts[i] = strconv.FormatFloat(x, 'f', -1, max(t.DType().Bits(), 32))
		if math.IsInf(x, 0) {
			texts[i] = strings.TrimPrefix(strings.ToUpper(texts[i]), "+")
		}
	}
	return texts
}

// parseElements reads strings as int64 on their way to an integer type, and else as float64.
func parseElements(t *tensor.Tensor, to tensor.DType) (*tensor.Tensor, error) {
	texts, err := tensor.Data[string](t)
	if err != nil {
		return nil, err
	}
	floats, integers := make([]float64, len(texts)), make([]int64, len(texts))
	for i, text := range texts {
		text = strings.TrimSpace(text)
		if floats[i], err = strconv.ParseFloat(text, 64); errors.Is(err, strconv.ErrSyntax) {
			return nil, errors.Errorf("%q is not a number", text)
		}
		if n, err := strconv.ParseUint(text, 10, 64); err == nil {
			integers[i] = int64(n)
		} else if integers[i], err = strconv.ParseInt(text, 10, 64); err != nil {
			integers[i] = int64(floats[i])
		}
	}
	if to.IsInteger() {
		return tensor.New(integers, t.Shape()...)
	}
	return tensor.New(floats, t.Shape()...)
}
