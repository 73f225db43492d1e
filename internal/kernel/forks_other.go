//go:build !(amd64 || arm64) || purego

package kernel

func chooseLeaves(leaves *[ForkRows]uint8, bins [][ForkRows]int8, forks []Fork) {
	chooseLeavesPlain(leaves, bins, forks)
}

func forkCycles() int { return plainForkCycles }
