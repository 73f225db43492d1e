package score

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/cmd/inlay/internal/datafile"
)

// Labels are the lines of a file that names classes.
type Labels struct {
	file string
	// lines has the blank ones too, but for those at the end.
	lines []string
	note  func(string)
}

// ReadLabels tells note what it makes of a blank line.
func ReadLabels(file string, note func(string)) (*Labels, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	text, err := datafile.DecodeText(data)
	if err != nil {
		return nil, errors.WithMessage(err, file)
	}
	l := &Labels{file: file, note: note}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	for line := range strings.Lines(strings.TrimRight(text, " \t\n")) {
		if strings.ContainsRune(line, utf8.RuneError) {
			return nil, errors.Errorf("%s: line %d is not UTF-8; save the file as UTF-8", file, len(l.lines)+1)
		}
		l.lines = append(l.lines, strings.TrimSpace(line))
	}
	return l, nil
}

func (l *Labels) filled() []string {
	return slices.DeleteFunc(slices.Clone(l.lines), func(line string) bool { return line == "" })
}

// For returns the names of so many classes, or nil if the file has another number. The
// number is what tells a class without a name, which gets its index, from a stray blank line.
func (l *Labels) For(classes int) []string {
	if l == nil || classes == 0 {
		return nil
	}
	blank, filled := slices.Index(l.lines, ""), l.filled()
	switch {
	case classes == len(filled) && blank < 0:
		return filled
	case classes == len(filled):
		l.note(fmt.Sprintf("%s: line %d is blank, and is skipped, as the other lines name all %d classes", l.file, blank+1, classes))
		return filled
	case classes != len(l.lines):
		return nil
	}
	l.note(fmt.Sprintf("%s: line %d is blank, so class %d has no name", l.file, blank+1, blank))
	names := make([]string, classes)
	for class, line := range l.lines {
		names[class] = cmp.Or(line, strconv.Itoa(class))
	}
	return names
}

// Mismatch is the error for a model whose outputs have these numbers of classes, none of which the file fits.
func (l *Labels) Mismatch(classes []int) error {
	blanks := ""
	if blank := slices.Index(l.lines, ""); blank >= 0 {
		blanks = fmt.Sprintf(" on %d lines, of which line %d is blank", len(l.lines), blank+1)
	}
	return errors.Errorf("%s has %d labels%s, but the outputs have %v classes", l.file, len(l.filled()), blanks, classes)
}
