package kernel

// ForkRows is how many rows go through a decision tree together.
const ForkRows = 128

// A Fork is a node of a decision tree whose leaves are numbered from left to right.
// It sends a row to the right if its bin in a column is above a limit.
type Fork struct {
	Column uint32
	Limit  int8
	// Left and Right are the first leaves on either side.
	Left, Right uint8
}

// ChooseLeaves sets the leaf that each row reaches. Every row meets every fork, parents first, and
// moves on if it stands at the fork's first leaf. A fork whose column is not among the bins is skipped.
func ChooseLeaves(leaves *[ForkRows]uint8, bins [][ForkRows]int8, forks []Fork) {
	if len(bins) == 0 || len(forks) == 0 {
		clear(leaves[:])
		return
	}
	chooseLeaves(leaves, bins, forks)
}

// plainForkCycles is ForkCycles without assembly.
const plainForkCycles = 3 * ForkRows

// ForkCycles returns about what ChooseLeaves spends on each fork.
func ForkCycles() int { return forkCycles() }

func chooseLeavesPlain(leaves *[ForkRows]uint8, bins [][ForkRows]int8, forks []Fork) {
	clear(leaves[:])
	for _, f := range forks {
		if uint(f.Column) >= uint(len(bins)) {
			continue
		}
		for row, bin := range &bins[f.Column] {
			if leaves[row] == f.Left && bin > f.Limit {
				leaves[row] = f.Right
			}
		}
	}
}
