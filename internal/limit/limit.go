// Package limit has the default limits on what a model may ask for.
package limit

import "math"

const (
	// Memory is well above what real models need, and within what a large machine has.
	Memory = min(16<<30, math.MaxInt)
	// Rank is the most dimensions of a tensor.
	Rank = 32
)
