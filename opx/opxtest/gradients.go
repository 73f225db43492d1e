package opxtest

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// RunGradients compares the gradients of each case with finite differences, on the host and on a simulated
// device of 7 tiles. The operator must be an ir.Differentiable. Cases with an Err are passed over, and Want only says
// which outputs there are.
//
// Every float input is moved by up to 0.05, which takes it off kinks and ties, unless Infer needs its contents.
// Gradients are taken for all of those inputs and for each alone, from all the outputs and from each alone, and at
// symbolic sizes. The differences are taken in float64, or in float32 if the operator refuses that.
func RunGradients(t *testing.T, cases ...Case) {
	for _, c := range cases {
		if c.Err != "" {
			continue
		}
		t.Run(c.Op+" "+c.Name, func(t *testing.T) {
			if err := c.node().CheckGradient(t); c.GradientErr != "" {
				require.ErrorContains(t, err, c.GradientErr)
			} else {
				require.NoError(t, err)
			}
		})
	}
}
