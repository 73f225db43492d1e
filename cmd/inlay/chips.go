package main

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/batch"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// chipFlags are the flags that spread a model over several chips.
type chipFlags struct {
	chips, replicas, microBatches int
	placements                    []string
}

func (f *chipFlags) registerChips(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.IntVar(&f.chips, "chips", 1, "number of simulated chips to shard the model over; without --target, implies ipu2")
	flags.IntVar(&f.microBatches, "micro-batches", 1, "number of pieces of the batch that go through the chips as a pipeline")
	flags.IntVar(&f.replicas, "replicas", 1, "number of sets of chips that share the batch")
	flags.StringArrayVar(&f.placements, "place", nil, "`PATTERN=CHIP`: put the nodes of that name, in which * is any text, on a chip (default as the file says, or automatic)")
}

func (f *chipFlags) needsDevice() bool { return max(f.chips, f.replicas, f.microBatches) > 1 }

// pieces is how many a batch is cut into.
func (f *chipFlags) pieces() int { return f.replicas * f.microBatches }

func (f *chipFlags) chipOptions() ([]inlay.Option, error) {
	options := []inlay.Option{inlay.WithChips(f.chips), inlay.WithReplicas(f.replicas), inlay.WithMicroBatches(f.microBatches)}
	for _, argument := range f.placements {
		equals := strings.LastIndex(argument, "=")
		chip, err := strconv.Atoi(argument[equals+1:])
		if equals < 0 || err != nil {
			return nil, wrongCallf("--place must be PATTERN=CHIP, such as '/layer3/*=1', not %q", argument)
		}
		options = append(options, inlay.WithPlacement(argument[:equals], chip))
	}
	return options, nil
}

// fillPieces repeats a batch that would leave micro-batches or replicas with nothing to do, for a command that measures.
func (f *chipFlags) fillPieces(cmd *cobra.Command, ports []inlay.Port, values inlay.Values) error {
	given := findBatch(ports, values)
	isOnePiece := given.rows == given.fixed || given.fixed == 0 && given.rows < f.pieces()
	if f.pieces() == 1 || given.rows == 0 || !isOnePiece {
		return nil
	}
	for i, axis := range given.axes {
		if axis < 0 {
			continue
		}
		var err error
		if values[ports[i].Name], err = repeated(values[ports[i].Name].(*tensor.Tensor), axis, f.pieces()); err != nil {
			return &inlay.InputError{Input: ports[i].Name, Err: err}
		}
	}
	note(cmd, "a batch of %d is taken to be one of %d pieces, so a run has %d items", given.rows, f.pieces(), given.rows*f.pieces())
	return nil
}

// A givenBatch is the batch of some inputs. It has no rows if none of them has one.
type givenBatch struct {
	// fixed is the size that the model fixes, or 0.
	rows, fixed int
	// axes says along which each input has those rows, or -1. names is what the inputs call them.
	axes  []int
	names []string
}

func findBatch(ports []inlay.Port, values inlay.Values) givenBatch {
	var g ir.Graph
	given := make([]*ir.Info, len(ports))
	for i, p := range ports {
		g.Inputs, given[i] = append(g.Inputs, &ir.Value{Info: p.Type}), &ir.Info{}
		if t, ok := values[p.Name].(*tensor.Tensor); ok {
			given[i] = ir.InfoOf(t)
		}
	}
	b, rows := givenBatch{axes: batchAxes(ports)}, batch.Items(&g, given)
	for i, axis := range b.axes {
		if axis < 0 || axis >= given[i].Rank() || !given[i].Shape[axis].Is(rows) {
			b.axes[i] = -1
			continue
		}
		b.rows = rows
		if !ports[i].Type.Ranked {
			continue
		}
		if fixed, isFixed := ports[i].Type.Shape[axis].Int(); isFixed {
			b.fixed = fixed
		} else if name, isNamed := ports[i].Type.Shape[axis].Symbol(); isNamed {
			b.names = append(b.names, name)
		}
	}
	return b
}

// batchAxes says along which axis each input has the batch, or -1.
func batchAxes(ports []inlay.Port) []int {
	declared := make([]*ir.Info, len(ports))
	for i, p := range ports {
		declared[i] = p.Type
	}
	return batch.Axes(declared)
}

func repeated(t *tensor.Tensor, axis, times int) (*tensor.Tensor, error) {
	shape := slices.Clone(t.Shape())
	shape[axis] *= times
	if err := checkMadeUp(shape); err != nil {
		return nil, err
	}
	rows := make([]int, shape[axis])
	for i := range rows {
		rows[i] = i % t.Shape()[axis]
	}
	return batch.Take(t, axis, rows), nil
}
