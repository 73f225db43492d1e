package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/train"
)

// How often progress is shown on a terminal, where it overwrites itself, and in a log.
const (
	terminalInterval = 200 * time.Millisecond
	logInterval      = 10 * time.Second
)

// A trainingLog prints a line for each epoch, or in JSON for each step. Progress goes to standard error.
type trainingLog struct {
	cmd                             *cobra.Command
	asJSON, hasAccuracy, isTerminal bool
	// These are sums over the epoch so far. A batch whose labels are all ignored has no loss, and is not counted.
	losses                  float64
	steps, counted, skipped int
	epochStart, shown       time.Time
}

func newTrainingLog(cmd *cobra.Command, asJSON bool, loss train.Loss) *trainingLog {
	file, isFile := cmd.ErrOrStderr().(*os.File)
	return &trainingLog{
		cmd: cmd, asJSON: asJSON, hasAccuracy: loss == train.CrossEntropy, isTerminal: isFile && term.IsTerminal(int(file.Fd())),
		epochStart: time.Now(), shown: time.Now(),
	}
}

func (l *trainingLog) add(r train.Report) error {
	if l.asJSON {
		return l.printJSON(r)
	}
	l.steps++
	if !math.IsNaN(r.Loss) {
		l.losses += r.Loss
		l.counted++
	}
	if r.Skipped {
		l.skipped++
	}
	if !r.EndsEpoch {
		l.showProgress(r)
		return nil
	}
	line := fmt.Sprintf("epoch %d, step %d of %d: loss %.4g", r.Epoch, r.Step, r.LastStep, l.losses/float64(l.counted))
	if r.Validation != nil {
		line += fmt.Sprintf(", validation loss %.4g", r.Validation.Loss)
	}
	if r.Validation != nil && l.hasAccuracy {
		line += fmt.Sprintf(", accuracy %.2f%%", 100*r.Validation.Accuracy)
	}
	if l.skipped > 0 {
		line += fmt.Sprintf(", %d of %d steps skipped", l.skipped, l.steps)
	}
	l.clear()
	_, err := fmt.Fprintf(l.cmd.OutOrStdout(), "%s (%.1f s)\n", line, time.Since(l.epochStart).Seconds())
	l.losses, l.steps, l.counted, l.skipped = 0, 0, 0, 0
	l.epochStart, l.shown = time.Now(), time.Now()
	return err
}

func (l *trainingLog) showProgress(r train.Report) {
	interval, end := logInterval, "\n"
	if l.isTerminal {
		interval, end = terminalInterval, ""
	}
	if time.Since(l.shown) < interval {
		return
	}
	l.shown = time.Now()
	left := time.Since(l.epochStart) / time.Duration(l.steps) * time.Duration(r.LastStep-r.Step)
	l.clear()
	l.cmd.PrintErrf("step %d of %d: loss %.4g, %v left%s", r.Step, r.LastStep, l.losses/float64(l.counted), left.Round(time.Second), end)
}

// clear takes the progress off a terminal.
func (l *trainingLog) clear() {
	if l.isTerminal && !l.asJSON {
		l.cmd.PrintErr("\r\x1b[K")
	}
}

func (l *trainingLog) printJSON(r train.Report) error {
	line := struct {
		Step           int      `json:"step"`
		Loss           *float64 `json:"loss"`
		Milliseconds   float64  `json:"ms"`
		Epoch          int      `json:"epoch"`
		Rate           float64  `json:"lr"`
		Skipped        bool     `json:"skipped,omitempty"`
		ValidationLoss *float64 `json:"validation_loss,omitempty"`
		Accuracy       *float64 `json:"validation_accuracy,omitempty"`
	}{Step: r.Step, Loss: ifFinite(r.Loss), Milliseconds: float64(r.Time) / float64(time.Millisecond), Epoch: r.Epoch, Rate: r.Rate, Skipped: r.Skipped}
	if r.Validation != nil {
		line.ValidationLoss = ifFinite(r.Validation.Loss)
	}
	if r.Validation != nil && l.hasAccuracy {
		line.Accuracy = &r.Validation.Accuracy
	}
	return json.NewEncoder(l.cmd.OutOrStdout()).Encode(line)
}

// ifFinite returns nil for a number that JSON cannot hold.
func ifFinite(x float64) *float64 {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return nil
	}
	return &x
}

func (f *trainFlags) listWeights(cmd *cobra.Command, model string) error {
	weights, err := train.ListWeights(cmd.Context(), model, f.options)
	if err != nil {
		return err
	}
	if f.asJSON {
		for _, w := range weights {
			if err := json.NewEncoder(cmd.OutOrStdout()).Encode(w); err != nil {
				return err
			}
		}
		return nil
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "trained\ttensor\tshape\trole\tread by")
	tensors, elements := 0, int64(0)
	for _, w := range weights {
		trained, readers := "no", ""
		if w.Trained {
			trained, tensors, elements = "yes", tensors+1, elements+int64(intmath.Product(w.Shape))
		}
		if len(w.Nodes) > 0 {
			readers = w.Nodes[0]
		}
		if len(w.Nodes) > 1 {
			readers += fmt.Sprintf(" and %d more", len(w.Nodes)-1)
		}
		if w.Alias != "" {
			w.Name += " (" + w.Alias + ")"
		}
		fmt.Fprintf(table, "%s\t%s\t%v\t%s\t%s\n", trained, name(w.Name), w.Shape, w.Role, name(readers))
	}
	fmt.Fprintf(table, "%d of %d tensors are trained, with %s elements\n", tensors, len(weights), humanize.Comma(elements))
	return table.Flush()
}

func (f *trainFlags) profileStep(cmd *cobra.Command, s *train.Session, model string, data train.Data) error {
	first, err := firstBatch(s.Inputs(), data, f.plan.Batch)
	if err != nil {
		return err
	}
	p, err := warmProfile(cmd, func(ctx context.Context) (*inlay.Profile, error) { return s.Profile(ctx, first.Inputs, first.Labels) })
	if err != nil {
		return err
	}
	shown := profileFlags{asJSON: f.asJSON, html: f.html, top: topOperators}
	return shown.present(cmd.OutOrStdout(), model, p)
}
