package main

import (
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/cmd/inlay/internal/score"
	"github.com/inlay/inlay/tensor"
)

// topFlags list the highest scores of a classifier.
type topFlags struct {
	count  uint
	isSet  bool
	file   string
	labels *score.Labels
}

func (f *topFlags) register(cmd *cobra.Command) {
	cmd.Flags().UintVar(&f.count, "top", 0, "list the `K` highest scores along each output's last axis (with --labels 5, or 1 for a folder)")
	cmd.Flags().StringVar(&f.file, "labels", "", "`FILE` with the name of each class on a line of its own")
}

func (f *topFlags) load(cmd *cobra.Command) (err error) {
	f.isSet = cmd.Flags().Changed("top")
	if f.file != "" {
		f.labels, err = score.ReadLabels(f.file, func(text string) { note(cmd, "%s", text) })
	}
	return err
}

// or returns how many scores to list, given the number that --labels alone stands for.
func (f *topFlags) or(withLabels int) int {
	if f.labels != nil && !f.isSet {
		return withLabels
	}
	return int(min(f.count, math.MaxInt32))
}

// mostRows keeps the scores of a long sequence from filling the screen.
const mostRows = 16

// print takes the outputs of floats, and with labels only those with as many classes.
func (f *topFlags) print(w io.Writer, ports []inlay.Port, outputs inlay.Values) error {
	count := f.or(5)
	if count == 0 {
		return nil
	}
	var classCounts []int
	labelled := false
	for _, p := range ports {
		t, ok := outputs[p.Name].(*tensor.Tensor)
		if !ok || !t.DType().IsFloat() || len(t.Shape()) == 0 || t.Len() == 0 {
			continue
		}
		classes := t.Shape()[len(t.Shape())-1]
		classCounts = append(classCounts, classes)
		labels := f.labels.For(classes)
		if f.labels != nil && labels == nil {
			continue
		}
		labelled = true
		for row, scores := range slices.Collect(slices.Chunk(t.Float64s(), classes)) {
			if row == mostRows {
				fmt.Fprintf(w, "and %d more rows\n", t.Len()/classes-row)
				break
			}
			fmt.Fprintf(w, "%s, row %d:\n", name(p.Name), row)
			printHighest(w, scores, count, labels)
		}
	}
	if f.labels != nil && !labelled {
		return f.labels.Mismatch(classCounts)
	}
	return nil
}

func printHighest(w io.Writer, scores []float64, count int, labels []string) {
	for _, class := range score.Highest(scores, count) {
		line := fmt.Sprintf("  %-12.6g %d", scores[class], class)
		if labels != nil {
			line += " " + name(labels[class])
		}
		fmt.Fprintln(w, line)
	}
}
