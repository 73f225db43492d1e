package datafile

import (
	"bytes"
	"io"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/cmd/inlay/internal/table"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// delimited is the format of the tables whose names end in an extension.
func delimited(extension string) format {
	return oneTensor(func(r *reader, data []byte, info *ir.Info) (*tensor.Tensor, error) {
		want := table.Want{File: extension, Text: info.DType == tensor.String}
		if info.Rank() == 2 {
			want.Columns, _ = info.Shape[1].Int()
		}
		if want.Text && want.Columns < 2 {
			want.Name = r.name
		}
		return r.table(data, want, info)
	})
}

// table reads all the rows as one tensor.
func (r *reader) table(data []byte, want table.Want, info *ir.Info) (*tensor.Tensor, error) {
	source, err := table.NewReader(bytes.NewReader(data), want, r.media.Table, func(note string) { r.notes = append(r.notes, note) })
	if err != nil {
		return nil, err
	}
	var rows []table.Row
	for {
		row, err := source.Next()
		if err == io.EOF {
			break
		} else if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	columns := make([]int, source.Width)
	for i := range columns {
		columns[i] = i
	}
	if err := source.ByPosition(columns); err != nil {
		return nil, err
	}
	read := func(row table.Row, column int) (string, error) { return source.Text(row, column), nil }
	if !want.Text {
		read = source.Numbers(columns, rows...).Spell
	}
	t, err := Columns(source, rows, columns, r.elementType(info), read)
	if err != nil && want.Columns > 0 && source.Width > want.Columns {
		return nil, errors.Errorf("%v; the input takes %d of the %d columns, which `inlay run --table` can choose with --columns", err, want.Columns, source.Width)
	}
	if err != nil {
		return nil, err
	}
	return r.reshape(t, info)
}

// Columns returns some columns of some rows as a matrix, of the spellings that read gives for their cells.
func Columns(source *table.Reader, rows []table.Row, columns []int, dtype tensor.DType, read func(table.Row, int) (string, error)) (*tensor.Tensor, error) {
	width := len(columns)
	cells := make([]string, 0, len(rows)*width)
	for _, row := range rows {
		for _, column := range columns {
			cell, err := read(row, column)
			if err != nil {
				return nil, err
			}
			cells = append(cells, cell)
		}
	}
	where := func(i int) string { return source.Where(rows[i/width], columns[i%width]) }
	return parseAs(dtype, cells, []int{len(rows), width}, where)
}
