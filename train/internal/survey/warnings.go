package survey

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/inlay/inlay/tensor"
)

// QuantisedAdvice says what to do about quantised weights.
const QuantisedAdvice = "train the model in floats, and quantise it afterwards"

// Warnings says what will not train as it did before the export. Each kind is told of once, by its first case.
func (s *Survey) Warnings(trained map[string]bool) (warnings []string) {
	var quantised, shared, folded []string
	for _, t := range s.Tensors {
		switch {
		case t.Role == Quantised:
			quantised = append(quantised, fmt.Sprintf("%q", t.Name))
		case !trained[t.Name]:
		case t.seemsMerged():
			shared = append(shared, fmt.Sprintf("%q is read by %d nodes", t.Name, len(t.readers)))
		case t.isFoldedBias && !isUniform(t.Value):
			folded = append(folded, fmt.Sprintf("%q", t.readers[0]))
		}
	}
	var unstored []string
	for _, name := range slices.Backward(s.unstored) {
		unstored = append(unstored, fmt.Sprintf("%q", name))
	}
	for _, kind := range []struct {
		cases []string
		text  string
	}{
		{quantised, "quantised weights cannot be trained: %s; " + QuantisedAdvice},
		{unstored, "weights in Constant nodes, or in a body's own initializers, cannot be trained: %s; make them initializers of the main graph"},
		{s.copies(trained), "tied weights seem to have been copied, and will now train apart: %s; export without constant folding to keep them tied"},
		{shared, "parameters that were only equal seem to have been merged, and will now train as one: %s; export again with values that differ"},
		{folded, "batch norms seem to have been folded into convolutions, which will train without them: %s; keep the rate small, or export without folding"},
	} {
		if len(kind.cases) == 1 {
			warnings = append(warnings, fmt.Sprintf(kind.text, kind.cases[0]))
		} else if len(kind.cases) > 1 {
			warnings = append(warnings, fmt.Sprintf(kind.text, fmt.Sprintf("%s, and %d more", kind.cases[0], len(kind.cases)-1)))
		}
	}
	return warnings
}

// seemsMerged knows both of PyTorch's exporters: one puts an Identity in the place of each duplicate, and the other leaves no trace but the values.
func (t *Tensor) seemsMerged() bool {
	return len(t.readers) > 1 && (t.identities > 0 || t.Value.Len() > 1 && isUniform(t.Value))
}

// copies describes the pairs of matrices that are equal or transposed, of which one at least is trained.
func (s *Survey) copies(trained map[string]bool) (pairs []string) {
	// The bound keeps the time linear where many matrices start alike.
	const mostCompared = 4
	alike := map[signature][]*Tensor{}
	for _, t := range s.Tensors {
		if t.Role != Weight || len(t.Value.Shape()) != 2 || longAxes(t.Value.Shape()) != 2 || isUniform(t.Value) {
			continue
		}
		key := signatureOf(t.Value)
		for _, earlier := range alike[key] {
			if how := relation(t.Value, earlier.Value); how != "" && (trained[t.Name] || trained[earlier.Name]) {
				pairs = append(pairs, fmt.Sprintf("%q %s %q", t.Name, how, earlier.Name))
				break
			}
		}
		if len(alike[key]) < mostCompared {
			alike[key] = append(alike[key], t)
		}
	}
	return pairs
}

// A signature is what a matrix has in common with its transpose.
type signature struct {
	dtype       tensor.DType
	short, long int
	diagonal    string
}

func signatureOf(t *tensor.Tensor) signature {
	rows, columns, size := t.Shape()[0], t.Shape()[1], t.DType().Size()
	var diagonal []byte
	for i := range min(rows, columns) {
		diagonal = append(diagonal, t.Bytes()[(i*columns+i)*size:][:size]...)
	}
	return signature{t.DType(), min(rows, columns), max(rows, columns), string(diagonal)}
}

// relation compares matrices of one signature, and returns "" if they differ.
func relation(a, b *tensor.Tensor) string {
	rows, columns, size := a.Shape()[0], a.Shape()[1], a.DType().Size()
	x, y := a.Bytes(), b.Bytes()
	if b.Shape()[0] == rows && bytes.Equal(x, y) {
		return "equals"
	}
	if b.Shape()[0] != columns {
		return ""
	}
	// A band of rows at a time stays in the cache.
	const band = 32
	for first := 0; first < rows; first += band {
		for column := range columns {
			for row := first; row < min(first+band, rows); row++ {
				if !bytes.Equal(x[(row*columns+column)*size:][:size], y[(column*rows+row)*size:][:size]) {
					return ""
				}
			}
		}
	}
	return "is the transpose of"
}
