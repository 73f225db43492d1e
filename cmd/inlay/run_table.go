package main

import (
	"os"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/cmd/inlay/internal/score"
)

// rowFlags are the flags that run a model on each row of a table.
type rowFlags struct {
	table         string
	columns, keep []string
	batch         int
}

func (f *rowFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.table, "table", "", "`FILE`, or - for standard input, whose columns go to the inputs by name, or to the only input by position")
	flags.StringSliceVar(&f.columns, "columns", nil, "`names` of the columns of --table that go to the only input, in order")
	flags.StringSliceVar(&f.keep, "keep", nil, "`names` of the columns of --table to copy to the answers")
	flags.IntVar(&f.batch, "batch", 0, "`rows` of --table in each run, even if they affect each other (default up to 1024)")
}

func (f *rowFlags) check(cmd *cobra.Command, files []string) error {
	for _, flag := range []string{"columns", "keep", "batch"} {
		if cmd.Flags().Changed(flag) && f.table == "" {
			return wrongCallf("--%s needs --table", flag)
		}
	}
	switch {
	case f.table != "" && len(files) > 0:
		return wrongCallf("both --table and %s are given", files[0])
	case cmd.Flags().Changed("batch") && f.batch < 1:
		return wrongCallf("--batch must be at least 1, not %d", f.batch)
	}
	return nil
}

func (f *runFlags) runTable(cmd *cobra.Command, s openModel, given inlay.Values) error {
	layout, err := f.inputs.table.options()
	if err != nil {
		return err
	}
	source, file := cmd.InOrStdin(), "standard input"
	if f.rows.table != "-" {
		file = f.rows.table
		opened, err := os.Open(file)
		if err != nil {
			return err
		}
		defer opened.Close()
		source = opened
	}
	return f.writeTable(cmd, s, f.top.or(0), func(sheet *score.Sheet) error {
		defer showProgress(cmd, sheet, "rows", unknownLength)()
		job := score.Job{
			Session: s.Session, Names: sheet.Names, Given: given, File: file, Layout: layout,
			Columns: f.rows.columns, Keep: f.rows.keep, Batch: f.rows.batch,
			Note: func(text string) { note(cmd, "%s: %s", file, text) },
		}
		return errors.WithMessage(job.Run(cmd.Context(), source, sheet), file)
	})
}
