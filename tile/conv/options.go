package conv

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/tensor"
)

// Options guide the planner. The zero value asks for the plan of fewest cycles.
//
// The host has no tile memory and no cycle model, and does not search. Only
// Partials bears on it, unless there are Constraints, which it obeys too.
type Options struct {
	// Partials is the type in which float16 and float8 products are summed:
	// Float16, or else Float32, for which Undefined stands.
	Partials tensor.DType
	// MemoryProportion is the share of a tile that temporaries may take, 0.6 if
	// nil. If no plan keeps to it, one of those that come nearest is taken, and says
	// so in the profile. 0 asks for the fewest temporary bytes.
	MemoryProportion *float64
	// CycleLimit, if not 0, asks for the fewest tiles that take no longer.
	CycleLimit int
	// Reference, if not nil, asks for as many steps as it has, and for the least
	// [StepCycles.Excess] over them. It overrides CycleLimit. Ties go to fewer
	// temporary bytes, or with SpareTiles to fewer tiles.
	Reference  *Estimate
	SpareTiles bool
	// The plan may use so many Tiles, or all if that is 0, from StartTile on and wrapping around.
	StartTile, Tiles int
	// Constraints pins the choices that are not zero in it.
	Constraints Partition
	// Context, if not nil, ends a search with its error. One may take seconds where memory is short.
	Context context.Context
}

// Partition is the choices that make a plan.
type Partition struct {
	Method Method
	Order  Order
	// These count the ways in which each dimension is split over tiles. Field and
	// Kernel follow [Params.Dims]. Channels are split in grains that suit the
	// method, and blocks are equal but for the last, so a split that would leave
	// some empty uses fewer.
	Batch, Groups, InChannels, OutChannels int
	Field, Kernel                          [3]int
	// These count the iterations of a loop, which needs less memory. At most one
	// exceeds 1. It must divide its dimension, and the split over tiles must
	// divide the rest evenly. SerialBatch needs [Swapped] operands, and SerialOutChannels [AsGiven].
	SerialBatch, SerialInChannels, SerialOutChannels int
}

// Method is the way that a simulated tile multiplies.
type Method uint8

const (
	// VectorUnit multiplies a vector of outputs at a time. It takes any type.
	VectorUnit Method = iota + 1
	// MatrixUnit streams pixels past a small matrix of weights, a tap at a time.
	MatrixUnit
	// ExpandedMatrixUnit first copies the taps into the input channels, which pays if there are few.
	ExpandedMatrixUnit
)

// String gives "vector", "matrix" or "expanded", and "any" for the zero value.
func (m Method) String() string {
	if m > ExpandedMatrixUnit {
		return fmt.Sprintf("Method(%d)", m)
	}
	return [...]string{"any", "vector", "matrix", "expanded"}[m]
}

// Order says which operand a tile holds still.
type Order uint8

const (
	// AsGiven streams the input past the weights.
	AsGiven Order = iota + 1
	// Swapped streams the weights past the input. It is for products that have no field.
	Swapped
)

// String lists the choices that are made, leaving out splits of one way.
func (p Partition) String() string {
	var words []string
	if p.Method != 0 {
		words = append(words, p.Method.String())
	}
	if p.Order == Swapped {
		words = append(words, "swapped")
	}
	add := func(name string, counts ...int) {
		if slices.Max(counts) > 1 {
			for counts[len(counts)-1] == 0 {
				counts = counts[:len(counts)-1]
			}
			words = append(words, name+" "+strings.ReplaceAll(strings.Trim(fmt.Sprint(counts), "[]"), " ", "x"))
		}
	}
	add("batch", p.Batch)
	add("field", p.Field[:]...)
	add("kernel", p.Kernel[:]...)
	add("groups", p.Groups)
	add("in", p.InChannels)
	add("out", p.OutChannels)
	add("serial batch", p.SerialBatch)
	add("serial in", p.SerialInChannels)
	add("serial out", p.SerialOutChannels)
	return strings.Join(words, ", ")
}

// counts returns the splits over tiles, for parameters of so many spatial dimensions.
func (p *Partition) counts(dims int) nest {
	n := nest{batchLoop: p.Batch, groupLoop: p.Groups, outLoop: p.OutChannels, inLoop: p.InChannels}
	copy(n[groupLoop-dims:groupLoop], p.Field[:])
	copy(n[loops-dims:], p.Kernel[:])
	return n
}

func (p *Partition) serial() nest {
	return nest{batchLoop: p.SerialBatch, outLoop: p.SerialOutChannels, inLoop: p.SerialInChannels}
}

func (p *Partition) validate(dims int) error {
	counts, serial := p.counts(dims), p.serial()
	switch {
	case p.Method > ExpandedMatrixUnit || p.Order > Swapped:
		return errors.Errorf("the constraints have method %d and order %d, one of which does not exist", p.Method, p.Order)
	case min(slices.Min(counts[:]), slices.Min(serial[:])) < 0:
		return errors.Errorf("the constraints have a negative split: %#v", *p)
	case slices.ContainsFunc(slices.Concat(p.Field[dims:], p.Kernel[dims:]), func(n int) bool { return n != 0 && n != 1 }):
		return errors.Errorf("the constraints split field %v and kernel %v, but there are %d spatial dimensions", p.Field, p.Kernel, dims)
	case len(slices.DeleteFunc(serial[:], func(n int) bool { return n <= 1 })) > 1:
		return errors.Errorf("the constraints (%v) have more than one serial split", p)
	}
	return nil
}

func (o *Options) validate(dims int) error {
	switch share := o.MemoryProportion; {
	case o.Partials != tensor.Undefined && o.Partials != tensor.Float32 && o.Partials != tensor.Float16:
		return errors.Errorf("partials must be float32 or float16, not %v", o.Partials)
	case share != nil && !(*share >= 0 && *share <= 1):
		return errors.Errorf("the memory proportion is %v, but must be from 0 to 1", *share)
	case min(o.CycleLimit, o.StartTile, o.Tiles) < 0:
		return errors.Errorf("cycle limit %d, start tile %d and %d tiles: none may be negative", o.CycleLimit, o.StartTile, o.Tiles)
	case o.Reference != nil && o.Reference.Steps < 1:
		return errors.Errorf("the reference has %d steps, but must have 1 or more", o.Reference.Steps)
	case o.Constraints != Partition{}:
		return o.Constraints.validate(dims)
	}
	return nil
}
