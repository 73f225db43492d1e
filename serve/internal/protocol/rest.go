package protocol

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strconv"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/tensor"
)

// HeaderLength is the header that gives the length of the JSON in a body that has binary data after it.
const HeaderLength = "Inference-Header-Content-Length"

const binarySize = "binary_data_size"

type parameters map[string]json.RawMessage

// flag reads a boolean parameter.
func (p parameters) flag(name string, otherwise bool) (bool, error) {
	if text, given := p[name]; given && json.Unmarshal(text, &otherwise) != nil {
		return false, Invalid("the parameter %s must be true or false", name)
	}
	return otherwise, nil
}

type restTensor struct {
	Name       string          `json:"name"`
	Datatype   string          `json:"datatype"`
	Shape      []int64         `json:"shape"`
	Parameters parameters      `json:"parameters,omitempty"`
	Data       json.RawMessage `json:"data,omitempty"`
}

type restRequest struct {
	ID         string       `json:"id"`
	Parameters parameters   `json:"parameters"`
	Inputs     []restTensor `json:"inputs"`
	Outputs    []restTensor `json:"outputs"`
}

// DecodeREST reads a body, given the value of [HeaderLength] or "".
func DecodeREST(body []byte, headerLength string) (*Request, error) {
	length, err := strconv.Atoi(cmp.Or(headerLength, strconv.Itoa(len(body))))
	if err != nil || length < 0 || length > len(body) {
		return nil, Invalid("%s is %.40q, but the body has %d bytes", HeaderLength, headerLength, len(body))
	}
	var header restRequest
	if err := DecodeJSON(body[:length], &header); err != nil {
		return nil, err
	}
	if header.Inputs == nil {
		return nil, Invalid(`the request has no "inputs": give a list of tensors, each with a name, shape, datatype and data`)
	}
	r := &Request{ID: header.ID, Inputs: map[string]*tensor.Tensor{}, binary: map[string]bool{}}
	if err := r.addOutputs(&header); err != nil {
		return nil, err
	}
	binary := bytes.NewBuffer(body[length:])
	for _, input := range header.Inputs {
		if err := checkParameters(input.Parameters); err != nil {
			return nil, err
		}
		read := func(l layout) (*tensor.Tensor, error) { return input.read(l, binary) }
		if err := r.addInput(input.Name, input.Datatype, input.Shape, read); err != nil {
			return nil, err
		}
	}
	if binary.Len() > 0 {
		return nil, Invalid("the body ends with %d bytes that no input's %s accounts for", binary.Len(), binarySize)
	}
	return r, nil
}

func (r *Request) addOutputs(header *restRequest) (err error) {
	r.binaryByDefault, err = header.Parameters.flag("binary_data_output", false)
	if err := cmp.Or(err, checkParameters(header.Parameters)); err != nil {
		return err
	}
	for _, output := range header.Outputs {
		r.binary[output.Name], err = output.Parameters.flag("binary_data", r.binaryByDefault)
		if err := cmp.Or(err, r.addOutput(output.Name), checkParameters(output.Parameters)); err != nil {
			return err
		}
	}
	return nil
}

func (t *restTensor) read(l layout, binary *bytes.Buffer) (*tensor.Tensor, error) {
	sizeText, isBinary := t.Parameters[binarySize]
	// KServe's client writes null beside the size of an empty tensor.
	hasData := t.Data != nil && string(t.Data) != "null"
	switch {
	case t.Shape == nil:
		return nil, errors.New("it has no shape")
	case isBinary == hasData:
		return nil, errors.Errorf("it needs either data or the parameter %s", binarySize)
	case hasData:
		return l.fromJSON(t.Data)
	}
	size, err := strconv.Atoi(string(sizeText))
	if err != nil || size < 0 || size > binary.Len() {
		return nil, errors.Errorf("its %s is %.40s, but %d bytes are left after the JSON, whose length the header %s must give", binarySize, sizeText, binary.Len(), HeaderLength)
	}
	return l.fromRaw(binary.Next(size))
}

// EncodeREST returns the JSON of a response, and the binary data that follows it.
func (r *Request) EncodeREST(response *Response) (header []byte, binary [][]byte, err error) {
	outputs := make([]restTensor, len(response.Outputs))
	for i, output := range response.Outputs {
		outputs[i] = restTensor{Name: output.Name, Datatype: Datatype(output.Tensor.DType()), Shape: sizesOf(output.Tensor)}
		if isBinary, chosen := r.binary[output.Name]; isBinary || !chosen && r.binaryByDefault {
			data := rawOf(output.Tensor)
			outputs[i].Parameters = parameters{binarySize: json.RawMessage(strconv.Itoa(len(data)))}
			binary = append(binary, data)
		} else if outputs[i].Data, err = jsonOf(output.Tensor); err != nil {
			return nil, nil, Invalid("output %q: %v", output.Name, err)
		}
	}
	header, err = json.Marshal(struct {
		Model   string       `json:"model_name"`
		Version string       `json:"model_version"`
		ID      string       `json:"id,omitempty"`
		Outputs []restTensor `json:"outputs"`
	}{response.Model, response.Version, r.ID, outputs})
	return header, binary, err
}
