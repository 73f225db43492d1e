package picture

import (
	"context"
	"image"
)

// levels is the part of a byte's range that a format uses for luma and chroma.
type levels struct{ black, lumaGain, chromaGain float64 }

var (
	fullLevels = levels{0, 1, 1}
	// studioLevels is what lossy WebP inherits from video.
	studioLevels = levels{16, 255.0 / 219, 255.0 / 224}
)

// chromaSteps gives the pixels that share a chroma sample, across and down.
var chromaSteps = map[image.YCbCrSubsampleRatio]image.Point{
	image.YCbCrSubsampleRatio444: {1, 1}, image.YCbCrSubsampleRatio422: {2, 1}, image.YCbCrSubsampleRatio420: {2, 2},
	image.YCbCrSubsampleRatio440: {1, 2}, image.YCbCrSubsampleRatio411: {4, 1}, image.YCbCrSubsampleRatio410: {4, 2},
}

// fromYCbCr converts an image whose corner is at the origin. It stops short once the context is done.
func fromYCbCr(ctx context.Context, m *image.YCbCr, l levels) Picture {
	p, step := newPicture(m.Rect.Dy(), m.Rect.Dx()), chromaSteps[m.SubsampleRatio]
	rounded := func(x float64) byte { return byte(min(max(x+0.5, 0), 255)) }
	for y := 0; y < p.Height && ctx.Err() == nil; y++ {
		for x := range p.Width {
			luma := (float64(m.Y[y*m.YStride+x]) - l.black) * l.lumaGain
			blue := float64(upsample(m, m.Cb, step, x, y)-128) * l.chromaGain
			red := float64(upsample(m, m.Cr, step, x, y)-128) * l.chromaGain
			pixel := p.RGB[3*(y*p.Width+x):]
			pixel[0], pixel[1], pixel[2] = rounded(luma+1.402*red), rounded(luma-0.344136*blue-0.714136*red), rounded(luma+1.772*blue)
		}
	}
	return p
}

// upsample returns the chroma at a pixel. Along an axis that was halved it takes three
// quarters of the nearest sample and one of the next, and rounds halves down and up by turns.
func upsample(m *image.YCbCr, plane []byte, step image.Point, x, y int) int {
	column, row := x/step.X, y/step.Y
	at := func(column, row int) int { return int(plane[row*m.CStride+column]) }
	next := func(position, size int) int { return min(max(position/2+2*(position%2)-1, 0), (size-1)/2) }
	nextColumn, nextRow := next(x, m.Rect.Dx()), next(y, m.Rect.Dy())
	switch step {
	case image.Pt(2, 1):
		return (3*at(column, row) + at(nextColumn, row) + 1 + x%2) / 4
	case image.Pt(1, 2):
		return (3*at(column, row) + at(column, nextRow) + 1 + y%2) / 4
	case image.Pt(2, 2):
		return (9*at(column, row) + 3*at(nextColumn, row) + 3*at(column, nextRow) + at(nextColumn, nextRow) + 8 - x%2) / 16
	}
	return at(column, row)
}
