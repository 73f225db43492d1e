package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
)

type tracedSlice struct {
	name       string
	begin, end int64
}

// readTrace returns the slices of each "process/thread", with times truncated to nanoseconds as Perfetto does.
func readTrace(t *testing.T, p *inlay.Profile) map[string][]tracedSlice {
	var data bytes.Buffer
	require.NoError(t, WriteTrace(&data, p))
	var trace struct{ TraceEvents []event }
	require.NoError(t, json.Unmarshal(data.Bytes(), &trace))
	names, tracks := map[[2]int]any{}, map[string][]tracedSlice{}
	for _, e := range trace.TraceEvents {
		switch e.Phase {
		case "M":
			names[[2]int{e.Process, e.Thread}] = e.Args["name"]
		case "X":
			track := fmt.Sprint(names[[2]int{e.Process, 0}], "/", names[[2]int{e.Process, e.Thread}])
			begin := int64(e.Start * 1000)
			tracks[track] = append(tracks[track], tracedSlice{e.Name, begin, begin + int64(e.Duration*1000)})
		}
	}
	return tracks
}

func TestMicrosecondsSurviveTruncationAndRounding(t *testing.T) {
	for _, first := range []int64{0, 1e9, 1e13} {
		for ns := first; ns < first+100_000; ns++ {
			if back := microseconds(ns) * 1000; int64(back) != ns || int64(math.Round(back)) != ns {
				t.Fatalf("%d ns comes back as %v", ns, back)
			}
		}
	}
}

func TestTraceSlicesNeverOverlap(t *testing.T) {
	samples := simulatedSamples(t)
	samples["host"] = sampleProfile(t)
	for name, p := range samples {
		var last int64
		for track, slices := range readTrace(t, p) {
			var end int64
			for _, s := range slices {
				require.GreaterOrEqual(t, s.begin, end, "%s of %s", track, name)
				end = s.end
			}
			last = max(last, end)
		}
		if simulated(p) {
			require.InDelta(t, 1e6*estimatedMilliseconds(p), last, 0.5, name)
		}
	}
}

func TestTraceOperatorsMeetExactly(t *testing.T) {
	p := layersProfile(t, 20, 8, inlay.WithTiles(12))
	ops := readTrace(t, p)["ipu2 chip 0/operators"]
	require.Len(t, ops, len(p.Ops))
	for i, op := range ops[1:] {
		require.Equal(t, ops[i].end, op.begin)
	}
}

func TestTraceShowsStagesSideBySide(t *testing.T) {
	tracks := readTrace(t, pipelineProfile(t))
	cycles := tracks["pipeline/cycles"]
	require.Len(t, cycles, 9)
	require.Equal(t, []string{"fill", "steady state", "steady state", "flush"}, []string{cycles[2].name, cycles[3].name, cycles[5].name, cycles[6].name})
	for stage := range 4 {
		batches := tracks[fmt.Sprintf("ipu2 chip %d/stage %[1]d", stage)]
		require.Len(t, batches, 6)
		for i, batch := range batches {
			require.Equal(t, cycles[stage+i].begin, batch.begin)
			require.Less(t, batch.end, cycles[stage+i].end)
		}
	}
	require.Len(t, tracks["pipeline/link"], 9)
}
