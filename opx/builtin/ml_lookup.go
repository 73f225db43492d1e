package builtin

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
)

func init() {
	registerFallback(runEncoder)
	registerFallback(runOneHotEncoder)
	registerFallback(runCastMap)
	registerFallback(func(call *opx.HostCall, op *ops.DictVectorizer) (err error) {
		x := call.In[0].(tensor.Map)
		call.Out[0], err = lookUp(x.Values, nil, ops.PositionsIn(x.Keys, op.Keys), 1, op.Keys.Len())
		return err
	})
	registerFallback(runZipMap)
}

// newHostResult returns a tensor of zeros, and its elements.
func newHostResult[T tensor.Element](call *opx.HostCall, shape ...int) ([]T, *tensor.Tensor, error) {
	const stringHeaderBytes = 16
	dtype := tensor.DTypeOf[T]()
	bytes := float64(cmp.Or(dtype.Size(), stringHeaderBytes))
	for _, size := range shape {
		bytes *= float64(size)
	}
	if err := call.CheckMemory(int(min(bytes, math.MaxInt/2))); err != nil {
		return nil, nil, err
	}
	t, err := tensor.Zeros(dtype, shape...)
	if err != nil {
		return nil, nil, err
	}
	data, err := tensor.Data[T](t)
	return data, t, err
}

// hostRows returns the sizes of a matrix, or of a vector as one row.
func hostRows(x *tensor.Tensor) (rows, columns int) {
	if shape := x.Shape(); len(shape) == 2 {
		return shape[0], shape[1]
	}
	return 1, x.Len()
}

// lookUp returns the values at some positions. A negative one gives the element of otherwise, or zero if that is nil.
func lookUp(values, otherwise *tensor.Tensor, positions []int, shape ...int) (*tensor.Tensor, error) {
	result, err := tensor.Zeros(values.DType(), shape...)
	if err != nil {
		return nil, err
	}
	size := values.DType().Size()
	texts, _ := tensor.Data[string](result)
	for i, position := range positions {
		source := values
		if position < 0 {
			source, position = otherwise, 0
		}
		switch {
		case source == nil:
		case size == 0:
			from, _ := tensor.Data[string](source)
			texts[i] = from[position]
		default:
			copy(result.Bytes()[i*size:][:size], source.Bytes()[position*size:])
		}
	}
	return result, nil
}

func runEncoder(call *opx.HostCall, op *ops.Encoder) error {
	x := call.In[0].(*tensor.Tensor)
	e, err := op.For(x.DType())
	if err == nil {
		call.Out[0], err = lookUp(e.Values, e.Default, e.Positions(x), x.Shape()...)
	}
	return err
}

func runOneHotEncoder(call *opx.HostCall, op *ops.OneHotEncoder) error {
	x, width := call.In[0].(*tensor.Tensor), op.Categories.Keys.Len()
	hot, result, err := newHostResult[float32](call, append(slices.Clone(x.Shape()), width)...)
	if err != nil {
		return err
	}
	for i, category := range op.Categories.Positions(x) {
		if category >= 0 {
			hot[i*width+category] = 1
		} else if !op.Zeros {
			return errors.Errorf("element %d of the input is in no category", i)
		}
	}
	call.Out[0] = result
	return nil
}

func runZipMap(call *opx.HostCall, op *ops.ZipMap) error {
	values, err := tensor.Data[float32](call.In[0].(*tensor.Tensor).Clone())
	maps := tensor.Sequence{}
	for row := range slices.Chunk(values, op.Keys.Len()) {
		// The caller owns each map, and may change its keys.
		maps = append(maps, tensor.Map{Keys: op.Keys.Clone(), Values: tensor.Vector(row...)})
	}
	call.Out[0] = maps
	return err
}

func runCastMap(call *opx.HostCall, op *ops.CastMap) error {
	x := call.In[0].(tensor.Map)
	values, err := castMapValues(x.Values, op.To)
	if err != nil {
		return err
	}
	keys := slices.Sorted(slices.Values(x.Keys.Int64s()))
	if op.Sparse {
		if len(keys) > 0 && (keys[0] < 0 || keys[len(keys)-1] >= int64(op.Width)) {
			return errors.Errorf("the keys run from %d to %d, but max_map is %d", keys[0], keys[len(keys)-1], op.Width)
		}
		if keys, _, err = newHostResult[int64](call, op.Width); err != nil {
			return err
		}
		for i := range keys {
			keys[i] = int64(i)
		}
	}
	call.Out[0], err = lookUp(values, nil, ops.PositionsIn(x.Keys, tensor.Vector(keys...)), 1, len(keys))
	return err
}

func castMapValues(values *tensor.Tensor, to tensor.DType) (*tensor.Tensor, error) {
	switch from := values.DType(); {
	case from == to:
		return values, nil
	case from == tensor.Float32 && to == tensor.Int64:
		return tensor.Vector(values.Int64s()...), nil
	case from == tensor.Float32:
		return mapElements(values, func(x float32) (string, error) { return strconv.FormatFloat(float64(x), 'f', -1, 32), nil })
	case from != tensor.String:
		return nil, errors.Errorf("the map has values of type %v, but must have float32 or string", from)
	case to == tensor.Int64:
		return mapElements(values, func(s string) (int64, error) { return strconv.ParseInt(strings.TrimSpace(s), 10, 64) })
	}
	return mapElements(values, func(s string) (float32, error) {
		x, err := strconv.ParseFloat(strings.TrimSpace(s), 32)
		return float32(x), err
	})
}

// mapElements applies a function to each element of a tensor on the host.
func mapElements[From, To tensor.Element](x *tensor.Tensor, f func(From) (To, error)) (*tensor.Tensor, error) {
	elements, err := tensor.Data[From](x)
	results := make([]To, len(elements))
	for i := 0; i < len(elements) && err == nil; i++ {
		results[i], err = f(elements[i])
	}
	if err != nil {
		return nil, errors.WithStack(err)
	}
	return tensor.New(results, x.Shape()...)
}
