package table

import (
	"encoding/csv"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// readAll spells numbers, unless the cells are text or are found by name.
func readAll(source io.Reader, want Want, options Options) (rows []Row, notes string, err error) {
	r, err := NewReader(source, want, options, func(note string) { notes += note + "\n" })
	if err != nil {
		return nil, notes, err
	}
	var numbers Numbers
	for {
		row, err := r.Next()
		if err == io.EOF {
			return rows, notes, nil
		} else if err != nil {
			return rows, notes, err
		}
		var numeric []int
		for column := 0; column < r.Width && !want.Text && want.Names == nil; column++ {
			numeric = append(numeric, column)
		}
		if rows == nil {
			numbers = r.Numbers(numeric)
		}
		for _, column := range numeric {
			if row.Cells[column], err = numbers.Spell(row, column); err != nil {
				return rows, notes, err
			}
		}
		rows = append(rows, row)
	}
}

var (
	text   = Want{Text: true}
	byName = Want{Names: []string{"age", "home_city"}}
)

// In rows, a slash ends a row, a bar a cell, and a tilde stands for a gap. It is empty where says is an error.
var readCases = []struct {
	name, data string
	want       Want
	options    Options
	rows, says string
}{
	{"names below titles", "Report, 2024\n\nid;Home City ; AGE\n1;a,b;3\n", byName, Options{}, "1|a,b|3/", "above the header on line 3"},
	{"a row of bare delimiters", "age,home_city\n1,a\n,\n\n2,b\n,\n", byName, Options{}, "1|a/~2|b/", "line 3 is empty"},
	{"such a row as missing values", "1,2\n,\n3,\n", Want{}, Options{Missing: "nan"}, "1|2/nan|nan/3|nan/", "line 2 is empty"},
	{"quotes", "\"a\"\"b\" ,5\" nail\r \"c\r\nd\",\r", text, Options{NoHeader: true}, "a\"b|5\" nail/c\nd|/", ""},
	{"a header of numbers", "0,1\n2,3\n", Want{}, Options{Header: true}, "2|3/", ""},
	{"data that counts", "0,1\n2,3\n", Want{}, Options{NoHeader: true}, "0|1/2|3/", ""},
	{"a given delimiter", "a,b;c\n", text, Options{Delimiter: ";"}, "a,b|c/", ""},
	{"the model's width", "a,b;c,d\n", Want{Text: true, Columns: 3}, Options{}, "a|b;c|d/", ""},
	{"thousands points", "1.234;1.234,5;0,5\n", Want{}, Options{Decimal: ","}, "1234.|1234.5|0.5/", ""},
	{"thousands commas", "1,234;1 234.5\n", Want{}, Options{Decimal: "."}, "1234.|1234.5/", ""},
	{"points that may be thousands", "1.234;2\n", Want{}, Options{}, "1.234|2/", "--decimal"},
	{"totals", "age,home_city\n1,a\n1,Total\n", byName, Options{}, "1|a/1|Total/", "line 3 looks like a row of totals"},
	{"a point against --decimal", "1.5;2\n", Want{}, Options{Decimal: ","}, "", "has a decimal point"},
	{"a late point", strings.Repeat("1,5;2\n", sampleLines) + "1.234;2\n", Want{}, Options{}, "", "line 1001, column 1: \"1.234\" has a point"},
	{"a late comma", strings.Repeat("1;2\n", sampleLines) + "1,5;2\n", Want{}, Options{}, "", "line 1001, column 1: the comma"},
	{"a late column", strings.Repeat("1,\n", sampleLines) + "1,2\n", Want{}, Options{}, "", "line 1001 has a value in column 2"},
	{"a cell that would shift", "age,home_city,note\n1,a,\n2,b,c,\n", byName, Options{}, "", "line 3 has 4 columns, but line 2 has 3"},
	{"an open quote", "a,b\nc,\"d\ne,f\n", text, Options{}, "", "line 2, column 2: the quote is never closed"},
	{"text behind a quote", "\"a\"b,c\n", text, Options{}, "", "follows the closing quote"},
	{"half a header", "id,0\n1,2\n", Want{}, Options{}, "", "give --header"},
	{"an empty first row", ",\n1,2\n", Want{}, Options{Missing: "nan"}, "nan|nan/1|2/", "line 1 is empty"},
	{"a blank line in one column", "\n1\n\n2\n", Want{}, Options{}, "1/~2/", "line 3 is empty"},
	{"missing values of R and Excel", "1,NA\n#N/A,2\n", Want{}, Options{Missing: "0"}, "1|0/0|2/", ""},
	{"NA without --missing", "1,NA\n", Want{}, Options{}, "", "--missing nan"},
	{"data that repeats a name", "age,p,q\n1,age,age\n", Want{Names: []string{"age"}}, Options{}, "1|age|age/", ""},
	{"stray quotes", "1\t\"a\n2\tb\"\n", Want{Text: true, File: ".tsv"}, Options{}, "1|a\n2\tb/", "lines 1 to 2 are one row"},
	{"a table for one string", "1;good\n2;bad\n", Want{Text: true, Columns: 1}, Options{}, "", "splits every line into 2 cells"},
	{"column numbers behind an index", ",0,1\n0,5,6\n", Want{}, Options{Missing: "nan"}, "", "--header or --no-header"},
	{"nothing", "\n\n", Want{}, Options{}, "", "no rows of data"},
}

func TestReader(t *testing.T) {
	for _, c := range readCases {
		t.Run(c.name, func(t *testing.T) {
			rows, notes, err := readAll(iotest.OneByteReader(strings.NewReader(c.data)), c.want, c.options)
			if c.rows == "" {
				require.ErrorContains(t, err, c.says)
				return
			}
			require.NoError(t, err)
			got := ""
			for _, row := range rows {
				got += strings.Repeat("~", row.Gap) + strings.Join(row.Cells, "|") + "/"
			}
			assert.Equal(t, c.rows, got)
			assert.Contains(t, notes, c.says)
		})
	}
}

func TestAFailedReadIsNoEnd(t *testing.T) {
	source := io.MultiReader(strings.NewReader(strings.Repeat("1,2\n", 2*sampleLines)), iotest.ErrReader(io.ErrClosedPipe))
	_, _, err := readAll(source, Want{}, Options{})
	assert.ErrorIs(t, err, io.ErrClosedPipe)
}

// FuzzReader checks that rows are of one width and in order, and that what encoding/csv writes of them reads back.
func FuzzReader(f *testing.F) {
	for _, c := range readCases {
		f.Add(c.data[:min(len(c.data), 100)])
	}
	f.Fuzz(func(t *testing.T, data string) {
		for _, want := range []Want{{}, text, byName, {File: ".txt"}, {File: ".txt", Text: true}, {Text: true, Name: "a", Columns: 1}} {
			rows, _, _ := readAll(strings.NewReader(data), want, Options{})
			if len(rows) == 0 {
				continue
			}
			var written strings.Builder
			w := csv.NewWriter(&written)
			for i, row := range rows {
				require.Len(t, row.Cells, len(rows[0].Cells))
				if i > 0 {
					require.Greater(t, row.Line, rows[i-1].Line)
					require.Equal(t, rows[i-1].Number+row.Gap+1, row.Number)
				}
				require.NoError(t, w.Write(append(append([]string{"first"}, row.Cells...), "last")))
			}
			w.Flush()
			again, _, err := readAll(strings.NewReader(written.String()), text, Options{NoHeader: true, Delimiter: ","})
			require.NoError(t, err)
			require.Len(t, again, len(rows))
			for i, row := range again {
				require.Equal(t, rows[i].Cells, row.Cells[1:len(row.Cells)-1])
			}
		}
	})
}
