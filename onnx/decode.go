package onnx

import (
	"bytes"
	"io"

	"github.com/pkg/errors"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/inlay/inlay/onnx/internal/wire"
)

// decode reads a model whose large tensors keep pointing into data.
func decode(data []byte, limits Limits) (*wire.ModelProto, error) {
	if len(data) == 0 {
		return nil, errors.New("the file is empty")
	}
	x := &wire.ModelProto{}
	err := wire.Decoder{Share: true, Check: checker(limits)}.Decode(data, x)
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
	case data[0] == irVersionTag && endsEarly(data):
		return errors.Errorf("the file is truncated: it ends after %d bytes, in the middle of the model", len(data))
	}
	return errors.WithMessage(cause, "the file is damaged, or not an ONNX model")
}

// endsEarly reports whether data ends within one of its own fields. A field that overruns an inner message is damage.
func endsEarly(data []byte) bool {
	for len(data) > 0 {
		_, _, size := protowire.ConsumeField(data)
		if size < 0 {
			return errors.Is(protowire.ParseError(size), io.ErrUnexpectedEOF)
		}
		data = data[size:]
	}
	return false
}

// checker holds the messages of one file to the limits, before they take memory.
func checker(limits Limits) func(message any, bytes, depth int) error {
	nodes := 0
	return func(message any, bytes, depth int) error {
		if _, ok := message.(*wire.NodeProto); ok {
			nodes++
		}
		switch {
		case nodes > limits.Nodes:
			return tooManyNodes(limits)
		case bytes >= wire.LargeBytes && depth/3 > limits.Nesting+2:
			// A subgraph lies three messages down, and a tensor or type a few more.
			return tooDeep(limits)
		}
		return nil
	}
}
