package report

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
)

func summary(t *testing.T, p *inlay.Profile) string {
	var text strings.Builder
	require.NoError(t, WriteSummary(&text, p, 10))
	return text.String()
}

func TestSummaryEscapesNames(t *testing.T) {
	var text strings.Builder
	p := sampleProfile(t, inlay.WithTiles(12), inlay.WithTileBytes(6000))
	require.NoError(t, WriteSummary(&text, p, 10))
	require.NoError(t, WriteLayouts(&text, p))
	require.Contains(t, text.String(), `\x1b[2J`)
	require.NotContains(t, text.String(), "\x1b")
}

func TestSummaryOfAPipeline(t *testing.T) {
	p := pipelineProfile(t)
	text := summary(t, p)
	require.Contains(t, text, "ipu2, 4 chips, 6 micro-batches")
	require.Contains(t, text, fmt.Sprintf("%s ms for 24 items; %s items/s", decimal(p.Milliseconds), decimal(p.ItemsPerSecond)))
	require.Contains(t, text, size(p.LinkBytes)+" between chips")
	require.Contains(t, text, size(p.CodeBytes)+" of that tile")
	require.Regexp(t, `(?m)^3 +[\d,]+ +\d+% +\S+ KiB +yes$`, text)
	require.Regexp(t, `(?m)^3 +3 +[\d,]+$`, text)
}

func TestSummaryWithoutADevice(t *testing.T) {
	require.NotRegexp(t, "tile|cycle|fits", summary(t, sampleProfile(t)))
	text := summary(t, fallbackProfile(t))
	require.NotRegexp(t, "tile|cycle|fits", text)
	require.Contains(t, text, "runs on the host")
	require.Contains(t, summary(t, segmentedProfile(t)), "in 2 fallback operators")
}

func TestDecimal(t *testing.T) {
	for x, want := range map[float64]string{0: "0", 0.004416: "0.00442", 1.5: "1.50", 28.24: "28.2", 12345.6: "12,346"} {
		require.Equal(t, want, decimal(x))
	}
}

// The saved profile is of the digits model on four tiles, from before chips, stages, code and rates.
func TestComparisonReadsAReleasedProfile(t *testing.T) {
	data, err := os.ReadFile("testdata/released_profile.json")
	require.NoError(t, err)
	released := &inlay.Profile{}
	require.NoError(t, json.Unmarshal(data, released))
	compare := func(before, after *inlay.Profile) string {
		var text strings.Builder
		require.NoError(t, WriteComparison(&text, before, after, 10))
		return text.String()
	}
	require.NotRegexp(t, "stage|chip|items/s|code|NaN", compare(released, released))

	p := pipelineProfile(t)
	text := compare(released, p)
	require.Regexp(t, fmt.Sprintf(`(?m)^%s +%s +\S+%% +ms$`, decimal(float64(released.Cycles)/1.325e6), decimal(p.Milliseconds)), text)
	require.Regexp(t, `(?m)^- +[\d,]+ +items/s$`, text)
	require.Regexp(t, `(?m)^- +\S+ KiB +code on it$`, text)
	require.Regexp(t, `(?m)^0 B .* new +links$`, text)
	require.Regexp(t, `(?m)^[\d,]+ +[\d,]+ +\S+% +cycles of chip 0$`, text)
	require.Regexp(t, `(?m)^- +[\d,]+ +cycles a micro-batch of stage 0$`, text)
}
