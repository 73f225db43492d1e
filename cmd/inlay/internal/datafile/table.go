package datafile

import (
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

type row struct {
	line  int
	cells []string
}

// table reads rows of delimited text.
func (r *reader) table(data []byte, info *ir.Info) (*tensor.Tensor, error) {
	text, err := DecodeText(data)
	if err != nil {
		return nil, err
	}
	numeric := info.DType != tensor.String
	rows, err := r.rows(text, numeric)
	if err != nil {
		return nil, err
	}
	if numeric {
		rows, err = r.skipHeader(rows)
	} else {
		rows = r.skipName(rows)
	}
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, errors.New("the file has no rows of data")
	}
	width := len(rows[0].cells)
	var cells []string
	for _, row := range rows {
		if len(row.cells) != width {
			return nil, widthError(row, rows[0])
		}
		cells = append(cells, row.cells...)
	}
	where := func(i int) string { return fmt.Sprintf("line %d, column %d", rows[i/width].line, i%width+1) }
	if numeric {
		if err := r.decimalCommas(cells, where); err != nil {
			return nil, err
		}
	}
	return r.parse(cells, []int{len(rows), width}, where, info)
}

func widthError(a, b row) error {
	return errors.Errorf("line %d has %d columns, but line %d has %d", a.line, len(a.cells), b.line, len(b.cells))
}

func all(cells []string, test func(string) bool) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return !test(cell) })
}

var (
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	quoted   = regexp.MustCompile(`"[^"]*"`)
	// statedDelimiter is the first line that Excel takes the delimiter from.
	statedDelimiter = regexp.MustCompile(`^sep=([,;|\t])\n`)
)

// delimiter looks at the last line, as the first may be a title. The comma comes
// late, because beside another delimiter it is a decimal mark.
func delimiter(text string, numeric bool) rune {
	text = strings.TrimSpace(quoted.ReplaceAllString(text, `""`))
	last := strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:])
	for _, d := range ";\t|," {
		if strings.ContainsRune(last, d) {
			return d
		}
	}
	if numeric && strings.Contains(last, " ") {
		return ' '
	}
	return ','
}

// rows splits text into cells, and leaves out empty rows and empty last columns.
func (r *reader) rows(text string, numeric bool) ([]row, error) {
	text = lineEnds.Replace(text)
	comma := delimiter(text, numeric)
	if stated := statedDelimiter.FindStringSubmatch(text); stated != nil {
		comma, text = rune(stated[1][0]), "\n"+text[len(stated[0]):]
	}
	records := csv.NewReader(strings.NewReader(text))
	records.Comma = comma
	records.FieldsPerRecord = -1
	// Trimming would swallow the empty cell between two tabs.
	records.TrimLeadingSpace = numeric && records.Comma != '\t'
	var rows []row
	width, empty := 0, 0
	for {
		cells, err := records.Read()
		if err == io.EOF {
			break
		}
		if err != nil {
			return nil, errors.WithStack(err)
		}
		used := len(cells)
		for used > 0 && isBlank(cells[used-1]) {
			used--
		}
		if used == 0 {
			empty++
			continue
		}
		line, _ := records.FieldPos(0)
		rows, width = append(rows, row{line, cells}), max(width, used)
	}
	if empty > 0 {
		r.notef("skipped %d empty rows", empty)
	}
	for i, row := range rows {
		rows[i].cells = row.cells[:min(width, len(row.cells))]
	}
	return rows, nil
}

// notAName matches a mistyped number or a missing one, which must not pass for a header.
var notAName = regexp.MustCompile(`(?i)^([^\pL#]*\d|(#?n/?a|null|none|\?|-+|#[a-z/0]+[!?])$)`)

func isName(cell string) bool {
	return !isNumber(cell) && !notAName.MatchString(strings.TrimSpace(cell))
}

// skipHeader drops the leading rows that hold only words.
func (r *reader) skipHeader(rows []row) ([]row, error) {
	first := slices.IndexFunc(rows, func(row row) bool { return !all(row.cells, isName) })
	if first < 0 {
		return nil, nil
	}
	if first == 0 {
		if hasNumberedColumns(rows) {
			return nil, errors.Errorf("line %d may be data or the column numbers that pandas writes; remove it, or write its 0 as 0.0", rows[0].line)
		}
		return rows, nil
	}
	header := rows[first-1]
	if len(header.cells) != len(rows[first].cells) && !strings.HasPrefix(header.cells[0], "#") {
		return nil, widthError(rows[first], header)
	}
	if isBlank(header.cells[0]) {
		return nil, errors.Errorf("line %d: the first column has no name, so it may be a row index; remove it or name it", header.line)
	}
	r.notef("skipped the header, which ends on line %d; columns are taken in the order of the file", header.line)
	return rows[first:], nil
}

// hasNumberedColumns reports whether the first row counts from 0 above a row of fractions.
func hasNumberedColumns(rows []row) bool {
	for i, cell := range rows[0].cells {
		if cell != strconv.Itoa(i) {
			return false
		}
	}
	return len(rows) > 1 && len(rows[0].cells) > 1 && strings.ContainsAny(strings.Join(rows[1].cells, ""), ".,")
}

// skipName drops a header above strings, which can be told from them only if it is the input's name.
func (r *reader) skipName(rows []row) []row {
	if len(rows) < 2 {
		return rows
	}
	if slices.Equal(rows[0].cells, []string{r.name}) {
		r.notef("skipped the header on line %d", rows[0].line)
		return rows[1:]
	}
	r.notef("read line %d as data, not as a header", rows[0].line)
	return rows
}

var (
	commaNumber = regexp.MustCompile(`^[-+]?\d*,\d+([eE][-+]?\d+)?$`)
	thousands   = regexp.MustCompile(`^[-+]?[1-9]\d{0,2},\d{3}$`)
)

// decimalCommas rewrites 1,5 as 1.5 if the file shows that its commas cannot be marking thousands.
func (r *reader) decimalCommas(cells []string, where locator) error {
	first, sure, points := -1, false, false
	for i, cell := range cells {
		points = points || strings.Contains(cell, ".")
		if cell = plainNumber(cell); strings.Contains(cell, ",") && commaNumber.MatchString(cell) {
			cells[i] = strings.Replace(cell, ",", ".", 1)
			sure = sure || !thousands.MatchString(cell)
			if first < 0 {
				first = i
			}
		}
	}
	if first < 0 {
		return nil
	}
	if !sure || points {
		return errors.Errorf("%s: the comma in %.40q may mark decimals or thousands; write numbers with a decimal point only",
			where(first), strings.Replace(cells[first], ".", ",", 1))
	}
	r.notef("read commas as decimal marks")
	return nil
}
