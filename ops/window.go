package ops

import (
	"cmp"
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
)

// Window is how a kernel slides over the spatial axes. A nil list has its default.
type Window struct {
	KernelShape, Strides, Dilations []int
	// Pads lists the padding before every axis, then after every axis.
	Pads []int
	// AutoPad is "", "VALID", "SAME_UPPER" or "SAME_LOWER".
	AutoPad  string
	CeilMode bool
}

// ResolvedWindow is a Window on known sizes. Each list has an entry for every spatial axis.
// In ceil mode the last window may reach beyond PadsAfter.
type ResolvedWindow struct {
	Kernel, Strides, Dilations, PadsBefore, PadsAfter, Output []int
}

// These keep sums of positions within an int.
const (
	longestWindow      = math.MaxInt / 8
	largestWindowValue = min(math.MaxInt32, longestWindow)
)

var autoPads = opdef.OneOf("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", "")

// parseWindow reads all but ceil_mode, which only pooling has.
func parseWindow(a *opdef.Attributes) Window {
	list := func(name string) []int {
		if values := a.Ints(name); len(values) > 0 {
			return values
		}
		return nil
	}
	w := Window{KernelShape: list("kernel_shape"), Strides: list("strides"), Dilations: list("dilations"), Pads: list("pads")}
	if mode := autoPads.Read(a); mode != "NOTSET" {
		w.AutoPad = mode
	}
	a.Check(w.checkValues())
	return w
}

func (w Window) checkValues() error {
	inRange := func(name string, values []int, least int) error {
		if len(values) > 0 && (slices.Min(values) < least || slices.Max(values) > largestWindowValue) {
			return errors.Errorf("attribute %q is %v, but its values must be from %d to %d", name, values, least, largestWindowValue)
		}
		return nil
	}
	switch {
	case w.AutoPad == "NOTSET":
		return errors.New(`an AutoPad that is not set is written ""`)
	case w.AutoPad != "" && len(w.Pads) > 0 && slices.Max(w.Pads) > 0:
		return errors.Errorf("pads %v cannot be given together with auto_pad %s", w.Pads, w.AutoPad)
	}
	return cmp.Or(autoPads.Check(w.AutoPad), inRange("kernel_shape", w.KernelShape, 1), inRange("strides", w.Strides, 1),
		inRange("dilations", w.Dilations, 1), inRange("pads", w.Pads, 0))
}

func entryOr(list []int, i, otherwise int) int {
	if list == nil {
		return otherwise
	}
	return list[i]
}

func (w Window) padsToSame() bool { return w.AutoPad == "SAME_UPPER" || w.AutoPad == "SAME_LOWER" }

// check checks the lists against the kernel's spatial sizes.
func (w Window) check(rank int, kernel ir.Shape) error {
	length := func(name string, list []int, want int) error {
		if list != nil && len(list) != want {
			return errors.Errorf("%s is %v, but must have %d values for %d spatial axes", name, list, want, rank)
		}
		return nil
	}
	err := cmp.Or(w.checkValues(), length("kernel_shape", w.KernelShape, rank), length("strides", w.Strides, rank),
		length("dilations", w.Dilations, rank), length("pads", w.Pads, 2*rank))
	if err != nil {
		return err
	}
	for axis, size := range kernel {
		if size.Is(0) || ir.Int(math.MaxInt32).Less(size) {
			return errors.Errorf("the kernel has sizes %v, but each must be from 1 to %d", kernel, math.MaxInt32)
		}
		if dilation := entryOr(w.Dilations, axis, 1); ir.Int(longestWindow / dilation).Less(size) {
			return errors.Errorf("a kernel of size %v with dilation %d is too long", size, dilation)
		}
		if w.KernelShape != nil && size.Differs(ir.Int(w.KernelShape[axis])) {
			return errors.Errorf("kernel_shape is %v, but the kernel has sizes %v", w.KernelShape, kernel)
		}
	}
	return nil
}

// outputSizes returns the output's spatial sizes, given those of the input and the kernel.
func (w Window) outputSizes(input, kernel ir.Shape) (ir.Shape, error) {
	if err := w.check(len(input), kernel); err != nil {
		return nil, err
	}
	output, one := make(ir.Shape, len(input)), ir.Int(1)
	for axis, size := range input {
		stride := ir.Int(entryOr(w.Strides, axis, 1))
		if w.padsToSame() {
			output[axis] = size.CeilDiv(stride)
			continue
		}
		extent := kernel[axis].Sub(one).Mul(ir.Int(entryOr(w.Dilations, axis, 1))).Add(one)
		before, after := ir.Int(entryOr(w.Pads, axis, 0)), ir.Int(entryOr(w.Pads, len(input)+axis, 0))
		room := size.Add(before).Add(after).Sub(extent)
		if w.CeilMode && w.AutoPad == "" {
			// No window may start in the padding after the input.
			output[axis] = room.CeilDiv(stride).Add(one).Min(size.Add(before).CeilDiv(stride))
		} else {
			output[axis] = room.FloorDiv(stride).Add(one)
		}
		if output[axis].Less(one) {
			return nil, errors.Errorf("the window spans %v on spatial axis %d, but the padded input only %v", extent, axis, room.Add(extent))
		}
	}
	return output, nil
}

// Resolve fills in defaults and automatic padding, for spatial sizes that inference has accepted.
func (w Window) Resolve(input, kernel []int) ResolvedWindow {
	rank := len(input)
	output, _ := w.outputSizes(ir.Dims(input...), ir.Dims(kernel...))
	r := ResolvedWindow{Kernel: kernel, Strides: make([]int, rank), Dilations: make([]int, rank),
		PadsBefore: make([]int, rank), PadsAfter: make([]int, rank)}
	r.Output, _ = output.Ints()
	for axis, size := range input {
		r.Strides[axis], r.Dilations[axis] = entryOr(w.Strides, axis, 1), entryOr(w.Dilations, axis, 1)
		before, after := entryOr(w.Pads, axis, 0), entryOr(w.Pads, rank+axis, 0)
		if w.padsToSame() {
			total := max((r.Output[axis]-1)*r.Strides[axis]+(kernel[axis]-1)*r.Dilations[axis]+1-size, 0)
			before, after = total/2, total-total/2
			if w.AutoPad == "SAME_LOWER" {
				before, after = after, before
			}
		}
		r.PadsBefore[axis], r.PadsAfter[axis] = before, after
	}
	return r
}
