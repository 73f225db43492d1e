package table

import (
	"cmp"
	"slices"
	"strings"
)

// learnLayout settles the delimiter, the header and the width, and returns how many lines come before the data.
func (r *Reader) learnLayout(lines []string) (skipped int, err error) {
	lines = slices.Clone(lines)
	for i, line := range lines {
		stated := statedDelimiter.FindStringSubmatch(line)
		if i == 0 && stated != nil && r.delimiters()[0] != wholeLines {
			r.options.Delimiter = cmp.Or(r.options.Delimiter, stated[1])
			lines[i], skipped = "", 1
		} else if r.isComment(line) {
			lines[i] = ""
		}
	}
	records, header, err := r.findHeader(lines)
	if err != nil {
		return 0, err
	}
	r.sample = records[header+1:]
	if header >= 0 {
		skipped = records[header].lastLine
		r.Width = records[header].used()
		for _, name := range records[header].cells {
			r.Header = append(r.Header, strings.TrimSpace(name))
		}
	} else if !r.want.Text {
		skipped = max(skipped, slices.IndexFunc(lines, func(line string) bool { return line != "" }))
	}
	if header > 0 {
		r.notef("skipped what is above the header on line %d", records[header].line)
	}
	if len(r.sample) == 0 {
		r.Width = max(r.Width, 1)
		return skipped, nil
	}
	// An empty last column comes of a delimiter at the end of each line, unless the model wants it.
	cells := len(r.sample[0].cells)
	for _, data := range r.sample {
		r.Width = max(r.Width, min(data.used(), cells), 1)
	}
	if header < 0 && cells == r.want.Columns {
		r.Width = cells
	}
	r.endsEmpty = slices.ContainsFunc(r.sample, func(data record) bool { return len(data.cells) >= r.Width && data.used() < r.Width })
	return skipped, r.fitHeader()
}

// fitHeader holds the header to the first row, from which it may differ only by empty cells at the end.
func (r *Reader) fitHeader() error {
	if r.Header == nil {
		return nil
	}
	if first := r.sample[0]; len(first.cells) < r.Width || len(r.Header) < r.Width {
		return r.widthError(first, "the header", len(r.Header))
	}
	r.Header = r.Header[:r.Width]
	return nil
}
