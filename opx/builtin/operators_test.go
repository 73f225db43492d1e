package builtin_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var updateOperatorsDoc = flag.Bool("update", false, "rewrite the list in docs/operators.md")

const (
	operatorsDoc  = "../../docs/operators.md"
	generatedMark = "<!-- The rest is generated from the registry: go test ./opx/builtin -run Documented -update -->\n"
)

func declared(v tensor.Value) *ir.Info {
	if _, ok := v.(*tensor.Tensor); ok {
		return ir.InfoOf(v)
	}
	return nil
}

// ranOnHost reports whether a row's node runs between segments.
func ranOnHost(t *testing.T, c opxtest.Case) bool {
	b, values := onnx.NewBuilder(), inlay.Values{}
	if c.Opset != 0 {
		b.Opset("", c.Opset)
	}
	inputs, outputs := make([]string, len(c.In)), make([]string, len(c.Want))
	for i, v := range c.In {
		if v != nil {
			inputs[i] = b.InputOf(fmt.Sprint("in", i), declared(v))
			values[inputs[i]] = v
		}
	}
	for i, v := range c.Want {
		if v != nil {
			outputs[i] = fmt.Sprint("out", i)
			b.OutputOf(outputs[i], nil)
		}
	}
	b.NodeTo(outputs, c.Op, c.Attrs, inputs...)
	data, err := b.Bytes()
	require.NoError(t, err)
	s, err := inlay.OpenBytes(data, inlay.WithThreads(1))
	require.NoError(t, err, "%s %s", c.Op, c.Name)
	defer s.Close()
	p, err := s.Profile(t.Context(), values)
	require.NoError(t, err, "%s %s", c.Op, c.Name)
	return slices.ContainsFunc(p.Ops, func(op inlay.OpProfile) bool { return op.OnHost })
}

// placeOf says where the rows of one operator ran.
func placeOf(t *testing.T, rows []opxtest.Case) string {
	onHost := map[bool]bool{}
	for _, c := range rows {
		if c.Bodies == nil {
			onHost[ranOnHost(t, c)] = true
		}
	}
	switch {
	case len(onHost) == 0:
		return "With bodies"
	case len(onHost) == 2:
		return "On tiles, and as fallback operators for some kinds of value"
	case onHost[true]:
		return "As fallback operators, between segments"
	}
	return "On tiles"
}

func TestEveryOperatorIsTestedAndDocumented(t *testing.T) {
	rows := map[string][]opxtest.Case{}
	for _, c := range allCases() {
		if c.Err == "" {
			rows[c.Op] = append(rows[c.Op], c)
		}
	}
	names := map[string]map[string][]string{}
	for _, op := range onnx.Operators() {
		if op == (ir.OpType{Name: "Constant"}) {
			continue // it becomes a value, and no node
		}
		// Gradient names other nodes' values, so TestGradientOperator has its cases.
		if op.Name != "Gradient" && !assert.NotEmpty(t, rows[op.String()], "%v has no row in the table", op) {
			continue
		}
		domain, place := cmp.Or(op.Domain, "ai.onnx"), placeOf(t, rows[op.String()])
		if names[domain] == nil {
			names[domain] = map[string][]string{}
		}
		names[domain][place] = append(names[domain][place], op.Name)
	}
	var list strings.Builder
	for _, domain := range slices.Sorted(maps.Keys(names)) {
		fmt.Fprintf(&list, "\n## %s\n", domain)
		for _, place := range slices.Sorted(maps.Keys(names[domain])) {
			fmt.Fprintf(&list, "\n**%s:** %s\n", place, strings.Join(slices.Compact(slices.Sorted(slices.Values(names[domain][place]))), ", "))
		}
	}
	doc, err := os.ReadFile(operatorsDoc)
	require.NoError(t, err)
	written, generated, _ := strings.Cut(string(doc), generatedMark)
	if *updateOperatorsDoc {
		require.NoError(t, os.WriteFile(operatorsDoc, []byte(written+generatedMark+list.String()), 0o666))
	} else {
		require.Equal(t, list.String(), generated)
	}
}
