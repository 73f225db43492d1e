package table

import (
	"bufio"
	"bytes"
	"io"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// longestRecord is in bytes. It keeps a quote that is never closed from drawing a whole file into memory.
const longestRecord = 64 << 20

// wholeLines is the delimiter of a file that has one value on each line, in which quotes mean nothing.
const wholeLines = "\n"

// Decoder reads UTF-8, or the encoding that a byte-order mark names.
func Decoder() transform.Transformer { return unicode.BOMOverride(unicode.UTF8.NewDecoder()) }

func scanLines(source io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(transform.NewReader(source, Decoder()))
	lines.Buffer(nil, longestRecord)
	lines.Split(splitLines())
	return lines
}

// splitLines is like bufio.ScanLines, but a lone carriage return ends a line too, and a long line is searched only once.
// CR CR LF is one line end: Python's csv module writes it on Windows, unless told otherwise.
func splitLines() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		end := len(data)
		if i := bytes.IndexAny(data[searched:], "\r\n"); i >= 0 {
			end = searched + i
		}
		ending := string(data[end:min(end+3, len(data))])
		if len(data) == 0 || !atEOF && (ending == "" || ending == "\r" || ending == "\r\r") {
			searched = end
			return 0, nil, nil
		}
		searched = 0
		for _, long := range []string{"\r\n", "\r\r\n"} {
			if strings.HasPrefix(ending, long) {
				return end + len(long), data[:end], nil
			}
		}
		return min(end+1, len(data)), data[:end], nil
	}
}

// A record is a line, or more where a quoted cell holds line ends.
type record struct {
	line, lastLine int
	cells          []string
	quoted         bool
}

// used leaves out the blank cells at the end.
func (r record) used() int {
	n := len(r.cells)
	for n > 0 && isBlank(r.cells[n-1]) {
		n--
	}
	return n
}

func (r record) isEmpty() bool { return !r.quoted && r.used() == 0 }

func isBlank(cell string) bool { return strings.TrimSpace(cell) == "" }

// A splitter cuts lines into cells as RFC 4180 says. As in spreadsheets, a quote inside a cell is a
// character like any other. encoding/csv would not tell of blank lines, nor which cells were quoted.
type splitter struct {
	delimiter string
	// ahead is read before rest, which may be nil.
	ahead []string
	rest  *bufio.Scanner
	line  int
}

func (s *splitter) nextLine() (text string, err error) {
	switch {
	case len(s.ahead) > 0:
		text, s.ahead = s.ahead[0], s.ahead[1:]
	case s.rest != nil && s.rest.Scan():
		text = s.rest.Text()
	case s.rest == nil || s.rest.Err() == nil:
		return "", io.EOF
	case errors.Is(s.rest.Err(), bufio.ErrTooLong):
		return "", errors.Errorf("line %d is longer than %d MiB", s.line+1, longestRecord>>20)
	default:
		return "", errors.WithStack(s.rest.Err())
	}
	s.line++
	return text, nil
}

func (s *splitter) next() (record, error) {
	text, err := s.nextLine()
	if err != nil {
		return record{}, err
	}
	r := record{line: s.line, lastLine: s.line}
	if s.delimiter == wholeLines {
		r.cells = []string{text}
		return r, nil
	}
	r.cells = make([]string, 0, strings.Count(text, s.delimiter)+1)
	for more := true; more; {
		if s.delimiter == " " {
			text = strings.Trim(text, " \t")
		}
		var cell string
		if inside, quoted := strings.CutPrefix(strings.TrimLeft(text, " "), `"`); quoted {
			if cell, text, err = s.unquote(inside); err != nil {
				return r, errors.WithMessagef(err, "line %d, column %d", r.line, len(r.cells)+1)
			}
			r.quoted = true
			_, text, more = strings.Cut(text, s.delimiter)
		} else {
			cell, text, more = strings.Cut(text, s.delimiter)
		}
		r.cells = append(r.cells, cell)
	}
	r.lastLine = s.line
	return r, nil
}

// unquote reads from behind an opening quote, and returns what follows the closing one.
func (s *splitter) unquote(text string) (cell, rest string, err error) {
	var whole strings.Builder
	for whole.Len() < longestRecord {
		part, after, found := strings.Cut(text, `"`)
		whole.WriteString(part)
		switch {
		case !found:
			whole.WriteByte('\n')
			if text, err = s.nextLine(); err == io.EOF {
				return "", "", errUnclosed
			} else if err != nil {
				return "", "", err
			}
		case strings.HasPrefix(after, `"`):
			whole.WriteByte('"')
			text = after[1:]
		default:
			if stray, _, _ := strings.Cut(after, s.delimiter); !isBlank(stray) {
				return "", "", errors.Errorf("%.20q follows the closing quote; inside quotes, write a quote twice", stray)
			}
			return whole.String(), after, nil
		}
	}
	return "", "", errUnclosed
}

var errUnclosed = errors.New("the quote is never closed")

// recordsOf returns the records that are not empty, up to the first that cannot be read.
func recordsOf(lines []string, delimiter string) []record {
	var records []record
	for s := (splitter{delimiter: delimiter, ahead: lines}); ; {
		r, err := s.next()
		if err != nil {
			return slices.DeleteFunc(records, record.isEmpty)
		}
		records = append(records, r)
	}
}
