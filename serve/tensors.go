package serve

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/batch"
	"github.com/inlay/inlay/internal/suggest"
	"github.com/inlay/inlay/serve/internal/protocol"
	"github.com/inlay/inlay/tensor"
)

// A tensorModel answers the Open Inference Protocol. All its values are tensors.
type tensorModel struct {
	session         *inlay.Session
	inputs, outputs []port
	recent          recentShapes
}

// infer answers a request for the version that the visit has found.
func (c *visit) infer(ctx context.Context, r *protocol.Request) (*protocol.Response, error) {
	v := c.version
	wanted, err := v.tensors.wanted(r.Outputs)
	if err != nil {
		return nil, err
	}
	inputs := inlay.Values{}
	for name, t := range r.Inputs {
		inputs[name] = t
	}
	if err := c.holdTensors("inputs", inputs); err != nil {
		return nil, err
	}
	outputs, times, err := v.requests.Do(ctx, v.jobFor(inputs))
	if err != nil {
		return nil, blameTensors(err, inputs)
	}
	c.times = times
	maps.DeleteFunc(outputs, func(name string, _ tensor.Value) bool { return !slices.Contains(wanted, name) })
	if err := c.holdTensors("outputs", outputs); err != nil {
		return nil, err
	}
	response := &protocol.Response{Model: v.name, Version: v.label()}
	for _, name := range wanted {
		if t, isPresent := outputs[name].(*tensor.Tensor); isPresent {
			response.Outputs = append(response.Outputs, protocol.Output{Name: name, Tensor: t})
		}
	}
	return response, nil
}

// holdTensors counts what a request has grown to, which may be far more than its body.
func (c *visit) holdTensors(role string, values inlay.Values) error {
	bytes := batch.BytesOf(values)
	if most := c.options.mostHeld(); bytes > most {
		return status.Errorf(codes.ResourceExhausted, "the %s %s have %d bytes, and the limit is %d", role, describe(values), bytes, most)
	}
	return c.holdAtLeast(bytes)
}

// findTensors is find for a call of the Open Inference Protocol.
func (c *visit) findTensors(name, number string) error {
	if err := c.find(name, number); err != nil {
		return err
	}
	if c.version.tensors == nil {
		return protocol.Invalid("model %q is a language model, which takes no tensors: use /v1/chat/completions", name)
	}
	return nil
}

func (m *tensorModel) wanted(asked []string) ([]string, error) {
	all := namesOf(m.outputs)
	for i, name := range asked {
		if !slices.Contains(all, name) {
			name = name[:min(len(name), longestEcho)]
			return nil, protocol.Invalid("output %q: the model has no such output%s", name, suggest.Among(name, all))
		}
		if slices.Contains(asked[:i], name) {
			return nil, protocol.Invalid("output %q is asked for twice", name)
		}
	}
	if len(asked) == 0 {
		return all, nil
	}
	return asked, nil
}

// describe gives the names, types and shapes of tensors.
func describe(values inlay.Values) string {
	var descriptions []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		descriptions = append(descriptions, fmt.Sprintf("%q %v", name, values[name]))
	}
	return strings.Join(descriptions, ", ")
}

// runBatch joins requests of one kind, runs them, and splits the outputs again.
func (m *tensorModel) runBatch(ctx context.Context, requests []inlay.Values) ([]inlay.Values, error) {
	inputs := batch.JoinRequests(requests)
	outputs, err := m.run(ctx, inputs)
	if err != nil {
		return nil, err
	}
	m.recent.add(inputs)
	if len(requests) == 1 {
		return []inlay.Values{outputs}, nil
	}
	return batch.SplitOutputs(outputs, requests)
}

func (m *tensorModel) run(ctx context.Context, inputs inlay.Values) (inlay.Values, error) {
	values, err := m.session.Run(ctx, inputs)
	if err != nil {
		return nil, err
	}
	outputs := inlay.Values{}
	for _, p := range m.outputs {
		t, err := p.tensorOf(values[p.name])
		if err != nil {
			return nil, err
		}
		if t != nil {
			outputs[p.name] = t
		}
	}
	return outputs, nil
}
