package report

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
)

var screenshots = flag.String("screenshots", "", "`folder` in which to save the page as each browser test leaves it")

func browser(t *testing.T) context.Context {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("the report is not driven, as there is no chromium on PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stopClock := context.WithTimeout(context.Background(), 8*time.Minute)
	ctx, stopBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, stopTab := chromedp.NewContext(ctx)
	t.Cleanup(func() {
		stopTab()
		stopBrowser()
		stopClock()
	})
	return ctx
}

// A tab shows one report. The test fails if its script throws, or the page is wider than the window.
type tab struct {
	*testing.T
	ctx context.Context
}

// watchErrors goes before the page's own script.
const watchErrors = `<script>const thrown = []; onerror = (e) => thrown.push(e); onunhandledrejection = (e) => thrown.push(String(e.reason))</script>`

func openTab(ctx context.Context, t *testing.T, width int, p *inlay.Profile) tab {
	var page bytes.Buffer
	require.NoError(t, WriteHTML(&page, hostileName, p))
	path := filepath.Join(t.TempDir(), "report.html")
	require.NoError(t, os.WriteFile(path, bytes.Replace(page.Bytes(), []byte("<body>"), []byte("<body>"+watchErrors), 1), 0o666))
	b := tab{t, ctx}
	b.do(chromedp.EmulateViewport(int64(width), 900), chromedp.Navigate("file://"+filepath.ToSlash(path)))
	t.Cleanup(func() {
		b.saveScreenshot()
		require.Empty(t, evaluate[[]string](b, "thrown"))
		require.LessOrEqual(t, b.number("document.documentElement.scrollWidth"), float64(width))
		require.Empty(t, b.texts("img"))
		require.NotRegexp(t, `NaN|undefined|Infinity|\bnull\b`, b.text("body"))
	})
	return b
}

func (b tab) saveScreenshot() {
	if *screenshots == "" {
		return
	}
	picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	require.NoError(b, err)
	require.NoError(b, os.WriteFile(filepath.Join(*screenshots, strings.ReplaceAll(b.Name(), "/", "-")+".png"), picture, 0o666))
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	require.NoError(b, chromedp.Do(b.ctx, steps...))
}

func evaluate[T any](b tab, format string, args ...any) T {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...)))
	require.NoError(b, err)
	return value
}

func (b tab) number(format string, args ...any) float64 {
	b.Helper()
	return evaluate[float64](b, format, args...)
}

// text returns what a reader sees of an element.
func (b tab) text(selector string) string {
	b.Helper()
	return evaluate[string](b, `document.querySelector(%q).innerText`, selector)
}

func (b tab) texts(selector string) []string {
	b.Helper()
	return evaluate[[]string](b, `[...document.querySelectorAll(%q)].map((e) => e.textContent)`, selector)
}

// column returns a table's cells under a title.
func (b tab) column(section, title string) []string {
	b.Helper()
	return b.texts(fmt.Sprintf("%s td[data-title=%q]", section, title))
}

// await is for the contents of a tile, which are unpacked in the background.
func (b tab) await(selector, text string) {
	b.Helper()
	b.poll(fmt.Sprintf(`document.querySelector(%q).innerText.includes(%q)`, selector, text))
}

func (b tab) awaitChange(selector, text string) {
	b.Helper()
	b.poll(fmt.Sprintf(`document.querySelector(%q).innerText !== %q`, selector, text))
}

func (b tab) poll(condition string) {
	b.Helper()
	_, err := chromedp.Run(b.ctx, chromedp.Poll[bool](condition))
	require.NoError(b, err, condition)
}

// press gives an element the focus, and then types.
func (b tab) press(selector string, keys ...string) {
	b.Helper()
	require.Zero(b, b.number(`{ const e = document.querySelector(%q); e.focus(); e.tabIndex }`, selector), "Tab does not reach %s", selector)
	b.do(chromedp.KeyEvent(strings.Join(keys, "")))
}

// point scrolls to an element, and returns the place at a share of its width and so many pixels from its top.
func (b tab) point(selector string, share, down float64) (x, y float64) {
	b.Helper()
	box := evaluate[[]float64](b, `{
		const e = document.querySelector(%q);
		e.scrollIntoView({ block: "center" });
		const box = e.getBoundingClientRect();
		[box.left, box.top, box.width];
	}`, selector)
	return box[0] + share*box[2], box[1] + down
}

func (b tab) click(selector string, share, down float64) {
	b.Helper()
	b.do(chromedp.MouseClickXY(b.point(selector, share, down)))
}

// painted counts the pixels of one of the style sheet's colours in a section's chart, between two shares of its width.
func (b tab) painted(section, colour string, from, to float64) float64 {
	b.Helper()
	return b.number(`{
		const canvas = document.querySelector(%q + " canvas"), want = paint(%q).match(/\d+/g).map(Number), from = %v, to = %v;
		const { data } = canvas.getContext("2d").getImageData(from * canvas.width, 0, (to - from) * canvas.width, canvas.height);
		range(data.length / 4).filter((i) => data[4 * i + 3] > 30 && want.every((n, k) => Math.abs(data[4 * i + k] - n) < 8)).length;
	}`, section, colour, from, to)
}
