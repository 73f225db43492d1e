package main

import (
	"bufio"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/lmtest"
)

func TestEmbedAnswersALineBeforeTheNextComes(t *testing.T) {
	folder := t.TempDir()
	require.NoError(t, lmtest.Sentences().Write(folder))
	stdin, questions := io.Pipe()
	answers, stdout := io.Pipe()
	cmd := embedCommand()
	cmd.SetArgs([]string{folder})
	cmd.SetIn(stdin)
	cmd.SetOut(stdout)
	go func() { stdout.CloseWithError(cmd.ExecuteContext(t.Context())) }()

	lines := bufio.NewScanner(answers)
	// The first is shorter than a byte order mark.
	for _, line := range []struct{ text, want string }{{"a\n", "1\t1"}, {"bd\n", "3\t2"}} {
		_, err := io.WriteString(questions, line.text)
		require.NoError(t, err)
		require.True(t, lines.Scan())
		require.Equal(t, line.want, lines.Text())
	}
	require.NoError(t, questions.Close())
	require.False(t, lines.Scan())
	require.NoError(t, lines.Err())
}
