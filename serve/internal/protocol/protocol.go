// Package protocol reads the requests and writes the answers of the Open Inference Protocol, in its REST and gRPC forms.
// Its errors carry a gRPC status, which stands for the HTTP one too.
package protocol

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inlay/inlay/internal/limit"
	"github.com/inlay/inlay/tensor"
)

const (
	// mostParts bounds the values of a request, besides its tensors' elements, since each takes far more memory than bytes.
	mostParts = 1 << 14
	// longestName is far above any tensor's. It bounds the work of suggesting another.
	longestName = 4096
)

// A Request is a call for inference.
type Request struct {
	ID     string
	Inputs map[string]*tensor.Tensor
	// Outputs is empty if all are wanted.
	Outputs []string

	// binary and binaryByDefault say which outputs a REST client wants as raw bytes.
	binary          map[string]bool
	binaryByDefault bool
}

// A Response answers a Request.
type Response struct {
	Model, Version string
	Outputs        []Output
}

// An Output is a tensor that has a [Datatype].
type Output struct {
	Name   string
	Tensor *tensor.Tensor
}

var dtypes = map[string]tensor.DType{
	"BOOL": tensor.Bool, "BYTES": tensor.String,
	"UINT8": tensor.Uint8, "UINT16": tensor.Uint16, "UINT32": tensor.Uint32, "UINT64": tensor.Uint64,
	"INT8": tensor.Int8, "INT16": tensor.Int16, "INT32": tensor.Int32, "INT64": tensor.Int64,
	"FP16": tensor.Float16, "BF16": tensor.BFloat16, "FP32": tensor.Float32, "FP64": tensor.Float64,
}

// Datatype returns the protocol's name for a type, or "" if it has none.
func Datatype(dtype tensor.DType) string {
	for name, named := range dtypes {
		if named == dtype {
			return name
		}
	}
	return ""
}

// Invalid returns the error for a request that is wrong.
func Invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}

// A layout is the declared type and shape of an input.
type layout struct {
	dtype    tensor.DType
	shape    []int
	elements int
}

func newLayout(datatype string, sizes []int64) (layout, error) {
	dtype, known := dtypes[datatype]
	if !known {
		return layout{}, errors.Errorf("the datatype %.40q is not one of %s", datatype, strings.Join(slices.Sorted(maps.Keys(dtypes)), ", "))
	}
	if len(sizes) > limit.Rank {
		return layout{}, errors.Errorf("the shape has %d dimensions, and the limit is %d", len(sizes), limit.Rank)
	}
	l, elements := layout{dtype: dtype}, int64(1)
	for _, size := range sizes {
		if size < 0 {
			return layout{}, errors.Errorf("the shape %v has a negative size: give the tensor's own sizes", sizes)
		}
		if size > math.MaxInt32 || elements*size > math.MaxInt32 {
			return layout{}, errors.Errorf("the shape %v has too many elements", sizes)
		}
		elements *= size
		l.shape = append(l.shape, int(size))
	}
	l.elements = int(elements)
	return l, nil
}

// addInput has read make the tensor, and names the input in any error.
func (r *Request) addInput(name, datatype string, sizes []int64, read func(layout) (*tensor.Tensor, error)) error {
	if err := checkName("input", len(r.Inputs), name); err != nil {
		return err
	}
	if r.Inputs[name] != nil {
		return Invalid("input %.200q is given twice", name)
	}
	l, err := newLayout(datatype, sizes)
	if err == nil {
		r.Inputs[name], err = read(l)
	}
	if err != nil {
		return Invalid("input %.200q: %v", name, err)
	}
	return nil
}

func (r *Request) addOutput(name string) error {
	r.Outputs = append(r.Outputs, name)
	return checkName("output", len(r.Outputs)-1, name)
}

func checkName(role string, index int, name string) error {
	switch {
	case name == "":
		return Invalid("%s %d has no name", role, index)
	case len(name) > longestName:
		return Invalid("%s %.200q has a name of more than %d bytes", role, name, longestName)
	}
	return nil
}

// extensions has the parameters that would change an answer, and what they ask for. Other unknown ones are ignored.
var extensions = map[string]string{
	"sequence_id":          "sequences of requests",
	"classification":       "classification",
	"shared_memory_region": "shared memory",
}

func checkParameters[T any](parameters map[string]T) error {
	for name, extension := range extensions {
		if _, given := parameters[name]; given {
			return status.Errorf(codes.Unimplemented, "the parameter %q asks for Triton's extension for %s, which this server lacks", name, extension)
		}
	}
	return nil
}

func sizesOf(t *tensor.Tensor) []int64 {
	sizes := make([]int64, len(t.Shape()))
	for i, size := range t.Shape() {
		sizes[i] = int64(size)
	}
	return sizes
}
