package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/dustin/go-humanize"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
)

func TestReportInABrowser(t *testing.T) {
	ctx := browser(t)
	oneChip, long := sampleProfile(t, inlay.WithTiles(40)), layersProfile(t, 80, 8, inlay.WithTiles(12))
	cases := []struct {
		name    string
		profile *inlay.Profile
		check   func(tab, *inlay.Profile)
	}{
		{"tables", oneChip, checkTables},
		{"plan", oneChip, checkPlan},
		{"plan with a loop", layersProfile(t, 1, 512, inlay.WithTiles(4), inlay.WithMemoryProportion(0.01)), checkPlanWithALoop},
		{"plans of blocks", blocksProfile(t), checkPlansOfBlocks},
		{"selection", oneChip, checkSelection},
		{"tiles", oneChip, checkTiles},
		{"zoom", long, checkZoom},
		{"pointer", oneChip, checkPointer},
		{"pages", long, checkPages},
		{"pipeline", pipelineProfile(t), checkPipeline},
		{"shards", layersProfile(t, 6, 8, inlay.WithTiles(12), inlay.WithChips(3)), checkShards},
		{"misfit", misfitProfile(t), checkMisfit},
		{"segments", segmentedProfile(t), checkSegments},
		{"fallback", fallbackProfile(t), checkFallback},
		{"host", sampleProfile(t), checkHost},
	}
	for _, width := range []int{390, 1280} {
		for _, c := range cases {
			t.Run(fmt.Sprint(c.name, " at ", width), func(t *testing.T) { c.check(openTab(ctx, t, width, c.profile), c.profile) })
		}
	}
}

const (
	timeline   = "#timeline canvas"
	controlKey = 2
	current    = " tr[aria-current=true]"
)

func (b tab) requireStep(index int) {
	b.Helper()
	require.Equal(b, []string{fmt.Sprint(index + 1)}, b.column("#steps"+current, "#"))
	require.Contains(b, b.text("#status"), fmt.Sprintf("Step %d,", index+1))
}

func checkTables(b tab, p *inlay.Profile) {
	require.Equal(b, "Fits on ipu2", b.text("#verdict"))
	require.Contains(b, b.text("#totals"), decimal(p.Milliseconds)+" ms")
	require.Contains(b, b.text("#totals"), decimal(p.ItemsPerSecond)+" items/s")
	require.Contains(b, b.column("#ops", "Name")[1], hostileName)
	require.Contains(b, b.text("#layouts tbody"), "(MatMul, input 1)")
	require.Equal(b, []string{"Softmax", "MatMul", "ReduceMax"}, b.column("#ops", "Type"))

	var compute int64
	for _, step := range p.Steps {
		if step.Op == 1 && step.Kind == "compute" {
			compute += step.Cycles
		}
	}
	require.Equal(b, humanize.Comma(compute), b.column("#ops", "Compute")[1])
	require.Equal(b, humanize.Comma(p.Ops[1].Cycles-compute), b.column("#ops", "Exchange")[1])
	require.Zero(b, b.number(`largest([...document.querySelectorAll(".scroll")], (e) => e.scrollWidth - e.clientWidth)`), "every figure is in view")
	require.Less(b, b.number(`largest([...document.querySelectorAll("#ops tbody tr")], (e) => e.offsetHeight)`), 140.0)

	b.press("#ops th:nth-child(4) button", kb.Enter)
	ops := slices.SortedFunc(slices.Values(p.Ops), func(a, b inlay.OpProfile) int { return int(b.Cycles - a.Cycles) })
	require.Equal(b, []string{ops[0].Type, ops[1].Type, ops[2].Type}, b.column("#ops", "Type"))
	b.press("#ops input", "softm")
	require.Equal(b, []string{"Softmax"}, b.column("#ops", "Type"))
}

func checkPlan(b tab, _ *inlay.Profile) {
	require.Empty(b, b.texts(".plan"))
	b.press("#ops tbody tr", kb.ArrowDown, kb.ArrowRight)
	require.Equal(b, []string{"Method and split", "Cycles", "Temporaries on a tile"}, b.texts(".plan caption"))
	require.Subset(b, b.texts(".plan th"), []string{"tiles", "total", "compute"})
	require.NotContains(b, b.texts(".plan td:last-child"), "", "every term is explained")
	b.press("#ops"+current, kb.ArrowLeft)
	require.Empty(b, b.texts(".plan"))
	b.click("#ops .fold", 0.5, 5)
	require.Len(b, b.texts(".plan"), 1)
	require.Equal(b, "free text; 2, 3", evaluate[string](b, `planView(["free text; 2, 3"])[0].textContent`))
}

func checkPlanWithALoop(b tab, _ *inlay.Profile) {
	b.press("#ops .fold", kb.Enter)
	require.Subset(b, b.texts(".plan th"), []string{"steps", "outside the loop", "slice"})
	require.NotContains(b, b.texts(".plan td:last-child"), "", "every term is explained")
}

func checkPlansOfBlocks(b tab, _ *inlay.Profile) {
	b.press("#ops tbody tr", kb.ArrowRight, kb.ArrowDown, kb.ArrowRight)
	require.Equal(b, []string{"Method and split", "Method and split"}, b.texts(".plan caption"))
	require.Subset(b, b.texts(".plan th"), []string{"partials", "queries at a time", "queries", "columns at a time", "rows", "steps", "tiles"})
	require.NotContains(b, b.texts(".plan td:last-child"), "", "every term is explained")
}

func checkSelection(b tab, p *inlay.Profile) {
	last := len(p.Steps) - 1
	for p.Steps[last].Kind != "compute" {
		last--
	}
	require.Less(b, p.Steps[last].Tiles, p.Tiles)
	b.press(timeline, kb.End)
	b.requireStep(last)
	require.Equal(b, []string{"ReduceMax"}, b.column("#ops"+current, "Type"))
	require.Contains(b, b.text("#chip .legend"), "computes on "+plural(p.Steps[last].Tiles, "tile"))
	require.Positive(b, b.painted("#chip", "gaps", 0, 1))

	b.press("#status [data-to=ops]", kb.Enter)
	require.Contains(b, b.text(":focus"), "ReduceMax")
	b.press(":focus", kb.ArrowUp)
	require.Contains(b, b.column("#steps .related", "Step")[0], hostileName)
	b.press("#steps tbody tr", kb.ArrowDown, kb.ArrowDown)
	b.requireStep(2)
	b.press("#live canvas", kb.ArrowLeft)
	b.requireStep(1)
	b.press("#live canvas", kb.Escape)
	require.Empty(b, b.texts("#steps"+current))

	// The last tile has no part in the last step.
	b.press("#chip canvas", kb.End)
	b.press("#steps [type=checkbox]", " ")
	require.Contains(b, b.column("#steps", "Kind"), "compute")
	require.NotContains(b, b.column("#steps", "#"), fmt.Sprint(last+1))
}

func checkTiles(b tab, p *inlay.Profile) {
	requireTile := func(tile int) {
		b.Helper()
		b.await("#contents > p", fmt.Sprintf("Tile %d", tile))
		require.EqualValues(b, tile, b.number("selection.tile"))
		listed := b.column("#contents", "Tensor")
		for _, a := range p.Contents(tile) {
			require.Contains(b, listed, a.Name)
		}
		require.Contains(b, b.column("#contents", "Kind"), "code")
	}
	fullest := p.Fullest[0].Tile
	requireTile(fullest)
	require.Contains(b, b.text("#contents > p"), "the fullest")
	require.Positive(b, b.painted("#chip", "fullest", 0, 1))
	require.Positive(b, b.painted("#tiles", "fullest", 0, 1))
	require.Positive(b, b.painted("#tiles", "code", 0, 1))

	b.press("#chip canvas", kb.Home, kb.ArrowDown, kb.ArrowRight)
	requireTile(17)
	b.press("#tiles canvas", kb.End, kb.ArrowLeft)
	requireTile(38)
	b.click("#chip canvas", 3.5/16, 10)
	requireTile(3)
	b.press("#contents input", kb.End, "1")
	requireTile(31)
	b.press("#contents input", "9")
	requireTile(31)
	b.press("#chip canvas", "f")
	requireTile(fullest)

	maker := b.text("#contents .link")
	b.click("#contents .link", 0.1, 8)
	require.Contains(b, b.text("#ops"+current), maker)
}

func checkZoom(b tab, p *inlay.Profile) {
	whole, s := b.text("#in-view"), newSchedule(p)
	smallest := 1
	for i, step := range p.Steps {
		if step.Kind == "exchange" && step.Cycles <= p.Steps[smallest].Cycles && i < 100 {
			smallest = i
		}
	}
	b.press(timeline, strings.Repeat(kb.ArrowRight, smallest+1))
	b.requireStep(smallest)
	b.press(timeline, kb.Enter)
	require.Contains(b, b.text("#in-view"), humanize.Comma(3*s.Slots[smallest].Length)+" cycles in view")

	const computeStrip, exchangeStrip = 70, 94
	b.press(timeline, kb.Escape)
	b.click(timeline, 0.5, exchangeStrip)
	b.requireStep(smallest)
	b.click(timeline, 0.7, computeStrip)
	b.requireStep(smallest + 1)

	b.press(timeline, "0")
	require.Equal(b, whole, b.text("#in-view"))
	b.press(timeline, "++-")
	require.Contains(b, b.text("#in-view"), humanize.Comma((p.Cycles+1)/2))
	b.press("#timeline [aria-label='Zoom out']", kb.Enter)
	require.Equal(b, whole, b.text("#in-view"))
}

func checkPointer(b tab, _ *inlay.Profile) {
	whole := b.text("#in-view")
	x, y := b.point(timeline, 0.5, 70)
	b.do(chromedp.MouseEvent("mouseMoved", x, y))
	require.Contains(b, b.text("#tip"), "compute")
	b.do(chromedp.MouseEvent("mouseWheel", x, y, func(e *input.DispatchMouseEventParams) { e.DeltaX, e.DeltaY, e.Modifiers = 1, -100, controlKey }))
	b.awaitChange("#in-view", whole)

	zoomed := b.text("#in-view")
	b.do(chromedp.MouseEvent("mousePressed", x, y, chromedp.ButtonLeft, chromedp.ClickCount(1)),
		chromedp.MouseEvent("mouseMoved", x-60, y, chromedp.ButtonLeft),
		chromedp.MouseEvent("mouseReleased", x-60, y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
	b.awaitChange("#in-view", zoomed)
	require.Empty(b, b.texts("#steps"+current), "a drag selects nothing")
}

func checkPages(b tab, p *inlay.Profile) {
	require.Len(b, b.column("#steps", "#"), 200)
	b.press("#steps tbody tr", kb.End)
	b.requireStep(len(p.Steps) - 1)
	b.press("#steps input", "no such step")
	require.Empty(b, b.column("#steps", "#"))
	b.press("#live canvas", kb.Home)
	b.requireStep(0)
}

func checkPipeline(b tab, p *inlay.Profile) {
	require.Equal(b, "Fits on 4 chips of ipu2", b.text("#verdict"))
	require.Contains(b, b.text("#totals"), "over links")
	require.Len(b, b.column("#chips", "Chip"), 4)
	require.Equal(b, humanize.Comma(p.Stages[2].Cycles), b.column("#stages", "Cycles a micro-batch")[2])
	require.Positive(b, b.painted("#timeline", "good", 0.45, 0.55), "the steady state")
	require.Zero(b, b.painted("#timeline", "good", 0, 0.15), "the fill")

	b.press(timeline, kb.End)
	require.Contains(b, b.text("#status"), "micro-batch 5")
	b.press(timeline, kb.Home)
	for stage := range p.Stages {
		require.Equal(b, []string{fmt.Sprint(stage)}, b.column("#steps"+current, "Stage"))
		require.Equal(b, []string{fmt.Sprint("Chip ", stage)}, b.column("#chips"+current, "Chip"))
		b.press(timeline, kb.ArrowDown)
	}
	require.Equal(b, []string{"link"}, b.column("#steps"+current, "Kind"))

	b.press("#chips"+current, kb.End)
	b.await("#contents > p", "of chip 3")
}

func checkShards(b tab, _ *inlay.Profile) {
	require.Empty(b, b.texts("#stages"))
	b.press(timeline, kb.ArrowRight, kb.ArrowDown, kb.ArrowDown)
	require.Equal(b, []string{"2"}, b.column("#steps"+current, "Chip"))
	require.Contains(b, b.text("#timeline .legend"), "link")
}

func checkMisfit(b tab, p *inlay.Profile) {
	require.Equal(b, "Does not fit on ipu2", b.text("#verdict"))
	require.Equal(b, p.Advice, b.texts("#advice li"))
	require.Positive(b, b.painted("#chip", "bad", 0, 1))
	require.Greater(b, b.painted("#tiles", "bad", 0, 1), 3*b.number(`document.querySelector("#tiles canvas").width`), "the line of the tile's size")
	b.await("#contents > p", "too much")
}

func checkSegments(b tab, _ *inlay.Profile) {
	require.Greater(b, b.painted("#live", "weights", 0.9, 1), 3*b.painted("#live", "activations", 0.9, 1))
	require.Contains(b, b.text("#totals"), "2 fallback operators")
	b.press("#live canvas", kb.End)
	require.Contains(b, b.text("#live .legend"), fmt.Sprintf("weights and state %d.0 KiB", 4*(firstWeights+secondWeights)/1024))
	b.press("#ops [tabindex='0']", kb.End)
	require.Contains(b, b.text("#status"), "a fallback operator")
}

func checkFallback(b tab, _ *inlay.Profile) {
	require.Equal(b, "Runs on the host, not on ipu2", b.text("#verdict"))
	require.NotRegexp(b, "(?i)tile|cycle|fits", b.text("body"))
	require.Equal(b, []string{"100.0%"}, b.column("#ops", "Share"))
}

func checkHost(b tab, _ *inlay.Profile) {
	require.Contains(b, b.texts("#ops th"), "GFLOP/s")
	b.press("#ops tbody tr", kb.ArrowDown, kb.ArrowRight)
	b.press(timeline, kb.ArrowRight)
	b.requireStep(0)
	require.NotRegexp(b, "(?i)tile|cycle|chip", b.text("body"))
}
