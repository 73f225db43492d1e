package elementwise

import (
	"sync"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Unary applies an expression of one argument to slices, within a vertex of another library.
type Unary[T float] struct{ program *program }

// NewUnary compiles e, which gives the type of its argument and cannot fail.
func NewUnary[T float](e *expr.Expr) Unary[T] {
	return Unary[T]{compileProgram(e, tensor.DTypeOf[T]())}
}

// A unaryFrame is the working memory of one call.
type unaryFrame struct {
	operands      [3]tile.Operand
	shape, stride [1]int
	scratch       []byte
}

var unaryFrames = sync.Pool{New: func() any { return &unaryFrame{stride: [1]int{1}} }}

// Apply sets dst to the expression of src, which may be the same slice.
func (u Unary[T]) Apply(dst, src []T) {
	p := u.program
	if len(src) == 0 {
		return
	}
	if len(p.steps) == 1 && len(p.steps[0].in) == 1 && len(p.constants) == 0 {
		_ = p.steps[0].run(raw.Bytes(dst), raw.Bytes(src), nil, nil) // only integers fail
		return
	}
	f := unaryFrames.Get().(*unaryFrame)
	chunk := min(len(src), hostChunk)
	if need := p.registers * hostChunk * p.widest; len(f.scratch) < need {
		f.scratch = raw.Aligned(need)
	}
	f.shape[0] = len(src)
	f.operands = [...]tile.Operand{
		{Data: raw.Bytes(dst), Shape: f.shape[:], Strides: f.stride[:]},
		{Data: raw.Bytes(src), Shape: f.shape[:], Strides: f.stride[:]},
		{Data: f.scratch},
	}
	_ = p.run(f.operands[:], chunk) // only integers fail
	clear(f.operands[:])
	unaryFrames.Put(f)
}
