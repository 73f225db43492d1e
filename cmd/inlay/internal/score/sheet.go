package score

import (
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/cmd/inlay/internal/table"
)

// A Sheet is the table that comes out. The first answers settle its columns.
type Sheet struct {
	Out    io.Writer
	AsJSON bool
	Names  Names
	// Labels may be nil.
	Labels *Labels
	// Top, if not 0, puts so many of the best classes, with their scores, in the place of the first output that has classes.
	Top int
	// Leading names the columns of text that come before the answers.
	Leading []string
	// Advance is called for each row.
	Advance func()

	writer *table.Writer
	parts  []part
	row    []table.Cell
}

// A part is the columns of one output.
type part struct {
	classes []string
	ranked  bool
	// cell and, if ranked, scores are those of the current answers.
	cell   func(i int) table.Cell
	scores []float64
}

// Start takes the answers that Write then reads.
func (s *Sheet) Start(answers Answers) error {
	if s.writer == nil {
		if err := s.layOut(answers); err != nil {
			return err
		}
	}
	for i, a := range answers {
		p := &s.parts[i]
		if a.width() != len(p.classes) {
			return errors.Errorf("output %q has %d values a row, but had %d in the first, so it does not fit in a table", a.name, a.width(), len(p.classes))
		}
		p.cell = cellsOf(a.values)
		if p.ranked {
			p.scores = a.values.Float64s()
		}
	}
	return nil
}

func (s *Sheet) layOut(answers Answers) error {
	header := slices.Clone(s.Leading)
	var parts []part
	var classCounts []int
	var labelled, ranked bool
	for _, a := range answers {
		classes, named := s.ownClasses(a)
		hasScores := a.values.DType().IsFloat() || a.values.DType().IsInteger() && a.width() > 1
		if hasScores {
			classCounts = append(classCounts, a.width())
		}
		if hasScores && s.Labels != nil {
			labels := s.Labels.For(a.width())
			if hasScores = labels != nil; hasScores {
				classes, named, labelled = labels, true, true
			}
		}
		p := part{classes: classes, ranked: s.Top > 0 && !ranked && hasScores && (named || a.width() > 1)}
		ranked = ranked || p.ranked
		parts = append(parts, p)
		header = append(header, s.columnsOf(a.name, p, named)...)
	}
	if s.Labels != nil && !labelled {
		return s.Labels.Mismatch(classCounts)
	}
	if s.Top > 0 && !ranked {
		return errors.New("--top finds no output with a score for each class")
	}
	s.parts, s.writer = parts, table.NewWriter(s.Out, s.AsJSON, header)
	return nil
}

// ownClasses returns the model's names for an output's columns, or else their numbers.
func (s *Sheet) ownClasses(a answer) (classes []string, named bool) {
	if a.keys != nil {
		return spellings(a.keys), true
	}
	if classes = s.Names.classes[a.name]; len(classes) == a.width() {
		return classes, true
	}
	classes = make([]string, a.width())
	for i := range classes {
		classes[i] = strconv.Itoa(i)
	}
	return classes, false
}

func (s *Sheet) columnsOf(output string, p part, named bool) (names []string) {
	switch {
	case p.ranked:
		names = []string{"label", "score"}
		for place := 2; place <= min(s.Top, len(p.classes)); place++ {
			names = append(names, fmt.Sprint("label_", place), fmt.Sprint("score_", place))
		}
	case len(p.classes) == 1 && !named:
		names = []string{output}
	default:
		for _, class := range p.classes {
			names = append(names, output+"_"+class)
		}
	}
	return names
}

// Write adds one row of the current answers, behind a text for each leading column.
func (s *Sheet) Write(row int, leading ...string) {
	cells := s.row[:0]
	for _, text := range leading {
		cells = append(cells, table.Text(text))
	}
	for _, p := range s.parts {
		width := len(p.classes)
		first := row * width
		if p.ranked {
			for _, class := range Highest(p.scores[first:first+width], s.Top) {
				cells = append(cells, table.Text(p.classes[class]), p.cell(first+class))
			}
			continue
		}
		for class := range width {
			cells = append(cells, p.cell(first+class))
		}
	}
	s.row = cells
	s.writer.Write(cells)
	s.Advance()
}

// skip adds empty rows, so that the later ones stay beside those that they answer.
func (s *Sheet) skip(rows int) {
	for range rows {
		s.writer.Write(nil)
	}
}

// Flush passes on what has been written since Start.
func (s *Sheet) Flush() error { return s.writer.Flush() }
