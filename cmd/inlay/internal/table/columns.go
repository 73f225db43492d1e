package table

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pkg/errors"
	"golang.org/x/text/unicode/norm"

	"github.com/inlay/inlay/internal/suggest"
)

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
	if strings.ContainsRune(strings.Join(r.Header, ""), utf8.RuneError) {
		return 0, errors.Errorf("the header has no column %q, and is not UTF-8; save the file as UTF-8", name)
	}
	return 0, errors.Errorf("the header has no column %q%s", name, suggest.Among(name, r.Header))
}

// Has reports whether any column has a name.
func (r *Reader) Has(name string) bool {
	_, count := mostNames([]record{{cells: r.Header}}, []string{name})
	return count > 0
}

// HasIndex reports whether the first column lacks a name, as the row index that pandas and R write does.
func (r *Reader) HasIndex() bool { return r.namesColumns() && r.Header[0] == "" }

func (r *Reader) namesColumns() bool {
	return slices.ContainsFunc(r.Header, func(name string) bool { return name != "" })
}

// ByPosition is for columns that are taken whatever their names. It lists those, since nothing else would show a wrong order, and refuses a row index.
func (r *Reader) ByPosition(columns []int) error {
	if r.HasIndex() && columns[0] == 0 && !r.options.Header {
		return errors.New("the first column has no name, so it may be a row index; remove it, or give --header if it is data")
	}
	if r.Width == 1 || !r.namesColumns() {
		return nil
	}
	const mostListed = 6
	var names []string
	for _, column := range columns[:min(len(columns), mostListed)] {
		names = append(names, r.Header[column])
	}
	more := ""
	if len(columns) > mostListed {
		more = fmt.Sprintf(" and %d more", len(columns)-mostListed)
	}
	r.notef("the input takes %d columns in the order of the file: %.40q%s", len(columns), names, more)
	return nil
}
