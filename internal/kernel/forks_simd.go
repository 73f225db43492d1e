//go:build (amd64 || arm64) && !purego

package kernel

// forkArgs describes at least one fork.
type forkArgs struct {
	leaves         *[ForkRows]uint8
	bins           *[ForkRows]int8
	forks          *Fork
	columns, count int
}

func chooseLeaves(leaves *[ForkRows]uint8, bins [][ForkRows]int8, forks []Fork) {
	if !useSIMD {
		chooseLeavesPlain(leaves, bins, forks)
		return
	}
	chooseLeavesSIMD(&forkArgs{leaves, &bins[0], &forks[0], len(bins), len(forks)})
}

func forkCycles() int {
	if !useSIMD {
		return plainForkCycles
	}
	// A cycle and a half for each vector.
	return 3 * ForkRows / (2 * lanes * floatBytes)
}
