package builtin_test

import (
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
)

var _ = addGradientFamily(func() (cases []opxtest.Case) {
	for equation, shapes := range map[string][][]int{
		"bhqd,bhkd->bhqk":    {{2, 2, 3, 4}, {2, 2, 5, 4}},
		"...ij,...jk->...ik": {{2, 1, 3, 4}, {5, 4, 2}},
		"ij,jk,kl":           {{2, 3}, {3, 4}, {4, 2}},
		"ij,k->i":            {{2, 3}, {4}},
		"iji,j->i":           {{3, 2, 3}, {2}},
		"ii->":               {{3, 3}},
		"ij,ij->":            {{3, 1}, {3, 4}},
		"i,->i":              {{3}, {}},
	} {
		c := gradientCase("Einsum", equation, onnx.Attributes{"equation": equation})
		for i, shape := range shapes {
			c.In = append(c.In, floats(uint64(i), shape...))
		}
		cases = append(cases, c)
	}
	return cases
})
