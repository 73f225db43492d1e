package forms

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
)

// Elementwise is several elementwise operators and casts, computed in one pass.
type Elementwise struct {
	Result *Term
}

// A Term is an input of an [Elementwise], or an operator applied to other terms.
type Term struct {
	// Op is an *ops.Elementwise or a *ops.Cast. It is nil for an input.
	Op    ir.Op
	Input int
	// Operands has nil for an omitted one.
	Operands []*Term
	DType    tensor.DType
}

// Size counts the operators in t, one that is used twice as two.
func (t *Term) Size() int {
	if t == nil || t.Op == nil {
		return 0
	}
	size := 1
	for _, operand := range t.Operands {
		size += operand.Size()
	}
	return size
}

// String gives a formula such as "Mul(Add($0, $1), $0)".
func (t *Term) String() string {
	if t == nil {
		return "_"
	} else if t.Op == nil {
		return fmt.Sprint("$", t.Input)
	}
	texts := make([]string, len(t.Operands))
	for i, operand := range t.Operands {
		texts[i] = operand.String()
	}
	switch op := t.Op.(type) {
	case *ops.Cast:
		texts = append(texts, op.To.String())
	case *ops.Elementwise:
		texts = append(texts, settings(op)...)
	}
	return t.Op.Type().Name + "(" + strings.Join(texts, ", ") + ")"
}

// settings prints the attributes that are not zero.
func settings(op *ops.Elementwise) (texts []string) {
	for field, value := range reflect.ValueOf(*op).Fields() {
		if field.Name != "Name" && !value.IsZero() {
			texts = append(texts, fmt.Sprintf("%s: %v", field.Name, value))
		}
	}
	return texts
}

func (*Elementwise) Type() ir.OpType {
	return private("Elementwise")
}

// InPlacePriority offers every input, since each element is read before it is written.
func (*Elementwise) InPlacePriority(int) float64 { return 3 }

func (op *Elementwise) Infer(c *ir.Inference) error {
	info, err := op.Result.infer(c.In)
	c.Set(0, info)
	return err
}

func (t *Term) infer(inputs []*ir.Info) (info *ir.Info, err error) {
	if t == nil {
		return nil, nil
	} else if t.Op == nil {
		return inputs[t.Input], nil
	}
	c := ir.Inference{In: make([]*ir.Info, len(t.Operands)), Out: make([]*ir.Info, 1)}
	for i, operand := range t.Operands {
		if c.In[i], err = operand.infer(inputs); err != nil {
			return nil, err
		}
	}
	err = t.Op.Infer(&c)
	return c.Out[0], err
}
