package embedding

import (
	"cmp"
	"context"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/exported"
	"github.com/inlay/inlay/tensor"
)

const (
	idsInput  = "input_ids"
	maskInput = "attention_mask"
)

// tokenInputs gives each input's value for a token. Padding has zeros.
var tokenInputs = map[string]func(position int, id int64) int64{
	idsInput:         func(_ int, id int64) int64 { return id },
	maskInput:        func(int, int64) int64 { return 1 },
	"token_type_ids": func(int, int64) int64 { return 0 },
	"position_ids":   func(position int, _ int64) int64 { return int64(position) },
}

// An encoder is the transformer's file.
type encoder struct {
	session *inlay.Session
	// output has a vector for each token, unless it is sentenceOutput.
	output    string
	hasMask   bool
	maxTokens int
	// fixedRows and fixedLength are 0 unless the file fixes them.
	fixedRows, fixedLength int
}

func openEncoder(path string, c *config, options []inlay.Option) (*encoder, error) {
	session, err := inlay.Open(path, options...)
	if err != nil {
		return nil, err
	}
	e := &encoder{session: session}
	if err := cmp.Or(e.readInputs(), e.chooseOutput(c)); err != nil {
		_ = session.Close() // The first error is the one to report.
		return nil, errors.WithMessage(err, path)
	}
	e.maxTokens = lowerLimit(c.maxTokens, e.fixedLength)
	return e, nil
}

func names(ports []inlay.Port) (list []string) {
	for _, port := range ports {
		list = append(list, port.Name)
	}
	return list
}

func (e *encoder) readInputs() error {
	inputs := names(e.session.Inputs())
	if !slices.Contains(inputs, idsInput) {
		return errors.Errorf("it takes %q, but a text model takes %s", inputs, idsInput)
	}
	e.hasMask = slices.Contains(inputs, maskInput)
	for _, port := range e.session.Inputs() {
		// A decoder that was exported for generation has caches, which are left empty.
		isCache := exported.IsCache(port.Name) && len(port.Type.Shape) == 4
		if tokenInputs[port.Name] == nil && !isCache {
			return errors.Errorf("its input %q is not one that a text model takes", port.Name)
		}
		if port.Name == idsInput && len(port.Type.Shape) == 2 {
			e.fixedRows, e.fixedLength = fixedSize(port, 0), fixedSize(port, 1)
		}
	}
	if e.fixedLength > 0 && !e.hasMask {
		return errors.Errorf("it takes exactly %d tokens and no %s: export it with dynamic axes", e.fixedLength, maskInput)
	}
	return nil
}

// fixedSize returns 0 for a size that is open.
func fixedSize(port inlay.Port, axis int) int {
	if size, isFixed := port.Type.Shape[axis].Int(); isFixed {
		return size
	}
	return 0
}

// chooseOutput prefers to do what the folder declares. Where that is nothing, the graph's own pooling is the best witness.
func (e *encoder) chooseOutput(c *config) error {
	wanted := []string{"last_hidden_state", "token_embeddings", sentenceOutput}
	if !c.listed {
		slices.Reverse(wanted)
	}
	outputs := e.session.Outputs()
	for _, name := range wanted {
		if slices.Contains(names(outputs), name) {
			e.output = name
			return nil
		}
	}
	if len(outputs) != 1 || outputs[0].Name == "logits" {
		return errors.Errorf("it gives none of %q: export it for the task feature-extraction", wanted)
	}
	e.output = outputs[0].Name
	return nil
}

// run returns the output for each row, and the width of a vector in it.
func (e *encoder) run(ctx context.Context, batch []row) (outputs [][]float32, width int, err error) {
	rows, length := max(len(batch), e.fixedRows), e.paddedLength(batch[0])
	inputs := inlay.Values{}
	for _, port := range e.session.Inputs() {
		if inputs[port.Name], err = inputFor(port, batch, rows, length); err != nil {
			return nil, 0, err
		}
	}
	values, err := e.session.Run(ctx, inputs)
	if err != nil {
		return nil, 0, err
	}
	leading := []int{rows, length}
	if e.output == sentenceOutput {
		leading = leading[:1]
	}
	result, isTensor := values[e.output].(*tensor.Tensor)
	if !isTensor || result.Len() == 0 || len(result.Shape()) != len(leading)+1 || !slices.Equal(result.Shape()[:len(leading)], leading) {
		return nil, 0, errors.Errorf("the output %q is not %v vectors: export the model for the task feature-extraction", e.output, leading)
	}
	data, err := float32sOf(result)
	if err != nil {
		return nil, 0, err
	}
	return slices.Collect(slices.Chunk(data, len(data)/rows))[:len(batch)], result.Shape()[len(leading)], nil
}

// inputFor repeats the last text in any rows that the batch does not fill.
func inputFor(port inlay.Port, batch []row, rows, length int) (*tensor.Tensor, error) {
	valueOf := tokenInputs[port.Name]
	if valueOf == nil {
		return tensor.Zeros(port.Type.DType, rows, fixedSize(port, 1), 0, fixedSize(port, 3))
	}
	values := make([]int64, rows*length)
	for i := range rows {
		for position, id := range batch[min(i, len(batch)-1)].ids {
			values[i*length+position] = valueOf(position, id)
		}
	}
	return tensor.FromInt64s(port.Type.DType, values, rows, length)
}

func float32sOf(t *tensor.Tensor) (_ []float32, err error) {
	if t.DType() != tensor.Float32 {
		if t, err = tensor.FromFloat64s(tensor.Float32, t.Float64s(), t.Shape()...); err != nil {
			return nil, err
		}
	}
	return tensor.Data[float32](t)
}
