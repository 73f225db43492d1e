package table

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWriter(t *testing.T) {
	for _, c := range []struct {
		cell      Cell
		csv, json string
	}{
		{Text("=1+1"), "'=1+1", `"=1+1"`},
		{Text("-1+1"), "'-1+1", `"-1+1"`},
		{Text("\t@a"), "\"'\t@a\"", `"\t@a"`},
		{Text("a;=b"), `"a;=b"`, `"a;=b"`},
		{Text("-1.5e3"), "-1.5e3", `"-1.5e3"`},
		{Text("a\n\"b\""), "\"a\n\"\"b\"\"\"", `"a\n\"b\""`},
		{Text(""), `""`, `""`},
		{Cell{}, `""`, "null"},
		{Float(float64(float32(-0.1)), 32), "-0.1", "-0.1"},
		{Float(2500000, 32), "2500000", "2500000"},
		{Float(math.Inf(-1), 64), "-Infinity", `"-Infinity"`},
	} {
		for asJSON, want := range map[bool]string{false: "'=y\n" + c.csv + "\n", true: `{"=y":` + c.json + "}\n"} {
			var out strings.Builder
			w := NewWriter(&out, asJSON, []string{"=y"})
			w.Write([]Cell{c.cell})
			require.NoError(t, w.Flush())
			assert.Equal(t, want, out.String())
		}
	}
}

func TestNamesStayDifferent(t *testing.T) {
	var out strings.Builder
	require.NoError(t, NewWriter(&out, false, []string{"a", "a.1", "a", "a"}).Flush())
	assert.Equal(t, "a,a.1,a.2,a.3\n", out.String())
}
