package wire

import (
	"encoding/binary"
	"math"
	"reflect"

	"google.golang.org/protobuf/encoding/protowire"
)

// Encode returns the bytes of the message that x points to.
func Encode(x any) []byte {
	e := encoder{data: make([]byte, 0, Size(x))}
	e.message(reflect.ValueOf(x))
	return e.data
}

// Size returns the length of what Encode would.
func Size(x any) int {
	return measure(func(e *encoder) { e.message(reflect.ValueOf(x)) })
}

// An encoder appends to its data, or only counts if that is nil.
type encoder struct {
	data []byte
	size int
}

func measure(write func(*encoder)) int {
	var counter encoder
	write(&counter)
	return counter.size
}

func (e *encoder) bytes(data []byte) {
	e.size += len(data)
	if e.data != nil {
		e.data = append(e.data, data...)
	}
}

func (e *encoder) varint(x uint64) {
	var room [binary.MaxVarintLen64]byte
	e.bytes(protowire.AppendVarint(room[:0], x))
}

// delimited puts the length of what write gives before it.
func (e *encoder) delimited(write func(*encoder)) {
	size := measure(write)
	e.varint(uint64(size))
	if e.data == nil {
		e.size += size
	} else {
		write(e)
	}
}

func (e *encoder) message(pointer reflect.Value) {
	if pointer.IsNil() {
		return
	}
	message := pointer.Elem()
	for i, f := range fieldsOf(message.Type()) {
		switch v := message.Field(i); {
		case v.IsNil():
		case v.Kind() == reflect.Pointer && v.Elem().Kind() != reflect.Struct:
			e.field(f, v.Elem())
		case v.Kind() == reflect.Pointer, v.Type().Elem().Kind() == reflect.Uint8, f.packed && v.Len() > 0:
			e.field(f, v)
		default:
			for k := range v.Len() {
				e.field(f, v.Index(k))
			}
		}
	}
}

func (e *encoder) field(f field, v reflect.Value) {
	encoding := encodingOf(v.Kind())
	e.varint(protowire.EncodeTag(f.number, encoding))
	if encoding == protowire.BytesType {
		e.delimited(func(e *encoder) { e.value(v) })
	} else {
		e.value(v)
	}
}

func (e *encoder) value(v reflect.Value) {
	var room [8]byte
	switch v.Kind() {
	case reflect.Int32, reflect.Int64:
		e.varint(uint64(v.Int()))
	case reflect.Uint64:
		e.varint(v.Uint())
	case reflect.Float32:
		e.bytes(protowire.AppendFixed32(room[:0], math.Float32bits(*v.Addr().Interface().(*float32))))
	case reflect.Float64:
		e.bytes(protowire.AppendFixed64(room[:0], math.Float64bits(v.Float())))
	case reflect.String:
		e.bytes([]byte(v.String()))
	case reflect.Pointer:
		e.message(v)
	default:
		e.list(v)
	}
}

// list writes bytes, or a packed run of numbers.
func (e *encoder) list(v reflect.Value) {
	if v.Type().Elem().Kind() == reflect.Uint8 {
		e.bytes(v.Bytes())
		return
	}
	for i := range v.Len() {
		e.value(v.Index(i))
	}
}
