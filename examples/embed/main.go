// Embed turns sentences into vectors, by a model such as all-MiniLM-L6-v2, and says how like the first each is.
package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"os"

	"github.com/inlay/inlay/embedding"
)

func main() {
	if len(os.Args) < 3 {
		fmt.Fprintln(os.Stderr, "usage: embed FOLDER SENTENCE...")
		os.Exit(2)
	}
	log.SetFlags(0)
	if err := run(os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func run(folder string, sentences []string) error {
	model, err := embedding.Open(folder)
	if err != nil {
		return err
	}
	defer model.Close()

	embeddings, err := model.Embed(context.Background(), sentences, embedding.Options{})
	if err != nil {
		return err
	}
	for i, e := range embeddings {
		fmt.Printf("%6.3f  % .4f...  %s\n", cosine(embeddings[0].Vector, e.Vector), e.Vector[:3], sentences[i])
	}
	return nil
}

func cosine(a, b []float32) float64 { return dot(a, b) / math.Sqrt(dot(a, a)*dot(b, b)) }

func dot(a, b []float32) (sum float64) {
	for i, x := range a {
		sum += float64(x * b[i])
	}
	return sum
}
