// Package table reads and writes rows of delimited text, one at a time. Where a file can
// be read in two ways, the error names the flag of the command that settles it.
package table

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

// Options are what the user has said about a file. The zero value leaves it all to the file.
type Options struct {
	Header, NoHeader   bool
	Delimiter, Decimal string
	// Missing is the number that an empty cell, or one such as NA, stands for.
	Missing string
}

// Want is what the model needs of a file.
type Want struct {
	// File is a name, whose extension tells .tsv and .txt from the rest.
	File string
	// Names are columns that the header must have. Name is one that it may have.
	Names []string
	Name  string
	// Columns is 0 if any number will do.
	Columns int
	// Text says that the cells are strings, and not numbers.
	Text bool
}

// A Row has one cell for each column.
type Row struct {
	// Number counts the rows of data from 1, and Line the lines of the file.
	Number, Line int
	Cells        []string
	// Gap is how many rows of bare delimiters come just before this one.
	Gap int
}

// A Reader holds the start of a file, from which it learns the layout, and then only one row.
type Reader struct {
	// Header has a name for each column, or is nil. Width is the number of columns.
	Header []string
	Width  int

	options Options
	want    Want
	note    func(string)
	noted   map[string]bool
	source  splitter
	// sample has the first records of data.
	sample []record
	// endsEmpty says that the last column is empty in one of them.
	endsEmpty bool
	rows      int
	// held waits for the empty rows above it, of which there are gap from line gapLine on.
	held         *record
	gap, gapLine int
	// last is the record of the latest row.
	last record
}

// The layout is learnt from so many lines, or fewer if they have so many bytes.
const sampleLines, sampleBytes = 1000, 1 << 20

// NewReader reads up to the first row of data. It tells note of whatever it assumes or leaves out.
func NewReader(source io.Reader, want Want, options Options, note func(string)) (*Reader, error) {
	r := &Reader{options: options, want: want, note: note, noted: map[string]bool{}, source: splitter{rest: scanLines(source)}}
	var lines []string
	for size := 0; len(lines) < sampleLines && (size < sampleBytes || len(lines) < 3); {
		line, err := r.source.nextLine()
		if err == io.EOF {
			break
		} else if err != nil {
			return nil, err
		}
		lines = append(lines, line)
		size += len(line)
	}
	skipped, err := r.learnLayout(lines)
	if err != nil {
		return nil, err
	}
	r.source.ahead, r.source.line = lines[skipped:], skipped
	return r, nil
}

// notef says each kind of thing once.
func (r *Reader) notef(format string, args ...any) {
	if !r.noted[format] {
		r.noted[format] = true
		r.note(fmt.Sprintf(format, args...))
	}
}

// ErrNoRows is what Next returns in the place of io.EOF, if it has returned no row.
var ErrNoRows = errors.New("the file has no rows of data")

var totalLabel = regexp.MustCompile(`(?i)^\s*(grand )?(totals?|sum):?\s*$`)

// Next returns io.EOF after the last row. Empty rows below that one are dropped.
func (r *Reader) Next() (Row, error) {
	if r.held == nil {
		next, err := r.nextFilled()
		switch {
		case err == io.EOF && r.rows == 0:
			return Row{}, ErrNoRows
		case err == io.EOF && r.Width > 1 && slices.ContainsFunc(r.last.cells, totalLabel.MatchString):
			r.notef("line %d looks like a row of totals, but is read as data", r.last.line)
		}
		if err != nil {
			return Row{}, err
		}
		if next.lastLine > next.line {
			r.notef("lines %d to %d are one row, as a cell in quotes goes on over them", next.line, next.lastLine)
		}
		r.held = &next
	}
	r.rows++
	if r.gap > 0 && r.takesEmptyRows() {
		r.notef("line %d is empty, and is read as a row of empty cells", r.gapLine)
		row := Row{Number: r.rows, Line: r.gapLine, Cells: make([]string, r.Width)}
		r.gap--
		r.gapLine++
		return row, nil
	}
	if r.gap > 0 {
		r.notef("the row on line %d is empty, and is not given to the model", r.gapLine)
	}
	r.rows += r.gap
	row := Row{Number: r.rows, Line: r.held.line, Cells: r.held.cells[:r.Width], Gap: r.gap}
	r.last, r.held, r.gap = *r.held, nil, 0
	return row, nil
}

func (r *Reader) takesEmptyRows() bool { return r.want.Text || r.options.Missing != "" }

// nextFilled counts the empty rows that it passes. A blank line is one only where there is one column.
func (r *Reader) nextFilled() (record, error) {
	for {
		next, err := r.source.next()
		switch {
		case err != nil:
			return next, err
		case r.isComment(next.cells[0]):
		case !next.isEmpty():
			return next, r.checkWidth(next)
		case len(next.cells) > 1 || r.Width == 1:
			if r.gap == 0 {
				r.gapLine = next.line
			}
			r.gap++
		}
	}
}

// isComment knows the lines that numpy.savetxt puts around its numbers.
func (r *Reader) isComment(start string) bool {
	return !r.want.Text && len(r.want.Names) == 0 && (start == "#" || strings.HasPrefix(start, "# ")) && r.want.is(".txt")
}

func (r *Reader) checkWidth(next record) error {
	if len(r.sample) == 0 {
		// The start of the file had no data, so this record sets the width.
		r.sample = []record{next}
		r.Width = max(r.Width, next.used(), 1)
		if err := r.fitHeader(); err != nil {
			return err
		}
	}
	first := r.sample[0]
	if len(next.cells) != len(first.cells) {
		// Where the last column may be empty, one delimiter too many looks just like cells that have moved to the right.
		if r.endsEmpty || next.used() != r.Width {
			return r.widthError(next, fmt.Sprintf("line %d", first.line), len(first.cells))
		}
		r.notef("lines %d and %d differ by delimiters at the end, which are left out", first.line, next.line)
	}
	if next.used() > r.Width {
		return errors.Errorf("line %d has a value in column %d, which is empty in the lines above", next.line, next.used())
	}
	return nil
}

func (r *Reader) widthError(bad record, other string, columns int) error {
	advice := "if that is not the delimiter, give --delimiter"
	if len(bad.cells) > columns {
		advice = "put a cell that holds one in quotes, or give --delimiter"
	}
	return errors.Errorf("line %d has %d columns, but %s has %d, when split at %q; %s", bad.line, len(bad.cells), other, columns, r.source.delimiter, advice)
}

// Text returns a cell as it is written, and notes the first that has spaces around it.
func (r *Reader) Text(row Row, column int) string {
	cell := row.Cells[column]
	if len(strings.TrimSpace(cell)) < len(cell) {
		r.notef("%s: the spaces around %.40q are part of the value", r.Where(row, column), cell)
	}
	return cell
}

// Where names a cell, for a message.
func (r *Reader) Where(row Row, column int) string {
	if r.Header != nil && !isBlank(r.Header[column]) {
		return fmt.Sprintf("line %d, column %q", row.Line, r.Header[column])
	}
	return fmt.Sprintf("line %d, column %d", row.Line, column+1)
}
