package train_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/models"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/train"
)

// This teaches the last layer of the digit classifier that a dash is a 7, and a bar a 1.
func Example() {
	const side = 16
	pixels := make([]float32, 2*side*side)
	for i := range side {
		pixels[side/2*side+i], pixels[(side+i)*side+side/2] = 1, 1
	}
	images, _ := tensor.New(pixels, 2, 1, side, side)
	data := train.Data{Inputs: inlay.Values{"image": images}, Labels: tensor.Vector[int64](7, 1)}

	ctx := context.Background()
	s, err := train.OpenBytes(ctx, models.Digits, train.Options{Optimizer: train.AdamW(0.02), Train: []string{"9.*"}})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	if err := s.Fit(ctx, data, train.Plan{Batch: 2, Epochs: 50}); err != nil {
		log.Fatal(err)
	}
	result, err := s.Evaluate(ctx, data.Inputs, data.Labels)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(s.Steps(), "steps; accuracy", result.Accuracy)

	folder, _ := os.MkdirTemp("", "digits")
	defer os.RemoveAll(folder)
	fmt.Println(s.Save(ctx, filepath.Join(folder, "tuned.onnx")))
	// Output:
	// 50 steps; accuracy 1
	// <nil>
}
