package protocol

import (
	"cmp"
	"slices"

	"github.com/pkg/errors"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/inlay/inlay/serve/internal/inferencepb"
	"github.com/inlay/inlay/tensor"
)

// mostStrings bounds the elements of bytes_contents, each of which may take 20 times its bytes once it is decoded.
const mostStrings = 1 << 20

// UnmarshalGRPC reads a request's message, within the limits on its parts.
func UnmarshalGRPC(data []byte) (*pb.InferRequest, error) {
	message := new(pb.InferRequest)
	var counted census
	counted.add(data, message.ProtoReflect().Descriptor())
	if counted.parts > mostParts {
		return nil, Invalid("the request has more than %d tensors, sizes, parameters and fields", mostParts)
	}
	if counted.strings > mostStrings {
		return nil, Invalid("the request has more than %d elements in bytes_contents: send them in raw_input_contents", mostStrings)
	}
	if err := proto.Unmarshal(data, message); err != nil {
		return nil, Invalid("the request is not a ModelInferRequest: %v", err)
	}
	return message, nil
}

var contentsName = new(pb.Contents).ProtoReflect().Descriptor().FullName()

// A census counts the strings of a message's tensors, and its parts, which are all but those tensors' elements.
type census struct{ parts, strings int }

// add leaves faults for the decoder to find.
func (c *census) add(data []byte, descriptor protoreflect.MessageDescriptor) {
	for c.parts <= mostParts && c.strings <= mostStrings {
		number, kind, length := protowire.ConsumeField(data)
		if length < 0 {
			return
		}
		field := descriptor.Fields().ByNumber(number)
		switch {
		case descriptor.FullName() == contentsName:
			if field != nil && field.Kind() == protoreflect.BytesKind {
				c.strings++
			}
		case field != nil && field.IsPacked():
			c.parts += length
		case field != nil && field.Message() != nil && kind == protowire.BytesType:
			c.parts++
			_, _, tagLength := protowire.ConsumeTag(data)
			inner, _ := protowire.ConsumeBytes(data[tagLength:])
			c.add(inner, field.Message())
		default:
			c.parts++
		}
		data = data[length:]
	}
}

// DecodeGRPC reads the tensors of a message.
func DecodeGRPC(message *pb.InferRequest) (*Request, error) {
	raw := message.RawInputContents
	if len(raw) > 0 && len(raw) != len(message.Inputs) {
		return nil, Invalid("the request has %d inputs, but raw_input_contents for %d", len(message.Inputs), len(raw))
	}
	r := &Request{ID: message.Id, Inputs: map[string]*tensor.Tensor{}}
	err := checkParameters(message.Parameters)
	for _, output := range message.Outputs {
		err = cmp.Or(err, r.addOutput(output.Name), checkParameters(output.Parameters))
	}
	for i, input := range message.Inputs {
		if err = cmp.Or(err, checkParameters(input.Parameters)); err != nil {
			break
		}
		err = r.addInput(input.Name, input.Datatype, input.Shape, func(l layout) (*tensor.Tensor, error) {
			if len(raw) == 0 {
				return l.fromContents(input.Contents)
			}
			if countElements(input.Contents) > 0 {
				return nil, errors.New("it has both contents and raw_input_contents")
			}
			return l.fromRaw(raw[i])
		})
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

func countElements(c *pb.Contents) (count int) {
	c.ProtoReflect().Range(func(_ protoreflect.FieldDescriptor, list protoreflect.Value) bool {
		count += list.List().Len()
		return true
	})
	return count
}

func (l layout) fromContents(c *pb.Contents) (*tensor.Tensor, error) {
	if count := countElements(c); count != l.elements {
		return nil, errors.Errorf("the shape %v holds %d elements, but the contents have %d", l.shape, l.elements, count)
	}
	if l.elements == 0 {
		return tensor.Zeros(l.dtype, l.shape...)
	}
	switch l.dtype {
	case tensor.Bool:
		return fromField(l, "bool_contents", c.BoolContents)
	case tensor.Int8:
		return narrowed[int8](l, "int_contents", c.IntContents)
	case tensor.Int16:
		return narrowed[int16](l, "int_contents", c.IntContents)
	case tensor.Int32:
		return fromField(l, "int_contents", c.IntContents)
	case tensor.Int64:
		return fromField(l, "int64_contents", c.Int64Contents)
	case tensor.Uint8:
		return narrowed[uint8](l, "uint_contents", c.UintContents)
	case tensor.Uint16:
		return narrowed[uint16](l, "uint_contents", c.UintContents)
	case tensor.Uint32:
		return fromField(l, "uint_contents", c.UintContents)
	case tensor.Uint64:
		return fromField(l, "uint64_contents", c.Uint64Contents)
	case tensor.Float32:
		return fromField(l, "fp32_contents", c.Fp32Contents)
	case tensor.Float64:
		return fromField(l, "fp64_contents", c.Fp64Contents)
	case tensor.String:
		texts := make([]string, len(c.BytesContents))
		for i, text := range c.BytesContents {
			texts[i] = string(text)
		}
		return fromField(l, "bytes_contents", texts)
	}
	return nil, errors.Errorf("%s can be given only in raw_input_contents", Datatype(l.dtype))
}

func fromField[T tensor.Element](l layout, field string, elements []T) (*tensor.Tensor, error) {
	if len(elements) != l.elements {
		return nil, errors.Errorf("the elements of %s belong in %s", Datatype(l.dtype), field)
	}
	return tensor.New(elements, l.shape...)
}

func narrowed[Narrow int8 | int16 | uint8 | uint16, Wide int32 | uint32](l layout, field string, wide []Wide) (*tensor.Tensor, error) {
	if i := slices.IndexFunc(wide, func(n Wide) bool { return Wide(Narrow(n)) != n }); i >= 0 {
		return nil, errors.Errorf("element %d, %d, is not a value of %s", i, wide[i], Datatype(l.dtype))
	}
	narrow := make([]Narrow, len(wide))
	for i, n := range wide {
		narrow[i] = Narrow(n)
	}
	return fromField(l, field, narrow)
}

// EncodeGRPC always gives raw contents, since Triton's client reads no others.
func (r *Request) EncodeGRPC(response *Response) *pb.InferResponse {
	message := &pb.InferResponse{ModelName: response.Model, ModelVersion: response.Version, Id: r.ID}
	for _, output := range response.Outputs {
		t := output.Tensor
		message.Outputs = append(message.Outputs, &pb.Tensor{Name: output.Name, Datatype: Datatype(t.DType()), Shape: sizesOf(t)})
		message.RawOutputContents = append(message.RawOutputContents, rawOf(t))
	}
	return message
}
