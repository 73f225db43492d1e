// Classify says what a picture shows, by an ImageNet model.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/picture"
	"github.com/inlay/inlay/tensor"
)

// imageNet is how most such models were shown their pictures.
var imageNet = picture.Preprocessor{
	Width: 224, Height: 224, Fit: "crop", CropFraction: 0.875, Filter: "bicubic",
	Mean: []float64{0.485, 0.456, 0.406}, Std: []float64{0.229, 0.224, 0.225},
}

func main() {
	model := flag.String("model", "model.onnx", "ONNX `file` that maps a picture to a score for each class")
	labels := flag.String("labels", "labels.txt", "text `file` with the name of one class on each line")
	flag.Parse()

	session := must(inlay.Open(*model))
	defer session.Close()
	in, out := session.Inputs()[0], session.Outputs()[0]
	pixels := must(imageNet.Apply(must(picture.Open(flag.Arg(0))), in.Type))
	outputs := must(session.Run(context.Background(), inlay.Values{in.Name: pixels.Tensor}))
	scores := must(tensor.Data[float32](outputs[out.Name]))
	names := strings.Split(string(must(os.ReadFile(*labels))), "\n")
	if len(names) < len(scores) {
		log.Fatalf("%s has too few lines for the model's %d classes", *labels, len(scores))
	}
	fmt.Println(names[slices.Index(scores, slices.Max(scores))])
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
