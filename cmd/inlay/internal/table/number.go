package table

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/pkg/errors"
)

// PlainNumber spells truth values and the typographic minus as strconv reads them.
func PlainNumber(cell string) string {
	cell = strings.TrimSpace(cell)
	switch {
	case strings.EqualFold(cell, "true"):
		return "1"
	case strings.EqualFold(cell, "false"):
		return "0"
	}
	return strings.ReplaceAll(cell, "−", "-")
}

// ParseNumber reads a number that has a decimal point, if any mark.
func ParseNumber(cell string) (float64, error) {
	v, err := strconv.ParseFloat(PlainNumber(cell), 64)
	switch {
	case err == nil:
		return v, nil
	case isBlank(cell):
		return 0, errors.New("the value is missing; write nan if that is meant")
	case math.IsInf(v, 0):
		return 0, errors.Errorf("%.40q is too large a number", cell)
	}
	return 0, errors.Errorf("%.40q is not a number", cell)
}

// IsNumber reports whether [ParseNumber] takes a cell.
func IsNumber(cell string) bool {
	_, err := ParseNumber(cell)
	return err == nil
}

var (
	commaNumber = regexp.MustCompile(`^[-+]?\d*,\d+([eE][-+]?\d+)?$`)
	// mayBeThousands matches a number whose one mark could be either kind.
	mayBeThousands = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}[.,]\d{3}$`)
	// grouped has, for each decimal mark, the numbers with their thousands set off.
	grouped = map[string]*regexp.Regexp{
		".": regexp.MustCompile(`^[-+]?[1-9]\d{0,2}([,'\p{Zs}]\d{3})+(\.\d*)?$`),
		",": regexp.MustCompile(`^[-+]?[1-9]\d{0,2}([.'\p{Zs}]\d{3})+(,\d*)?$`),
	}
	groupMark = regexp.MustCompile(`[.,'\p{Zs}]`)
	// missingValue matches an empty cell, and what R, spreadsheets and databases write for one.
	missingValue = regexp.MustCompile(`(?i)^(#?n/?a|null)?$`)
)

// Numbers spells the cells of some columns as [ParseNumber] reads them.
type Numbers struct {
	*Reader
	// decimal is empty where nothing shows that a comma is a decimal mark.
	decimal string
}

// Numbers takes commas for decimal marks if these columns have no points, and a comma that cannot be marking thousands.
// It looks at the start of the file, and at any rows that the caller has read.
func (r *Reader) Numbers(columns []int, read ...Row) Numbers {
	if r.options.Decimal != "" {
		return Numbers{r, r.options.Decimal}
	}
	var commas, points, decimalPoints bool
	look := func(cells []string) {
		for _, column := range columns {
			cell := PlainNumber(cells[min(column, len(cells)-1)])
			switch {
			case strings.Contains(cell, "."):
				points = true
				decimalPoints = decimalPoints || !mayBeThousands.MatchString(cell)
			case strings.Contains(cell, ","):
				commas = commas || commaNumber.MatchString(cell) && !mayBeThousands.MatchString(cell)
			}
		}
	}
	for _, data := range r.sample {
		look(data.cells)
	}
	for _, row := range read {
		look(row.Cells)
	}
	if commas && !points {
		r.notef("read commas as decimal marks")
		return Numbers{r, ","}
	}
	if points && !decimalPoints && r.source.delimiter == ";" {
		r.notef("read points as decimal marks; if they set off thousands, give --decimal ,")
	}
	return Numbers{Reader: r}
}

// Spell returns a number, or an error that names the cell.
func (n Numbers) Spell(row Row, column int) (string, error) {
	cell, err := n.spell(row.Cells[column])
	if err == nil {
		return cell, nil
	}
	if row.Number == 1 && n.Header == nil && !n.options.NoHeader && !isData(row.Cells[column]) && !isBlank(row.Cells[column]) {
		err = errors.Errorf("%v; if the line is a header, give --header", err)
	}
	return "", errors.WithMessage(err, n.Where(row, column))
}

func (n Numbers) spell(written string) (string, error) {
	cell := PlainNumber(written)
	hasWrongMark := n.decimal == "," && strings.Contains(cell, ".")
	if n.decimal == "," && !hasWrongMark {
		cell = strings.Replace(cell, ",", ".", 1)
	}
	_, err := ParseNumber(cell)
	if err == nil && !hasWrongMark {
		return cell, nil
	}
	cell = PlainNumber(written)
	switch said := n.options.Decimal; {
	case n.options.Missing != "" && missingValue.MatchString(cell):
		return n.options.Missing, nil
	case missingValue.MatchString(cell):
		return "", errors.New("the value is missing; fill it in, or say what stands for it, as in --missing nan")
	case said != "" && grouped[said].MatchString(cell):
		whole, fraction, _ := strings.Cut(cell, said)
		return groupMark.ReplaceAllString(whole, "") + "." + fraction, nil
	case hasWrongMark && err == nil && said != "":
		return "", errors.Errorf("%.40q has a decimal point, but --decimal is a comma", written)
	case hasWrongMark && err == nil:
		return "", errors.Errorf("%.40q has a point, but the lines above have decimal commas; if it sets off thousands, give --decimal ,", written)
	case said == "" && commaNumber.MatchString(cell):
		return "", errors.Errorf("the comma in %.40q may mark decimals or thousands; give --decimal , or --decimal .", written)
	case said == "" && (grouped["."].MatchString(cell) || grouped[","].MatchString(cell)):
		return "", errors.Errorf("%.40q has its thousands set off; say which mark is the decimal one with --decimal . or --decimal ,", written)
	}
	_, err = ParseNumber(written)
	return "", err
}
