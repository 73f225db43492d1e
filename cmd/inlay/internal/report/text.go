package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"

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

func simulated(p *inlay.Profile) bool { return p.TileBytes > 0 }

// WriteTotals writes a few lines on the whole run.
func WriteTotals(w io.Writer, p *inlay.Profile) {
	fmt.Fprintf(w, "target    %s\n", Printable(p.Target))
	if !simulated(p) {
		fmt.Fprintf(w, "time      %v\nmemory    %s\n", rounded(p.Time), size(p.TotalBytes))
		return
	}
	fmt.Fprintf(w, "tiles     %d of %d\n", p.TilesUsed, p.Tiles)
	fmt.Fprintf(w, "memory    %s in all; the fullest tile needs %s of %s\n", size(p.TotalBytes), size(p.MaxTileBytes), size(p.TileBytes))
	fmt.Fprintf(w, "cycles    %s (estimated)\n", humanize.Comma(p.Cycles))
	fmt.Fprintf(w, "exchange  %s\n", size(p.ExchangeBytes))
}

// cost is what operators are ranked by: cycles, or on the host nanoseconds.
func cost(p *inlay.Profile, op inlay.OpProfile) int64 {
	if simulated(p) {
		return op.Cycles
	}
	return int64(op.Time)
}

func columns(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

// WriteSummary writes the totals and the costliest operators, and for a model that does not fit, why.
func WriteSummary(w io.Writer, p *inlay.Profile, mostOps int) error {
	WriteTotals(w, p)
	if simulated(p) {
		fmt.Fprintf(w, "fits      %s\n", map[bool]string{true: "yes", false: "no"}[p.Fits])
	}
	ops := slices.Clone(p.Ops)
	slices.SortStableFunc(ops, func(a, b inlay.OpProfile) int { return cmp.Compare(cost(p, b), cost(p, a)) })
	table := columns(w)
	if simulated(p) {
		fmt.Fprintln(table, "\nshare\tcycles\texchange\tbalance\ttype\tname")
	} else {
		fmt.Fprintln(table, "\nshare\ttime\tGFLOP/s\ttype\tname")
	}
	for _, op := range ops[:min(mostOps, len(ops))] {
		fmt.Fprintf(table, "%s\t%s\t%s\n", figures(p, op), Printable(op.Type), Printable(op.Name))
	}
	if len(ops) > mostOps {
		fmt.Fprintf(table, "and %d more operators\n", len(ops)-mostOps)
	}
	if !p.Fits {
		writeMisfit(table, p)
	}
	return table.Flush()
}

func figures(p *inlay.Profile, op inlay.OpProfile) string {
	if simulated(p) {
		return fmt.Sprintf("%.1f%%\t%s\t%s\t%.0f%%", 100*float64(op.Cycles)/float64(max(p.Cycles, 1)), humanize.Comma(op.Cycles), size(op.ExchangeBytes), 100*op.Balance)
	}
	rate := "-"
	if op.FLOPs > 0 && op.Time > 0 {
		rate = fmt.Sprintf("%.1f", float64(op.FLOPs)/float64(op.Time))
	}
	return fmt.Sprintf("%.1f%%\t%v\t%s", 100*float64(op.Time)/float64(max(p.Time, 1)), rounded(op.Time), rate)
}

func writeMisfit(w io.Writer, p *inlay.Profile) {
	const mostContents = 4
	for _, t := range p.Fullest {
		m := p.Memory[t.Tile]
		fmt.Fprintf(w, "\ntile %d needs %s bytes of %s: %s of weights, %s of activations, %s of temporaries\n", t.Tile,
			humanize.Comma(int64(m.Total())), humanize.Comma(int64(p.TileBytes)), size(m.Weights+m.State), size(m.Activations), size(m.Temporaries))
		for _, a := range t.Contents[:min(mostContents, len(t.Contents))] {
			fmt.Fprintf(w, "  %s\t%s\t%s\n", size(a.Bytes), a.Kind, Printable(a.Name))
		}
	}
	fmt.Fprintln(w)
	for _, line := range p.Advice {
		fmt.Fprintln(w, Printable(line))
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
