// Package score runs a model on each row of a table, and writes one table of answers.
package score

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pkg/errors"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/cmd/inlay/internal/datafile"
	"github.com/inlay/inlay/cmd/inlay/internal/table"
	"github.com/inlay/inlay/internal/suggest"
	"github.com/inlay/inlay/tensor"
)

// A Job is a model with what the user has said about a table.
type Job struct {
	Session *inlay.Session
	Names   Names
	// Given are the inputs that are the same for every row.
	Given inlay.Values
	// File is the table's name.
	File   string
	Layout table.Options
	// Columns go to the only input. Keep are copied to the answers.
	Columns, Keep []string
	// Batch is the number of rows in a run. With 0 it is chosen, and the model must keep the rows apart.
	Batch int
	Note  func(string)
}

// A batch that is chosen has so many rows, or fewer if they have so many bytes.
const usualRows, usualBytes = 1024, 4 << 20

type scorer struct {
	*Job
	source  *table.Reader
	numbers table.Numbers
	feeds   []feed
	kept    []int
	// fixed is 0 if the model takes any number of rows.
	fixed int
	noted map[remark]bool
}

// A remark is a kind of note, about a column.
type remark struct {
	format string
	column int
}

// Run holds one batch at a time.
func (j *Job) Run(ctx context.Context, source io.Reader, sheet *Sheet) error {
	ports, err := j.fedPorts()
	if err != nil {
		return err
	}
	s := &scorer{Job: j, noted: map[remark]bool{}}
	if s.source, err = table.NewReader(source, j.want(ports), j.Layout, j.Note); err != nil {
		return err
	}
	first, err := s.source.Next()
	if err != nil {
		return err
	}
	if err := s.bind(ports); err != nil {
		return err
	}
	for _, column := range s.kept {
		sheet.Leading = append(sheet.Leading, s.source.Header[column])
	}
	for rows, isFirst := []table.Row{first}, true; ; rows, isFirst = rows[:0], false {
		if rows, err = s.fill(rows); err != nil || len(rows) == 0 {
			return err
		}
		answers, err := s.answer(ctx, rows)
		if err == nil && isFirst && j.Batch == 0 {
			err = s.checkRowsApart(ctx, rows, answers)
		}
		if err == nil {
			err = s.write(sheet, rows, answers)
		}
		if err != nil {
			return err
		}
	}
}

// fill adds rows until they make a batch, or the table ends.
func (s *scorer) fill(rows []table.Row) ([]table.Row, error) {
	count := cmp.Or(s.Batch, s.fixed)
	for size := 0; len(rows) < cmp.Or(count, usualRows) && (count > 0 || size < usualBytes); {
		row, err := s.source.Next()
		if err == io.EOF {
			break
		} else if err != nil {
			return nil, err
		}
		rows = append(rows, row)
		for _, cell := range row.Cells {
			size += len(cell) + 1
		}
	}
	return rows, nil
}

// inputs fills a fixed batch with copies of the last row, and returns how many rows that makes.
func (s *scorer) inputs(rows []table.Row) (_ inlay.Values, count int, err error) {
	if short := s.fixed - len(rows); short > 0 {
		rows = slices.Concat(rows, slices.Repeat(rows[len(rows)-1:], short))
	}
	values := inlay.Values{}
	maps.Copy(values, s.Given)
	for _, f := range s.feeds {
		t, err := datafile.Columns(s.source, rows, f.columns, cmp.Or(f.Type.DType, tensor.Float32), s.cellReader(f))
		if err != nil {
			return nil, 0, err
		}
		if values[f.Name], err = t.Reshape(f.shape(len(rows))...); err != nil {
			return nil, 0, err
		}
	}
	return values, len(rows), nil
}

// cellReader returns the function that spells a cell for an input. It notes a value that the model will pass over.
func (s *scorer) cellReader(f feed) func(table.Row, int) (string, error) {
	return func(row table.Row, column int) (spelling string, err error) {
		known, cell := f.categories[column], row.Cells[column]
		switch {
		case f.Type.DType != tensor.String:
			spelling, err = s.numbers.Spell(row, column)
		case known == nil:
			spelling = s.source.Text(row, column)
		default:
			if spelling = known.respell(cell); spelling != cell {
				s.notef(row, column, "%s: read %+.40q as the category %+.40q, and likewise below", cell, spelling)
			}
		}
		if err == nil && known != nil && !known.strict && !known.has(spelling) {
			s.notef(row, column, "%s: %.40q is none of the model's categories, and the model goes on without one; no more are reported for this column", cell)
		}
		return spelling, err
	}
}

// notef says each kind of thing once for a column. The format's first argument is the cell's place.
func (s *scorer) notef(row table.Row, column int, format string, args ...any) {
	if key := (remark{format, column}); !s.noted[key] {
		s.noted[key] = true
		s.Note(fmt.Sprintf(format, append([]any{s.source.Where(row, column)}, args...)...))
	}
}

// answer runs a batch.
func (s *scorer) answer(ctx context.Context, rows []table.Row) (Answers, error) {
	values, count, err := s.inputs(rows)
	if err != nil {
		return nil, err
	}
	if count > len(rows) && s.Batch > 1 {
		s.Note(fmt.Sprintf("filled the last batch of %d with copies of line %d", count, rows[len(rows)-1].Line))
	}
	outputs, err := s.Session.Run(ctx, values)
	if err != nil {
		return nil, s.blame(ctx, rows, err)
	}
	answers, err := ByRow(s.Session.Outputs(), outputs, count)
	if errors.As(err, new(notByRow)) {
		return nil, errors.Errorf("%v; %s", err, s.batchAdvice())
	}
	return answers, err
}

// blame halves a batch that failed, to find the first row that fails alone.
func (s *scorer) blame(ctx context.Context, rows []table.Row, cause error) error {
	try := func(rows []table.Row) error {
		values, _, err := s.inputs(rows)
		if err == nil {
			_, err = s.Session.Run(ctx, values)
		}
		return err
	}
	suspects := rows
	for len(suspects) > 1 {
		if half := len(suspects) / 2; try(suspects[:half]) != nil {
			suspects = suspects[:half]
		} else {
			suspects = suspects[half:]
		}
	}
	row, alone := suspects[0], try(suspects)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if alone == nil {
		return errors.WithMessagef(cause, "lines %d to %d fail together, so try a smaller --batch", rows[0].Line, rows[len(rows)-1].Line)
	}
	for _, f := range s.feeds {
		for _, column := range f.columns {
			known := f.categories[column]
			if known == nil || !known.strict {
				continue
			}
			if spelling, _ := s.cellReader(f)(row, column); !known.has(spelling) {
				cell := row.Cells[column]
				return errors.Errorf("row %d, %s: the model has no category %.40q%s", row.Number, s.source.Where(row, column), cell, suggest.Among(cell, known.list))
			}
		}
	}
	return errors.WithMessagef(alone, "row %d, line %d, which is %.200q", row.Number, row.Line, strings.Join(row.Cells, ","))
}

func (s *scorer) write(sheet *Sheet, rows []table.Row, answers Answers) error {
	if err := sheet.Start(answers); err != nil {
		return err
	}
	kept := make([]string, len(s.kept))
	for i, row := range rows {
		for k, column := range s.kept {
			kept[k] = row.Cells[column]
			if strings.ContainsRune(kept[k], utf8.RuneError) {
				return errors.Errorf("%s: the text is not UTF-8; save the file as UTF-8", s.source.Where(row, column))
			}
		}
		sheet.skip(row.Gap)
		sheet.Write(i, kept...)
	}
	return sheet.Flush()
}
