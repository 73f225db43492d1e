package wire

import (
	"math"
	"reflect"
	"slices"

	"github.com/pkg/errors"
	"google.golang.org/protobuf/encoding/protowire"
)

// LargeBytes is the size from which raw data may be left where it lies.
const LargeBytes = 1024

// maxDepth bounds the stack.
const maxDepth = 10000

// A Decoder reads messages.
type Decoder struct {
	// Share has large raw data go on pointing into what is decoded.
	Share bool
	// Check, if not nil, is shown each empty message, with its size and how many lie around it, before it is read.
	Check func(message any, bytes, depth int) error
}

// Decode merges data into the message that x points to. It skips the fields that x lacks.
func (d Decoder) Decode(data []byte, x any) error { return d.message(data, reflect.ValueOf(x), 0) }

func (d *Decoder) message(data []byte, pointer reflect.Value, depth int) error {
	if depth > maxDepth {
		return errors.New("messages are nested too deep")
	}
	if d.Check != nil {
		if err := d.Check(pointer.Interface(), len(data), depth); err != nil {
			return err
		}
	}
	message := pointer.Elem()
	fields := fieldsOf(message.Type())
	for len(data) > 0 {
		r := reader{data: data}
		if r.readTag(); r.err != nil {
			return r.err
		}
		if i := slices.IndexFunc(fields, func(f field) bool { return f.number == r.number }); i >= 0 && r.suits(message.Field(i).Type()) {
			if fields[i].oneof && message.Field(i).IsNil() {
				message.SetZero()
			}
			d.field(&r, message.Field(i), fields[i], depth)
		} else {
			r.advance(protowire.ConsumeFieldValue(r.number, r.encoding, r.data))
		}
		if data = r.data; r.err != nil {
			return r.err
		}
	}
	return nil
}

// field reads a value into a field of a message. It takes all the items of a list that follow each other.
func (d *Decoder) field(r *reader, to reflect.Value, f field, depth int) {
	switch to := to.Addr().Interface().(type) {
	case **int32:
		*to = new(int32(r.bits()))
	case **int64:
		*to = new(int64(r.bits()))
	case **float32:
		*to = new(math.Float32frombits(uint32(r.bits())))
	case **string:
		*to = new(string(r.bytes()))
	case *[]byte:
		if *to = slices.Clip(r.bytes()); !d.Share || !f.shared || len(*to) < LargeBytes {
			*to = append([]byte{}, *to...)
		}
	case *[]string:
		for more := true; more; more = r.repeats() {
			*to = append(*to, string(r.bytes()))
		}
	case *[][]byte:
		for more := true; more; more = r.repeats() {
			*to = append(*to, append([]byte{}, r.bytes()...))
		}
	case *[]int32:
		*to = appendNumbers(r, *to, protowire.VarintType, func(bits uint64) int32 { return int32(bits) })
	case *[]int64:
		*to = appendNumbers(r, *to, protowire.VarintType, func(bits uint64) int64 { return int64(bits) })
	case *[]uint64:
		*to = appendNumbers(r, *to, protowire.VarintType, func(bits uint64) uint64 { return bits })
	case *[]float32:
		*to = appendNumbers(r, *to, protowire.Fixed32Type, func(bits uint64) float32 { return math.Float32frombits(uint32(bits)) })
	case *[]float64:
		*to = appendNumbers(r, *to, protowire.Fixed64Type, math.Float64frombits)
	default:
		if data := r.bytes(); r.err == nil {
			r.err = d.message(data, nextMessage(reflect.ValueOf(to).Elem()), depth+1)
		}
	}
}

// nextMessage returns the message to read into: a new item of a list, or else the field's one.
func nextMessage(field reflect.Value) reflect.Value {
	if field.Kind() == reflect.Slice {
		field.Grow(1)
		field.SetLen(field.Len() + 1)
		field = field.Index(field.Len() - 1)
	}
	if field.IsNil() {
		field.Set(reflect.New(field.Type().Elem()))
	}
	return field
}

func appendNumbers[T number](r *reader, list []T, encoding protowire.Type, fromBits func(uint64) T) []T {
	if r.encoding == encoding {
		for more := true; more; more = r.repeats() {
			list = append(list, fromBits(r.bits()))
		}
		return list
	}
	run := reader{data: r.bytes(), encoding: encoding}
	list = slices.Grow(list, run.count())
	for len(run.data) > 0 {
		list = append(list, fromBits(run.bits()))
	}
	if r.err == nil {
		r.err = run.err
	}
	return list
}

// A reader is at a field of a message. After an error it has no more data.
type reader struct {
	data     []byte
	number   protowire.Number
	encoding protowire.Type
	tag      []byte
	err      error
}

// advance takes a size from package protowire, which is negative for an error.
func (r *reader) advance(size int) {
	if size < 0 {
		r.data, r.err = nil, protowire.ParseError(size)
		return
	}
	r.data = r.data[size:]
}

func (r *reader) readTag() {
	var size int
	r.number, r.encoding, size = protowire.ConsumeTag(r.data)
	r.tag = r.data[:max(size, 0)]
	r.advance(size)
	if r.number > protowire.MaxValidNumber {
		r.data, r.err = nil, errors.Errorf("%d is no number for a field", r.number)
	}
}

// repeats reads the next tag if it is the same again.
func (r *reader) repeats() bool {
	if len(r.data) < len(r.tag) || r.data[0] != r.tag[0] || len(r.tag) > 1 && string(r.data[:len(r.tag)]) != string(r.tag) {
		return false
	}
	r.data = r.data[len(r.tag):]
	return true
}

// suits reports whether the value is encoded as one of a type may be. If not, it counts as an unknown field.
func (r *reader) suits(field reflect.Type) bool {
	return r.encoding == encodingOf(field.Elem().Kind()) || r.encoding == protowire.BytesType && field.Kind() == reflect.Slice
}

func (r *reader) bytes() []byte {
	value, size := protowire.ConsumeBytes(r.data)
	r.advance(size)
	return value
}

func (r *reader) bits() (bits uint64) {
	var size int
	switch r.encoding {
	case protowire.VarintType:
		bits, size = protowire.ConsumeVarint(r.data)
	case protowire.Fixed64Type:
		bits, size = protowire.ConsumeFixed64(r.data)
	default:
		var low uint32
		low, size = protowire.ConsumeFixed32(r.data)
		bits = uint64(low)
	}
	r.advance(size)
	return bits
}

// count returns how many numbers a packed run has.
func (r *reader) count() (n int) {
	switch r.encoding {
	case protowire.Fixed32Type:
		return len(r.data) / protowire.SizeFixed32()
	case protowire.Fixed64Type:
		return len(r.data) / protowire.SizeFixed64()
	}
	const continues = 0x80
	for _, b := range r.data {
		if b < continues {
			n++
		}
	}
	return n
}
