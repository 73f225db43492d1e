package report

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
)

func TestTotalsAreTheSumsOfTheirParts(t *testing.T) {
	p := sampleProfile(t, inlay.WithTiles(12))
	var byOp, byStep [2]int64
	for _, op := range p.Ops {
		byOp[0], byOp[1] = byOp[0]+op.Cycles, byOp[1]+op.ExchangeBytes
	}
	live := 0
	for _, step := range p.Steps {
		if live = max(live, step.LiveBytes); step.Kind != "transfer" {
			byStep[0], byStep[1] = byStep[0]+step.Cycles, byStep[1]+step.Bytes
		}
	}
	require.Positive(t, p.ExchangeBytes)
	require.Equal(t, [2]int64{p.Cycles, p.ExchangeBytes}, byOp)
	require.Equal(t, byOp, byStep)
	total := func(allocations []inlay.Allocation) (n int) {
		for _, a := range allocations {
			n += a.Bytes
		}
		return n
	}
	require.Equal(t, p.TotalBytes, live)
	require.Equal(t, p.TotalBytes, total(p.Peak))
	fullest := p.Memory[p.Fullest[0].Tile]
	require.Equal(t, p.MaxTileBytes, fullest.Total())
	require.Equal(t, fullest.Total()-fullest.Gaps-p.CodeBytes, total(p.Fullest[0].Contents))
	require.Len(t, p.Ops[1].Merged, 1, "the product carries the name of the Relu")
}

func TestContentsAddUpOnEveryTile(t *testing.T) {
	for name, p := range simulatedSamples(t) {
		for tile, m := range p.Memory {
			listed := map[string]int{"code": m.Code, "gaps": m.Gaps}
			for _, a := range p.Contents(tile) {
				listed[a.Kind] += a.Bytes
			}
			for _, part := range memoryParts(m) {
				require.Equal(t, part.bytes, listed[part.kind], "%s of tile %d of %s", part.kind, tile, name)
			}
		}
		require.Empty(t, p.Contents(-1))
		require.Empty(t, p.Contents(len(p.Memory)))
	}
	p := sampleProfile(t, inlay.WithTiles(12))
	require.Equal(t, p.Fullest[1].Contents, p.Contents(p.Fullest[1].Tile))
}

func TestStepsKnowTheirTiles(t *testing.T) {
	for name, p := range simulatedSamples(t) {
		for i, step := range p.Steps {
			tiles := p.TilesOf(i)
			if step.Kind != "compute" {
				require.Empty(t, tiles, name)
				continue
			}
			require.Len(t, tiles, step.Tiles, name)
			require.Equal(t, step.Chip, tiles[0]/p.Tiles, name)
		}
	}
}

func TestResidentBytesFollowTheSegments(t *testing.T) {
	p := segmentedProfile(t)
	require.Equal(t, 4*firstWeights, p.Steps[0].ResidentBytes)
	require.Equal(t, 4*(firstWeights+secondWeights), p.Steps[len(p.Steps)-1].ResidentBytes)
}

func TestScheduleLastsAsLongAsTheEstimate(t *testing.T) {
	for name, p := range simulatedSamples(t) {
		require.Equal(t, p.Cycles, newSchedule(p).Length, name)
	}
}

func TestStagesOfOneChipTakeTurns(t *testing.T) {
	s := newSchedule(&inlay.Profile{
		MicroBatches: 3,
		Stages:       []inlay.StageProfile{{Chip: 0}, {Chip: 1}, {Chip: 0}},
		Steps: []inlay.StepProfile{
			{Stage: 0, Runs: 3, Cycles: 30}, {Stage: 1, Runs: 3, Cycles: 75, Chip: 1}, {Stage: 2, Runs: 3, Cycles: 60}, {Stage: none, Runs: 5, Cycles: 5},
		},
	})
	require.Equal(t, []pipelineCycle{{0, 11, "fill"}, {11, 26, "fill"}, {37, 31, "steady state"}, {68, 26, "flush"}, {94, 21, "flush"}}, s.Cycles)
	require.Contains(t, s.Passes, pass{Sequence: 3, Start: 47, MicroBatch: 0})
}
