package datafile

import (
	"cmp"
	"image"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
)

// geometry is the size of an image tensor and the order of its axes, as in "NCHW".
type geometry struct {
	axes                    string
	channels, height, width int
}

func (g geometry) shape() []int {
	sizes := map[rune]int{'N': 1, 'C': g.channels, 'H': g.height, 'W': g.width}
	var shape []int
	for _, axis := range g.axes {
		shape = append(shape, sizes[axis])
	}
	return shape
}

// geometry takes each size from the model if it is fixed there, or else from the options or the picture.
func (o ImageOptions) geometry(info *ir.Info, picture image.Config) (geometry, error) {
	shape := info.Shape
	if !info.Ranked {
		shape = ir.UnknownDims(4)
	}
	axes, err := imageAxes(shape, strings.ToUpper(o.Layout))
	if err != nil {
		return geometry{}, err
	}
	size := func(axis rune, otherwise int) int {
		at := strings.IndexRune(axes, axis)
		if at < 0 {
			return 1
		}
		if n, fixed := shape[at].Int(); fixed {
			return n
		}
		return otherwise
	}
	channels := 3
	if isGrey(picture.ColorModel) {
		channels = 1
	}
	g := geometry{axes, size('C', channels), size('H', cmp.Or(o.Height, picture.Height)), size('W', cmp.Or(o.Width, picture.Width))}
	switch {
	case size('N', 1) != 1:
		return g, errors.Errorf("the model wants a batch of %d pictures, %v; give it as .npy", size('N', 1), shape)
	case !isChannelCount(ir.Int(g.channels)):
		return g, errors.Errorf("as %s, the model's %v has %d channels, but a picture gives 1, 3 or 4", axes, shape, g.channels)
	case cmp.Or(o.Width, g.width) != g.width || cmp.Or(o.Height, g.height) != g.height:
		return g, errors.Errorf("cannot resize to %dx%d, as the model wants %v", o.Width, o.Height, shape)
	}
	return g, nil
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
