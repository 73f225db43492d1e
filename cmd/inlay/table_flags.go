package main

import (
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/inlay/inlay/cmd/inlay/internal/table"
)

// tableFlags are the flags that say how a table is laid out.
type tableFlags struct{ given table.Options }

func (f *tableFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.given.Header, "header", false, "a table's first row names its columns")
	flags.BoolVar(&f.given.NoHeader, "no-header", false, "a table's first row is data")
	flags.StringVar(&f.given.Delimiter, "delimiter", "", "`CHARACTER` between a table's cells, or tab or space")
	flags.StringVar(&f.given.Decimal, "decimal", "", "`MARK` of decimals in a table, a point or a comma; the other may then set off thousands")
	flags.StringVar(&f.given.Missing, "missing", "", "`NUMBER` that an empty cell or NA stands for, such as nan")
	cmd.MarkFlagsMutuallyExclusive("header", "no-header")
	complete(cmd, "delimiter", ",", ";", "tab", "space")
	complete(cmd, "decimal", ".", ",")
}

func (f *tableFlags) options() (table.Options, error) {
	o := f.given
	switch o.Delimiter {
	case "tab", `\t`:
		o.Delimiter = "\t"
	case "space":
		o.Delimiter = " "
	}
	switch {
	case utf8.RuneCountInString(o.Delimiter) > 1 || strings.ContainsAny(o.Delimiter, "\"\r\n"):
		return o, wrongCallf("--delimiter must be tab, space, or one character that is no quote or line end, not %q", o.Delimiter)
	case o.Decimal != "" && o.Decimal != "." && o.Decimal != ",":
		return o, wrongCallf("--decimal must be a point or a comma, not %q", o.Decimal)
	case o.Missing != "" && !table.IsNumber(o.Missing):
		return o, wrongCallf("--missing must be a number or nan, not %q", o.Missing)
	}
	return o, nil
}
