package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"runtime/debug"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/cmd/inlay/internal/report"
	"github.com/inlay/inlay/internal/limit"
	"github.com/inlay/inlay/internal/suggest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// A fitting is a configuration that fits.
type fitting struct {
	Version          int     `json:"version"`
	Dimension        string  `json:"dimension,omitempty"`
	Batch            int     `json:"batch,omitempty"`
	Tiles            int     `json:"tiles"`
	MemoryProportion float64 `json:"memory_proportion"`
	MaxTileBytes     int     `json:"max_tile_bytes"`
	Cycles           int64   `json:"cycles"`
	Chips            int     `json:"chips"`
	Milliseconds     float64 `json:"ms"`
	ItemsPerSecond   float64 `json:"items_per_s"`

	profile *inlay.Profile
}

type fitter struct {
	cmd       *cobra.Command
	path      string
	session   sessionFlags
	inputs    inputFlags
	find      string
	dimension string
	most      int

	// These describe the model as the flags give it.
	ports  []inlay.Port
	values inlay.Values
	caches []inlay.Port
	target tile.Target
	// batchAxes is nil unless the dimension is the batch.
	batchAxes []int
}

// mostChips is those of a rack.
const mostChips = 64

func fitCommand() *cobra.Command {
	var f fitter
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "fit MODEL",
		Short: "Find the largest batch, or the fewest chips or tiles, with which a model fits",
		Long: `Find the largest batch, or the fewest chips or tiles, with which a model fits on a
simulated device. Memory proportions of 0.6, 0.3, 0.15 and 0.05 are tried, unless one
is given. The answer fits and its neighbour does not. Each try is shown on standard error.`,
		Example: `  inlay fit resnet.onnx --target ipu2 --float16
  inlay fit bert.onnx --find chips --shape input_ids=1x128`,
		Args: cobra.ExactArgs(1),
		RunE: work(func(cmd *cobra.Command, args []string) error {
			f.cmd, f.path = cmd, args[0]
			found, err := f.fit()
			switch {
			case err != nil:
				return err
			case asJSON:
				return json.NewEncoder(cmd.OutOrStdout()).Encode(found)
			}
			found.print(cmd.OutOrStdout(), f.find)
			return nil
		}),
	}
	f.session.register(cmd, "ipu2")
	f.inputs.registerMadeUp(cmd)
	cmd.Flags().StringVar(&f.find, "find", "batch", "batch, chips or tiles")
	cmd.Flags().StringVar(&f.dimension, "dimension", "", "`NAME` of the size to vary (default the batch)")
	cmd.Flags().IntVar(&f.most, "most", 1<<14, "largest batch, or number of chips or tiles, to try")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	complete(cmd, "find", "batch", "chips", "tiles")
	return cmd
}

func (found *fitting) print(w io.Writer, find string) {
	switch find {
	case "batch":
		fmt.Fprintf(w, "The largest %s that fits is %d", name(found.Dimension), found.Batch)
	case "chips":
		fmt.Fprintf(w, "The fewest chips that it fits on are %d", found.Chips)
	default:
		fmt.Fprintf(w, "The fewest tiles that it fits on are %d", found.Tiles)
	}
	fmt.Fprintf(w, ", with --memory-proportion %v.\n", found.MemoryProportion)
	report.WriteTotals(w, found.profile)
}

func (f *fitter) fit() (*fitting, error) {
	find := map[string]func() (*fitting, error){"batch": f.largestBatch, "chips": f.fewestChips, "tiles": f.fewestTiles}[f.find]
	if find == nil || f.session.target == "host" || f.most < 1 {
		return nil, wrongCallf("fit needs --find batch, chips or tiles, a simulated target, and a --most of at least 1")
	}
	if f.find == "chips" && (len(f.session.placements) > 0 || f.cmd.Flags().Changed("chips")) {
		return nil, wrongCallf("--find chips counts the chips and places the nodes itself, so it cannot take --place or --chips")
	}
	s, folder, err := prepare(f.cmd, f.path, &f.session, &f.inputs)
	if err != nil {
		return nil, err
	}
	f.ports, f.target = s.Inputs(), s.Target()
	f.values, f.caches, err = f.inputs.read(f.cmd, s, folder, true)
	s.Close()
	if err != nil {
		return nil, err
	}
	return find()
}

func (f *fitter) largestBatch() (*fitting, error) {
	if err := f.chooseDimension(); err != nil {
		return nil, err
	}
	// A batch that does not fill every micro-batch and replica takes as much memory as one that does.
	unit := 1
	if f.batchAxes != nil {
		unit = f.session.pieces()
	}
	if f.most < unit {
		return nil, wrongCallf("--most %d is less than a row for each of the %d pieces of a batch", f.most, unit)
	}
	q := f.newQuest(name(f.dimension), unit, func(size int, proportion float64) (*inlay.Profile, error) {
		resized, err := f.resize(size)
		if err != nil {
			return nil, err
		}
		return f.profile(resized, proportion)
	})
	most := f.most / unit
	found, size, err := q.search(1, 1, most)
	switch {
	case err != nil:
		return nil, err
	case found == nil:
		return nil, errors.Errorf("the model does not fit even with a %s of %d; see inlay profile, or try --find chips", f.dimension, unit)
	case size == most:
		note(f.cmd, "the search stopped at --most %d", f.most)
	}
	found.Dimension, found.Batch = f.dimension, size*unit
	return found, nil
}

func (f *fitter) fewestTiles() (*fitting, error) {
	q := f.newQuest("tiles", 1, func(tiles int, proportion float64) (*inlay.Profile, error) {
		return f.profile(f.values, proportion, inlay.WithTiles(tiles))
	})
	found, _, err := q.search(min(f.target.Tiles, f.most), f.most, 1)
	if err == nil && found == nil {
		return nil, errors.Errorf("the model does not fit on %d tiles; see inlay profile", f.most)
	}
	if real, _ := tile.TargetNamed(f.target.Name); err == nil && found.Tiles > real.Tiles {
		note(f.cmd, "no such chip exists: a real %s has %d tiles; try --find chips", real.Name, real.Tiles)
	}
	return found, err
}

func (f *fitter) fewestChips() (*fitting, error) {
	most, why := min(f.most, mostChips, 4*mostChips/f.session.replicas), ""
	if stages := f.session.microBatches; stages > 1 && stages < most {
		most, why = stages, ", and a longer pipeline needs more --micro-batches"
	}
	q := f.newQuest("chips", 1, func(chips int, proportion float64) (*inlay.Profile, error) {
		return f.profile(f.values, proportion, inlay.WithChips(chips), inlay.WithoutPasses("place"))
	})
	found, _, err := q.search(1, most, 1)
	if err == nil && found == nil {
		return nil, errors.Errorf("the model does not fit on %d chips%s; see inlay profile --chips %d --disable place", most, why, most)
	}
	return found, err
}

func (f *fitter) newQuest(noun string, unit int, profile func(size int, proportion float64) (*inlay.Profile, error)) *quest {
	q := &quest{proportions: limit.MemoryProportions[:]}
	if f.cmd.Flags().Changed("memory-proportion") {
		q.proportions = []float64{f.session.memoryProportion}
	}
	log := f.cmd.ErrOrStderr()
	q.profile = func(size int, proportion float64) (*inlay.Profile, error) {
		fmt.Fprintf(log, "trying %s %d with memory proportion %v: ", noun, size*unit, proportion)
		p, err := profile(size*unit, proportion)
		if err != nil {
			fmt.Fprintln(log, "failed")
		}
		return p, err
	}
	q.tried = func(p *inlay.Profile, best int) {
		verdict := map[bool]string{true: "fits", false: "does not fit"}[p.Fits]
		fmt.Fprintf(log, "%s, with %s on the fullest tile", verdict, humanize.IBytes(uint64(p.MaxTileBytes)))
		if best > 0 {
			fmt.Fprintf(log, "; best so far %d", best*unit)
		}
		fmt.Fprintln(log)
	}
	return q
}

func (f *fitter) profile(values inlay.Values, proportion float64, options ...inlay.Option) (*inlay.Profile, error) {
	// A program for a simulated device is large, and the last is of no more use.
	debug.FreeOSMemory()
	options = append(options, inlay.WithMemoryProportion(proportion), inlay.WithWarnings(nil))
	w, err := f.session.openWorkload(f.cmd, f.path, values, f.caches, options...)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	return w.profile(limit.WithoutAdvice(f.cmd.Context()))
}

// chooseDimension takes the batch, unless a flag names another size or the model fixes it. It then takes the first named size that starts an input.
func (f *fitter) chooseDimension() error {
	given := findBatch(f.ports, f.values)
	if given.rows > 0 && given.fixed == 0 && (f.dimension == "" || slices.Contains(given.names, f.dimension)) {
		f.dimension, f.batchAxes = cmp.Or(f.dimension, cmp.Or(given.names...), "batch"), given.axes
		return nil
	}
	var symbols []string
	for _, p := range f.ports {
		for axis, d := range p.Type.Shape {
			symbol, named := d.Symbol()
			if named && !slices.Contains(symbols, symbol) {
				symbols = append(symbols, symbol)
			}
			if named && axis == 0 && f.dimension == "" {
				f.dimension = symbol
			}
		}
	}
	switch {
	case slices.Contains(symbols, f.dimension):
		return nil
	case f.dimension != "":
		return errors.Errorf("the model has no size named %q%s", f.dimension, suggest.Among(f.dimension, symbols))
	case symbols == nil:
		return errors.New("the model has no batch to vary; try --find chips")
	}
	return errors.Errorf("the model has no batch to vary; try --find chips, or --dimension with one of %q", symbols)
}

// resize makes up anew the inputs that have the dimension.
func (f *fitter) resize(size int) (inlay.Values, error) {
	resized := maps.Clone(f.values)
	for k, p := range f.ports {
		t, ok := f.values[p.Name].(*tensor.Tensor)
		if !ok {
			continue
		}
		shape := slices.Clone(t.Shape())
		for axis, d := range p.Type.Shape {
			if symbol, _ := d.Symbol(); symbol == f.dimension && axis < len(shape) {
				shape[axis] = size
			}
		}
		if f.batchAxes != nil && f.batchAxes[k] >= 0 {
			shape[f.batchAxes[k]] = size
		}
		if slices.Equal(shape, t.Shape()) {
			continue
		}
		var err error
		if resized[p.Name], err = seeded(uint64(k), p, shape); err != nil {
			return nil, err
		}
	}
	return resized, nil
}
