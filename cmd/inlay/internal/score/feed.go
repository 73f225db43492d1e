package score

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/cmd/inlay/internal/table"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// A feed is an input with the columns that go to it.
type feed struct {
	inlay.Port
	columns []int
	// item is the shape of one row. With whole, it is that of the input, which has no axis for rows.
	item  []int
	whole bool
	// categories are by column of the table.
	categories map[int]*categories
}

// fedPorts returns the inputs that take their values from the table.
func (j *Job) fedPorts() ([]inlay.Port, error) {
	ports := slices.DeleteFunc(j.Session.Inputs(), func(p inlay.Port) bool { return j.Given[p.Name] != nil })
	for _, p := range ports {
		if p.Type.Kind != ir.KindTensor && p.Type.Kind != ir.KindUnknown {
			return nil, errors.Errorf("input %q is %v, but a table's columns make only tensors; give it with --input", p.Name, p.Type)
		}
	}
	switch {
	case len(ports) == 0:
		return nil, errors.New("no input is left for the table's columns")
	case len(ports) > 1 && len(j.Columns) > 0:
		return nil, errors.Errorf("--columns is for a model of one input, and this has %d, which take the columns of their names", len(ports))
	}
	return ports, nil
}

// mostNamed bounds the columns that one of several inputs takes by name.
const mostNamed = 1 << 16

// columnNames returns NAME for an input of one value a row, and else NAME_0, NAME_1 and so on.
func columnNames(p inlay.Port) []string {
	count := min(featuresOf(p.Type), mostNamed)
	if count < 2 {
		return []string{p.Name}
	}
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("%s_%d", p.Name, i)
	}
	return names
}

func (j *Job) want(ports []inlay.Port) table.Want {
	want := table.Want{File: j.File, Names: slices.Concat(j.Keep, j.Columns)}
	want.Text = !slices.ContainsFunc(ports, func(p inlay.Port) bool { return p.Type.DType != tensor.String })
	if len(ports) > 1 {
		for _, p := range ports {
			want.Names = append(want.Names, columnNames(p)...)
		}
	} else if want.Columns = featuresOf(ports[0].Type); want.Columns < 2 {
		want.Name = ports[0].Name
	}
	return want
}

func findColumns(source *table.Reader, names []string) (columns []int, err error) {
	columns = make([]int, len(names))
	for i, name := range names {
		if columns[i], err = source.Column(name); err != nil {
			return nil, err
		}
	}
	return columns, nil
}

// bind gives each input its columns.
func (s *scorer) bind(ports []inlay.Port) (err error) {
	if s.kept, err = findColumns(s.source, s.Keep); err != nil {
		return errors.WithMessage(err, "--keep")
	}
	var numeric []int
	takenBy := map[int]string{}
	for _, p := range ports {
		f := feed{Port: p, categories: map[int]*categories{}}
		switch {
		case len(s.Columns) > 0:
			f.columns, err = findColumns(s.source, s.Columns)
		case len(ports) > 1 || featuresOf(p.Type) == 1 && s.source.Has(p.Name) && !p.Type.Shape.Len().Is(s.source.Width):
			f.columns, err = findColumns(s.source, columnNames(p))
		default:
			f.columns, err = s.byPosition(featuresOf(p.Type))
		}
		if err == nil {
			err = f.shapeRows()
		}
		if err != nil {
			return &inlay.InputError{Input: p.Name, Err: err}
		}
		for i, column := range f.columns {
			if other := cmp.Or(takenBy[column], p.Name); other != p.Name {
				return errors.Errorf("column %d has the name of both input %q and input %q", column+1, other, p.Name)
			}
			takenBy[column] = p.Name
			if known := s.Names.categories[feature{p.Name, i}]; known != nil {
				f.categories[column] = known
			}
		}
		if p.Type.DType != tensor.String {
			numeric = append(numeric, f.columns...)
		}
		s.feeds = append(s.feeds, f)
	}
	s.numbers = s.source.Numbers(numeric)
	return s.fixBatch()
}

// byPosition takes the columns that are not kept, or all if the input wants that many. It leaves out a row index if the others then fit.
func (s *scorer) byPosition(features int) ([]int, error) {
	from := func(first int) (columns []int) {
		takesAll := features == s.source.Width-first
		for column := first; column < s.source.Width; column++ {
			if takesAll || !slices.Contains(s.kept, column) {
				columns = append(columns, column)
			}
		}
		return columns
	}
	columns := from(0)
	if others := from(1); s.source.HasIndex() && features > 0 && len(others) == features {
		s.Note("left out the first column, which has no name, as a row index")
		columns = others
	}
	if len(columns) == 0 {
		return nil, errors.New("--keep leaves it no column; name its own with --columns")
	}
	return columns, s.source.ByPosition(columns)
}

// shapeRows finds the shape of a row, in which one size may be open.
func (f *feed) shapeRows() error {
	info, count := f.Type, len(f.columns)
	if !info.Ranked {
		f.item = []int{count}
		return nil
	}
	if sizes, fixed := info.Shape.Ints(); fixed && info.Shape.Len().Is(count) && (len(sizes) == 0 || sizes[0] > 1) {
		f.item, f.whole = sizes, true
		return nil
	}
	open, known := -1, 1
	for axis, d := range info.Shape[min(1, info.Rank()):] {
		size, fixed := d.Int()
		if !fixed && open >= 0 {
			return errors.Errorf("it is %v, and a row of a table does not tell two open sizes", info)
		} else if !fixed {
			open, size = axis, 1
		}
		f.item = append(f.item, size)
		known *= size
	}
	switch {
	case open >= 0 && known > 0 && count%known == 0:
		f.item[open] = count / known
	case known != count:
		return errors.Errorf("it is %v, which takes %d values a row, but the table gives %d; choose them with --columns, or set others aside with --keep", info, known, count)
	}
	return nil
}

// fixBatch notes the number of rows that the model must be given at once, if there is one.
func (s *scorer) fixBatch() error {
	for _, f := range s.feeds {
		rows, fixed := 1, f.whole
		if !f.whole && f.Type.Ranked {
			rows, fixed = f.Type.Shape[0].Int()
		}
		if !fixed {
			continue
		}
		if rows < 1 || rows > mostFixedRows || cmp.Or(s.fixed, rows) != rows {
			return errors.Errorf("input %q is %v, and so cannot take rows of this table; give it with --input", f.Name, f.Type)
		}
		s.fixed = rows
	}
	if s.fixed > 0 && s.Batch > 0 && s.Batch != s.fixed && s.Batch != 1 {
		return errors.Errorf("the model fixes its batch at %d rows, but --batch is %d", s.fixed, s.Batch)
	}
	return nil
}

// mostFixedRows bounds what a model can ask to have filled with copies.
const mostFixedRows = 1 << 24

func (f feed) shape(rows int) []int {
	if f.whole {
		return f.item
	}
	return append([]int{rows}, f.item...)
}
