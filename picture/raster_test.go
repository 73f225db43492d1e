package picture

import (
	"image"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTurningCoversEveryStrip(t *testing.T) {
	bounds := image.Rect(0, 0, 70, 150)
	grey, colour := image.NewGray(bounds), image.NewNRGBA(bounds)
	for i := range colour.Pix {
		grey.Pix[i/4], colour.Pix[i] = byte(i%251), byte(i%251)
	}
	const clockwise = 6
	for _, m := range []image.Image{grey, colour} {
		turned := rasterOf(m).upright(clockwise).image()
		for y := range bounds.Dy() {
			for x := range bounds.Dx() {
				require.Equal(t, m.At(x, y), turned.At(bounds.Dy()-1-y, x))
			}
		}
	}
}
