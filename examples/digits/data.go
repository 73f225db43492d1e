package main

import (
	"encoding/csv"
	"fmt"
	"image"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"

	"golang.org/x/image/draw"
	"golang.org/x/image/font"
	"golang.org/x/image/font/gofont/gobold"
	"golang.org/x/image/font/gofont/goitalic"
	"golang.org/x/image/font/gofont/gomedium"
	"golang.org/x/image/font/gofont/gomono"
	"golang.org/x/image/font/gofont/gomonobold"
	"golang.org/x/image/font/gofont/goregular"
	"golang.org/x/image/font/opentype"
	"golang.org/x/image/math/f64"
	"golang.org/x/image/math/fixed"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/train"
)

const (
	// side is that of the model's input.
	side               = 16
	seenRows, heldRows = 32000, 1000
)

// A digit is light on dark, and fills a square picture.
type digit struct {
	picture *image.Gray
	label   int64
}

// dataSets holds out a fifth of the handwritten digits, or one of the fonts.
func dataSets(file string, random *rand.Rand) (seen, held train.Data, err error) {
	if file == "" {
		digits, err := printed(gomedium.TTF, goregular.TTF, gobold.TTF, goitalic.TTF, gomono.TTF, gomonobold.TTF)
		if err != nil {
			return seen, held, err
		}
		return render(digits[10:], seenRows, random), render(digits[:10], heldRows, random), nil
	}
	digits, err := handwritten(file)
	if err != nil {
		return seen, held, err
	}
	random.Shuffle(len(digits), func(i, j int) { digits[i], digits[j] = digits[j], digits[i] })
	fifth := len(digits) / 5
	return render(digits[fifth:], seenRows, random), render(digits[:fifth], fifth, nil), nil
}

func printed(fonts ...[]byte) (digits []digit, err error) {
	const size, height = 32, 42 // at which a digit is about as tall as the picture
	for _, data := range fonts {
		parsed, err := opentype.Parse(data)
		if err != nil {
			return nil, err
		}
		face, err := opentype.NewFace(parsed, &opentype.FaceOptions{Size: height, DPI: 72})
		if err != nil {
			return nil, err
		}
		for label := range 10 {
			text, picture := strconv.Itoa(label), image.NewGray(image.Rect(0, 0, size, size))
			ink, _ := font.BoundString(face, text)
			dot := fixed.P(size, size).Sub(ink.Min).Sub(ink.Max).Div(fixed.I(2))
			(&font.Drawer{Dst: picture, Src: image.White, Face: face, Dot: dot}).DrawString(text)
			digits = append(digits, digit{picture, int64(label)})
		}
	}
	return digits, nil
}

// handwritten reads lines of 8 by 8 counts of ink, each from 0 to 16, and a label.
func handwritten(file string) (digits []digit, err error) {
	const size, mostInk, leastDigits = 8, 16, 5
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	reader := csv.NewReader(strings.NewReader(strings.TrimPrefix(string(text), "\ufeff")))
	reader.FieldsPerRecord = size*size + 1
	records, err := reader.ReadAll()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	if len(records) < leastDigits {
		return nil, fmt.Errorf("%s has only %d digits", file, len(records))
	}
	for line, record := range records {
		d := digit{picture: image.NewGray(image.Rect(0, 0, size, size))}
		for i, field := range record {
			n, err := strconv.Atoi(field)
			switch {
			case err != nil || n < 0 || n > mostInk:
				return nil, fmt.Errorf("%s:%d: %q is not a number from 0 to %d", file, line+1, field, mostInk)
			case i < size*size:
				d.picture.Pix[i] = uint8(n * math.MaxUint8 / mostInk)
			default:
				d.label = int64(n)
			}
		}
		digits = append(digits, d)
	}
	return digits, nil
}

// render takes the digits in turn, and distorts them unless random is nil.
func render(digits []digit, rows int, random *rand.Rand) train.Data {
	var pixels []float32
	var labels []int64
	for row := range rows {
		d, input := digits[row%len(digits)], image.NewGray(image.Rect(0, 0, side, side))
		transform, thinning := distortion(float64(d.picture.Rect.Dx()), random)
		draw.BiLinear.Transform(input, transform, d.picture, d.picture.Rect, draw.Src, nil)
		for _, grey := range input.Pix {
			pixels = append(pixels, float32(math.Pow(float64(grey)/math.MaxUint8, thinning)))
		}
		labels = append(labels, d.label)
	}
	images, _ := tensor.New(pixels, rows, 1, side, side) // the counts agree
	return train.Data{Inputs: inlay.Values{"image": images}, Labels: tensor.Vector(labels...)}
}

// distortion maps a picture of some size to the input: shrunk, slanted and shifted. Its greys are then raised to a power.
func distortion(size float64, random *rand.Rand) (transform f64.Aff3, power float64) {
	scale := side / size
	if random == nil {
		return f64.Aff3{scale, 0, 0, 0, scale, 0}, 1
	}
	between := func(low, high float64) float64 { return low + (high-low)*random.Float64() }
	scale *= between(0.7, 1.05)
	a, b, c, d := scale*between(0.8, 1.2), scale*between(-0.25, 0.25), scale*between(-0.15, 0.15), scale
	x, y := side/2+between(-1.5, 1.5), side/2+between(-1.2, 1.2)
	return f64.Aff3{a, b, x - (a+b)*size/2, c, d, y - (c+d)*size/2}, between(0.7, 2.5)
}
