package builtin

import (
	"cmp"
	"iter"
	"math"
	"unsafe"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
)

// A meter is the call of a fallback operator, with a count of what it has allocated. What is
// made through it is checked against the limit first, and counts towards the next look at the context.
// A refusal unwinds to runMetered, as a cancellation does to the run.
type meter struct {
	*opx.HostCall
	held int
}

// A meterRefusal is the panic of a meter.
type meterRefusal struct{ err error }

// registerMetered is registerFallback for an operator that allocates through a meter.
//
//go:noinline
func registerMetered[Op ir.Op](run func(m *meter, op Op) error) {
	registerLike(*new(Op), func(op ir.Op) opx.Opx {
		return meteredFallback(func(m *meter) error { return run(m, op.(Op)) })
	})
}

func meteredFallback(run func(m *meter) error) opx.Opx {
	return fallbackOnly{run: func(call *opx.HostCall) error { return runMetered(call, run) }}
}

func runMetered(call *opx.HostCall, run func(m *meter) error) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case meterRefusal:
			err = cause.err
		default:
			panic(cause)
		}
	}()
	return run(&meter{HostCall: call})
}

func (*meter) must(err error) {
	if err != nil {
		panic(meterRefusal{err})
	}
}

// check makes sure that there is room for items of some size in a shape, and returns the total that would be held.
func (m *meter) check(itemBytes int, shape ...int) int {
	// Floats are exact up to any real limit, and do not wrap beyond it.
	bytes := float64(itemBytes)
	for _, size := range shape {
		bytes *= float64(size)
	}
	total := math.MaxInt
	if sum := float64(m.held) + bytes; sum < math.MaxInt {
		total = int(sum)
	}
	m.must(m.CheckMemory(total))
	return total
}

// charge is check, for items that are then held until the call ends.
func (m *meter) charge(itemBytes int, shape ...int) {
	total := m.check(itemBytes, shape...)
	m.Tick(total - m.held)
	m.held = total
}

const stringHeaderBytes = int(unsafe.Sizeof(""))

// elementBytes is what an element takes in a tensor, not counting the text of a string.
func elementBytes(dtype tensor.DType) int { return cmp.Or(dtype.Size(), stringHeaderBytes) }

func (m *meter) zeros(dtype tensor.DType, shape ...int) *tensor.Tensor {
	m.charge(elementBytes(dtype), shape...)
	t, err := tensor.Zeros(dtype, shape...)
	m.must(err)
	return t
}

// newMetered returns a tensor of zeros, and its elements.
func newMetered[T tensor.Element](m *meter, shape ...int) ([]T, *tensor.Tensor) {
	t := m.zeros(tensor.DTypeOf[T](), shape...)
	elements, _ := tensor.Data[T](t)
	return elements, t
}

func makeMetered[T any](m *meter, length int) []T {
	var item T
	m.charge(int(unsafe.Sizeof(item)), length)
	return make([]T, length)
}

func appendMetered[T any](m *meter, list []T, item T) []T {
	if len(list) == cap(list) {
		longer := makeMetered[T](m, len(list)+len(list)/2+16)
		m.held -= cap(list) * int(unsafe.Sizeof(item))
		list = longer[:copy(longer, list)]
	}
	return append(list, item)
}

// input returns an input that Infer has found to be a tensor.
func (m *meter) input(i int) *tensor.Tensor { return m.In[i].(*tensor.Tensor) }

// texts visits the elements of a tensor of strings, and counts one reading of each.
// Many may share their bytes, so that can be far more work than the tensor's memory suggests.
func (m *meter) texts(x *tensor.Tensor) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		texts, _ := tensor.Data[string](x)
		for i, text := range texts {
			m.Tick(stringHeaderBytes + len(text))
			if !yield(i, text) {
				return
			}
		}
	}
}

// blocks visits the elements of x, with the position of the first, in tensors of any
// shape that are so short that a temporary copy of one need not be charged.
func (m *meter) blocks(x *tensor.Tensor) iter.Seq2[int, *tensor.Tensor] {
	const blockLength, stepsPerElement = 1 << 12, 16
	return func(yield func(int, *tensor.Tensor) bool) {
		for first := 0; first < x.Len(); first += blockLength {
			block := m.elementRange(x, first, min(first+blockLength, x.Len()))
			m.Tick(block.Len() * stepsPerElement)
			if !yield(first, block) {
				return
			}
		}
	}
}

func (m *meter) elementRange(x *tensor.Tensor, first, end int) *tensor.Tensor {
	if end-first == x.Len() {
		return x
	}
	if x.DType() == tensor.String {
		texts, _ := tensor.Data[string](x)
		return tensor.Vector(texts[first:end]...)
	}
	size := x.DType().Size()
	part, err := tensor.FromBytes(x.DType(), x.Bytes()[first*size:end*size], end-first)
	m.must(err)
	return part
}

// mapBlocks returns numbers of some type in the shape of x, which convert gives for each block.
func (m *meter) mapBlocks(x *tensor.Tensor, to tensor.DType, convert func(block *tensor.Tensor) (*tensor.Tensor, error)) *tensor.Tensor {
	result := m.zeros(to, x.Shape()...)
	for first, block := range m.blocks(x) {
		converted, err := convert(block)
		m.must(errors.WithStack(err))
		copy(result.Bytes()[first*to.Size():], converted.Bytes())
	}
	return result
}
