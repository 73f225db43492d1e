package picture

import (
	"image"
	"image/color"
	"image/draw"
)

// A raster is the memory of a Gray, Gray16, NRGBA or NRGBA64 image.
type raster struct {
	pix    []byte
	stride int
	size   image.Point
	// channels is 1 or 4, and a sample has 1 or 2 bytes.
	channels, sampleBytes int
}

// rasterOf shares an image's memory if it can.
func rasterOf(m image.Image) raster {
	bounds := m.Bounds()
	switch m := m.(type) {
	case *image.Gray:
		return raster{m.Pix, m.Stride, bounds.Size(), 1, 1}
	case *image.Gray16:
		return raster{m.Pix, m.Stride, bounds.Size(), 1, 2}
	case *image.NRGBA:
		return raster{m.Pix, m.Stride, bounds.Size(), 4, 1}
	case *image.NRGBA64:
		return raster{m.Pix, m.Stride, bounds.Size(), 4, 2}
	case *image.RGBA:
		if m.Opaque() {
			return raster{m.Pix, m.Stride, bounds.Size(), 4, 1}
		}
	}
	var converted draw.Image
	switch m.ColorModel() {
	case color.GrayModel:
		converted = image.NewGray(bounds)
	case color.Gray16Model:
		converted = image.NewGray16(bounds)
	case color.RGBA64Model, color.NRGBA64Model:
		converted = image.NewNRGBA64(bounds)
	default:
		converted = image.NewNRGBA(bounds)
	}
	draw.Draw(converted, bounds, m, bounds.Min, draw.Src)
	return rasterOf(converted)
}

func (r raster) image() image.Image {
	bounds := image.Rectangle{Max: r.size}
	switch {
	case r.channels == 1 && r.sampleBytes == 1:
		return &image.Gray{Pix: r.pix, Stride: r.stride, Rect: bounds}
	case r.channels == 1:
		return &image.Gray16{Pix: r.pix, Stride: r.stride, Rect: bounds}
	case r.sampleBytes == 1:
		return &image.NRGBA{Pix: r.pix, Stride: r.stride, Rect: bounds}
	}
	return &image.NRGBA64{Pix: r.pix, Stride: r.stride, Rect: bounds}
}

// turns says, for each of EXIF's orientations, which stored axes run backwards, and whether rows become columns.
var turns = map[int]struct{ reverseX, reverseY, transpose bool }{
	2: {true, false, false}, 3: {true, true, false}, 4: {false, true, false},
	5: {false, false, true}, 6: {false, true, true}, 7: {true, true, true}, 8: {true, false, true},
}

func (r raster) upright(orientation int) raster {
	turn, needed := turns[orientation]
	if !needed {
		return r
	}
	pixelBytes := r.channels * r.sampleBytes
	corner, across, down := 0, pixelBytes, r.stride
	if turn.reverseX {
		corner, across = (r.size.X-1)*across, -across
	}
	if turn.reverseY {
		corner, down = corner+(r.size.Y-1)*down, -down
	}
	turned := r
	if turn.transpose {
		across, down = down, across
		turned.size = image.Pt(r.size.Y, r.size.X)
	}
	turned.stride = turned.size.X * pixelBytes
	turned.pix = make([]byte, turned.size.Y*turned.stride)
	// The stored rows that a strip of columns comes from stay in the cache.
	const stripWidth = 64
	for left := 0; left < turned.size.X; left += stripWidth {
		for y := range turned.size.Y {
			for x := left; x < min(left+stripWidth, turned.size.X); x++ {
				from, to := r.pix[corner+y*down+x*across:], turned.pix[y*turned.stride+x*pixelBytes:]
				if pixelBytes == 4 {
					// A fixed size spares a call for each pixel of a photograph.
					*(*[4]byte)(to) = [4]byte(from)
				} else {
					copy(to, from[:pixelBytes])
				}
			}
		}
	}
	return turned
}

// white is the highest level of a sample.
func (r raster) white() uint32 { return 1<<(8*r.sampleBytes) - 1 }

// These name what a plane holds.
const (
	red = iota
	green
	blue
	alpha
	luma
)

// plane takes out one component. With onBlack, a colour is weighted by its opacity.
func (r raster) plane(component int, onBlack bool) plane {
	p, white := newPlane(r.size), r.white()
	for y := range r.size.Y {
		row, levels := r.pix[y*r.stride:], p.levels[y*r.size.X:][:r.size.X]
		if isStored := r.channels == 4 && r.sampleBytes == 1 && component != luma && !onBlack; isStored {
			for x := range levels {
				levels[x] = uint16(row[4*x+component])
			}
			continue
		}
		for x := range levels {
			var level uint32
			switch {
			case r.channels == 1 && component == alpha:
				level = white
			case r.channels == 1:
				level = r.sample(row, x)
			case component == luma:
				// The weights of ITU-R BT.601, as Pillow rounds them.
				level = (19595*r.sample(row, 4*x+red) + 38470*r.sample(row, 4*x+green) + 7471*r.sample(row, 4*x+blue) + 1<<15) >> 16
			default:
				level = r.sample(row, 4*x+component)
			}
			if onBlack && component != alpha {
				level = (level*r.sample(row, 4*x+alpha) + white/2) / white
			}
			levels[x] = uint16(level)
		}
	}
	return p
}

func (r *raster) sample(row []byte, i int) uint32 {
	if r.sampleBytes == 1 {
		return uint32(row[i])
	}
	return uint32(row[2*i])<<8 | uint32(row[2*i+1])
}
