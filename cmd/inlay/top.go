package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/cmd/inlay/internal/datafile"
	"github.com/inlay/inlay/tensor"
)

// topFlags list the highest scores of a classifier.
type topFlags struct {
	count  uint
	file   string
	labels []string
}

func (f *topFlags) register(cmd *cobra.Command) {
	cmd.Flags().UintVar(&f.count, "top", 0, "list the `K` highest scores along each output's last axis (5 with --labels)")
	cmd.Flags().StringVar(&f.file, "labels", "", "`FILE` with the name of each class on a line of its own")
}

func (f *topFlags) load(cmd *cobra.Command) error {
	if f.file == "" {
		return nil
	}
	if !cmd.Flags().Changed("top") {
		f.count = 5
	}
	data, err := os.ReadFile(f.file)
	if err != nil {
		return err
	}
	text, err := datafile.DecodeText(data)
	for line := range strings.Lines(text) {
		if label := strings.TrimSpace(line); label != "" {
			f.labels = append(f.labels, label)
		}
	}
	return errors.WithMessage(err, f.file)
}

// mostRows keeps the scores of a long sequence from filling the screen.
const mostRows = 16

// print takes the outputs of floats, and with labels only those with as many classes.
func (f *topFlags) print(w io.Writer, ports []inlay.Port, outputs inlay.Values) error {
	if f.count == 0 {
		return nil
	}
	var classCounts []int
	for _, p := range ports {
		t, ok := outputs[p.Name].(*tensor.Tensor)
		if !ok || !t.DType().IsFloat() || len(t.Shape()) == 0 || t.Len() == 0 {
			continue
		}
		classes := t.Shape()[len(t.Shape())-1]
		classCounts = append(classCounts, classes)
		if f.file != "" && classes != len(f.labels) {
			continue
		}
		for row, scores := range slices.Collect(slices.Chunk(t.Float64s(), classes)) {
			if row == mostRows {
				fmt.Fprintf(w, "and %d more rows\n", t.Len()/classes-row)
				break
			}
			fmt.Fprintf(w, "%s, row %d:\n", name(p.Name), row)
			f.printRow(w, scores)
		}
	}
	if f.file != "" && !slices.Contains(classCounts, len(f.labels)) {
		return errors.Errorf("%s has %d labels, but the outputs have %v classes", f.file, len(f.labels), classCounts)
	}
	return nil
}

func (f *topFlags) printRow(w io.Writer, scores []float64) {
	order := make([]int, len(scores))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	for _, class := range order[:min(f.count, uint(len(order)))] {
		line := fmt.Sprintf("  %-12.6g %d", scores[class], class)
		if f.labels != nil {
			line += " " + name(f.labels[class])
		}
		fmt.Fprintln(w, line)
	}
}
