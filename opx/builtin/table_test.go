package builtin_test

import (
	"testing"

	"github.com/inlay/inlay/opx/opxtest"
)

// families each make their cases only when a test asks for them.
var families []func() []opxtest.Case

// addFamily returns a value so that it can be called at package level.
func addFamily(cases func() []opxtest.Case) bool {
	families = append(families, cases)
	return true
}

func allCases() []opxtest.Case {
	var cases []opxtest.Case
	for _, family := range families {
		cases = append(cases, family()...)
	}
	return cases
}

func TestOpx(t *testing.T) { opxtest.Run(t, allCases()...) }
