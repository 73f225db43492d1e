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
	var lumas, chromas [256]float64
	for level := range lumas {
		lumas[level] = (float64(level) - l.black) * l.lumaGain
		chromas[level] = float64(level-128) * l.chromaGain
	}
	rounded := func(x float64) byte { return byte(min(max(int(x+0.5), 0), 255)) }
	p := newPicture(m.Rect.Dy(), m.Rect.Dx())
	blues, reds := make([]byte, p.Width), make([]byte, p.Width)
	for y := 0; y < p.Height && ctx.Err() == nil; y++ {
		upsample(blues, m, m.Cb, y)
		upsample(reds, m, m.Cr, y)
		row := p.RGB[3*y*p.Width:]
		for x, level := range m.Y[y*m.YStride:][:p.Width] {
			luma, blue, red := lumas[level], chromas[blues[x]], chromas[reds[x]]
			pixel := row[3*x:][:3]
			pixel[0], pixel[1], pixel[2] = rounded(luma+1.402*red), rounded(luma-0.344136*blue-0.714136*red), rounded(luma+1.772*blue)
		}
	}
	return p
}

// upsample gives the chroma of a row of pixels. Along an axis that was halved it takes three
// quarters of the nearest sample and one of the next, and rounds halves down and up by turns.
func upsample(row []byte, m *image.YCbCr, plane []byte, y int) {
	step := chromaSteps[m.SubsampleRatio]
	next := func(position, size int) int { return min(max(position>>1+2*(position&1)-1, 0), (size-1)>>1) }
	near, far := plane[y/step.Y*m.CStride:], plane[next(y, m.Rect.Dy())*m.CStride:]
	switch step {
	case image.Pt(1, 1):
		copy(row, near)
	case image.Pt(2, 1):
		for x := range row {
			row[x] = byte((3*int(near[x>>1]) + int(near[next(x, len(row))]) + 1 + x&1) >> 2)
		}
	case image.Pt(1, 2):
		for x := range row {
			row[x] = byte((3*int(near[x]) + int(far[x]) + 1 + y&1) >> 2)
		}
	case image.Pt(2, 2):
		blended := func(column int) int { return 3*int(near[column]) + int(far[column]) }
		for x := range row {
			row[x] = byte((3*blended(x>>1) + blended(next(x, len(row))) + 8 - x&1) >> 4)
		}
	default:
		for x := range row {
			row[x] = near[x/step.X]
		}
	}
}
