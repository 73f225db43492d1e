package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/pkg/errors"

	"github.com/inlay/inlay"
)

// WriteComparison writes the totals of two profiles, and the operators whose cost changed most.
func WriteComparison(w io.Writer, before, after *inlay.Profile, mostOps int) error {
	if simulated(before) != simulated(after) {
		return errors.New("one profile has measured times and the other estimated cycles, which cannot be compared")
	}
	table := columns(w)
	row := func(name string, old, new int64, show func(int64) string) {
		change := "new"
		if old != 0 || new == 0 {
			change = fmt.Sprintf("%+.1f%%", 100*float64(new-old)/float64(max(old, 1)))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", show(old), show(new), change, Printable(name))
	}
	showCost := func(ns int64) string { return rounded(time.Duration(ns)).String() }
	fmt.Fprintf(table, "before\tafter\tchange\t\n%s\t%s\t\ttarget\n", Printable(before.Target), Printable(after.Target))
	if simulated(before) {
		showCost = humanize.Comma
		fmt.Fprintf(table, "%v\t%v\t\tfits\n", before.Fits, after.Fits)
		row("cycles", before.Cycles, after.Cycles, showCost)
		row("exchange", before.ExchangeBytes, after.ExchangeBytes, size)
		row("tiles used", int64(before.TilesUsed), int64(after.TilesUsed), humanize.Comma)
		row("fullest tile", int64(before.MaxTileBytes), int64(after.MaxTileBytes), size)
	} else {
		row("time", int64(before.Time), int64(after.Time), showCost)
	}
	row("memory", int64(before.TotalBytes), int64(after.TotalBytes), size)
	fmt.Fprintln(table, "\t\t\t")
	changes := changedOps(before, after)
	for _, c := range changes[:min(mostOps, len(changes))] {
		row(c.name, c.costs[0], c.costs[1], showCost)
	}
	return table.Flush()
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
