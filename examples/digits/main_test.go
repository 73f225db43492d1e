package main

import (
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/inlay/inlay/train"
)

func TestTheSavedModelReadsAFontThatItHasNotSeen(t *testing.T) {
	out := filepath.Join(t.TempDir(), "digits.onnx")
	if err := run(t.Context(), "", out, 1); err != nil {
		t.Fatal(err)
	}
	s, err := train.Open(t.Context(), out, train.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	_, held, err := dataSets("", rand.New(rand.NewPCG(2, 0)))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := s.Evaluate(t.Context(), held.Inputs, held.Labels); err != nil || got.Accuracy < 0.95 {
		t.Errorf("got %+v and error %v, want an accuracy of 0.95 or more", got, err)
	}
}
