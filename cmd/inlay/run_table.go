package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/cmd/inlay/internal/score"
	"github.com/inlay/inlay/internal/wholefile"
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
		if isSameFile(file, f.tablePath()) {
			return wrongCallf("the answers would replace the table %s; write them to another file", file)
		}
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

// tablePath is empty for standard output.
func (f *runFlags) tablePath() string {
	switch {
	case f.folder != "" && f.format == "json":
		return filepath.Join(f.folder, "outputs.jsonl")
	case f.folder != "":
		return filepath.Join(f.folder, "outputs.csv")
	case f.out == "-":
		return ""
	}
	return f.out
}

// writeTable has fill write to standard output, or to a file that appears only if it succeeds.
func (f *runFlags) writeTable(cmd *cobra.Command, s openModel, top int, fill func(*score.Sheet) error) error {
	names, err := score.ReadNames(cmd.Context(), s.path, f.wanted)
	if err != nil {
		return err
	}
	sheet := &score.Sheet{Out: cmd.OutOrStdout(), AsJSON: f.format == "json", Names: names, Labels: f.top.labels, Top: top, Advance: func() {}}
	if f.tablePath() == "" {
		if isTerminal(sheet.Out) {
			sheet.Out = &printableLines{out: sheet.Out}
		}
		return fill(sheet)
	}
	if f.folder != "" {
		if err := os.MkdirAll(f.folder, 0o777); err != nil {
			return err
		}
	}
	var unfilled error
	err = wholefile.Write(f.tablePath(), func(w io.Writer) error {
		sheet.Out = w
		unfilled = fill(sheet)
		return unfilled
	})
	if unfilled != nil {
		return unfilled
	}
	return err
}

// printableLines keeps the text of a model or a table from steering a terminal.
type printableLines struct {
	out     io.Writer
	pending []byte
}

func (p *printableLines) Write(data []byte) (int, error) {
	p.pending = append(p.pending, data...)
	for {
		line, rest, whole := bytes.Cut(p.pending, []byte("\n"))
		if !whole {
			return len(data), nil
		}
		p.pending = rest
		if _, err := fmt.Fprintln(p.out, name(string(line))); err != nil {
			return 0, err
		}
	}
}

// showProgress draws no bar among rows that go to the terminal.
func showProgress(cmd *cobra.Command, sheet *score.Sheet, unit string, length int) (stop func()) {
	if _, toTerminal := sheet.Out.(*printableLines); toTerminal {
		return func() {}
	}
	bar := newCounter(cmd, unit, length)
	sheet.Advance = bar.advance
	return bar.stop
}

// writeRows takes the first size of the first output for the number of rows.
func writeRows(sheet *score.Sheet, ports []inlay.Port, outputs inlay.Values) error {
	if len(ports) == 0 {
		return errors.New("the model has no outputs")
	}
	rows := score.Rows(outputs[ports[0].Name])
	answers, err := score.ByRow(ports, outputs, rows)
	if err == nil {
		err = sheet.Start(answers)
	}
	if err != nil {
		return err
	}
	for row := range rows {
		sheet.Write(row)
	}
	return sheet.Flush()
}
