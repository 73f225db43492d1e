package serve

import (
	"log/slog"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/batch"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/serve/internal/protocol"
	"github.com/inlay/inlay/tensor"
)

// open stands for a size that the model does not fix.
const open = -1

// A port is an input or output as the protocol shows it.
type port struct {
	name  string
	dtype tensor.DType
	shape []int64
	// isOptional is set for an input that a request may leave out.
	isOptional bool
}

// portOf reports false for what has no form in the protocol. A sequence of maps, which is how classifiers give their probabilities, is a matrix.
func portOf(declared inlay.Port) (port, bool) {
	p, info := port{name: declared.Name}, declared.Type
	if info != nil && info.Kind == ir.KindOptional {
		p.isOptional, info = true, info.Item
	}
	switch {
	case info == nil || info.Kind == ir.KindUnknown:
		p.shape = []int64{open}
	case info.Kind == ir.KindSequence && info.Item != nil && info.Item.Kind == ir.KindMap && info.Item.Item != nil:
		p.dtype, p.shape = info.Item.Item.DType, []int64{open, open}
	case info.Kind != ir.KindTensor:
		return p, false
	case !info.Ranked:
		p.dtype, p.shape = info.DType, []int64{open}
	default:
		p.dtype = info.DType
		for _, d := range info.Shape {
			size, isFixed := d.Int()
			if !isFixed {
				size = open
			}
			p.shape = append(p.shape, int64(size))
		}
	}
	return p, p.dtype == tensor.Undefined || protocol.Datatype(p.dtype) != ""
}

func (p port) hasBatch() bool { return len(p.shape) > 0 && p.shape[0] == open }

func (m *tensorModel) findPorts(log *slog.Logger) error {
	for _, declared := range m.session.Inputs() {
		p, hasForm := portOf(declared)
		if hasForm && declared.Type.Kind != ir.KindSequence {
			m.inputs = append(m.inputs, p)
		} else if !p.isOptional {
			return errors.Errorf("input %q is %v, which the inference protocol cannot carry", p.name, declared.Type)
		}
	}
	for _, declared := range m.session.Outputs() {
		if p, hasForm := portOf(declared); !hasForm {
			log.Warn("an output is left out, since the inference protocol cannot carry it", "output", p.name, "type", declared.Type.String())
		} else if !slices.Contains(namesOf(m.outputs), p.name) {
			m.outputs = append(m.outputs, p)
		}
	}
	if len(m.outputs) == 0 {
		return errors.New("the inference protocol can carry none of the model's outputs")
	}
	return nil
}

func namesOf(ports []port) []string {
	names := make([]string, len(ports))
	for i, p := range ports {
		names[i] = p.name
	}
	return names
}

// tensorOf returns an output as its port describes it, or nil for an optional that is absent.
func (p port) tensorOf(value tensor.Value) (*tensor.Tensor, error) {
	switch value := value.(type) {
	case nil:
		return nil, nil
	case tensor.Optional:
		return p.tensorOf(value.Value)
	case *tensor.Tensor:
		if protocol.Datatype(value.DType()) != "" {
			return value, nil
		}
	case tensor.Sequence:
		if len(value) == 0 {
			return tensor.Zeros(p.dtype, 0, 0)
		}
		if matrix := matrixOf(value); matrix != nil {
			return matrix, nil
		}
	}
	return nil, errors.Errorf("output %q is %v, which the inference protocol cannot carry", p.name, value)
}

// matrixOf returns nil unless the items are maps of one size.
func matrixOf(maps tensor.Sequence) *tensor.Tensor {
	rows := make([]*tensor.Tensor, len(maps))
	for i, item := range maps {
		m, isMap := item.(tensor.Map)
		if rows[i] = m.Values; !isMap || m.Values.Len() != rows[0].Len() {
			return nil
		}
	}
	return batch.Stack(rows)
}
