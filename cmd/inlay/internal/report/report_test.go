package report

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

const hostileName = `</script><img src=x onerror="document.title='taken'">` + "\x1b[2J"

func sampleProfile(t *testing.T, options ...inlay.Option) *inlay.Profile {
	b := onnx.NewBuilder()
	x := b.Node("Softmax", nil, b.Input("x", tensor.Float32, 64, 96))
	b.NodeTo([]string{hostileName}, "MatMul", nil, x, b.Initializer("w", o.Random(1, tensor.Float32, 96, 128)))
	b.OutputOf(b.Node("ReduceMax", nil, b.Node("Relu", nil, hostileName)), nil)
	data, err := b.Bytes()
	require.NoError(t, err)
	s, err := inlay.OpenBytes(data, options...)
	require.NoError(t, err)
	defer s.Close()
	p, err := s.Profile(t.Context(), inlay.Values{"x": o.Random(2, tensor.Float32, 64, 96)})
	require.NoError(t, err)
	return p
}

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

func TestTraceLastsAsLongAsTheEstimate(t *testing.T) {
	p := sampleProfile(t, inlay.WithTiles(12))
	var data bytes.Buffer
	require.NoError(t, WriteTrace(&data, p))
	var trace struct{ TraceEvents []event }
	require.NoError(t, json.Unmarshal(data.Bytes(), &trace))
	var ops, steps float64
	for _, e := range trace.TraceEvents {
		if e.Thread == 1 {
			ops += e.Duration
		} else {
			steps += e.Duration
		}
	}
	require.InEpsilon(t, 1e6*float64(p.Cycles)/p.ClockHz, ops, 1e-9)
	require.InEpsilon(t, ops, steps, 1e-9)
}

func TestSummaryEscapesNames(t *testing.T) {
	var text strings.Builder
	p := sampleProfile(t, inlay.WithTiles(12), inlay.WithTileBytes(6000))
	require.NoError(t, WriteSummary(&text, p, 10))
	require.NoError(t, WriteLayouts(&text, p))
	require.Contains(t, text.String(), `\x1b[2J`)
	require.NotContains(t, text.String(), "\x1b")
}

func browser(t *testing.T) context.Context {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("the report is not driven, as there is no chromium on PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stopClock := context.WithTimeout(context.Background(), 2*time.Minute)
	ctx, stopBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, stopTab := chromedp.NewContext(ctx)
	t.Cleanup(func() {
		stopTab()
		stopBrowser()
		stopClock()
	})
	return ctx
}

func TestReportInABrowser(t *testing.T) {
	ctx := browser(t)
	show := func(p *inlay.Profile) {
		var page bytes.Buffer
		require.NoError(t, WriteHTML(&page, hostileName, p))
		path := filepath.Join(t.TempDir(), "report.html")
		require.NoError(t, os.WriteFile(path, page.Bytes(), 0o666))
		require.NoError(t, chromedp.Do(ctx, chromedp.Navigate("file://"+filepath.ToSlash(path))))
	}
	texts := func(selector string) []string {
		found, err := chromedp.Run(ctx, chromedp.Evaluate[[]string](`[...document.querySelectorAll(`+strconv.Quote(selector)+`)].map(e => e.textContent)`))
		require.NoError(t, err)
		return found
	}
	const types = "#ops tbody tr:not([hidden]) td:nth-child(3)"

	p := sampleProfile(t, inlay.WithTiles(12))
	show(p)
	require.Equal(t, []string{"Fits on ipu2"}, texts("#verdict"))
	require.Len(t, texts("#chip rect"), 12)
	require.Empty(t, texts("img"))
	require.Contains(t, texts("#ops tbody td:nth-child(2)")[1], hostileName)
	require.Contains(t, texts("#layouts tbody")[0], "(MatMul, input 1)")
	require.Equal(t, []string{"Softmax", "MatMul", "ReduceMax"}, texts(types))

	require.NoError(t, chromedp.Do(ctx, chromedp.Click(chromedp.CSS("#ops th:nth-child(4) button"))))
	ops := slices.SortedFunc(slices.Values(p.Ops), func(a, b inlay.OpProfile) int { return int(b.Cycles - a.Cycles) })
	require.Equal(t, []string{ops[0].Type, ops[1].Type, ops[2].Type}, texts(types))
	require.NoError(t, chromedp.Do(ctx, chromedp.SendKeys(chromedp.CSS("#ops input"), "softm")))
	require.Equal(t, []string{"Softmax"}, texts(types))

	p = sampleProfile(t, inlay.WithTiles(12), inlay.WithTileBytes(6000))
	show(p)
	require.Equal(t, []string{"Does not fit on ipu2"}, texts("#verdict"))
	require.Len(t, texts("#advice li"), len(p.Advice))
	require.NotEmpty(t, texts(`#chip rect[style*="--bad"]`))

	show(sampleProfile(t))
	require.Contains(t, texts("#ops th"), "GFLOP/s")
	require.NotEmpty(t, texts("#layouts td"), "the script ran to its end")
}
