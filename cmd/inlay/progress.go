package main

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
)

const unknownLength = -1

// A progress is a bar on a terminal, which appears only once the work has proved long.
type progress struct {
	done atomic.Int64
	stop func()
}

func newProgress(cmd *cobra.Command, description string, length int, options ...progressbar.Option) *progress {
	p := &progress{stop: func() {}}
	terminal := cmd.ErrOrStderr()
	if !isTerminal(terminal) {
		return p
	}
	options = append(options, progressbar.OptionSetWriter(terminal), progressbar.OptionSetDescription(description),
		progressbar.OptionSetSpinnerChangeInterval(0))
	bar := progressbar.NewOptions(length, options...)
	stopped := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() { p.draw(bar, stopped) })
	p.stop = sync.OnceFunc(func() {
		close(stopped)
		drawing.Wait()
	})
	return p
}

// newCounter is a progress that shows how many things are done.
func newCounter(cmd *cobra.Command, things string, length int) *progress {
	return newProgress(cmd, things, length, progressbar.OptionShowCount())
}

func (p *progress) advance() { p.done.Add(1) }

// draw ignores the bar's errors, since the work does not depend on it.
func (p *progress) draw(bar *progressbar.ProgressBar, stopped <-chan struct{}) {
	ticker := time.NewTicker(400 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case <-stopped:
			_ = bar.Clear()
			return
		case <-ticker.C:
			_ = bar.Set64(p.done.Load())
		}
	}
}
