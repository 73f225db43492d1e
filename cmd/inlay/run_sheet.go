package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/cmd/inlay/internal/score"
	"github.com/inlay/inlay/internal/wholefile"
)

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

// checkTablePath refuses to write the answers over a file that the run reads.
func (f *runFlags) checkTablePath(cmd *cobra.Command, arguments []string) error {
	path := f.tablePath()
	if !f.makesTable() || path == "" {
		return nil
	}
	sources := slices.Concat(arguments, f.inputs.named, []string{f.rows.table, f.top.file})
	for _, argument := range f.inputs.named {
		_, file, _ := strings.Cut(argument, "=")
		sources = append(sources, file)
	}
	isRead := slices.ContainsFunc(sources, func(source string) bool { return isSameFile(path, source) })
	if stdin, ok := cmd.InOrStdin().(*os.File); ok && f.rows.table == "-" && !wholefile.IsDevice(path) {
		piped, _ := stdin.Stat()
		old, _ := os.Stat(path)
		isRead = isRead || os.SameFile(piped, old)
	}
	if isRead {
		return wrongCallf("the answers would replace %s, which this run reads; write them to another file", path)
	}
	return nil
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
