package onnx

import (
	"math"
	"os"
	"slices"
	"strconv"

	"github.com/pkg/errors"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/onnx/internal/wire"
	"github.com/inlay/inlay/tensor"
)

// Rewrite returns the model's file with new values, of the stored types and shapes, for some of [Model.Initializers].
// Every other field is kept, known or not. A sparse initializer keeps its indices, and must be zero elsewhere.
//
// Tensors that were external are gathered in data, which is to be stored at location, beside the file. So are all
// large ones if the file would pass protobuf's limit of 2 GB. Both come in pieces, which share the memory of the model and the values.
func (m *Model) Rewrite(values map[string]*tensor.Tensor, location string) (file, data [][]byte, err error) {
	return m.rewrite(values, location, math.MaxInt32)
}

// HasDataIn reports whether path is a file from which the model has read external data.
func (m *Model) HasDataIn(path string) bool {
	m.store.filesMutex.RLock()
	defer m.store.filesMutex.RUnlock()
	asked, _ := os.Stat(path)
	for read := range m.store.mappings {
		if file, err := os.Stat(read); err == nil && os.SameFile(file, asked) {
			return true
		}
	}
	return false
}

func (m *Model) rewrite(values map[string]*tensor.Tensor, location string, largestFile int) (file, data [][]byte, err error) {
	m.store.Lock()
	defer m.store.Unlock()
	if m.store.closed {
		return nil, nil, errors.New("the model is closed")
	}
	err = m.guard(func() error {
		changes, err := m.changesFor(values)
		if err != nil {
			return err
		}
		for _, spills := range []bool{false, true} {
			r := &rewriter{store: m.store, changes: changes, location: location, spills: spills, offsets: map[extent]int{}}
			whole, err := r.message(modelMessage, m.file, 0)
			if file, data = whole.list, r.data.list; err != nil || whole.size <= largestFile {
				return err
			}
		}
		return errors.New("it passes protobuf's limit of 2 GB even without its large tensors")
	})
	if err != nil {
		return nil, nil, errors.WithMessage(err, m.Source)
	}
	return file, data, nil
}

// changesFor returns the messages that hold the values. That of a sparse initializer has only its stored elements.
func (m *Model) changesFor(values map[string]*tensor.Tensor) (map[string]*wire.TensorProto, error) {
	dense, sparse := map[string]*wire.TensorProto{}, map[string]*wire.SparseTensorProto{}
	for _, x := range m.graph.Initializer {
		dense[x.GetName()] = x
	}
	for _, x := range m.graph.SparseInitializer {
		sparse[x.GetValues().GetName()] = x
	}
	changes := map[string]*wire.TensorProto{}
	for name, value := range values {
		var err error
		switch {
		case sparse[name] != nil:
			value, err = m.store.storedElements(sparse[name], value)
		case dense[name] != nil:
			err = checkReplaces(value, dense[name].GetDataType(), dense[name].Dims)
		default:
			err = errors.New("there is none of that name")
		}
		if err == nil {
			changes[name], err = wire.FromTensor(name, value)
		}
		if err != nil {
			return nil, errors.WithMessagef(err, "initializer %q", name)
		}
	}
	return changes, nil
}

func checkReplaces(value *tensor.Tensor, dtype int32, dims []int64) error {
	shape, _, err := wire.Sizes(dims)
	if err == nil && (value == nil || value.DType() == tensor.String || int32(value.DType()) != dtype || !slices.Equal(value.Shape(), shape)) {
		return errors.Errorf("it is %v%v, which %v cannot replace", tensor.DType(dtype), shape, value)
	}
	return err
}

// storedElements picks those of a value that a sparse tensor has indices for.
func (s *store) storedElements(x *wire.SparseTensorProto, value *tensor.Tensor) (*tensor.Tensor, error) {
	if err := checkReplaces(value, x.Values.GetDataType(), x.Dims); err != nil {
		return nil, err
	}
	old, err := s.dense(x.Values)
	if err != nil {
		return nil, err
	}
	var places []int
	if old.Len() > 0 {
		if places, err = s.places(x.Indices, old.Len(), value.Shape(), value.Len()); err != nil {
			return nil, err
		}
	}
	picked, size, rest := old.Clone(), value.DType().Size(), value.Float64s()
	for i, place := range places {
		copy(picked.Bytes()[i*size:], value.Bytes()[place*size:][:size])
		rest[place] = 0
	}
	if i := slices.IndexFunc(rest, func(x float64) bool { return x != 0 }); i >= 0 {
		return nil, errors.Errorf("it is sparse, and has no index for element %d, which is now %v", i, rest[i])
	}
	return picked, nil
}

// A messageKind is a message of the schema in which a tensor may lie.
type messageKind int

const (
	otherMessage messageKind = iota
	modelMessage
	trainingMessage
	functionMessage
	mainGraphMessage
	graphMessage
	nodeMessage
	attributeMessage
	sparseInitializerMessage
	sparseMessage
	// initializerMessage is a tensor that may be given a new value.
	initializerMessage
	tensorMessage
)

// fieldKinds has the kind of each field that leads to a tensor, by its number in onnx.proto.
var fieldKinds = [...][26]messageKind{
	modelMessage:             {7: mainGraphMessage, 20: trainingMessage, 25: functionMessage},
	trainingMessage:          {1: graphMessage, 2: graphMessage},
	functionMessage:          {7: nodeMessage, 11: attributeMessage},
	mainGraphMessage:         {1: nodeMessage, 5: initializerMessage, 15: sparseInitializerMessage},
	graphMessage:             {1: nodeMessage, 5: tensorMessage, 15: sparseMessage},
	nodeMessage:              {5: attributeMessage},
	attributeMessage:         {5: tensorMessage, 6: graphMessage, 10: tensorMessage, 11: graphMessage, 22: sparseMessage, 23: sparseMessage},
	sparseInitializerMessage: {1: initializerMessage, 2: tensorMessage},
	sparseMessage:            {1: tensorMessage, 2: tensorMessage},
}

const rawDataField = 9

// dataFields are those of a TensorProto that hold its elements, or say where they are.
var dataFields = []protowire.Number{4, 5, 7, rawDataField, 10, 11, 13, 14}

// pieces is bytes that have not been copied together.
type pieces struct {
	list [][]byte
	size int
}

func (p *pieces) add(list ...[]byte) {
	for _, piece := range list {
		p.list, p.size = append(p.list, piece), p.size+len(piece)
	}
}

func (p *pieces) addField(number protowire.Number, contents pieces) {
	p.add(protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.BytesType), uint64(contents.size)))
	p.add(contents.list...)
}

func onePiece(data []byte) pieces { return pieces{[][]byte{data}, len(data)} }

// eachField visits the fields of a message. contents is nil unless the field is delimited.
func eachField(message []byte, visit func(number protowire.Number, whole, contents []byte) error) error {
	for len(message) > 0 {
		number, encoding, size := protowire.ConsumeField(message)
		if size < 0 {
			return protowire.ParseError(size)
		}
		var contents []byte
		if encoding == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(message)
			contents, _ = protowire.ConsumeBytes(message[tagSize:])
		}
		if err := visit(number, message[:size], contents); err != nil {
			return err
		}
		message = message[size:]
	}
	return nil
}

// A rewriter copies a file field by field, which keeps those that package wire does not know.
type rewriter struct {
	store    *store
	changes  map[string]*wire.TensorProto
	location string
	// spills has every large tensor stored outside.
	spills bool
	data   pieces
	// offsets keeps tensors that shared their external bytes together.
	offsets map[extent]int
}

type extent struct {
	start *byte
	size  int
}

func (r *rewriter) message(kind messageKind, message []byte, depth int) (out pieces, err error) {
	if kind == initializerMessage || kind == tensorMessage {
		return r.tensor(message, kind == initializerMessage)
	}
	// A subgraph lies three messages down.
	if depth/3 > r.store.limits.Nesting+2 {
		return out, tooDeep(r.store.limits)
	}
	err = eachField(message, func(number protowire.Number, whole, contents []byte) error {
		if contents == nil || int(number) >= len(fieldKinds[kind]) || fieldKinds[kind][number] == otherMessage {
			out.add(whole)
			return nil
		}
		inner, err := r.message(fieldKinds[kind][number], contents, depth+1)
		out.addField(number, inner)
		return err
	})
	return out, err
}

func (r *rewriter) tensor(message []byte, mayChange bool) (out pieces, err error) {
	x := &wire.TensorProto{}
	if err := (wire.Decoder{Share: true}).Decode(message, x); err != nil {
		return out, err
	}
	isExternal, data := x.GetDataLocation() == wire.External, x.RawData
	change := r.changes[x.GetName()]
	switch {
	// An initializer that a later one of its name hides may have another form.
	case mayChange && change != nil && change.GetDataType() == x.GetDataType() && slices.Equal(change.Dims, x.Dims):
		data = change.RawData
	case isExternal:
		if data, err = r.store.bytesOutside(x); err != nil {
			return out, errors.WithMessagef(err, "tensor %q", x.GetName())
		}
	case !r.spills || len(data) < wire.LargeBytes:
		return onePiece(message), nil
	}
	err = eachField(message, func(number protowire.Number, whole, _ []byte) error {
		if !slices.Contains(dataFields, number) {
			out.add(whole)
		}
		return nil
	})
	if len(data) > 0 && isExternal || r.spills && len(data) >= wire.LargeBytes {
		out.add(r.putOutside(data))
	} else {
		out.addField(rawDataField, onePiece(data))
	}
	return out, err
}

// bytesOutside returns an external tensor's data, as it is stored.
func (s *store) bytesOutside(x *wire.TensorProto) ([]byte, error) {
	dtype, err := wire.DType(x.GetDataType())
	if err != nil {
		return nil, err
	}
	_, n, err := wire.Sizes(x.Dims)
	if err != nil {
		return nil, err
	}
	place := entries(x.ExternalData)
	file, err := s.externalFile(place["location"])
	if err != nil {
		return nil, errors.WithMessagef(err, "external data %q", place["location"])
	}
	return window(file, place, uint64(wire.StoredBytes(dtype, n)))
}

// Runtimes map a large tensor if it starts on a page, and any tensor is best read from a cache line's start.
const (
	leastPaged           = 1 << 20
	pageBytes, lineBytes = 1 << 16, 64
)

// putOutside appends to the external data, and returns the fields of a tensor that say where.
func (r *rewriter) putOutside(data []byte) []byte {
	key := extent{&data[0], len(data)}
	offset, isStored := r.offsets[key]
	if !isStored {
		offset = intmath.RoundUp(r.data.size, lineBytes)
		if len(data) >= leastPaged {
			offset = intmath.RoundUp(r.data.size, pageBytes)
		}
		r.data.add(make([]byte, offset-r.data.size), data)
		r.offsets[key] = offset
	}
	return wire.Encode(&wire.TensorProto{DataLocation: new(int32(wire.External)), ExternalData: []*wire.StringStringEntryProto{
		{Key: new("location"), Value: &r.location},
		{Key: new("offset"), Value: new(strconv.Itoa(offset))},
		{Key: new("length"), Value: new(strconv.Itoa(len(data)))},
	}})
}
