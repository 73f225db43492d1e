package ir

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/inlay/inlay/tensor"
)

// maxPrinted is the length of the longest tensor or attribute list that is printed whole.
const maxPrinted = 16

// String returns the graph as text, one node to a line. The same graph always gives the same text.
func (g *Graph) String() string {
	var text strings.Builder
	g.write(&text, "")
	return text.String()
}

func (g *Graph) write(text *strings.Builder, indent string) {
	fmt.Fprintf(text, "%sgraph %s {\n", indent, symbolText(g.Name))
	inner := indent + "  "
	declared := map[*Value]bool{}
	for _, v := range g.Inputs {
		declared[v] = true
		fmt.Fprintf(text, "%sinput %s\n", inner, declaration(v))
	}
	declareConstants := func(values []*Value) {
		for _, v := range values {
			if v != nil && v.IsConstant() && !declared[v] {
				declared[v] = true
				fmt.Fprintf(text, "%sconst %s\n", inner, declaration(v))
			}
		}
	}
	for _, n := range g.Nodes {
		declareConstants(n.Inputs)
		fmt.Fprintf(text, "%s%s\n", inner, nodeText(n))
		for _, body := range bodies(n.Op) {
			body.write(text, inner+"  ")
		}
	}
	declareConstants(g.Outputs)
	fmt.Fprintf(text, "%sreturn %s\n%s}\n", inner, joined(g.Outputs, valueText), indent)
}

func joined[T any](items []T, format func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = format(item)
	}
	return strings.Join(texts, ", ")
}

func valueText(v *Value) string {
	switch {
	case v == nil:
		return "_"
	case v.Name == "_":
		return strconv.Quote(v.Name)
	}
	return symbolText(v.Name)
}

func declaration(v *Value) string {
	switch {
	case v == nil:
		return "_"
	case v.Sparse:
		return valueText(v) + ": sparse " + infoText(v.Info)
	}
	return valueText(v) + ": " + infoText(v.Info)
}

func infoText(info *Info) string {
	switch {
	case info.Const != nil:
		return tensorText(info.Const)
	case info.Elems != nil:
		return info.String() + "{" + joined(info.Elems, Dim.String) + "}"
	}
	return info.String()
}

func tensorText(t *tensor.Tensor) string {
	var elems string
	switch dtype := t.DType(); {
	case t.Len() > maxPrinted:
		return t.String()
	case dtype == tensor.String:
		texts, _ := tensor.Data[string](t)
		elems = joined(texts, strconv.Quote)
	case dtype.IsFloat():
		elems = joined(t.Float64s(), func(x float64) string { return strconv.FormatFloat(x, 'g', -1, max(dtype.Bits(), 32)) })
	case dtype.IsSigned():
		elems = joined(t.Int64s(), func(n int64) string { return strconv.FormatInt(n, 10) })
	case dtype.IsInteger(), dtype == tensor.Bool:
		elems = joined(t.Int64s(), func(n int64) string { return strconv.FormatUint(uint64(n), 10) })
	default:
		return t.String()
	}
	return t.String() + "{" + elems + "}"
}

func nodeText(n *Node) string {
	text := joined(n.Outputs, declaration) + " = " + n.Op.Type().String()
	// An op that stands for a family of operators repeats its type in a field.
	fields := slices.DeleteFunc(fieldTexts(reflect.Indirect(reflect.ValueOf(n.Op)), 0),
		func(field string) bool { return field == "Name: "+symbolText(n.Op.Type().Name) })
	if len(fields) > 0 {
		text += "{" + strings.Join(fields, ", ") + "}"
	}
	text += "(" + joined(n.Inputs, valueText) + ")"
	if n.Overwrites != nil {
		text += " over " + valueText(n.Overwrites)
	}
	if n.Place != nil && n.Place.Chip != Unplaced {
		text += fmt.Sprintf(" on chip %d", n.Place.Chip)
	}
	if n.Place != nil && n.Place.Stage != Unplaced {
		text += fmt.Sprintf(" in stage %d", n.Place.Stage)
	}
	if n.Name != "" || len(n.Merged) > 0 {
		text += "  # " + joined(append([]string{n.Name}, n.Merged...), symbolText)
	}
	return text
}

// fieldTexts prints a struct's exported fields, but for zero values, functions and bodies.
func fieldTexts(v reflect.Value, depth int) []string {
	if v.Kind() != reflect.Struct {
		return nil
	}
	var texts []string
	for field, value := range v.Fields() {
		switch {
		case field.Anonymous && value.Kind() == reflect.Struct:
			texts = append(texts, fieldTexts(value, depth)...)
		case field.IsExported() && !value.IsZero() && value.Kind() != reflect.Func && field.Type != reflect.TypeFor[*Graph]():
			texts = append(texts, field.Name+": "+attributeText(value, depth+1))
		}
	}
	return texts
}

// maxDepth cuts off attributes that are trees, or that refer to themselves.
const maxDepth = 6

func attributeText(v reflect.Value, depth int) string {
	if !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return "nil"
	}
	if depth > maxDepth {
		return "..."
	}
	switch value := v.Interface().(type) {
	case *tensor.Tensor:
		return tensorText(value)
	case *Graph:
		return "graph"
	case string:
		return symbolText(value)
	case fmt.Stringer:
		return value.String()
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return attributeText(v.Elem(), depth+1)
	case reflect.Struct:
		return "{" + strings.Join(fieldTexts(v, depth), ", ") + "}"
	case reflect.Slice, reflect.Array, reflect.Map:
		return "[" + listText(v, depth+1) + "]"
	case reflect.Func, reflect.Chan:
		return v.Kind().String()
	}
	return fmt.Sprint(v.Interface())
}

func listText(v reflect.Value, depth int) string {
	if v.Len() > maxPrinted {
		return strconv.Itoa(v.Len()) + " values"
	}
	// Value.Seq2 would serve both kinds, but it links all of reflect's calling of functions.
	var texts []string
	if v.Kind() == reflect.Map {
		for entry := v.MapRange(); entry.Next(); {
			texts = append(texts, attributeText(entry.Key(), depth)+":"+attributeText(entry.Value(), depth))
		}
		slices.Sort(texts)
	} else {
		for i := range v.Len() {
			texts = append(texts, attributeText(v.Index(i), depth))
		}
	}
	return strings.Join(texts, " ")
}
