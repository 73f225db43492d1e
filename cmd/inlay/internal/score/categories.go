package score

import (
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/inlay/inlay/cmd/inlay/internal/table"
)

// categories are the values that a model knows for a feature.
type categories struct {
	list  []string
	known map[string]bool
	// alike has, for each tidied spelling, the categories that have it.
	alike map[string][]string
	// strict says that the model fails on any other value.
	strict bool
}

// with adds to c, which may be nil.
func (c *categories) with(keys []string, strict bool) *categories {
	if c == nil {
		c = &categories{known: map[string]bool{}, alike: map[string][]string{}}
	}
	c.strict = c.strict || strict
	for _, key := range keys {
		if !c.known[key] {
			c.known[key] = true
			c.list = append(c.list, key)
			c.alike[tidy(key)] = append(c.alike[tidy(key)], key)
		}
	}
	return c
}

// tidy takes away the differences that cannot be seen: outer spaces, and how accents are encoded.
func tidy(text string) string { return norm.NFC.String(strings.TrimSpace(text)) }

// findText returns the category that a cell is, or else the only one that it looks like.
func (c *categories) findText(cell string) (category string, found bool) {
	if c.known[cell] {
		return cell, true
	}
	if alike := c.alike[tidy(cell)]; len(alike) == 1 {
		return alike[0], true
	}
	return cell, false
}

// hasNumber drops the fraction, as OneHotEncoder does.
func (c *categories) hasNumber(spelling string) bool {
	v, err := table.ParseNumber(spelling)
	return err == nil && (c.known[spelling] || c.known[strconv.FormatInt(int64(v), 10)])
}
