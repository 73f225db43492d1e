package protocol

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Object returns a message as Triton writes it over REST, ready for encoding/json. Unlike protobuf's own JSON, it keeps zeros, and its 64-bit integers are numbers.
func Object(message proto.Message) map[string]any {
	m := message.ProtoReflect()
	object := map[string]any{}
	for i, fields := 0, m.Descriptor().Fields(); i < fields.Len(); i++ {
		field := fields.Get(i)
		if field.HasPresence() && !m.Has(field) {
			continue
		}
		if !field.IsList() {
			object[string(field.Name())] = plain(field, m.Get(field))
			continue
		}
		list := m.Get(field).List()
		items := make([]any, list.Len())
		for k := range items {
			items[k] = plain(field, list.Get(k))
		}
		object[string(field.Name())] = items
	}
	return object
}

func plain(field protoreflect.FieldDescriptor, value protoreflect.Value) any {
	switch field.Kind() {
	case protoreflect.MessageKind:
		return Object(value.Message().Interface())
	case protoreflect.EnumKind:
		return field.Enum().Values().ByNumber(value.Enum()).Name()
	}
	return value.Interface()
}
