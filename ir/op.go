package ir

import (
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/tensor"
)

// OpType names an operator. The domain of ONNX's own operators is "".
type OpType struct {
	Domain, Name string
}

func (t OpType) String() string {
	if t.Domain == "" {
		return t.Name
	}
	return t.Domain + "." + t.Name
}

// Op is an operator with its attributes. It is immutable, and its exported
// fields are what the text form prints.
type Op interface {
	Type() OpType
	// Infer checks the inputs and describes the outputs. It runs on symbolic
	// sizes when a model is opened, and again on the real sizes before the op is
	// lowered, so it rejects only what is sure to be wrong.
	Infer(c *Inference) error
}

// Viewer is an Op whose outputs may share the storage of some of its inputs.
type Viewer interface {
	Op
	Views(input int) bool
}

// InPlacer is an Op that can write its first output over an input of the same
// type and shape.
type InPlacer interface {
	Op
	// InPlacePriority is positive for such an input. Higher ones are tried first.
	InPlacePriority(input int) float64
}

// Volatile is an Op whose outputs may differ between runs on the same inputs.
// It is never folded, nor merged with its like.
type Volatile interface {
	Op
	IsVolatile() bool
}

// Nester is an Op that holds graphs. They refer to nothing outside themselves:
// what ONNX calls an outer-scope value is an input of the node and of the body.
type Nester interface {
	Op
	Bodies() []*Graph
}

// Polymorphic is an Op whose Infer also takes sequences, maps, optionals and
// values of unknown kind or rank. Other ops see only ranked tensors.
type Polymorphic interface {
	Op
	TakesAnyValue()
}

// Inference is the inputs of one op, and the outputs that Infer gives it.
type Inference struct {
	// In has nil for an omitted input. [Inference.Input] also allows for omitted last ones.
	In []*Info
	// Out has an entry for each output that the node lists.
	Out   []*Info
	needs []int
}

// Input returns input i, or nil if it is omitted.
func (c *Inference) Input(i int) *Info {
	if i >= len(c.In) {
		return nil
	}
	return c.In[i]
}

// Set describes output i. It does nothing if the node has no such output.
//
//go:noinline
func (c *Inference) Set(i int, info *Info) {
	if i < len(c.Out) {
		c.Out[i] = info
	}
}

// SetTensor describes output i as a tensor of known rank.
//
//go:noinline
func (c *Inference) SetTensor(i int, dtype tensor.DType, shape Shape) {
	c.Set(i, TensorInfo(dtype, shape))
}

// Need returns the contents of input i, which the op cannot be lowered without.
// If they are not known it returns nil, and Infer should describe what it can:
// the program will be cut before the op, and Infer asked again with the value.
//
//go:noinline
func (c *Inference) Need(i int) *tensor.Tensor {
	if c.In[i].Const == nil && !slices.Contains(c.needs, i) {
		c.needs = append(c.needs, i)
	}
	return c.In[i].Const
}

// NeedDims is Need for a list of integers, which may be known in symbols or in
// part. It returns false if not even their number is known.
func (c *Inference) NeedDims(i int) ([]Dim, bool) {
	if t := c.Need(i); t != nil && (t.DType().IsInteger() || t.DType() == tensor.Bool) {
		dims := make([]Dim, t.Len())
		for k, n := range t.Int64s() {
			dims[k] = Int(intmath.Clamp(n))
		}
		return dims, true
	}
	if elems := c.In[i].Elems; elems != nil {
		return elems, true
	}
	if n, ok := c.In[i].Shape.Len().Int(); ok && n <= MaxElems {
		return UnknownDims(n), true
	}
	return nil, false
}

// Infer describes the outputs of op. It also lists the inputs whose contents
// the op needs and does not have. An output left undescribed knows nothing.
func Infer(op Op, in []*Info, outputs int) (out []*Info, needs []int, err error) {
	c := Inference{In: in, Out: make([]*Info, outputs)}
	ready, err := takes(op, in)
	if err == nil && ready {
		err = c.ask(op)
	}
	if err != nil {
		return nil, nil, err
	}
	for i, info := range c.Out {
		if info == nil {
			c.Out[i] = &Info{}
		} else if err := checkSizes(info.Shape); err != nil {
			return nil, nil, errors.WithMessagef(err, "output %d", i)
		}
	}
	return c.Out, c.needs, nil
}

// ask turns a panic into an error, since an op may come from outside the module.
func (c *Inference) ask(op Op) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = errors.Errorf("panic in Infer: %v", cause)
		}
	}()
	return op.Infer(c)
}

// takes reports whether enough is known of the inputs to call op's Infer.
func takes(op Op, in []*Info) (bool, error) {
	if _, ok := op.(Polymorphic); ok {
		return true, nil
	}
	ready := true
	for i, info := range in {
		if info == nil {
			continue
		}
		if info.Kind != KindTensor && info.Kind != KindUnknown {
			return false, errors.Errorf("input %d must be a tensor, but is of kind %v", i, info.Kind)
		}
		ready = ready && info.Ranked
	}
	return ready, nil
}

// maxElements keeps byte counts and offsets clear of overflow.
const maxElements = math.MaxInt >> 8

func checkSizes(shape Shape) error {
	elements := 1.0
	for _, d := range shape {
		if n, ok := d.Int(); ok && n < 0 {
			return errors.Errorf("shape %v has a negative size", shape)
		} else if ok {
			elements *= float64(max(n, 1))
		}
	}
	if elements > maxElements {
		return errors.Errorf("shape %v has too many elements", shape)
	}
	return nil
}
