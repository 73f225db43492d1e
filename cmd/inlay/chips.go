package main

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/batch"
	"github.com/inlay/inlay/internal/intmath"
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
	rows := 0
	for i, axis := range batchAxes(ports) {
		t, _ := values[ports[i].Name].(*tensor.Tensor)
		if f.pieces() == 1 || axis < 0 || t == nil || len(t.Shape()) <= axis || t.DType() == tensor.String {
			continue
		}
		size := t.Shape()[axis]
		if fixed, isFixed := ports[i].Type.Shape[axis].Int(); isFixed && size != fixed || !isFixed && size >= f.pieces() {
			continue
		}
		var err error
		if values[ports[i].Name], err = repeated(t, axis, f.pieces()); err != nil {
			return &inlay.InputError{Input: ports[i].Name, Err: err}
		}
		rows = size
	}
	if rows > 0 {
		note(cmd, "a batch of %d is taken to be one of %d pieces, so a run has %d items", rows, f.pieces(), rows*f.pieces())
	}
	return nil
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
	var data []byte
	for rows := range slices.Chunk(t.Bytes(), max(intmath.Product(t.Shape()[axis:])*t.DType().Size(), 1)) {
		data = append(data, bytes.Repeat(rows, times)...)
	}
	return tensor.FromBytes(t.DType(), data, shape...)
}
