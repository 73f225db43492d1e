package glob

import "testing"

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		pattern, name string
		want          bool
	}{
		{"a", "a", true}, {"a", "ab", false}, {"", "", true}, {"*", "", true},
		{"/layer.1/*", "/layer.1/attention/Add", true}, {"/layer.1/*", "/layer.10/Add", false},
		{"*.bias", "fc.bias", true}, {"a*a", "a", false}, {"a*b*c", "a/x/b/c", true}, {"a*b*b", "ab", false}, {"[a]?", "[a]?", true},
	} {
		if got := Match(c.pattern, c.name); got != c.want {
			t.Errorf("Match(%q, %q) = %v", c.pattern, c.name, got)
		}
	}
}
