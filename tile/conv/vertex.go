package conv

import (
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/tilelib/epilogue"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// A blockVertex convolves one block. Its operands have adjacent channels, or
// adjacent groups if it is depthwise.
type blockVertex struct {
	epilogue  epilogue.Epilogue
	window    window
	partials  tensor.DType
	depthwise bool
	// flat is set if the window is pointwise and the operands are dense: a plain product.
	flat bool
	// winograd is set if the host takes that method in place of the direct one.
	winograd bool
	// group is the channels that mix, if the host runs narrow groups as one depthwise convolution.
	group int
	// chunk is zero if the kernels take the operands as they are.
	chunk chunk
	// cycles is the estimate on a simulated tile, without the epilogue.
	cycles int
	// addsFreely is set if the epilogue only adds to earlier sums, as every pass of the matrix unit does.
	addsFreely bool
}

func (v *blockVertex) Cycles(target *tile.Target, o []tile.Operand) int {
	if v.addsFreely {
		return v.cycles
	}
	return v.cycles + v.epilogue.Cycles(target, o)
}

func (v *blockVertex) Run(o []tile.Operand) error {
	if v.chunk == (chunk{}) {
		v.runDirect(o)
		return nil
	}
	switch sumType(v.partials) {
	case tensor.Float32:
		return runGathered[float32](v, o)
	case tensor.Float64:
		return runGathered[float64](v, o)
	case tensor.Int32, tensor.Uint32:
		return runGathered[int32](v, o)
	}
	return runGathered[int64](v, o)
}

func (v *blockVertex) scratchBytes(inChannels int) int {
	switch {
	case v.chunk != (chunk{}):
		return v.chunk.elements() * sumType(v.partials).Size()
	case v.flat || v.depthwise:
		return 0
	}
	return kernel.ConvScratch(&kernel.ConvArgs{Window: v.window.forKernel(), InChannels: inChannels}) * tensor.Float32.Size()
}

// floatsFrom returns an operand's elements from an offset on, or nil if it has none.
func floatsFrom(o *tile.Operand, offset int) []float32 {
	if len(o.Data) == 0 {
		return nil
	}
	return tile.Elements[float32](o)[offset:]
}

// imageOf returns one group of an input or output.
//
//go:noinline
func imageOf(o *tile.Operand, group int) kernel.Image {
	if len(o.Data) == 0 {
		return kernel.Image{}
	}
	return kernel.Image{Data: floatsFrom(o, group*o.Strides[groupLoop]), BatchStride: o.Strides[0], Strides: [3]int(o.Strides[fieldLoop:])}
}

// panelStrides returns the strides of weights that are [..., panel, row, column], or one panel of any width.
func panelStrides(o *tile.Operand) (row, panel int) {
	last := len(o.Shape) - 1
	if o.Shape[last-2] == 1 {
		return o.Strides[last-1], kernel.Panel
	}
	return o.Strides[last-1], o.Strides[last-2]
}

// weightStrides takes weights that are dense, or else are [group, panel, row, column].
func weightStrides(o *tile.Operand) (group, row, panel int) {
	if len(o.Shape) == rank {
		return o.Shape[outLoop], o.Shape[groupLoop] * o.Shape[outLoop], kernel.Panel
	}
	row, panel = panelStrides(o)
	return o.Strides[0], row, panel
}

func (v *blockVertex) runDirect(o []tile.Operand) {
	out, in, weights, residual := &o[epilogue.OutOperand], &o[inOperand], &o[weightsOperand], v.epilogue.ResidualOf(o)
	groups, outChannels, inChannels := out.Shape[groupLoop], out.Shape[outLoop], in.Shape[rank-1]
	groupStride, rowStride, panelStride := weightStrides(weights)
	if v.depthwise {
		e := v.epilogue.ForKernel(o)
		kernel.Depthwise(&kernel.DepthwiseArgs{
			Window: v.window.forKernel(), Batch: out.Shape[0], Channels: groups, Group: v.group,
			Input: imageOf(in, 0), Output: imageOf(out, 0), Weights: floatsFrom(weights, 0), TapStride: rowStride,
			Bias: e.Bias, Residual: imageOf(residual, 0), Activation: e.Activation, Ticker: out,
		})
		return
	}
	for g := range groups {
		w, halves, scratch := weightsFrom(o, g*groupStride, weights.Shape[len(weights.Shape)-2], outChannels)
		e := v.epilogue.ForKernel(o, g, 0)
		if v.flat {
			e.ResidualStride = groups * outChannels
			gemm(out, &kernel.GemmArgs{
				M: intmath.Product(out.Shape[:groupLoop]), N: outChannels, K: inChannels, Alpha: v.epilogue.Alpha,
				A: imageOf(in, g).Data, LDA: groups * inChannels, B: w, LDB: rowStride, PanelStride: panelStride,
				C: imageOf(out, g).Data, LDC: groups * outChannels, Epilogue: e,
			})
			continue
		}
		args := kernel.ConvArgs{
			Window: v.window.forKernel(), Batch: out.Shape[0], InChannels: inChannels, OutChannels: outChannels,
			Input: imageOf(in, g), Output: imageOf(out, g), Weights: w, Halves: halves, LDB: rowStride, PanelStride: panelStride,
			Bias: e.Bias, Residual: imageOf(residual, g), Activation: e.Activation, Scratch: scratch, Ticker: out,
		}
		if v.winograd {
			kernel.Winograd(&args)
		} else {
			kernel.Conv(&args)
		}
	}
}
