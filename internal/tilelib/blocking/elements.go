package blocking

import (
	"slices"

	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// This file serves the running vertices. They compute in float32, and round what a tile would store in 16 bits.

// Load reads adjacent floats of an operand, from an element on.
func Load(dst []float32, o *tile.Operand, offset int) {
	switch data := o.Data[offset*o.DType.Size():]; o.DType {
	case tensor.Float16:
		kernel.Float16ToFloat32(dst, raw.As[uint16](data)[:len(dst)])
	case tensor.BFloat16:
		kernel.BFloat16ToFloat32(dst, raw.As[uint16](data)[:len(dst)])
	default:
		copy(dst, raw.As[float32](data))
	}
}

// Store is the reverse of Load.
func Store(o *tile.Operand, offset int, src []float32) {
	switch data := o.Data[offset*o.DType.Size():]; o.DType {
	case tensor.Float16:
		kernel.Float32ToFloat16(raw.As[uint16](data)[:len(src)], src)
	case tensor.BFloat16:
		kernel.Float32ToBFloat16(raw.As[uint16](data)[:len(src)], src)
	default:
		copy(raw.As[float32](data), src)
	}
}

// Hold puts floats in scratch memory in a type, and reads them back as that rounded them.
func Hold(x []float32, dtype tensor.DType, scratch []byte) {
	held := tile.Operand{Data: scratch, DType: dtype}
	Store(&held, 0, x)
	Load(x, &held, 0)
}

// InFloat32 lets a vertex that is written for float32 take floats of 16 bits. Only its first operand, which is dense, may be written in those.
func InFloat32(run func([]tile.Operand) error) func([]tile.Operand) error {
	return func(operands []tile.Operand) error {
		wide := slices.Clone(operands)
		for i := range operands {
			if o := &operands[i]; o.DType.Size() == 2 {
				floats := make([]float32, len(o.Data)/2)
				Load(floats, o, 0)
				wide[i].Data, wide[i].DType = raw.Bytes(floats), tensor.Float32
			}
		}
		err := run(wide)
		Store(&operands[0], 0, raw.As[float32](wide[0].Data))
		return err
	}
}

// roundedDepth is how many products are summed between roundings of float16 partials, as in package conv.
const roundedDepth = 64

// Multiply sets the dense matrix C of a product to Alpha*A*B, which it sums in scratch memory as partials of a type.
func Multiply(args kernel.GemmArgs, partials tensor.DType, scratch []byte) {
	depth, a, b, stretch := args.K, args.A, args.B, args.K
	if partials == tensor.Float16 {
		stretch = roundedDepth
	}
	args.LDC, args.PanelStride = args.N, kernel.Panel
	sums := args.C[:args.M*args.N]
	for begin := 0; begin < depth; begin += stretch {
		args.K, args.A, args.B = min(stretch, depth-begin), a[begin:], b[begin*args.LDB:]
		kernel.Gemm(&args)
		Hold(sums, partials, scratch)
		args.Residual, args.ResidualStride = sums, args.N
	}
}
