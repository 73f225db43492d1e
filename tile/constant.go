package tile

import (
	"context"
	"fmt"
	"slices"

	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/limit"
	"github.com/inlay/inlay/internal/parallel"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/tensor"
)

// Constant returns a linearly mapped constant that shares the value's memory.
func (g *Graph) Constant(name string, value *tensor.Tensor) *Tensor {
	t := g.Linear(name, value.DType(), value.Shape()...)
	g.Initialize(t, value)
	return t
}

// Initialize makes constants of the variables under t, which no step may write,
// and sets t's elements to the value's. Where t is a whole variable in row-major
// order, it shares the value's memory, and Initialize returns true.
func (g *Graph) Initialize(t *Tensor, value *tensor.Tensor) (shared bool) {
	p := g.newPacking(t, value)
	if p != nil {
		p.copy(g.budget.Context())
	}
	return p == nil
}

// InitializeLater is [Graph.Initialize] for a value that never changes. It is not read until the
// contents are needed, so a program that is only profiled never reads it. copied is called once it has been copied.
func (g *Graph) InitializeLater(t *Tensor, value *tensor.Tensor, copied func()) {
	p := g.newPacking(t, value)
	if p == nil {
		return
	}
	p.copied, p.turn = copied, make(chan struct{}, 1)
	for v := range t.Variables {
		v.packing.Store(p)
	}
}

// A packing is the copy of a value into constants.
type packing struct {
	view    *Tensor
	value   *tensor.Tensor
	threads int
	copied  func()
	// turn is a lock that can be waited for under a context.
	turn chan struct{}
}

// newPacking charges for t's variables and makes them constants. It returns nil if there is nothing to copy.
func (g *Graph) newPacking(t *Tensor, value *tensor.Tensor) *packing {
	if t.dtype != value.DType() || !slices.Equal(t.shape, value.Shape()) {
		panic(fmt.Sprintf("tile: cannot initialize %v with %v", t, value))
	}
	for v := range t.Variables {
		v.DataWithin(g.budget.Context()) // An earlier value must not overwrite this one.
	}
	if v := t.WholeVariable(); v != nil {
		must(g.budget.Charge(len(value.Bytes())))
		v.storage, v.data = Constant, value.Bytes()
		return nil
	}
	for v := range t.Variables {
		if v.storage != Constant {
			must(g.budget.Charge(v.size * v.elemSize))
			v.storage = Constant
		}
	}
	return &packing{view: t, value: value, threads: g.target.Threads}
}

// copy panics with the context's error.
func (p *packing) copy(ctx context.Context) {
	const bytesWorthAThread, stepsPerBlock = 256 << 10, 256
	t, size := p.view, p.view.dtype.Size()
	for v := range t.Variables {
		if v.data == nil {
			v.data = raw.Aligned(v.size * v.elemSize)
		}
	}
	var ticker limit.Ticker
	look := func() { must(ctx.Err()) }
	for b := range Blocks(t, RowMajor(t.dtype, t.shape...)) {
		ticker.Tick(ctx, stepsPerBlock+b.Len())
		shares := b.Shares(min(b.Len()*size/bytesWorthAThread, p.threads))
		parallel.For(len(shares), func(i int) {
			dst, src := shares[i].Views[0], shares[i].Views[1]
			to := dst.Variable.data[dst.Offset*size:]
			if shares[i].isDense(0) {
				raw.Populate(to[:shares[i].Len()*size])
			}
			kernel.CopyInPieces(to, p.value.Bytes()[src.Offset*size:], size, shares[i].Sizes, dst.Strides, src.Strides, look)
		})
	}
}

// Data returns the contents of a constant. The caller must not change them.
func (v *Variable) Data() []byte { return v.DataWithin(context.Background()) }

// DataWithin is [Variable.Data] under a context, for a constant that [Graph.InitializeLater] has yet to fill.
// It panics with the context's error, and the next call then starts again.
func (v *Variable) DataWithin(ctx context.Context) []byte {
	p := v.packing.Load()
	if p == nil {
		return v.data
	}
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		panic(ctx.Err())
	}
	if v.packing.Load() != nil {
		p.copy(ctx)
		for filled := range p.view.Variables {
			filled.packing.Store(nil)
		}
		p.copied()
	}
	return v.data
}

// ConstantValue returns t's elements if they are all constant. The result may
// share the constant's memory, and must not be changed.
func (t *Tensor) ConstantValue() (*tensor.Tensor, bool) {
	if !t.IsConstant() {
		return nil, false
	}
	size := t.dtype.Size()
	var data []byte
	if len(t.parts) == 1 && t.IsContiguous() {
		data = t.parts[0].variable.Data()[t.parts[0].offset*size:][:t.Len()*size]
	} else {
		data = make([]byte, t.Len()*size)
		for b := range Blocks(RowMajor(t.dtype, t.shape...), t) {
			dst, src := b.Views[0], b.Views[1]
			kernel.CopyStrided(data[dst.Offset*size:], src.Variable.Data()[src.Offset*size:], size, b.Sizes, dst.Strides, src.Strides)
		}
	}
	value, err := tensor.FromBytes(t.dtype, data, t.shape...)
	return value, err == nil
}

// IsConstant reports whether all of t lies in constants.
//
//go:noinline
func (t *Tensor) IsConstant() bool {
	return !slices.ContainsFunc(t.parts, func(p part) bool { return p.variable.storage != Constant })
}
