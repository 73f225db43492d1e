// Digits trains the sample model, models/digits.onnx, again from random weights.
package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand/v2"

	"github.com/inlay/inlay/models"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/train"
)

func main() {
	file := flag.String("data", "", "UCI optdigits `file` of handwritten digits (default printed ones, in the Go fonts)")
	out := flag.String("out", "digits.onnx", "`file` to save the model as")
	epochs := flag.Int("epochs", 4, "passes over the distorted digits")
	flag.Parse()
	log.SetFlags(0)
	if err := run(context.Background(), *file, *out, *epochs); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, file, out string, epochs int) error {
	random := rand.New(rand.NewPCG(1, 0))
	seen, held, err := dataSets(file, random)
	if err != nil {
		return err
	}
	model, err := untrained(ctx, random)
	if err != nil {
		return err
	}
	s, err := train.OpenBytes(ctx, model, train.Options{Optimizer: train.AdamW(0.01)})
	if err != nil {
		return err
	}
	defer s.Close()
	plan := train.Plan{Batch: 64, Epochs: epochs, WarmUp: 100, Schedule: train.Cosine, Validation: &held}
	plan.AfterStep = func(r train.Report) error {
		if r.EndsEpoch {
			fmt.Printf("epoch %d: %.1f%% of %d held-out digits are right\n", r.Epoch, 100*r.Validation.Accuracy, held.Labels.Len())
		}
		return nil
	}
	if err := s.Fit(ctx, seen, plan); err != nil {
		return err
	}
	return s.Save(ctx, out)
}

// untrained returns the sample model with He's random weights, and biases of zero. To fine-tune it, open models.Digits instead.
func untrained(ctx context.Context, random *rand.Rand) ([]byte, error) {
	s, err := train.OpenBytes(ctx, models.Digits, train.Options{})
	if err != nil {
		return nil, err
	}
	defer s.Close()
	values, err := s.Values(ctx)
	if err != nil {
		return nil, err
	}
	for _, w := range s.Weights() {
		elements, _ := tensor.Data[float32](values[w.Name]) // the model has no other type
		clear(elements)
		if len(w.Shape) == 1 {
			continue
		}
		deviation := math.Sqrt(2 * float64(w.Shape[0]) / float64(len(elements)))
		for i := range elements {
			elements[i] = float32(deviation * random.NormFloat64())
		}
	}
	model, err := onnx.FromBytes(models.Digits, onnx.Limits{})
	if err != nil {
		return nil, err
	}
	file, _, err := model.Rewrite(values, "")
	return bytes.Join(file, nil), err
}
