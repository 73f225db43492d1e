package main

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/limit"
)

// The memory here is a line in the size or its inverse, with steps, noise, and a part that follows the proportion.
func TestAQuestEndsSoonOnASizeThatFitsBesideOneThatDoesNot(t *testing.T) {
	const tileBytes, most = 100_000, 1 << 14
	const seeds = 500
	allTries := 0
	for seed := range uint64(seeds) {
		random := rand.New(rand.NewPCG(seed, 0))
		fixed, slope, grain, noise := random.IntN(tileBytes), 1+random.IntN(1<<random.IntN(16)), 1+random.IntN(1<<random.IntN(8)), random.IntN(2)*2000
		easiest, hardest, towards, first := 1, most, 1, 1
		if seed%2 == 1 {
			easiest, hardest, towards, first = most, 1, -1, 1+random.IntN(2)*1471
		}
		bytes := func(size int, proportion float64) int {
			load := (size + grain - 1) / grain * grain * slope
			if towards < 0 {
				load = 1000 * slope / size
			}
			return fixed + load + int(proportion*5000) + rand.New(rand.NewPCG(uint64(size), uint64(100*proportion))).IntN(noise+1)
		}
		highest := func(size int) float64 {
			for _, proportion := range limit.MemoryProportions {
				if bytes(size, proportion) <= tileBytes {
					return proportion
				}
			}
			return 0
		}
		tries := 0
		q := &quest{proportions: limit.MemoryProportions[:], tried: func(*inlay.Profile, int) { tries++ }}
		q.profile = func(size int, proportion float64) (*inlay.Profile, error) {
			require.True(t, 1 <= size && size <= most, "seed %d tries %d", seed, size)
			p := &inlay.Profile{Replicas: 1, TileBytes: tileBytes, MaxTileBytes: bytes(size, proportion)}
			p.Fits = p.MaxTileBytes <= tileBytes
			return p, nil
		}
		found, size, err := q.search(first, easiest, hardest)
		require.NoError(t, err)
		allTries += tries
		if noise == 0 {
			require.LessOrEqual(t, tries, 36, "seed %d", seed)
		}
		if found == nil {
			require.Zero(t, highest(easiest), "seed %d", seed)
			continue
		}
		require.Equal(t, highest(size), found.MemoryProportion, "seed %d", seed)
		require.True(t, size == hardest || highest(size+towards) == 0, "seed %d", seed)
	}
	require.LessOrEqual(t, allTries, 13*seeds)
}

func TestRoundest(t *testing.T) {
	for _, c := range [][3]int{{5, 5, 5}, {5, 7, 6}, {4, 7, 4}, {100, 140, 128}, {1, 2, 2}, {81, 95, 88}} {
		require.Equal(t, c[2], roundest(c[0], c[1]), c)
	}
}
