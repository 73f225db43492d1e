package inlay

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/suggest"
	"github.com/inlay/inlay/tensor"
)

// buffers checks the caller's outputs, and returns the function that hands them out.
func (s *Session) buffers(inputs []tensor.Value, outputs Values) (func(int, tensor.DType, []int) (*tensor.Tensor, error), error) {
	var spans []span
	for _, v := range inputs {
		spans = appendSpans(spans, v, "")
	}
	for name, v := range outputs {
		output, ok := s.outputNamed[name]
		if !ok {
			return nil, errors.Errorf("the model has no output %q%s", name, suggest.Among(name, portNames(s.Outputs())))
		}
		if s.isTiedOutput(output) {
			return nil, errors.Errorf("output %q is tied to state, and stays on the device: read it with State.Get", name)
		}
		if t, ok := v.(*tensor.Tensor); ok && t != nil {
			spans = appendSpans(spans, t, name)
		}
	}
	if name, found := firstOverlap(spans); found {
		return nil, errors.Errorf("output %q shares memory with an input or another output", name)
	}
	return func(output int, dtype tensor.DType, shape []int) (*tensor.Tensor, error) {
		name := s.outputs[output].Name
		t, _ := outputs[name].(*tensor.Tensor)
		if t == nil || s.outputNamed[name] != output {
			return nil, nil
		}
		if t.DType() != dtype || !slices.Equal(t.Shape(), shape) {
			return nil, errors.Errorf("output %q is %v%v, but the tensor given for it is %v", name, dtype, shape, t)
		}
		return t, nil
	}, nil
}

// A span is the memory of an output, or of an input if it has no name.
type span struct {
	begin, end uintptr
	output     string
}

func appendSpans(spans []span, v tensor.Value, output string) []span {
	switch v := v.(type) {
	case *tensor.Tensor:
		begin, size := uintptr(unsafe.Pointer(unsafe.SliceData(v.Bytes()))), uintptr(len(v.Bytes()))
		if v.DType() == tensor.String {
			texts, _ := tensor.Data[string](v)
			begin, size = uintptr(unsafe.Pointer(unsafe.SliceData(texts))), uintptr(len(texts))*unsafe.Sizeof("")
		}
		if size > 0 {
			spans = append(spans, span{begin, begin + size, output})
		}
	case tensor.Sequence:
		for _, item := range v {
			spans = appendSpans(spans, item, output)
		}
	case tensor.Map:
		spans = appendSpans(appendSpans(spans, v.Keys, output), v.Values, output)
	case tensor.Optional:
		spans = appendSpans(spans, v.Value, output)
	}
	return spans
}

// firstOverlap finds an output that overlaps another span. Inputs may overlap each other.
func firstOverlap(spans []span) (output string, found bool) {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.begin, b.begin) })
	// Of the spans so far, furthest ends last.
	var furthest span
	for _, s := range spans {
		if name := cmp.Or(s.output, furthest.output); s.begin < furthest.end && name != "" {
			return name, true
		}
		if s.end > furthest.end {
			furthest = s
		}
	}
	return "", false
}
