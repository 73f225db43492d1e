package table

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

func (w Want) is(extension string) bool { return strings.EqualFold(filepath.Ext(w.File), extension) }

// statedDelimiter is the first line that Excel takes the delimiter from.
var statedDelimiter = regexp.MustCompile(`^sep=([,;|\t])$`)

// delimiters returns those that the file may have. The comma comes late, because beside another delimiter it is a decimal mark.
func (r *Reader) delimiters() []string {
	w := r.want
	switch {
	case r.options.Delimiter != "":
		return []string{r.options.Delimiter}
	case w.Text && w.is(".txt") && w.Columns < 2 && len(w.Names) == 0:
		return []string{wholeLines}
	case w.Text && w.is(".tsv"):
		return []string{"\t"}
	case w.Text:
		return []string{";", "\t", "|", ","}
	}
	return []string{";", "\t", "|", ",", " "}
}

// usualWidth returns the commonest number of cells, and how many records have it. Of two it is the larger.
func usualWidth(records []record) (width, count int) {
	counts := map[int]int{}
	for _, r := range records {
		n := len(r.cells)
		counts[n]++
		if counts[n] > count || counts[n] == count && n > width {
			width, count = n, counts[n]
		}
	}
	return width, count
}

// delimiterOfNumbers looks at the later records, as the first may be titles.
func delimiterOfNumbers(lines, delimiters []string) string {
	for _, d := range delimiters {
		records := recordsOf(lines, d)
		if width, _ := usualWidth(records[len(records)/2:]); width > 1 {
			return d
		}
	}
	return ","
}

// delimiterOfText takes the one that splits most records alike. Text is full of such marks, so two are refused,
// and a bar counts only if it gives the columns that the model wants.
func delimiterOfText(lines, delimiters []string, columns int) (string, error) {
	var fitting []string
	for _, d := range delimiters {
		records := recordsOf(lines, d)
		width, count := usualWidth(records)
		if columns == 1 && (d == ";" || d == "\t") && width > 1 && count > 1 && count == len(records) {
			return "", errors.Errorf("%q splits every line into %d cells, but the input takes one; give it as --delimiter, or give --delimiter , if it is part of the text", d, width)
		}
		if width > 1 && 2*count > len(records) && (width == columns || d != "|" && columns != 1) {
			fitting = append(fitting, d)
		}
	}
	if len(fitting) > 1 && columns > 0 {
		fitting = slices.DeleteFunc(fitting, func(d string) bool {
			width, _ := usualWidth(recordsOf(lines, d))
			return width != columns
		})
	}
	switch len(fitting) {
	case 0:
		return ",", nil
	case 1:
		return fitting[0], nil
	}
	return "", errors.Errorf("both %q and %q split the lines evenly; say which is meant with --delimiter", fitting[0], fitting[1])
}

func (r *Reader) chooseDelimiter(lines []string) (string, error) {
	switch delimiters := r.delimiters(); {
	case len(delimiters) == 1:
		return delimiters[0], nil
	case r.want.Text && len(r.want.Names) > 0:
		// The table may have more columns than the model takes.
		return delimiterOfText(lines, delimiters, 0)
	case r.want.Text:
		return delimiterOfText(lines, delimiters, r.want.Columns)
	default:
		return delimiterOfNumbers(lines, delimiters), nil
	}
}
