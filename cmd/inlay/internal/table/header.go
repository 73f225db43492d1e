package table

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"
)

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
		return records, r.headerOfNumbers(records), nil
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
		// A name counts once, or a row of data that repeats one would beat the header.
		found := map[string]bool{}
		for _, cell := range r.cells {
			if name := looseName(cell); wanted[name] {
				found[name] = true
			}
		}
		if len(found) > most {
			at, most = i, len(found)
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

// notAName matches a mistyped number or a missing one, which must not pass for a header.
var notAName = regexp.MustCompile(`(?i)^([^\pL#]*\d|(#?n/?a|null|none|\?|-+|#[a-z/0]+[!?])$)`)

func isData(cell string) bool { return IsNumber(cell) || notAName.MatchString(strings.TrimSpace(cell)) }

// headerOfNumbers returns the last of the leading records that hold only words.
func (r *Reader) headerOfNumbers(records []record) int {
	first := slices.IndexFunc(records, func(r record) bool { return r.used() == 0 || slices.ContainsFunc(r.cells, isData) })
	if first < 0 {
		return 0
	}
	if first == 0 {
		return -1
	}
	header := &records[first-1]
	if strings.HasPrefix(header.cells[0], "#") && len(header.cells) != len(records[first].cells) {
		// A comment names no column.
		header.cells = make([]string, len(records[first].cells))
	}
	r.notef("skipped the header, which ends on line %d", header.line)
	return first - 1
}

// hasNumberedColumns reports whether the first record counts from 0, perhaps behind a row index. In one column, and in the
// files of numpy.savetxt, that is common in data, so there the next must have a fraction too.
func (r *Reader) hasNumberedColumns(records []record) bool {
	first := records[0]
	names := first.cells[:first.used()]
	if len(names) > 1 && names[0] == "" {
		names = names[1:]
	}
	for i, cell := range names {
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
