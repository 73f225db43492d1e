package picture

import (
	"bytes"
	"math"
)

// A pnmReader takes numbers from the front of a Netpbm file, and remembers a fault.
type pnmReader struct {
	data []byte
	bad  bool
}

func (r *pnmReader) next() int {
	if len(r.data) == 0 {
		r.bad = true
		return 0
	}
	b := r.data[0]
	r.data = r.data[1:]
	return int(b)
}

// number reads up to some decimal digits, after any white space and comments.
func (r *pnmReader) number(digits int) (n int) {
	for r.data = bytes.TrimLeft(r.data, " \t\n\v\f\r"); startsWith(r.data, "#"); r.data = bytes.TrimLeft(r.data, " \t\n\v\f\r") {
		r.data = bytes.TrimLeftFunc(r.data, func(c rune) bool { return c != '\n' && c != '\r' })
	}
	read := 0
	for ; read < digits && len(r.data) > 0 && r.data[0] >= '0' && r.data[0] <= '9'; read++ {
		n = 10*n + r.next() - '0'
	}
	r.bad = r.bad || read == 0
	return n
}

// samplesPerLook is how often decoding looks at the context.
const samplesPerLook = 1 << 16

// maxDigits keeps a number within 32 bits.
const maxDigits = 9

// decodePNM reads a bitmap, a graymap or a pixmap, written as text (P1 to P3) or as bytes (P4 to P6).
func decodePNM(data []byte, budget Budget) (Picture, error) {
	kind, r := data[1], &pnmReader{data: data[2:]}
	width, height, white := r.number(maxDigits), r.number(maxDigits), 1
	if kind != '1' && kind != '4' {
		white = r.number(maxDigits)
	}
	r.next()
	if r.bad || white < 1 || white > math.MaxUint16 {
		return Picture{}, ErrCorrupt
	}
	if err := checkSize(height, width); err != nil {
		return Picture{}, err
	}
	if height*width/8 > len(r.data) {
		return Picture{}, ErrCorrupt
	}
	if err := budget.admit(nil, height, width, 0); err != nil {
		return Picture{}, err
	}
	p, sample, level := newPicture(height, width), r.sampler(kind, width, white), 0
	for i := range p.RGB {
		if i%samplesPerLook == 0 && budget.Context.Err() != nil {
			return Picture{}, budget.Context.Err()
		}
		if kind == '3' || kind == '6' || i%3 == 0 {
			level = sample(i / 3)
		}
		if r.bad || level < 0 || level > white {
			return Picture{}, ErrCorrupt
		}
		p.RGB[i] = byte((level*255 + white/2) / white)
	}
	return p, nil
}

// sampler returns a function that reads the next sample, which belongs to the pixel given. In a bitmap, 1 is black.
func (r *pnmReader) sampler(kind byte, width, white int) func(pixel int) int {
	switch {
	case kind == '1':
		return func(int) int { return 1 - r.number(1) }
	case kind < '4':
		return func(int) int { return r.number(maxDigits) }
	case kind == '4':
		bits := 0
		return func(pixel int) int {
			position := pixel % width % 8
			if position == 0 {
				bits = r.next()
			}
			return 1 - bits>>(7-position)&1
		}
	case white > math.MaxUint8:
		return func(int) int { return r.next()<<8 | r.next() }
	}
	return func(int) int { return r.next() }
}
