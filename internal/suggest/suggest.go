// Package suggest words the help that follows a mistyped name.
package suggest

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// mostListed keeps a model with hundreds of inputs from filling the screen.
const mostListed = 12

// Among returns a clause, to append to an error, that offers the closest of the known names or else lists them.
func Among(name string, known []string) string {
	closest, distance := "", utf8.RuneCountInString(name)/3+2
	for _, candidate := range known {
		if d := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate)); d < distance {
			closest, distance = candidate, d
		}
	}
	if closest != "" {
		return fmt.Sprintf("; did you mean %q?", closest)
	}
	return "; it has " + List(known)
}

// List quotes names, and counts those that it leaves out.
func List(names []string) string {
	if len(names) > mostListed {
		return fmt.Sprintf("%q and %d more", names[:mostListed], len(names)-mostListed)
	}
	return fmt.Sprintf("%q", names)
}
