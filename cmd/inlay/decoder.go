package main

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/exported"
	"github.com/inlay/inlay/tensor"
)

// This file makes up one step of a language model's decoder, for bench, profile and fit. It goes by the names that exporters give.

// madeUpTokens is the length of a cache, or of an encoder's output, that no flag gives.
const madeUpTokens = 128

// cachesOf lists the inputs that grow with each token.
func cachesOf(s *inlay.Session) []inlay.Port {
	outputs := s.Outputs()
	return slices.DeleteFunc(s.Inputs(), func(p inlay.Port) bool {
		returned := slices.ContainsFunc(outputs, func(output inlay.Port) bool { return output.Name == exported.PresentOf(p.Name) })
		return !returned || !exported.IsCache(p.Name) || exported.IsCrossCache(p.Name) || p.Type.Rank() < 3
	})
}

// A decodingStep is the sizes of a decoder's inputs.
type decodingStep struct {
	batch, tokens, past, encoded int
}

// givenSizes are the shapes of the inputs that the flags give.
type givenSizes map[string][]int

// of returns the size of an input along an axis, which is counted from the end if it is negative, or else a default.
func (g givenSizes) of(input string, axis, standard int) int {
	shape := g[input]
	if axis < 0 {
		axis += len(shape)
	}
	if axis < 0 || axis >= len(shape) {
		return standard
	}
	return shape[axis]
}

// makeUpStep adds to the shapes and values what a decoder needs and the flags do not give. It returns the caches, unless all were given.
func (f *inputFlags) makeUpStep(cmd *cobra.Command, model openModel, values inlay.Values, shapes map[string][]int) ([]inlay.Port, error) {
	caches := cachesOf(model.Session)
	if !slices.ContainsFunc(caches, func(p inlay.Port) bool { return values[p.Name] == nil }) {
		if cmd.Flags().Changed("past") {
			return nil, wrongCallf("--past needs a decoder whose cache is not given, in inputs named %s*", exported.PastPrefix)
		}
		return nil, nil
	}
	given := givenSizes(maps.Clone(shapes))
	for name, v := range values {
		if t, ok := v.(*tensor.Tensor); ok {
			given[name] = t.Shape()
		}
	}
	step := decodingStep{given.of("input_ids", 0, 1), given.of("input_ids", -1, 1), int(f.past), given.of("encoder_attention_mask", -1, madeUpTokens)}
	if !cmd.Flags().Changed("past") {
		step.past = max(given.of("attention_mask", -1, step.past+step.tokens)-step.tokens, 0)
	}
	for _, p := range caches {
		step.batch, step.past = given.of(p.Name, 0, step.batch), given.of(p.Name, -2, step.past)
	}
	headSizes, err := model.headSizes(cmd, caches)
	if err != nil {
		return nil, err
	}
	for _, p := range model.Inputs() {
		if _, known := given[p.Name]; !known && p.Type.Ranked {
			shapes[p.Name] = step.shapeOf(p, headSizes[p.Name])
		}
		if p.Name == exported.UseCacheBranch && values[p.Name] == nil {
			values[p.Name] = tensor.Vector(step.past > 0)
		}
	}
	note(cmd, "the model is a decoder, so it gets input_ids of %dx%d after a cache of %d tokens; see --shape and --past", step.batch, step.tokens, step.past)
	return caches, nil
}

// headSizes infers the last size of each cache, which onnxruntime-genai's builder leaves open.
func (m openModel) headSizes(cmd *cobra.Command, caches []inlay.Port) (map[string]int, error) {
	var presents []string
	for _, p := range caches {
		presents = append(presents, exported.PresentOf(p.Name))
	}
	// The probe is never run, so its weights need no packing.
	probe, err := m.flags.open(cmd, m.path, inlay.WithOutputs(presents...), inlay.WithoutPasses("pack"))
	if err != nil {
		return nil, err
	}
	sizes := map[string]int{}
	for i, p := range probe.Outputs() {
		if rank := p.Type.Rank(); rank > 0 {
			sizes[caches[i].Name], _ = p.Type.Shape[rank-1].Int()
		}
	}
	return sizes, probe.Close()
}

func (s decodingStep) shapeOf(p inlay.Port, headSize int) []int {
	shape := make([]int, p.Type.Rank())
	for axis, d := range p.Type.Shape {
		size, fixed := d.Int()
		switch {
		case fixed:
			shape[axis] = size
		case axis == 0 && len(shape) > 1:
			shape[axis] = s.batch
		case strings.Contains(p.Name, "encoder"):
			shape[axis] = s.encoded
		case exported.IsCache(p.Name) && axis == len(shape)-1 && headSize > 0:
			shape[axis] = headSize
		case exported.IsCache(p.Name):
			shape[axis] = s.past
		case strings.HasSuffix(p.Name, "attention_mask"):
			shape[axis] = s.past + s.tokens
		default:
			shape[axis] = s.tokens
		}
	}
	return shape
}
