package builtin_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/pointwise"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx/internal/modeltest"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

// gradientFamilies make rows that serve only finite differences, and so need no Want for a single output.
// Every row of the table serves them too, if its values allow.
var gradientFamilies []func() []opxtest.Case

func addGradientFamily(cases func() []opxtest.Case) bool {
	gradientFamilies = append(gradientFamilies, cases)
	return true
}

func gradientCase(op, name string, attrs onnx.Attributes, in ...tensor.Value) opxtest.Case {
	return opxtest.Case{Op: op, Name: name, Attrs: attrs, In: in}
}

func gradientCases() (cases []opxtest.Case) {
	for _, family := range gradientFamilies {
		cases = append(cases, family()...)
	}
	return cases
}

func floats(seed uint64, shape ...int) *tensor.Tensor {
	return o.Random(seed, tensor.Float32, shape...)
}

// hasGradient checks a row of the table, and reports whether that showed a gradient.
func hasGradient(t *testing.T, c opxtest.Case) bool {
	err := nodeOf(c).CheckGradient(t)
	refusal, isRefused := err.(modeltest.Refusal)
	switch {
	case c.GradientErr != "":
		require.ErrorContains(t, err, c.GradientErr)
	case errors.Is(err, modeltest.ErrUnsuitable):
	case isRefused && (!refusal.IsByRule || isFlat(&ops.Elementwise{Name: c.Op})):
		require.ErrorContains(t, err, "no gradient")
	default:
		require.NoError(t, err)
	}
	return err == nil
}

// isFlat reports whether an op is one of the elementwise ones that have no gradient.
func isFlat(op ir.Op) bool {
	elementwise, ok := op.(*ops.Elementwise)
	if !ok {
		return false
	}
	f := pointwise.Op(*elementwise).Function()
	return f != nil && !f.HasGradient()
}

func TestGradients(t *testing.T) {
	rows := map[string][]opxtest.Case{}
	for _, c := range allCases() {
		if c.Err == "" {
			rows[c.Op] = append(rows[c.Op], c)
		}
	}
	own := map[string][]opxtest.Case{}
	for _, c := range gradientCases() {
		subject := c.Op
		if subject == callOp {
			subject, _, _ = strings.Cut(c.Name, " ") // as calling names it
		}
		own[subject] = append(own[subject], c)
	}
	for name := range own {
		require.Contains(t, rows, name, "it has gradient rows, but none in the table")
	}
	documented := documentedGradients(t)
	for _, name := range documented {
		require.Contains(t, rows, name, "%s lists a gradient for it", operatorsDoc)
	}
	for name := range rows {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			opxtest.RunGradients(t, own[name]...)
			isChecked := slices.ContainsFunc(own[name], func(c opxtest.Case) bool { return c.GradientErr == "" })
			for _, c := range rows[name] {
				t.Run(c.Name, func(t *testing.T) { isChecked = hasGradient(t, c) || isChecked })
			}
			if !isChecked {
				assert.False(t, isDifferentiable(t, rows[name][0]), "%v has a gradient, but no row that finite differences can check", name)
			}
			assert.Equal(t, isChecked, slices.Contains(documented, name), "whether %s lists a gradient for %v", operatorsDoc, name)
		})
	}
}

// isDifferentiable reports whether a row's operator has a gradient.
func isDifferentiable(t *testing.T, c opxtest.Case) bool {
	for _, n := range nodeOf(c).Nodes(t) {
		_, hasRule := n.Op.(ir.Differentiable)
		switch n.Op.(type) {
		case *ops.Call, *ops.If, ops.Iterator:
			hasRule = true
		}
		if !hasRule || isFlat(n.Op) || len(n.Inputs) == 0 {
			return false
		}
	}
	return true
}

// documentedGradients reads the table under "Gradients", and spells each operator as a row does.
func documentedGradients(t *testing.T) (names []string) {
	doc, err := os.ReadFile(operatorsDoc)
	require.NoError(t, err)
	_, table, _ := strings.Cut(string(doc), "| Domain | Operators with a gradient |")
	table, _, _ = strings.Cut(table, "\n\n")
	for _, row := range regexp.MustCompile(`\| (\S+) \| (.+) \|`).FindAllStringSubmatch(table, -1) {
		for name := range strings.SplitSeq(row[2], ", ") {
			if row[1] != "ai.onnx" {
				name = row[1] + "." + name
			}
			names = append(names, name)
		}
	}
	return names
}
