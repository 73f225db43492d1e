package table

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/pkg/errors"
	"golang.org/x/text/unicode/norm"

	"github.com/inlay/inlay/internal/suggest"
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
	} else if len(records) > 0 && !r.want.Text {
		skipped = records[0].line - 1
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

// findHeader returns the records, and the header's position among them or -1.
func (r *Reader) findHeader(lines []string) (records []record, header int, err error) {
	if !r.options.NoHeader && (len(r.want.Names) > 0 || r.want.Name != "") {
		if records, header = r.findNames(lines); header >= 0 {
			return records, header, nil
		}
	}
	if r.source.delimiter, err = r.chooseDelimiter(lines); err != nil {
		return nil, 0, err
	}
	records = recordsOf(lines, r.source.delimiter)
	switch {
	case r.options.NoHeader || len(records) == 0:
		return records, -1, nil
	case r.options.Header || len(r.want.Names) > 0:
		width, _ := usualWidth(records)
		return records, max(0, slices.IndexFunc(records, func(r record) bool { return width == 1 || r.used() > 1 })), nil
	case r.hasNumberedColumns(records):
		return nil, 0, errors.Errorf("line %d may be data or the column numbers that pandas writes; give --header or --no-header", records[0].line)
	case !r.want.Text:
		header, err = r.headerOfNumbers(records)
		return records, header, err
	case r.source.delimiter != wholeLines:
		r.notef("read line %d as data; if it is a header, give --header", records[0].line)
	}
	return records, -1, nil
}

// findNames looks for the record that has most of the wanted names, and takes the delimiter that shows them.
func (r *Reader) findNames(lines []string) (found []record, header int) {
	header, most := -1, 0
	// A lone name is found with any delimiter. The comma comes first, so that it is the one.
	delimiters := r.delimiters()
	if slices.Contains(delimiters, ",") {
		delimiters = []string{",", ";", "\t", "|"}
	}
	for _, d := range delimiters {
		if d == wholeLines {
			break
		}
		records := recordsOf(lines, d)
		at, count := mostNames(records, r.want.Names)
		if len(r.want.Names) == 0 {
			at, count = soleName(records, r.want.Name)
		}
		if count > most {
			found, header, most, r.source.delimiter = records, at, count, d
		}
	}
	if header >= 0 && len(r.want.Names) == 0 && !r.options.Header {
		r.notef("skipped the header on line %d, which names the input", found[header].line)
	}
	return found, header
}

// mostTitles is how many records may come before a header that is found by its names.
const mostTitles = 20

func mostNames(records []record, names []string) (at, most int) {
	wanted := map[string]bool{}
	for _, name := range names {
		wanted[looseName(name)] = true
	}
	for i, r := range records[:min(len(records), mostTitles+1)] {
		count := 0
		for _, cell := range r.cells {
			if wanted[looseName(cell)] {
				count++
			}
		}
		if count > most {
			at, most = i, count
		}
	}
	return at, most
}

// soleName finds a name that data could hold too. It must not recur, and whatever is above it must be narrower.
func soleName(records []record, name string) (at, count int) {
	if len(records) < 2 {
		return 0, 0
	}
	at, count = mostNames(records, []string{name})
	_, recurs := mostNames(records[at+1:], []string{name})
	if recurs > 0 || slices.ContainsFunc(records[:at], func(above record) bool { return above.used() >= records[at].used() }) {
		return 0, 0
	}
	return at, count
}

// looseName ignores case and outer spaces. Exporters put _ for whatever is no letter or digit, so it does too.
func looseName(name string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsLetter(c) || unicode.IsDigit(c) {
			return unicode.ToLower(c)
		}
		return '_'
	}, norm.NFC.String(strings.TrimSpace(name)))
}

// Column returns the position of the column with a name. One that is spelled exactly so comes before any other.
func (r *Reader) Column(name string) (int, error) {
	if r.Header == nil {
		return 0, errors.Errorf("there is no header in which to find the column %q", name)
	}
	for _, spell := range []func(string) string{strings.TrimSpace, looseName} {
		wanted := spell(name)
		matches := func(column string) bool { return spell(column) == wanted }
		at := slices.IndexFunc(r.Header, matches)
		if at < 0 {
			continue
		}
		if again := slices.IndexFunc(r.Header[at+1:], matches); again >= 0 {
			return 0, errors.Errorf("columns %d and %d are both named %q; rename one", at+1, at+again+2, name)
		}
		return at, nil
	}
	return 0, errors.Errorf("the header has no column %q%s", name, suggest.Among(name, r.Header))
}

// Has reports whether any column has a name.
func (r *Reader) Has(name string) bool {
	_, count := mostNames([]record{{cells: r.Header}}, []string{name})
	return count > 0
}

// notAName matches a mistyped number or a missing one, which must not pass for a header.
var notAName = regexp.MustCompile(`(?i)^([^\pL#]*\d|(#?n/?a|null|none|\?|-+|#[a-z/0]+[!?])$)`)

func isData(cell string) bool { return IsNumber(cell) || notAName.MatchString(strings.TrimSpace(cell)) }

// headerOfNumbers returns the last of the leading records that hold only words.
func (r *Reader) headerOfNumbers(records []record) (int, error) {
	first := slices.IndexFunc(records, func(r record) bool { return r.used() == 0 || slices.ContainsFunc(r.cells, isData) })
	if first < 0 {
		return 0, nil
	}
	if first == 0 {
		return -1, nil
	}
	header := &records[first-1]
	if strings.HasPrefix(header.cells[0], "#") && len(header.cells) != len(records[first].cells) {
		// A comment names no column.
		header.cells = make([]string, len(records[first].cells))
	} else if isBlank(header.cells[0]) {
		return 0, errors.Errorf("line %d: the first column has no name, so it may be a row index; remove it, or give --header if it is data", header.line)
	}
	r.notef("skipped the header, which ends on line %d; columns are taken in the order of the file%s", header.line, Listed(header.cells[:header.used()]))
	return first - 1, nil
}

// Listed returns a clause, to append to a note, with the first few of some names.
func Listed(names []string) string {
	const most = 6
	switch {
	case len(names) == 0:
		return ""
	case len(names) > most:
		return fmt.Sprintf(": %.40q and %d more", names[:most], len(names)-most)
	}
	return fmt.Sprintf(": %.40q", names)
}

// hasNumberedColumns reports whether the first record counts from 0. In one column, and in the
// files of numpy.savetxt, that is common in data, so there the next must have a fraction too.
func (r *Reader) hasNumberedColumns(records []record) bool {
	first := records[0]
	for i, cell := range first.cells[:first.used()] {
		if strings.TrimSpace(cell) != strconv.Itoa(i) {
			return false
		}
	}
	switch {
	case len(records) < 2 || first.used() == 0:
		return false
	case first.used() == 1:
		return !r.want.is(".txt") && !r.want.Text && !slices.ContainsFunc(records[1:], func(r record) bool { return !r.hasFraction() })
	}
	return !r.want.is(".txt") || records[1].hasFraction()
}

func (r record) hasFraction() bool { return strings.ContainsAny(strings.Join(r.cells, ""), ".,") }
