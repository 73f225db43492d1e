// Detect finds the things in a picture by a DETR model, and draws their boxes into a PNG file.
package main

import (
	"context"
	"fmt"
	"image"
	"log"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/picture"
	"github.com/inlay/inlay/tensor"
)

const leastProbability = 0.7

type detection struct {
	label       string
	probability float64
	box         image.Rectangle
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 4 {
		log.Fatal("usage: detect FOLDER PICTURE OUT.png")
	}
	photograph := must(picture.Open(os.Args[2]))
	found := detect(os.Args[1], photograph)
	for _, d := range found {
		fmt.Printf("%5.1f%%  %v  %s\n", 100*d.probability, d.box, d.label)
	}
	if err := writePNG(os.Args[3], withBoxes(photograph, found)); err != nil {
		log.Fatal(err)
	}
}

// detect takes a folder of model.onnx, preprocessor_config.json and labels.txt.
func detect(folder string, photograph image.Image) (found []detection) {
	labels := strings.Split(strings.TrimSpace(string(must(os.ReadFile(filepath.Join(folder, "labels.txt"))))), "\n")
	session := must(inlay.Open(filepath.Join(folder, "model.onnx")))
	defer session.Close()

	port := session.Inputs()[0]
	in := must(must(picture.ReadPreprocessor(folder)).Apply(photograph, port.Type))
	outputs := must(session.Run(context.Background(), inlay.Values{port.Name: in.Tensor}))
	logits, boxes := must(tensor.Data[float32](outputs["logits"])), must(tensor.Data[float32](outputs["pred_boxes"]))

	// Each query has a box, and a logit for each class and then one for nothing.
	queries, classes := len(boxes)/4, len(labels)
	if len(logits) != queries*(classes+1) {
		log.Fatalf("labels.txt has %d lines, but the model has %d classes", classes, len(logits)/queries-1)
	}
	for query := range queries {
		class, probability := likeliest(logits[query*(classes+1):][:classes+1])
		if class < classes && probability >= leastProbability {
			found = append(found, detection{labels[class], probability, inPicture(in, boxes[4*query:])})
		}
	}
	return found
}

func likeliest(logits []float32) (class int, probability float64) {
	top, total := slices.Max(logits), 0.0
	for _, logit := range logits {
		total += math.Exp(float64(logit - top))
	}
	return slices.Index(logits, top), 1 / total
}

// inPicture takes a centre, a width and a height, as fractions of the model's input.
func inPicture(in *picture.Input, box []float32) image.Rectangle {
	x, width := float64(box[0])*float64(in.Width), float64(box[2])*float64(in.Width)
	y, height := float64(box[1])*float64(in.Height), float64(box[3])*float64(in.Height)
	return in.Box(x-width/2, y-height/2, x+width/2, y+height/2)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
