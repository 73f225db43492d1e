package elementwise

import (
	"strconv"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/tensor"
)

// withLoop has the kernel's loop of some name, if there is one, do as much of a routine's work as it can.
//
//go:noinline
func (r *routine) withLoop(name string) *routine {
	loop, ok := kernel.Loops()[name]
	if !ok {
		return r
	}
	plain, fast := r.run, *r
	fast.vectorised = true
	fast.run = func(dst, a, b, c []byte) error {
		size := &loop.Sizes
		rest := [4][]byte{dst, a, b, c}
		// take removes so many elements from the front of what is left.
		take := func(n int) (front [4][]byte) {
			for i := range rest {
				front[i], rest[i] = rest[i][:n*int(size[i])], rest[i][n*int(size[i]):]
			}
			return front
		}
		for len(rest[0]) >= kernel.LoopStep*int(size[0]) {
			if done := loop.Run(rest[0], rest[1], rest[2], rest[3]); done > 0 {
				take(done)
				continue
			}
			refused := take(kernel.LoopStep)
			if err := plain(refused[0], refused[1], refused[2], refused[3]); err != nil {
				return err
			}
		}
		return plain(rest[0], rest[1], rest[2], rest[3])
	}
	return &fast
}

// signedTwins have the bits of unsigned types, which serves the functions that ignore signs.
var signedTwins = map[tensor.DType]tensor.DType{tensor.Uint8: tensor.Int8, tensor.Uint32: tensor.Int32, tensor.Uint64: tensor.Int64}

func signedTwin(dtype tensor.DType) tensor.DType {
	if twin, ok := signedTwins[dtype]; ok {
		return twin
	}
	return dtype
}

// functionLoop names the loop for a function of a working type.
func functionLoop(fn expr.Func, dtype tensor.DType) string {
	if dtype == tensor.Bool && fn != expr.Not {
		dtype = tensor.Uint8
	}
	switch fn {
	case expr.Add, expr.Sub, expr.Mul, expr.Equal, expr.NotEqual, expr.Not, expr.And, expr.Or, expr.Xor:
		dtype = signedTwin(dtype)
	}
	return string(fn) + " " + dtype.String()
}

func selectionLoop(dtype tensor.DType) string { return "Where " + strconv.Itoa(dtype.Size()) }

// conversionLoop names the loop between two types. Integers wrap, so the sign of a narrow result is of no account.
func conversionLoop(from, to tensor.DType) string {
	if to != tensor.Uint64 {
		to = signedTwin(to)
	}
	return from.String() + " to " + to.String()
}
