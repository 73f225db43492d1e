package main

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/lmtest"
)

func TestMain(m *testing.M) {
	beam.Init()
	log.SetupLogging("error", "text")
	m.Run()
}

// jobOn moves to a new folder with some files and a model, whose vector is the mean of the letters' numbers and their count.
func jobOn(t *testing.T, files lmtest.Folder) *job {
	t.Chdir(t.TempDir())
	require.NoError(t, lmtest.Sentences().Write("model"))
	require.NoError(t, files.Write("."))
	return &job{model: "model", input: "*.txt*", output: "out/vectors"}
}

func linesOf(t *testing.T, path string) []string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return slices.Collect(strings.Lines(string(data)))
}

func compressed(t *testing.T, text string) []byte {
	var data bytes.Buffer
	writer := gzip.NewWriter(&data)
	_, err := writer.Write([]byte(text))
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return data.Bytes()
}

func TestEachLineIsInOneOutputOnce(t *testing.T) {
	j := jobOn(t, lmtest.Folder{
		"a.txt":     []byte("\xef\xbb\xbfa\r\nbd\n\nbd\nc\xff\ne"),
		"empty.txt": {},
		"long.txt":  []byte(strings.Repeat("a", longestLine+1) + "\nf\n"),
		"utf16.txt": []byte("\xff\xfeg\x00\r\x00\n\x00h\x00"),
		"z.txt.gz":  compressed(t, "i\n"),
	})
	require.NoError(t, j.check())
	got, err := j.run(t.Context())
	require.NoError(t, err)
	assert.Equal(t, counts{embedded: 8, failed: 3, models: 1}, got)
	assert.ElementsMatch(t, slices.Collect(strings.Lines(`{"id":"a.txt:1","vector":[1,1]}
{"id":"a.txt:2","vector":[3,2]}
{"id":"a.txt:4","vector":[3,2]}
{"id":"a.txt:6","vector":[5,1]}
{"id":"long.txt:2","vector":[6,1]}
{"id":"utf16.txt:1","vector":[7,1]}
{"id":"utf16.txt:2","vector":[8,1]}
{"id":"z.txt.gz:1","vector":[9,1]}
`)), linesOf(t, "out/vectors"))
	assert.ElementsMatch(t, slices.Collect(strings.Lines(`{"id":"a.txt:3","error":"text 1 has no tokens to embed"}
{"id":"a.txt:5","error":"the line is not UTF-8: save the text in that encoding"}
{"id":"long.txt:1","error":"the line is longer than 16 MiB"}
`)), linesOf(t, "out/vectors.failures"))
}

func TestNothingIsLeftOfAnEarlierRun(t *testing.T) {
	j := jobOn(t, lmtest.Folder{"a.txt": {}, "out/vectors": []byte("old\n"), "out/vectors.failures": []byte("old\n")})
	got, err := j.run(t.Context())
	require.NoError(t, err)
	assert.Zero(t, got)
	assert.Empty(t, linesOf(t, "out/vectors"))
	assert.Empty(t, linesOf(t, "out/vectors.failures"))
}

func TestAPatternThatMatchesNothingLeavesTheOutput(t *testing.T) {
	j := jobOn(t, lmtest.Folder{"out/vectors": []byte("old\n")})
	_, err := j.run(t.Context())
	assert.EqualError(t, err, "--input *.txt*: no file matches it")
	assert.Equal(t, []string{"old\n"}, linesOf(t, "out/vectors"))
}

func TestWrongFlagsAreRefused(t *testing.T) {
	here, err := os.Getwd()
	require.NoError(t, err)
	for want, change := range map[string]func(*job){
		"give --model":          func(j *job) { j.model = "" },
		"cannot be negative":    func(j *job) { j.options.BatchSize = -1 },
		"name one file":         func(j *job) { j.failures = "./vectors" },
		"both written and read": func(j *job) { j.output = filepath.Join(here, "a.txt") },
	} {
		j := job{model: "model", input: "*.txt", output: "vectors"}
		change(&j)
		assert.ErrorContains(t, j.check(), want)
	}
}
