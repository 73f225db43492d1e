package main

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/generate"
	"github.com/inlay/inlay/internal/lmtest"
)

func TestTheSpeedOfAPromptLeavesOutWhatWasCached(t *testing.T) {
	summary := newGenerationSummary(&generate.Result{PromptTokens: 100, CachedTokens: 90, PromptTime: time.Second})
	assert.Equal(t, 100, summary.PromptTokens)
	assert.Equal(t, 10.0, summary.PromptRate)
}

func TestControlCharactersAreEscaped(t *testing.T) {
	assert.Equal(t, `\x1b[2J\u009b\r`+"\té\n", escapeControls("\x1b[2J\u009b\r\té\n"))
}

// An interrupter cancels a command as soon as it prints.
type interrupter struct {
	printed strings.Builder
	cancel  context.CancelFunc
}

func (i *interrupter) Write(data []byte) (int, error) {
	i.cancel()
	return i.printed.Write(data)
}

func TestAnInterruptedAnswerEndsItsLine(t *testing.T) {
	folder := t.TempDir()
	require.NoError(t, lmtest.Alphabet().Write(folder))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	terminal := &interrupter{cancel: cancel}
	assert.Equal(t, exitFailure, execute(ctx, []string{"generate", folder, "--raw", "--prompt", "a"}, terminal, terminal))
	assert.Equal(t, "b\ninlay: interrupted\n", terminal.printed.String())
}

func TestAConversationOutlastsALineThatIsNotUTF8(t *testing.T) {
	folder := t.TempDir()
	require.NoError(t, lmtest.Alphabet().Write(folder))
	model, err := generate.Open(folder)
	require.NoError(t, err)
	defer model.Close()
	var terminal strings.Builder
	job := generateJob{cmd: generateCommand(), stream: model.NewStream()}
	job.cmd.SetContext(t.Context())
	job.cmd.SetIn(strings.NewReader("caf\xc3\nw\n"))
	job.cmd.SetOut(&terminal)
	job.cmd.SetErr(&terminal)
	require.NoError(t, job.converse())
	assert.Regexp(t, "not UTF-8.*\n> xyz\n", terminal.String())
}
