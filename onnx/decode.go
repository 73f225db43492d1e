package onnx

import (
	"bytes"
	"io"

	"github.com/pkg/errors"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/inlay/inlay/onnx/internal/onnxpb"
)

// sharedBytes is the size from which raw_data is left where it lies.
const sharedBytes = 1024

var (
	rawDataField = (*onnxpb.TensorProto)(nil).ProtoReflect().Descriptor().Fields().ByName("raw_data")
	nodeMessage  = (*onnxpb.NodeProto)(nil).ProtoReflect().Descriptor()
)

// decode is proto.Unmarshal, except that large tensors keep pointing into data.
func decode(data []byte, limits Limits) (*onnxpb.ModelProto, error) {
	if len(data) == 0 {
		return nil, errors.New("the file is empty")
	}
	x, d := &onnxpb.ModelProto{}, decoder{limits: limits}
	err := d.message(data, x.ProtoReflect(), 0)
	switch {
	case err == nil && x.Graph != nil:
		return x, nil
	case errors.As(err, new(limitError)):
		return nil, err
	}
	return nil, diagnose(data, err)
}

// limitError says that a file asks for more than [Limits] allows.
type limitError struct{ error }

func tooManyNodes(l Limits) error {
	return limitError{errors.Errorf("the model has more nodes than the limit of %d", l.Nodes)}
}

func tooDeep(l Limits) error {
	return limitError{errors.Errorf("the model is nested deeper than the limit of %d", l.Nesting)}
}

// diagnose says what a file that is no model seems to be.
func diagnose(data []byte, cause error) error {
	start := bytes.TrimLeft(data[:min(len(data), 512)], "\ufeff \t\r\n")
	const irVersionTag = 1<<3 | byte(protowire.VarintType)
	switch {
	case bytes.HasPrefix(start, []byte("version https://git-lfs")):
		return errors.New(`the file is a Git LFS pointer, not a model: fetch it with "git lfs pull"`)
	case bytes.HasPrefix(start, []byte("<")):
		return errors.New("the file is a web page, not a model: download the raw file")
	case bytes.HasPrefix(data, []byte("PK\x03\x04")):
		return errors.New("the file is a zip archive, such as a PyTorch checkpoint, not an ONNX model")
	case cause == nil:
		return errors.New("the file has no graph: it is truncated, or not an ONNX model")
	case data[0] == irVersionTag && errors.Is(cause, io.ErrUnexpectedEOF):
		return errors.Errorf("the file is truncated: it ends after %d bytes, in the middle of the model", len(data))
	}
	return errors.WithMessage(cause, "the file is damaged, or not an ONNX model")
}

type decoder struct {
	limits Limits
	nodes  int
}

// message walks into the large fields of m, and leaves runs of the others to the library.
func (d *decoder) message(data []byte, m protoreflect.Message, depth int) error {
	// A subgraph lies three messages down, and a tensor or type a few more.
	if depth/3 > d.limits.Nesting+2 {
		return tooDeep(d.limits)
	}
	merge := proto.UnmarshalOptions{Merge: true, DiscardUnknown: true}
	fields, done := m.Descriptor().Fields(), 0
	for at := 0; at < len(data); {
		number, payload, size := nextField(data[at:])
		if size < 0 {
			return protowire.ParseError(size)
		}
		field, start := fields.ByNumber(number), at
		if at += size; field == nil {
			continue
		}
		if field.Message() == nodeMessage {
			if d.nodes++; d.nodes > d.limits.Nodes {
				return tooManyNodes(d.limits)
			}
		}
		if len(payload) < sharedBytes || field.Message() == nil && field != rawDataField {
			continue
		}
		if err := merge.Unmarshal(data[done:start], m.Interface()); err != nil {
			return err
		}
		if err := d.largeField(payload, m, field, depth); err != nil {
			return err
		}
		done = at
	}
	return merge.Unmarshal(data[done:], m.Interface())
}

func (d *decoder) largeField(payload []byte, m protoreflect.Message, field protoreflect.FieldDescriptor, depth int) error {
	switch {
	case field == rawDataField:
		m.Interface().(*onnxpb.TensorProto).RawData = payload[:len(payload):len(payload)]
		return nil
	case field.IsList():
		return d.message(payload, m.Mutable(field).List().AppendMutable().Message(), depth+1)
	}
	return d.message(payload, m.Mutable(field).Message(), depth+1)
}

// nextField returns the contents of a length-delimited field, and nil for any
// other. A negative size is a protowire error.
func nextField(data []byte) (number protowire.Number, payload []byte, size int) {
	number, kind, size := protowire.ConsumeField(data)
	if size >= 0 && kind == protowire.BytesType {
		_, _, tag := protowire.ConsumeTag(data)
		payload, _ = protowire.ConsumeBytes(data[tag:])
	}
	return number, payload, size
}
