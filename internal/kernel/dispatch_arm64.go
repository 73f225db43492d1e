//go:build !purego

package kernel

const lanes = 4

func widestLanes() int { return lanes }

// useSIMD is false only in tests, since Go itself needs NEON.
var useSIMD = true
