// Package limit has the default limits on what a model may ask for.
package limit

import "math"

const (
	// Memory is well above what real models need, and within what a large machine has.
	Memory = min(16<<30, math.MaxInt)
	// Programs is the memory that compiled programs may take besides, so that a small limit still lets a small model compile.
	Programs = 4 << 20
	// Rank is the most dimensions of a tensor.
	Rank = 32
)
