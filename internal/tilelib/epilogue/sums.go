package epilogue

import (
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// A Number is a type that vertices sum in. Narrower floats are summed in float32.
// Unsigned integers are summed as signed ones, which wrap to the same bits.
type Number interface {
	float32 | float64 | int32 | int64
}

// Sums is a matrix in a vertex's scratch memory, whose rows are Stride apart.
type Sums[T Number] struct {
	Data                  []T
	Rows, Columns, Stride int
}

func (s *Sums[T]) row(i int) []T { return s.Data[i*s.Stride:][:s.Columns] }

// Apply applies an epilogue to the sums, and stores them in the output from an index on. It overwrites them, and spare.
func (s *Sums[T]) Apply(e *Epilogue, o []tile.Operand, at []int, spare []T) {
	out, all := &o[OutOperand], s.Data[:s.Rows*s.Stride]
	if e.Alpha != 1 {
		scale(all, spare, e.Alpha, out.DType)
	}
	if bias := &o[biasOperand]; bias.Data != nil && e.BiasByRow {
		addBiasByRow(all, spare, bias, at, out.Shape[len(at)-1])
	} else if bias.Data != nil {
		s.add(bias, at, spare)
	}
	if residual := e.ResidualOf(o); residual.Data != nil {
		s.add(residual, at, spare)
	}
	switch {
	case e.Activation.Name == "":
	case sumsInFloat32(out.DType):
		e.activate32.Apply(AsFloat32(all), AsFloat32(all))
	case e.Activation.IsClip() && out.DType == tensor.Uint32:
		clip(raw.As[uint32](raw.Bytes(all)), e.Activation.Min, e.Activation.Max)
	case e.Activation.IsClip() && out.DType == tensor.Uint64:
		clip(raw.As[uint64](raw.Bytes(all)), e.Activation.Min, e.Activation.Max)
	case e.Activation.IsClip():
		clip(all, e.Activation.Min, e.Activation.Max)
	default:
		doubles := raw.As[float64](raw.Bytes(all))
		e.activate64.Apply(doubles, doubles)
	}
	s.Store(out, at)
}

func scale[T Number](sums, spare []T, alpha float32, dtype tensor.DType) {
	factor := T(alpha)
	if dtype.IsInteger() {
		factor = T(int64(alpha))
	}
	if sumsInFloat32(dtype) {
		spare[0] = factor
		kernel.Mul(AsFloat32(sums), AsFloat32(sums), AsFloat32(spare[:1]))
		return
	}
	for i := range sums {
		sums[i] *= factor
	}
}

// addBiasByRow adds one number to each group's columns in a single row of sums.
func addBiasByRow[T Number](sums, spare []T, bias *tile.Operand, at []int, columns int) {
	last := len(at) - 1
	for group, n := at[last-1], columns-at[last]; len(sums) > 0; group, n = group+1, columns {
		Widen(spare[:1], bias, group*bias.Strides[0]+at[0]*bias.Strides[1])
		n = min(n, len(sums))
		for i := range n {
			sums[i] += spare[0]
		}
		sums = sums[n:]
	}
}

// clip keeps values within the bounds exact, even where float64 cannot hold them.
func clip[T Number | uint32 | uint64](sums []T, low, high float32) {
	for i, x := range sums {
		if y := min(max(float64(x), float64(low)), float64(high)); y != float64(x) {
			sums[i] = T(y)
		}
	}
}

func (s *Sums[T]) add(o *tile.Operand, at []int, spare []T) {
	offset, stride := offsetOf(o, at), rowStride(o)
	for i := range s.Rows {
		Add(s.row(i), spare, o, offset+i*stride)
	}
}

// Store writes the sums, from an index on, to an operand whose columns are adjacent.
func (s *Sums[T]) Store(o *tile.Operand, at []int) {
	offset, stride := offsetOf(o, at), rowStride(o)
	if size := o.DType.Size(); o.DType == tensor.Float32 && s.Rows > 1 {
		kernel.CopyStrided(o.Data[offset*size:], raw.Bytes(s.Data), size, []int{s.Rows, s.Columns}, []int{stride, 1}, []int{s.Stride, 1})
		return
	}
	for i := range s.Rows {
		first := offset + i*stride
		switch o.DType {
		case tensor.Float16:
			kernel.Float32ToFloat16(tile.Elements[uint16](o)[first:][:s.Columns], AsFloat32(s.row(i)))
		case tensor.BFloat16:
			kernel.Float32ToBFloat16(tile.Elements[uint16](o)[first:][:s.Columns], AsFloat32(s.row(i)))
		default:
			copy(tile.Elements[T](o)[first:], s.row(i))
		}
	}
}

// Widen fills dst from an operand's elements at an offset. They have 16 bits or more.
func Widen[T Number](dst []T, o *tile.Operand, offset int) {
	switch o.DType {
	case tensor.Float16:
		kernel.Float16ToFloat32(AsFloat32(dst), tile.Elements[uint16](o)[offset:][:len(dst)])
	case tensor.BFloat16:
		kernel.BFloat16ToFloat32(AsFloat32(dst), tile.Elements[uint16](o)[offset:][:len(dst)])
	default:
		copy(dst, tile.Elements[T](o)[offset:])
	}
}

// Add adds an operand's elements at an offset to sums. Those of 16 bits are widened in spare.
func Add[T Number](sums, spare []T, o *tile.Operand, offset int) {
	switch o.DType {
	case tensor.Float32:
		kernel.Add(AsFloat32(sums), AsFloat32(sums), tile.Elements[float32](o)[offset:][:len(sums)])
	case tensor.Float16, tensor.BFloat16:
		for done := 0; done < len(sums); done += len(spare) {
			part := AsFloat32(sums[done:min(done+len(spare), len(sums))])
			widened := AsFloat32(spare[:len(part)])
			Widen(widened, o, offset+done)
			kernel.Add(part, part, widened)
		}
	default:
		for i, x := range tile.Elements[T](o)[offset:][:len(sums)] {
			sums[i] += x
		}
	}
}

// AsFloat32 is for code in which T is known to be float32.
func AsFloat32[T Number](s []T) []float32 { return raw.As[float32](raw.Bytes(s)) }

func sumsInFloat32(dtype tensor.DType) bool {
	return dtype == tensor.Float32 || dtype == tensor.Float16 || dtype == tensor.BFloat16
}

// offsetOf aligns an index with the operand's last dimensions, as broadcasting does.
func offsetOf(o *tile.Operand, at []int) int {
	offset := 0
	for d := 1; d <= min(len(at), len(o.Strides)); d++ {
		offset += at[len(at)-d] * o.Strides[len(o.Strides)-d]
	}
	return offset
}

func rowStride(o *tile.Operand) int { return o.Strides[len(o.Strides)-2] }
