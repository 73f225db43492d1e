package builtin_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/inlay/inlay/internal/intmath"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/internal/modeltest"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var (
	oddInts = []int64{
		0, 0, 1, 1, -1, -1, 2, -2, 3, 4, 5, -5, 7, 64, 1000, 1 << 16, 1 << 24, math.MaxInt32, math.MinInt32, 1 << 32, 1 << 40, -1 << 40,
		1 << 62, math.MaxInt64, math.MaxInt64 - 1, math.MinInt64, math.MinInt64 + 1,
	}
	oddFloats = []float64{0, 1, -1, 0.5, 2, 1e-30, 1e4, 1e9, -1e9, 1e30, math.NaN(), math.Inf(1), math.Inf(-1)}
	oddSizes  = []int{0, 0, 0, 1, 1, 2, 3, 9, 33}
	hugeSizes = []int{1 << 9, 1 << 13, 1 << 16, 1 << 18, intmath.Clamp(1 << 33), intmath.Clamp(1 << 40)}
)

// A mutator spoils cases, to see that whatever comes of them is an answer or a clear refusal.
type mutator struct {
	*rand.Rand
	// Cases lend their attributes and inputs to others of the same operator.
	Cases []opxtest.Case
}

func pick[T any](m mutator, from []T) T { return from[m.IntN(len(from))] }

// nodeOf returns a copy of a case that may be changed.
func nodeOf(row opxtest.Case) modeltest.Node {
	c := modeltest.Node{Op: row.Op, Opset: row.Opset, Attrs: onnx.Attributes{}, Bodies: row.Bodies, In: slices.Clone(row.In)}
	maps.Copy(c.Attrs, row.Attrs)
	for i := range max(len(row.Want), 1) {
		c.Outputs = append(c.Outputs, row.Err != "" || row.Want[i] != nil)
	}
	return c
}

// mutant returns the model and inputs of a case after a few changes, and a description of the node.
func (m mutator) mutant(t *testing.T, row opxtest.Case) (*onnx.Builder, []tensor.Value, string) {
	c := nodeOf(row)
	for range 1 + m.IntN(5)/2 {
		pick(m, []func(*modeltest.Node){
			m.attribute, m.attribute, m.attribute, m.borrow, m.borrow, m.contents, m.contents, m.contents,
			m.shape, m.shape, m.sharedSize, m.sharedSize, m.swell, m.swell, m.types, m.arity,
		})(&c)
	}
	way := pick(m, modeltest.Feedings)
	model, inputs := c.Model(t, way)
	return model, inputs, fmt.Sprintf("%s (%s) opset %d %v of %v expanded to %v, fed as %s", c.Op, row.Name, c.Opset, c.Attrs, describe(c.In), c.Expand, way)
}

func describe(values []tensor.Value) (texts []string) {
	for _, v := range values {
		text := fmt.Sprint(v)
		if t, ok := v.(*tensor.Tensor); ok && t.Len() <= 8 && isReal(t) {
			text += fmt.Sprint("=", t.Float64s())
		}
		texts = append(texts, text)
	}
	return texts
}

func isReal(t *tensor.Tensor) bool {
	return t.DType().IsFloat() || t.DType().IsInteger() || t.DType() == tensor.Bool
}

func (m mutator) attribute(c *modeltest.Node) {
	if len(c.Attrs) == 0 {
		m.borrow(c)
		return
	}
	name := pick(m, slices.Sorted(maps.Keys(c.Attrs)))
	oddInt, oddFloat := int(pick(m, oddInts)), pick(m, oddFloats)
	switch value := c.Attrs[name].(type) {
	case int, int64, bool, tensor.DType:
		c.Attrs[name] = oddInt
	case float32, float64:
		c.Attrs[name] = oddFloat
	case []int:
		c.Attrs[name] = spoilList(m, value, oddInt)
	case []int64:
		c.Attrs[name] = spoilList(m, value, int64(oddInt))
	case []float32:
		c.Attrs[name] = spoilList(m, value, float32(oddFloat))
	case []float64:
		c.Attrs[name] = spoilList(m, value, oddFloat)
	case []string:
		c.Attrs[name] = spoilList(m, value, "")
	case string:
		c.Attrs[name] = string(spoilList(m, []byte(value), pick(m, []byte("ij.,->"))))
	case *tensor.Tensor:
		c.Attrs[name] = pick(m, []func(*tensor.Tensor) *tensor.Tensor{m.spoilShape, m.spoilContents})(value)
	}
	if m.IntN(10) == 0 {
		delete(c.Attrs, name)
	}
}

func spoilList[T any](m mutator, list []T, odd T) []T {
	list = slices.Clone(list)
	switch way := m.IntN(8); {
	case way == 0 || len(list) == 0:
		return append(list, odd)
	case way == 1:
		return list[:m.IntN(len(list))]
	case way == 2:
		return slices.Repeat([]T{odd}, len(list))
	}
	list[m.IntN(len(list))] = odd
	return list
}

func (m mutator) borrow(c *modeltest.Node) {
	lender := pick(m, slices.DeleteFunc(slices.Clone(m.Cases), func(other opxtest.Case) bool { return other.Op != c.Op }))
	if len(lender.Attrs) > 0 && m.IntN(3) > 0 {
		name := pick(m, slices.Sorted(maps.Keys(lender.Attrs)))
		c.Attrs[name] = lender.Attrs[name]
	} else if len(lender.In) > 0 {
		i := m.IntN(len(lender.In))
		c.In = append(c.In, make([]tensor.Value, max(i+1-len(c.In), 0))...)
		c.In[i] = lender.In[i]
	}
}

// eachTensor replaces every input that is a tensor.
func eachTensor(c *modeltest.Node, change func(i int, t *tensor.Tensor) *tensor.Tensor) {
	for i, v := range c.In {
		if t, ok := v.(*tensor.Tensor); ok {
			c.In[i] = change(i, t)
		}
	}
}

func (m mutator) oneTensor(c *modeltest.Node, change func(*tensor.Tensor) *tensor.Tensor) {
	chosen := m.IntN(max(len(c.In), 1))
	eachTensor(c, func(i int, t *tensor.Tensor) *tensor.Tensor {
		if i == chosen {
			return change(t)
		}
		return t
	})
}

func (m mutator) contents(c *modeltest.Node) { m.oneTensor(c, m.spoilContents) }
func (m mutator) shape(c *modeltest.Node)    { m.oneTensor(c, m.spoilShape) }

func (m mutator) spoilContents(t *tensor.Tensor) *tensor.Tensor {
	switch {
	case t.DType().IsFloat():
		values := spoilList(m, t.Float64s(), pick(m, oddFloats))
		return resized(o.Of(t.DType(), o.Dims(len(values)), values...), t.Shape())
	case isReal(t):
		values := spoilList(m, t.Int64s(), pick(m, oddInts))
		return resized(mustTensor(tensor.FromInt64s(t.DType(), values, len(values))), t.Shape())
	}
	return t
}

func (m mutator) spoilShape(t *tensor.Tensor) *tensor.Tensor {
	return resized(t, spoilList(m, t.Shape(), pick(m, oddSizes)))
}

// resized repeats or cuts t's elements to fill a shape.
func resized(t *tensor.Tensor, shape []int) *tensor.Tensor {
	const mostElements = 1 << 16
	if n := 1.0; slices.ContainsFunc(shape, func(size int) bool { n *= float64(size); return n > mostElements }) {
		return t
	}
	result := mustTensor(tensor.Zeros(t.DType(), shape...))
	for rest := result.Bytes(); len(rest) > 0 && t.Len() > 0; {
		rest = rest[copy(rest, t.Bytes()):]
	}
	return result
}

func (m mutator) someSize(c *modeltest.Node) int {
	sizes := []int{1}
	eachTensor(c, func(_ int, t *tensor.Tensor) *tensor.Tensor {
		sizes = append(sizes, t.Shape()...)
		return t
	})
	return pick(m, sizes)
}

func replaceSize(shape []int, from, to int) []int {
	shape = slices.Clone(shape)
	for d := range shape {
		if shape[d] == from {
			shape[d] = to
		}
	}
	return shape
}

// sharedSize changes a size wherever it occurs, so that the inputs may still agree.
func (m mutator) sharedSize(c *modeltest.Node) {
	from, to := m.someSize(c), pick(m, oddSizes)
	eachTensor(c, func(_ int, t *tensor.Tensor) *tensor.Tensor { return resized(t, replaceSize(t.Shape(), from, to)) })
}

// swell makes a size huge by broadcasting, which takes no memory until the node asks for some.
func (m mutator) swell(c *modeltest.Node) {
	from, to := m.someSize(c), pick(m, hugeSizes)
	c.Expand = map[int][]int64{}
	if m.IntN(2) == 0 {
		// An empty tensor is within any limit, however large its other sizes.
		emptied := m.someSize(c)
		eachTensor(c, func(_ int, t *tensor.Tensor) *tensor.Tensor { return resized(t, replaceSize(t.Shape(), emptied, 0)) })
	}
	eachTensor(c, func(i int, t *tensor.Tensor) *tensor.Tensor {
		if slices.Contains(t.Shape(), from) {
			for _, size := range replaceSize(t.Shape(), from, to) {
				c.Expand[i] = append(c.Expand[i], int64(size))
			}
		}
		return resized(t, replaceSize(t.Shape(), from, 1))
	})
}

// types changes the element type of one input, and mostly of those that share it.
func (m mutator) types(c *modeltest.Node) {
	from, to := tensor.Undefined, tensor.DType(1+m.IntN(int(tensor.Int2)))
	if m.IntN(2) == 0 {
		to = pick(m, []tensor.DType{tensor.Float16, tensor.BFloat16, tensor.Float64, tensor.Int32, tensor.Int64, tensor.Uint8})
	}
	convert := func(t *tensor.Tensor) *tensor.Tensor {
		if result := mustTensor(tensor.Zeros(to, t.Shape()...)); !isReal(t) || !isReal(result) {
			return result
		}
		return o.Of(to, t.Shape(), t.Float64s()...)
	}
	m.oneTensor(c, func(t *tensor.Tensor) *tensor.Tensor {
		from = t.DType()
		return convert(t)
	})
	eachTensor(c, func(_ int, t *tensor.Tensor) *tensor.Tensor {
		if t.DType() == from && m.IntN(8) > 0 {
			return convert(t)
		}
		return t
	})
}

func (m mutator) arity(c *modeltest.Node) {
	switch spare := pick(m, o.Values(nil, nil, o.I64(1), o.F32(nil, 1))); m.IntN(3) {
	case 0:
		c.In = spoilList(m, c.In, spare)
	case 1:
		c.Outputs = spoilList(m, c.Outputs, spare != nil)
	default:
		c.Opset = 1 + m.IntN(27)
	}
}

func mustTensor(t *tensor.Tensor, err error) *tensor.Tensor {
	if err != nil {
		panic(err)
	}
	return t
}
