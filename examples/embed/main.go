// Embed turns sentences into vectors, by a model such as all-MiniLM-L6-v2, and says how like the first each is.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"slices"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tokenizer"
)

// longestInput is the most tokens that BERT has positions for.
const longestInput = 512

func main() {
	model := flag.String("model", "", "ONNX `file` of a BERT-like encoder")
	vocabulary := flag.String("tokenizer", "", "the model's tokenizer.json `file`")
	flag.Parse()
	if *model == "" || *vocabulary == "" || flag.NArg() == 0 {
		fmt.Fprintln(os.Stderr, "usage: embed -model FILE -tokenizer FILE SENTENCE...")
		os.Exit(2)
	}
	log.SetFlags(0)
	if err := run(*model, *vocabulary, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(model, vocabulary string, sentences []string) error {
	tokens, err := tokenizer.Open(vocabulary)
	if err != nil {
		return err
	}
	session, err := inlay.Open(model)
	if err != nil {
		return err
	}
	defer session.Close()

	var first []float32
	for _, sentence := range sentences {
		vector, err := embed(session, tokens, sentence)
		if err != nil {
			return err
		}
		if first == nil {
			first = vector
		}
		fmt.Printf("%6.3f  % .4f...  %s\n", dot(first, vector), vector[:3], sentence)
	}
	return nil
}

// embed returns the mean of the tokens' hidden states, scaled to length 1.
func embed(session *inlay.Session, tokens *tokenizer.Tokenizer, sentence string) ([]float32, error) {
	// A Session takes any length, so there is no need to pad.
	ids, err := tokens.Encode(sentence, tokenizer.Options{MaxTokens: longestInput})
	if err != nil {
		return nil, err
	}
	lists := map[string][]int64{"input_ids": ids, "attention_mask": slices.Repeat([]int64{1}, len(ids)), "token_type_ids": make([]int64, len(ids))}
	inputs := inlay.Values{}
	for _, input := range session.Inputs() {
		if inputs[input.Name], err = tensor.New(lists[input.Name], 1, len(ids)); err != nil {
			return nil, err
		}
	}
	outputs, err := session.Run(context.Background(), inputs)
	if err != nil {
		return nil, err
	}
	states, err := tensor.Data[float32](outputs[session.Outputs()[0].Name])
	if err != nil {
		return nil, err
	}

	vector := make([]float32, len(states)/len(ids))
	for state := range slices.Chunk(states, len(vector)) {
		for i, x := range state {
			vector[i] += x
		}
	}
	length := float32(math.Sqrt(float64(dot(vector, vector))))
	for i := range vector {
		vector[i] /= length
	}
	return vector, nil
}

func dot(a, b []float32) (sum float32) {
	for i, x := range a {
		sum += x * b[i]
	}
	return sum
}
