package ir

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

// Pass is a named rewrite. A name may stand in a table more than once.
type Pass struct {
	Name string
	Run  func(g *Graph) error
}

// PassOptions says how [RunPasses] runs a table. The zero value runs all of it, silently.
type PassOptions struct {
	// Disable names the passes to leave out.
	Disable []string
	// Dump names the passes after which the graph's text is written to DumpTo.
	Dump   []string
	DumpTo io.Writer
	// Verify calls [Verify] before the first pass and after each.
	Verify bool
	// Last, if set, ends the table after the last pass of that name.
	Last string
}

// RunPasses rewrites g by each pass in turn. It stops between passes if ctx is done.
func RunPasses(ctx context.Context, g *Graph, table []Pass, options PassOptions) error {
	if err := options.check(table); err != nil {
		return err
	}
	if err := options.verify(g); err != nil {
		return errors.WithMessage(err, "before any pass")
	}
	for options.Last != "" && table[len(table)-1].Name != options.Last {
		table = table[:len(table)-1]
	}
	for _, pass := range table {
		if err := ctx.Err(); err != nil {
			return err
		}
		if !slices.Contains(options.Disable, pass.Name) {
			if err := pass.Run(g); err != nil {
				return errors.WithMessagef(err, "pass %s", pass.Name)
			}
		}
		if slices.Contains(options.Dump, pass.Name) {
			if _, err := fmt.Fprintf(options.DumpTo, "# after %s\n%v", pass.Name, g); err != nil {
				return errors.WithMessagef(err, "dumping after %s", pass.Name)
			}
		}
		if err := options.verify(g); err != nil {
			return errors.WithMessagef(err, "after %s", pass.Name)
		}
	}
	return nil
}

func (o PassOptions) verify(g *Graph) error {
	if !o.Verify {
		return nil
	}
	return Verify(g)
}

func (o PassOptions) check(table []Pass) error {
	var known []string
	for _, pass := range table {
		if !slices.Contains(known, pass.Name) {
			known = append(known, pass.Name)
		}
	}
	named := slices.Concat(o.Disable, o.Dump)
	if o.Last != "" {
		named = append(named, o.Last)
	}
	for _, name := range named {
		if !slices.Contains(known, name) {
			return errors.Errorf("there is no pass %q; the passes are %s", name, strings.Join(known, ", "))
		}
	}
	if len(o.Dump) > 0 && o.DumpTo == nil {
		return errors.New("passes are to be dumped, but DumpTo is nil")
	}
	return nil
}
