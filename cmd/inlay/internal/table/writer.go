package table

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/pkg/errors"
)

// A Cell is a value to write. The zero value is an empty one.
type Cell struct {
	spelling string
	kind     cellKind
}

type cellKind uint8

const (
	emptyCell cellKind = iota
	textCell
	literalCell
)

// Text is a string.
func Text(text string) Cell { return Cell{text, textCell} }

// Literal is a number or a truth value, spelled as in JSON.
func Literal(spelling string) Cell { return Cell{spelling, literalCell} }

// Float has the fewest digits that give back a float of so many bits. What JSON has no number for is text.
func Float(v float64, bits int) Cell {
	switch {
	case math.IsNaN(v):
		return Text("NaN")
	case math.IsInf(v, 1):
		return Text("Infinity")
	case math.IsInf(v, -1):
		return Text("-Infinity")
	case v == 0 || math.Abs(v) >= 1e-6 && math.Abs(v) < 1e15:
		return Literal(strconv.FormatFloat(v, 'f', -1, bits))
	}
	return Literal(strconv.FormatFloat(v, 'e', -1, bits))
}

// String returns the value as it is, without quotes.
func (c Cell) String() string { return c.spelling }

// A Writer writes CSV with a header, or JSON lines with an object for each row.
type Writer struct {
	out    *bufio.Writer
	asJSON bool
	// keys are the columns' names, as JSON.
	keys []string
	line []byte
}

// NewWriter starts a table. A name that an earlier column has gets a number, as in label.1.
func NewWriter(w io.Writer, asJSON bool, names []string) *Writer {
	t := &Writer{out: bufio.NewWriter(w), asJSON: asJSON}
	header, repeats := make([]Cell, len(names)), map[string]int{}
	for i, name := range names {
		unique := name
		for repeats[unique] > 0 {
			unique = fmt.Sprintf("%s.%d", name, repeats[name])
			repeats[name]++
		}
		repeats[unique]++
		header[i] = Text(unique)
		t.keys = append(t.keys, string(appendJSON(nil, header[i])))
	}
	if !asJSON {
		t.Write(header)
	}
	return t
}

// Write adds a row, in which the cells that it lacks are empty. Flush reports any failure.
func (t *Writer) Write(cells []Cell) {
	line := t.line[:0]
	if t.asJSON {
		line = append(line, '{')
	}
	for i, key := range t.keys {
		var c Cell
		if i < len(cells) {
			c = cells[i]
		}
		if i > 0 {
			line = append(line, ',')
		}
		if t.asJSON {
			line = append(append(line, key...), ':')
			line = appendJSON(line, c)
		} else {
			line = appendCSV(line, c)
		}
	}
	if t.asJSON {
		line = append(line, '}')
	} else if len(line) == 0 {
		// Readers skip a blank line.
		line = append(line, `""`...)
	}
	t.line = append(line, '\n')
	_, _ = t.out.Write(t.line)
}

// Flush passes on the rows so far.
func (t *Writer) Flush() error { return errors.WithStack(t.out.Flush()) }

func appendJSON(line []byte, c Cell) []byte {
	switch c.kind {
	case emptyCell:
		return append(line, "null"...)
	case literalCell:
		return append(line, c.spelling...)
	}
	quoted, _ := json.Marshal(c.spelling) // No string fails.
	return append(line, quoted...)
}

// appendCSV quotes at semicolons and tabs too, since some spreadsheets would start a cell there.
func appendCSV(line []byte, c Cell) []byte {
	text := c.spelling
	if c.kind == textCell && isFormula(text) {
		text = "'" + text
	}
	if c.kind != textCell || !strings.ContainsAny(text, ",;\t\"\r\n") && !strings.HasPrefix(text, " ") {
		return append(line, text...)
	}
	return append(line, `"`+strings.ReplaceAll(text, `"`, `""`)+`"`...)
}

var signedNumber = regexp.MustCompile(`^[-+]([.,]?\d[\d.,]*([eE][-+]?\d+)?|Infinity)$`)

// isFormula reports whether a spreadsheet would compute a cell.
func isFormula(text string) bool {
	text = strings.TrimSpace(text)
	return text != "" && strings.IndexByte("=+-@", text[0]) >= 0 && !signedNumber.MatchString(text)
}
