package generate_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/inlay/inlay/generate"
	"github.com/inlay/inlay/internal/lmtest"
)

// temporary writes a tiny model's folder, which stands in for an exported one.
func temporary(files lmtest.Folder) string {
	folder, err := os.MkdirTemp("", "model")
	if err == nil {
		err = files.Write(folder)
	}
	if err != nil {
		log.Fatal(err)
	}
	return folder
}

// This model knows only the alphabet.
func Example() {
	folder := temporary(lmtest.Alphabet())
	defer os.RemoveAll(folder)

	model, err := generate.Open(folder)
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	for piece, err := range model.Generate(context.Background(), generate.Request{Prompt: "abc", Stop: []string{"klm"}}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Print(piece.Text)
	}
	// Output: defghij
}

// Each turn sends the whole conversation, and the stream feeds the model only what is new.
func ExampleStream() {
	folder := temporary(lmtest.Decoders()["optimum"])
	defer os.RemoveAll(folder)

	model, err := generate.Open(folder)
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	stream := model.NewStream()
	defer stream.Close()

	request := generate.Request{MaxTokens: 3}
	for _, question := range []string{"why is the sky blue", "and at night"} {
		request.Messages = append(request.Messages, generate.Message{Role: "user", Content: question})
		for piece, err := range stream.Generate(context.Background(), request) {
			if err != nil {
				log.Fatal(err)
			}
			if r := piece.Result; r != nil {
				fmt.Printf("%d of %d tokens were cached; finish: %s\n", r.CachedTokens, r.PromptTokens, r.Finish)
				request.Messages = append(request.Messages, generate.Message{Role: "assistant", Content: r.Text})
			}
		}
	}
	// Output:
	// 0 of 22 tokens were cached; finish: length
	// 24 of 41 tokens were cached; finish: length
}
