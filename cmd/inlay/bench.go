package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
)

// timing is one line of bench's output.
type timing struct {
	Version  int     `json:"version"`
	Inputs   string  `json:"inputs,omitempty"`
	Runs     int     `json:"runs"`
	StartMS  float64 `json:"start_ms"`
	MinMS    float64 `json:"min_ms"`
	MedianMS float64 `json:"median_ms"`
}

func benchCommand() *cobra.Command {
	var session sessionFlags
	var inputs inputFlags
	var runs int
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "bench MODEL",
		Short: "Time a model",
		Long: `Time a model, with a line for each --inputs, all in one session. "start" is the
first run, which compiles for the shapes; on the first line it includes opening
the model. Inputs that are not given are made up.`,
		Example: `  inlay bench resnet.onnx --shape image=8x3x224x224 --threads 2
  inlay bench decoder.onnx --past 2048
  inlay bench bert.onnx --inputs long --inputs short --json`,
		Args: cobra.ExactArgs(1),
		RunE: work(func(cmd *cobra.Command, args []string) error {
			if runs < 1 {
				return wrongCallf("--runs must be at least 1, not %d", runs)
			}
			began := time.Now()
			s, err := session.openModel(cmd, args[0])
			if err != nil {
				return err
			}
			defer s.Close()
			opening := time.Since(began)
			if len(inputs.folders) == 0 {
				inputs.folders = []string{""}
			}
			for _, folder := range inputs.folders {
				w, err := s.workload(cmd, &inputs, folder)
				if err != nil {
					return err
				}
				defer w.Close()
				t, err := measure(cmd, w, runs)
				if err != nil {
					return err
				}
				t.Inputs, t.StartMS, opening = folder, t.StartMS+milliseconds(opening), 0
				if err := t.print(cmd, asJSON); err != nil {
					return err
				}
			}
			return nil
		}),
	}
	session.register(cmd, "host")
	inputs.registerMadeUp(cmd)
	cmd.Flags().IntVar(&runs, "runs", 20, "number of timed runs after the first")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON lines")
	return cmd
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func measure(cmd *cobra.Command, w *workload, runs int) (timing, error) {
	bar := newProgress(cmd, "timing", runs+1)
	defer bar.stop()
	var times []float64
	for len(times) <= runs {
		began := time.Now()
		if _, err := w.run(cmd.Context()); err != nil {
			return timing{}, err
		}
		times = append(times, milliseconds(time.Since(began)))
		if err := w.rewind(cmd.Context()); err != nil {
			return timing{}, err
		}
		bar.advance()
	}
	warm := times[1:]
	slices.Sort(warm)
	return timing{Version: 1, Runs: runs, StartMS: times[0], MinMS: warm[0], MedianMS: (warm[(runs-1)/2] + warm[runs/2]) / 2}, nil
}

func (t timing) print(cmd *cobra.Command, asJSON bool) error {
	if asJSON {
		return json.NewEncoder(cmd.OutOrStdout()).Encode(t)
	}
	line := fmt.Sprintf("start %.3f ms, min %.3f ms, median %.3f ms over %d runs", t.StartMS, t.MinMS, t.MedianMS, t.Runs)
	if t.Inputs != "" {
		line = name(t.Inputs) + ": " + line
	}
	_, err := fmt.Fprintln(cmd.OutOrStdout(), line)
	return err
}
