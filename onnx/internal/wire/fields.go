package wire

import (
	"reflect"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
)

// A field is what the tag of a message's field says.
type field struct {
	number protowire.Number
	// packed says that the numbers of a list are written as one run. Either form is read.
	packed bool
	// shared says that many bytes are not copied from the file.
	shared bool
	// oneof says that the field takes the place of all the others.
	oneof bool
}

var fieldLists sync.Map // of []field, by reflect.Type

func fieldsOf(message reflect.Type) []field {
	if fields, ok := fieldLists.Load(message); ok {
		return fields.([]field)
	}
	fields := make([]field, message.NumField())
	for i := range fields {
		digits, option, _ := strings.Cut(message.Field(i).Tag.Get("wire"), ",")
		number, _ := strconv.Atoi(digits)
		fields[i] = field{protowire.Number(number), option == "packed", option == "shared", option == "oneof"}
	}
	fieldLists.Store(message, fields)
	return fields
}

// A number is what a field may hold besides bytes and messages.
type number interface {
	int32 | int64 | uint64 | float32 | float64
}

// encodingOf returns how a number of a type is written.
func encodingOf(kind reflect.Kind) protowire.Type {
	switch kind {
	case reflect.Float32:
		return protowire.Fixed32Type
	case reflect.Float64:
		return protowire.Fixed64Type
	case reflect.Int32, reflect.Int64, reflect.Uint64:
		return protowire.VarintType
	}
	return protowire.BytesType
}
