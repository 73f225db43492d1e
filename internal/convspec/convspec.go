// Package convspec describes convolution ops to package conv.
package convspec

import (
	"cmp"
	"slices"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/conv"
)

// Params describes a Conv on operands of shapes that it accepts.
func Params(op *ops.Conv, dtype tensor.DType, in, weights []int) conv.Params {
	w := op.Resolve(in[2:], weights[2:])
	p := conv.Params{
		InputType: dtype, Batch: in[0], Groups: op.Group, InChannels: weights[1], OutChannels: weights[0] / op.Group,
		Dims: make([]conv.Dim, len(w.Kernel)),
	}
	for i := range p.Dims {
		p.Dims[i] = conv.Dim{
			Input: in[2+i], Kernel: w.Kernel[i], InputTransform: conv.Transform{Padding: [2]int{w.PadsBefore[i], w.PadsAfter[i]}},
			KernelTransform: conv.Transform{Dilation: w.Dilations[i]}, OutputTransform: conv.OutputTransform{Stride: w.Strides[i]},
		}
	}
	return p
}

var schedules = map[string]conv.Schedule{"": conv.Cheapest, "serial": conv.Serial, "parallel": conv.Parallel}

// Multi plans a MultiConv on inputs of concrete shapes that it accepts.
func Multi(target *tile.Target, op *ops.MultiConv, in []*ir.Info, defaults conv.Options) (*conv.Multi, error) {
	convs, err := op.Convs(in)
	if err != nil {
		return nil, err
	}
	members := make([]conv.Member, len(convs))
	for i, member := range op.Members {
		x := in[i*ops.MemberInputs]
		shape, _ := x.Shape.Ints()
		weights, _ := in[i*ops.MemberInputs+1].Shape.Ints()
		members[i] = conv.Member{Params: Params(&convs[i], x.DType, shape, weights), Options: conv.Options{
			Partials: cmp.Or(member.Partials, defaults.Partials), MemoryProportion: cmp.Or(member.MemoryProportion, defaults.MemoryProportion),
		}}
		if member.Dither {
			members[i].Options.StartTile = ditheredTile(target, slices.Concat(shape, weights))
		}
	}
	return conv.NewMulti(target, members, conv.MultiOptions{Schedule: schedules[op.PlanType], ReservedTiles: op.ReservedTiles, CycleBackOff: op.CycleBackOff})
}

// ditheredTile hashes sizes to a tile that is the first on its bus.
func ditheredTile(target *tile.Target, sizes []int) int {
	hash := 0
	for _, size := range sizes {
		hash = (hash*31 + size%target.Tiles) % target.Tiles
	}
	return hash &^ 1
}

// MayGain returns a test of whether a MultiConv's members may be cheaper side by side
// than in turn. Where sizes are symbolic it says yes, and leaves the choice to lowering.
func MayGain(target *tile.Target, partials tensor.DType, memoryProportion *float64) func(*ops.MultiConv, []*ir.Info) bool {
	return func(op *ops.MultiConv, in []*ir.Info) bool {
		for _, info := range in {
			if info == nil {
				continue
			}
			if _, concrete := info.Shape.Ints(); !concrete {
				return true
			}
		}
		plan, err := Multi(target, op, in, conv.Options{Partials: partials, MemoryProportion: memoryProportion})
		return err == nil && plan.Schedule() == conv.Parallel
	}
}
