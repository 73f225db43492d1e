package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/pkg/errors"

	"github.com/inlay/inlay"
)

// WriteComparison writes the totals of two profiles, and the operators whose cost changed most.
func WriteComparison(w io.Writer, before, after *inlay.Profile, mostOps int) error {
	if hasCycles(before) != hasCycles(after) {
		return errors.New("one profile has measured times and the other estimated cycles, which cannot be compared")
	}
	c := comparison{columns(w), before, after}
	fmt.Fprintf(c.table, "before\tafter\tchange\t\n%s\t%s\t\ttarget\n", describeTarget(before), describeTarget(after))
	showCost := showCount
	if hasCycles(before) {
		c.writeEstimates()
	} else {
		showCost = func(ns float64) string { return rounded(time.Duration(ns)).String() }
		c.total("time", showCost, func(p *inlay.Profile) float64 { return float64(p.Time) })
		c.optional("items/s", decimal, func(p *inlay.Profile) float64 { return p.ItemsPerSecond })
	}
	c.total("memory", showSize, func(p *inlay.Profile) float64 { return float64(p.TotalBytes) })
	c.writeChips()
	fmt.Fprintln(c.table, "\t\t\t")
	changes := changedOps(before, after)
	for _, op := range changes[:min(mostOps, len(changes))] {
		c.row(op.name, showCost, float64(op.costs[0]), float64(op.costs[1]))
	}
	return c.table.Flush()
}

type comparison struct {
	table         *tabwriter.Writer
	before, after *inlay.Profile
}

func showCount(n float64) string { return humanize.Comma(int64(n)) }

func showSize(bytes float64) string { return size(int64(bytes)) }

func (c comparison) writeEstimates() {
	fmt.Fprintf(c.table, "%v\t%v\t\tfits\n", c.before.Fits, c.after.Fits)
	c.total("cycles", showCount, func(p *inlay.Profile) float64 { return float64(p.Cycles) })
	c.total("ms", decimal, estimatedMilliseconds)
	c.optional("items/s", decimal, func(p *inlay.Profile) float64 { return p.ItemsPerSecond })
	c.total("exchange", showSize, func(p *inlay.Profile) float64 { return float64(p.ExchangeBytes) })
	if c.before.LinkBytes > 0 || c.after.LinkBytes > 0 {
		c.total("links", showSize, func(p *inlay.Profile) float64 { return float64(p.LinkBytes) })
	}
	c.total("tiles used", showCount, func(p *inlay.Profile) float64 { return float64(p.TilesUsed) })
	c.total("fullest tile", showSize, func(p *inlay.Profile) float64 { return float64(p.MaxTileBytes) })
	c.optional("code on it", showSize, func(p *inlay.Profile) float64 { return float64(p.CodeBytes) })
}

func (c comparison) writeChips() {
	if chips := max(chipCount(c.before), chipCount(c.after)); chips > 1 {
		for chip := range chips {
			c.optional(fmt.Sprintf("cycles of chip %d", chip), showCount, func(p *inlay.Profile) float64 { return chipCycles(p, chip) })
		}
	}
	for stage := range max(len(c.before.Stages), len(c.after.Stages)) {
		c.optional(fmt.Sprintf("cycles a micro-batch of stage %d", stage), showCount, func(p *inlay.Profile) float64 {
			if stage >= len(p.Stages) {
				return 0
			}
			return float64(p.Stages[stage].Cycles)
		})
	}
}

func chipCycles(p *inlay.Profile, chip int) float64 {
	switch {
	case chip >= chipCount(p):
		return 0
	case len(p.Chips) == 0:
		return float64(p.Cycles)
	}
	return float64(p.Chips[chip].Cycles)
}

func (c comparison) row(name string, show func(float64) string, old, new float64) {
	change := "new"
	if old != 0 {
		change = fmt.Sprintf("%+.1f%%", 100*(new-old)/old)
	} else if new == 0 {
		change = "+0.0%"
	}
	fmt.Fprintf(c.table, "%s\t%s\t%s\t%s\n", show(old), show(new), change, Printable(name))
}

func (c comparison) total(name string, show func(float64) string, of func(*inlay.Profile) float64) {
	c.row(name, show, of(c.before), of(c.after))
}

// optional is total for a figure that a profile may lack, and that then reads as 0.
func (c comparison) optional(name string, show func(float64) string, of func(*inlay.Profile) float64) {
	switch old, new := of(c.before), of(c.after); {
	case old != 0 && new != 0:
		c.row(name, show, old, new)
	case old != 0:
		fmt.Fprintf(c.table, "%s\t-\t\t%s\n", show(old), name)
	case new != 0:
		fmt.Fprintf(c.table, "-\t%s\t\t%s\n", show(new), name)
	}
}

type change struct {
	name  string
	costs [2]int64
}

func (c change) size() int64 { return max(c.costs[1]-c.costs[0], c.costs[0]-c.costs[1]) }

// changedOps matches operators by name, and puts the largest changes first.
func changedOps(profiles ...*inlay.Profile) []change {
	var changes []change
	position := map[string]int{}
	for side, p := range profiles {
		for _, op := range p.Ops {
			if _, seen := position[op.Name]; !seen {
				position[op.Name], changes = len(changes), append(changes, change{name: op.Name + " (" + op.Type + ")"})
			}
			changes[position[op.Name]].costs[side] += cost(p, op)
		}
	}
	changes = slices.DeleteFunc(changes, func(c change) bool { return c.size() == 0 })
	slices.SortStableFunc(changes, func(a, b change) int { return cmp.Compare(b.size(), a.size()) })
	return changes
}
