package main

import (
	"bytes"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"os"

	"golang.org/x/image/font"
	"golang.org/x/image/font/basicfont"
	"golang.org/x/image/math/fixed"
)

const lineWidth = 2

var yellow = image.NewUniform(color.RGBA{255, 220, 0, 255})

func withBoxes(photograph image.Image, found []detection) image.Image {
	canvas := image.NewRGBA(photograph.Bounds())
	draw.Draw(canvas, canvas.Rect, photograph, canvas.Rect.Min, draw.Src)
	for _, d := range found {
		outline(canvas, d.box)
	}
	for _, d := range found {
		caption(canvas, d.box.Min, d.label)
	}
	return canvas
}

func outline(canvas draw.Image, box image.Rectangle) {
	inside := box.Inset(lineWidth)
	for _, side := range []image.Rectangle{
		{box.Min, image.Pt(box.Max.X, inside.Min.Y)}, {image.Pt(box.Min.X, inside.Max.Y), box.Max},
		{box.Min, image.Pt(inside.Min.X, box.Max.Y)}, {image.Pt(inside.Max.X, box.Min.Y), box.Max},
	} {
		draw.Draw(canvas, side, yellow, image.Point{}, draw.Src)
	}
}

func caption(canvas draw.Image, corner image.Point, text string) {
	face := basicfont.Face7x13
	size := image.Pt(font.MeasureString(face, text).Ceil()+2*lineWidth, face.Height)
	draw.Draw(canvas, image.Rectangle{corner, corner.Add(size)}, yellow, image.Point{}, draw.Src)
	pen := font.Drawer{Dst: canvas, Src: image.Black, Face: face, Dot: fixed.P(corner.X+lineWidth, corner.Y+face.Ascent)}
	pen.DrawString(text)
}

func writePNG(path string, m image.Image) error {
	var file bytes.Buffer
	if err := png.Encode(&file, m); err != nil {
		return err
	}
	return os.WriteFile(path, file.Bytes(), 0o666)
}
