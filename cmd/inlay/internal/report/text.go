package report

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/inlay/inlay"
)

// Printable escapes what a terminal would act on, line breaks included, since names come from model files.
func Printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

func size[T int | int64](bytes T) string { return humanize.IBytes(uint64(bytes)) }

func rounded(d time.Duration) time.Duration { return d.Round(time.Microsecond) }

// decimal keeps three figures of a small number, and all the whole ones of a large.
func decimal(x float64) string {
	if x >= 100 || x <= 0 {
		return humanize.Comma(int64(math.Round(x)))
	}
	return strconv.FormatFloat(x, 'f', 2-int(math.Floor(math.Log10(x))), 64)
}

func plural(n int, noun string) string { return english.Plural(n, noun, "") }

func yesOrNo(yes bool) string { return map[bool]string{true: "yes", false: "no"}[yes] }

func columns(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

// WriteTotals writes a few lines on the whole run.
func WriteTotals(w io.Writer, p *inlay.Profile) {
	line := func(name, format string, args ...any) {
		fmt.Fprintf(w, "%-9s %s\n", name, fmt.Sprintf(format, args...))
	}
	measured := decimal(float64(p.Time) / float64(time.Millisecond))
	line("target", "%s", describeTarget(p))
	if deviceIdle(p) {
		line("device", "unused: every operator is a fallback, which runs on the host")
		line("time", "%s ms (measured on the host)", measured)
		return
	}
	if !simulated(p) {
		line("time", "%s ms (measured)%s", measured, describeRate(p))
		line("memory", "%s", size(p.TotalBytes))
		return
	}
	line("tiles", "%d of %d", p.TilesUsed, p.Tiles*chipCount(p))
	line("memory", "%s in all; the fullest tile needs %s of %s", size(p.TotalBytes), size(p.MaxTileBytes), size(p.TileBytes))
	line("code", "%s of that tile (estimated)", size(p.CodeBytes))
	line("cycles", "%s (estimated)", humanize.Comma(p.Cycles))
	line("time", "%s ms%s", decimal(estimatedMilliseconds(p)), describeRate(p))
	line("exchange", "%s", size(p.ExchangeBytes))
	if len(p.Chips) > 1 {
		line("links", "%s between chips", size(p.LinkBytes))
	}
	if n := fallbackCount(p); n > 0 {
		line("host", "%s ms more (measured) in %s", measured, plural(n, "fallback operator"))
	}
}

func describeTarget(p *inlay.Profile) string {
	text := Printable(p.Target)
	if chipCount(p) > 1 {
		text += ", " + plural(chipCount(p), "chip")
	}
	if p.Replicas > 1 {
		text += ", " + plural(p.Replicas, "replica")
	}
	if p.MicroBatches > 1 {
		text += fmt.Sprintf(", %d micro-batches", p.MicroBatches)
	}
	return text
}

func describeRate(p *inlay.Profile) string {
	if p.ItemsPerSecond == 0 {
		return ""
	}
	return fmt.Sprintf(" for %s; %s items/s", plural(p.Items, "item"), decimal(p.ItemsPerSecond))
}

// WriteSummary writes the totals and the costliest operators, and for a model that does not fit, why.
func WriteSummary(w io.Writer, p *inlay.Profile, mostOps int) error {
	WriteTotals(w, p)
	if hasCycles(p) || !p.Fits {
		fmt.Fprintf(w, "fits      %s\n", yesOrNo(p.Fits))
	}
	table := columns(w)
	writeChips(table, p)
	writeStages(table, p)
	writeOps(table, p, mostOps)
	if !p.Fits {
		const mostContents = 4
		for _, t := range p.Fullest {
			writeTile(table, p, t.Tile, t.Contents[:min(mostContents, len(t.Contents))])
		}
	}
	if len(p.Advice) > 0 {
		fmt.Fprintln(table)
	}
	for _, line := range p.Advice {
		fmt.Fprintln(table, Printable(line))
	}
	return table.Flush()
}

// writeChips lists those of the first replica, since the others are the same.
func writeChips(w io.Writer, p *inlay.Profile) {
	if chipCount(p) == 1 || !hasCycles(p) {
		return
	}
	fmt.Fprintln(w, "\nchip\tcycles\tbusy\tfullest tile\tfits")
	for _, c := range p.Chips[:chipCount(p)] {
		fmt.Fprintf(w, "%d\t%s\t%.0f%%\t%s\t%s\n", c.Chip, humanize.Comma(c.Cycles), percent(c.Cycles, p.Cycles), size(c.MaxTileBytes), yesOrNo(c.Fits))
	}
}

func writeStages(w io.Writer, p *inlay.Profile) {
	if len(p.Stages) < 2 {
		return
	}
	fmt.Fprintln(w, "\nstage\tchip\tcycles a micro-batch")
	for i, s := range p.Stages {
		fmt.Fprintf(w, "%d\t%d\t%s\n", i, s.Chip, humanize.Comma(s.Cycles))
	}
	fmt.Fprintf(w, "handover\t\t%s\n", humanize.Comma(p.HandoverCycles))
}

func percent(part, whole int64) float64 { return 100 * float64(part) / float64(max(whole, 1)) }

// writeOps gives shares of the work, which in a pipeline is more than the run's length.
func writeOps(w io.Writer, p *inlay.Profile, most int) {
	ops := slices.Clone(p.Ops)
	slices.SortStableFunc(ops, func(a, b inlay.OpProfile) int { return cmp.Compare(cost(p, b), cost(p, a)) })
	var work int64
	for _, op := range ops {
		work += cost(p, op)
	}
	if hasCycles(p) {
		fmt.Fprintln(w, "\nshare\tcycles\texchange\tbalance\ttype\tname")
	} else {
		fmt.Fprintln(w, "\nshare\ttime\tGFLOP/s\ttype\tname")
	}
	for _, op := range ops[:min(most, len(ops))] {
		fmt.Fprintf(w, "%.1f%%\t%s\t%s\t%s\n", percent(cost(p, op), work), figures(p, op), Printable(op.Type), Printable(op.Name))
	}
	if len(ops) > most {
		fmt.Fprintf(w, "and %s\n", plural(len(ops)-most, "more operator"))
	}
}

func figures(p *inlay.Profile, op inlay.OpProfile) string {
	switch {
	case hasCycles(p) && op.OnHost:
		return "on host\t-\t-"
	case hasCycles(p):
		return fmt.Sprintf("%s\t%s\t%.0f%%", humanize.Comma(op.Cycles), size(op.ExchangeBytes), 100*op.Balance)
	case op.FLOPs > 0 && op.Time > 0:
		return fmt.Sprintf("%v\t%.1f", rounded(op.Time), float64(op.FLOPs)/float64(op.Time))
	}
	return fmt.Sprintf("%v\t-", rounded(op.Time))
}

// WriteTile lists all that a tile holds when it is fullest. Tiles are numbered as in the profile's Memory.
func WriteTile(w io.Writer, p *inlay.Profile, tile int) error {
	table := columns(w)
	writeTile(table, p, tile, p.Contents(tile))
	return table.Flush()
}

func writeTile(w io.Writer, p *inlay.Profile, tile int, contents []inlay.Allocation) {
	name := fmt.Sprint("tile ", tile)
	if chipCount(p) > 1 {
		name = fmt.Sprintf("tile %d of chip %d", tile%p.Tiles, tile/p.Tiles)
	}
	m := p.Memory[tile]
	fmt.Fprintf(w, "\n%s needs %s bytes of %s", name, humanize.Comma(int64(m.Total())), humanize.Comma(int64(p.TileBytes)))
	separator := ":"
	for _, part := range memoryParts(m) {
		if part.bytes > 0 {
			fmt.Fprintf(w, "%s %s of %s", separator, size(part.bytes), part.kind)
			separator = ","
		}
	}
	fmt.Fprintln(w)
	for _, a := range contents {
		fmt.Fprintf(w, "  %s\t%s\t%s\n", size(a.Bytes), a.Kind, Printable(a.Name))
	}
}

// WriteLayouts says who laid out each input and weight.
func WriteLayouts(w io.Writer, p *inlay.Profile) error {
	table := columns(w)
	fmt.Fprintln(table, "\nvalue\telements\tcreated by")
	for _, l := range p.Layouts {
		rest := l.Elements
		for _, c := range l.Creators {
			by := fmt.Sprintf("%s (%s, input %d)", c.Name, c.Type, c.Input)
			if rest -= c.Elements; len(c.Path) > 0 {
				by += " through " + strings.Join(c.Path, ", ")
			}
			fmt.Fprintf(table, "%s\t%d\t%s\n", Printable(l.Value), c.Elements, Printable(by))
		}
		if rest > 0 {
			fmt.Fprintf(table, "%s\t%d\tlinear mapping\n", Printable(l.Value), rest)
		}
	}
	return table.Flush()
}
