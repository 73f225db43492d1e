package picture

import (
	"cmp"
	"image"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
)

// A layout is the order of a tensor's axes, as in "NCHW", with the sizes that the model declares for them.
type layout struct {
	axes     string
	declared ir.Shape
}

func (p Preprocessor) layout(input *ir.Info) (layout, error) {
	l := layout{declared: input.Shape}
	if !input.Ranked {
		l.declared = ir.UnknownDims(4)
	}
	var err error
	l.axes, err = imageAxes(l.declared, strings.ToUpper(p.Layout))
	if err != nil && p.config != nil {
		// That is what transformers gives, and its exports often leave every size open.
		l.axes, err = imageAxes(l.declared, cmp.Or(strings.ToUpper(p.Layout), "NCHW"))
	}
	switch {
	case err != nil:
		return l, err
	case l.size('N', 1) != 1:
		return l, errors.Errorf("the model wants a batch of %d pictures, %v", l.size('N', 1), l.declared)
	case !isChannelCount(ir.Int(l.size('C', 1))):
		return l, errors.Errorf("as %s, the model's %v has %d channels, but a picture gives 1, 3 or 4", l.axes, l.declared, l.size('C', 1))
	}
	return l, nil
}

// size is an axis's own, if the model fixes it.
func (l layout) size(axis rune, otherwise int) int {
	at := strings.IndexRune(l.axes, axis)
	if at < 0 {
		return 1
	}
	if n, fixed := l.declared[at].Int(); fixed {
		return n
	}
	return otherwise
}

func (l layout) frame(otherwise image.Point) image.Point {
	return image.Pt(l.size('W', otherwise.X), l.size('H', otherwise.Y))
}

func (l layout) shape(channels int, frame image.Point) []int {
	sizes := map[rune]int{'N': 1, 'C': channels, 'H': frame.Y, 'W': frame.X}
	var shape []int
	for _, axis := range l.axes {
		shape = append(shape, sizes[axis])
	}
	return shape
}

func (l layout) strides(channels int, frame image.Point) (pixel, channel int) {
	if strings.HasSuffix(l.axes, "C") {
		return channels, 1
	}
	return 1, frame.X * frame.Y
}

func isChannelCount(d ir.Dim) bool { return d.Is(1) || d.Is(3) || d.Is(4) }

func isFree(d ir.Dim) bool {
	_, fixed := d.Int()
	return !fixed
}

// imageAxes names the axes of shape.
func imageAxes(shape ir.Shape, layout string) (string, error) {
	if layout != "" && layout != "NCHW" && layout != "NHWC" {
		return "", errors.Errorf("layout %q is neither NCHW nor NHWC", layout)
	}
	rank := len(shape)
	// A shape such as [batch 784] is a batch of vectors, not a picture one pixel high.
	if rank == 2 && !shape[0].Is(1) && isFree(shape[0]) == isFree(shape[1]) {
		return "HW", nil
	}
	if rank != 3 && rank != 4 {
		return "", errors.Errorf("the model wants %v, which is not the shape of a picture", shape)
	}
	if layout != "" {
		return layout[4-rank:], nil
	}
	first, last := shape[rank-3], shape[rank-1]
	switch {
	case isChannelCount(first) && !isChannelCount(last):
		return "NCHW"[4-rank:], nil
	case isChannelCount(last) && !isChannelCount(first):
		return "NHWC"[4-rank:], nil
	case rank == 3 && isFree(first) && shape[1:].IsConcrete():
		return "NHW", nil
	}
	return "", errors.Errorf("the model's shape %v does not show where the channels are; give the layout, NCHW or NHWC", shape)
}
