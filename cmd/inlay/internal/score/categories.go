package score

import (
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/inlay/inlay/cmd/inlay/internal/table"
	"github.com/inlay/inlay/tensor"
)

// categories are the values that a model knows for a feature.
type categories struct {
	list  []string
	known map[string]bool
	// alike has, for each tidied spelling, the categories that have it.
	alike map[string][]string
	// strict says that the model fails on any other value.
	strict  bool
	areText bool
}

// with adds to c, which may be nil.
func (c *categories) with(keys *tensor.Tensor, strict bool) *categories {
	if c == nil {
		c = &categories{known: map[string]bool{}, alike: map[string][]string{}}
	}
	c.strict = c.strict || strict
	c.areText = keys.DType() == tensor.String
	for _, key := range spellings(keys) {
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

// respell returns the only category that a cell looks like, or else the cell.
func (c *categories) respell(cell string) string {
	if c.known[cell] {
		return cell
	}
	if alike := c.alike[tidy(cell)]; len(alike) == 1 {
		return alike[0]
	}
	return cell
}

// has drops a number's fraction, as OneHotEncoder does.
func (c *categories) has(spelling string) bool {
	if c.known[spelling] || c.areText {
		return c.known[spelling]
	}
	v, err := table.ParseNumber(spelling)
	return err == nil && c.known[strconv.FormatInt(int64(v), 10)]
}
