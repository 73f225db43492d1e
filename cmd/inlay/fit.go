package main

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/cmd/inlay/internal/report"
	"github.com/inlay/inlay/internal/suggest"
	"github.com/inlay/inlay/tensor"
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

	profile *inlay.Profile
}

type fitter struct {
	cmd         *cobra.Command
	path        string
	session     sessionFlags
	inputs      inputFlags
	caches      []inlay.Port
	proportions []float64
	dimension   string
	most        int
	bar         *progress
}

func fitCommand() *cobra.Command {
	var f fitter
	var find string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "fit MODEL",
		Short: "Find the largest batch, or the fewest tiles, with which a model fits",
		Long: `Find the largest batch, or the fewest tiles, with which a model fits on a simulated
device. Each size is tried with lower and lower memory proportions, unless one is
given. The search bisects, so the answer fits and its neighbour does not.`,
		Example: `  inlay fit resnet.onnx --target ipu2
  inlay fit bert.onnx --find tiles --shape input_ids=1x128`,
		Args: cobra.ExactArgs(1),
		RunE: work(func(cmd *cobra.Command, args []string) error {
			search := map[string]func() (*fitting, error){"batch": f.largestBatch, "tiles": f.fewestTiles}[find]
			if search == nil || f.session.target == "host" || f.most < 1 {
				return wrongCallf("fit needs --find batch or tiles, a simulated target, and a --most of at least 1")
			}
			f.cmd, f.path, f.proportions = cmd, args[0], []float64{f.session.memoryProportion}
			if !cmd.Flags().Changed("memory-proportion") {
				f.proportions = append(f.proportions, 0.3, 0.15, 0.05)
			}
			f.bar = newProgress(cmd, "searching", unknownLength)
			found, err := search()
			f.bar.stop()
			if err != nil {
				return err
			}
			return found.print(cmd, asJSON)
		}),
	}
	f.session.register(cmd, "ipu2")
	f.inputs.registerMadeUp(cmd)
	cmd.Flags().StringVar(&find, "find", "batch", "batch or tiles")
	cmd.Flags().StringVar(&f.dimension, "dimension", "", "`NAME` of the size to vary (default the first input's first)")
	cmd.Flags().IntVar(&f.most, "most", 1<<14, "largest batch or number of tiles to try")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	complete(cmd, "find", "batch", "tiles")
	return cmd
}

func (found *fitting) print(cmd *cobra.Command, asJSON bool) error {
	w := cmd.OutOrStdout()
	if asJSON {
		return json.NewEncoder(w).Encode(found)
	}
	if found.Batch > 0 {
		fmt.Fprintf(w, "The largest %s that fits is %d", name(found.Dimension), found.Batch)
	} else {
		fmt.Fprintf(w, "The fewest tiles that it fits on are %d", found.Tiles)
	}
	fmt.Fprintf(w, ", with --memory-proportion %v.\n", found.MemoryProportion)
	report.WriteTotals(w, found.profile)
	return nil
}

// sample returns the model's inputs with a value for each, and the target's number of tiles.
func (f *fitter) sample() (ports []inlay.Port, values inlay.Values, tiles int, err error) {
	s, folder, err := prepare(f.cmd, f.path, &f.session, &f.inputs)
	if err != nil {
		return nil, nil, 0, err
	}
	defer s.Close()
	values, f.caches, err = f.inputs.read(f.cmd, s, folder, true)
	return s.Inputs(), values, s.Target().Tiles, err
}

// try returns nil if nothing fits.
func (f *fitter) try(values inlay.Values, tiles int) (*fitting, error) {
	for _, proportion := range f.proportions {
		w, err := f.session.openWorkload(f.cmd, f.path, values, f.caches, inlay.WithTiles(tiles), inlay.WithMemoryProportion(proportion))
		if err != nil {
			return nil, err
		}
		p, err := w.profile(f.cmd.Context())
		w.Close()
		f.bar.advance()
		switch {
		case err != nil:
			return nil, err
		case p.Fits:
			return &fitting{Version: 1, Tiles: tiles, MemoryProportion: proportion, MaxTileBytes: p.MaxTileBytes, Cycles: p.Cycles, profile: p}, nil
		case residentBytes(p) > p.Tiles*p.TileBytes:
			return nil, nil
		}
	}
	return nil, nil
}

// residentBytes is what no plan can do without.
func residentBytes(p *inlay.Profile) int {
	total := 0
	for _, m := range p.Memory {
		total += m.Weights + m.State
	}
	return total
}

// bisect narrows down between a size that fits, as best, and one that does not.
func bisect(best *fitting, good, bad int, try func(size int) (*fitting, error)) (*fitting, error) {
	for max(good-bad, bad-good) > 1 {
		middle := (good + bad) / 2
		found, err := try(middle)
		switch {
		case err != nil:
			return nil, err
		case found != nil:
			best, good = found, middle
		default:
			bad = middle
		}
	}
	return best, nil
}

func (f *fitter) fewestTiles() (*fitting, error) {
	_, values, tiles, err := f.sample()
	if err != nil {
		return nil, err
	}
	try := func(tiles int) (*fitting, error) { return f.try(values, tiles) }
	for bad := 0; bad < f.most; bad, tiles = tiles, 2*tiles {
		tiles = min(tiles, f.most)
		if found, err := try(tiles); err != nil {
			return nil, err
		} else if found != nil {
			return bisect(found, tiles, bad, try)
		}
	}
	return nil, errors.Errorf("the model does not fit on %d tiles; see inlay profile", f.most)
}

func (f *fitter) largestBatch() (*fitting, error) {
	ports, values, tiles, err := f.sample()
	if err == nil {
		err = f.chooseDimension(ports)
	}
	if err != nil {
		return nil, err
	}
	try := func(batch int) (*fitting, error) {
		resized, err := f.resize(ports, values, batch)
		if err != nil {
			return nil, err
		}
		found, err := f.try(resized, tiles)
		if found != nil {
			found.Dimension, found.Batch = f.dimension, batch
		}
		return found, err
	}
	var best *fitting
	for batch := 1; best == nil || best.Batch < f.most; batch = min(2*batch, f.most) {
		found, err := try(batch)
		switch {
		case err != nil:
			return nil, err
		case found == nil && best == nil:
			return nil, errors.Errorf("the model does not fit even with a %s of 1; see inlay profile, or try --find tiles", f.dimension)
		case found == nil:
			return bisect(best, best.Batch, batch, try)
		}
		best = found
	}
	note(f.cmd, "the search stopped at --most %d", f.most)
	return best, nil
}

func (f *fitter) chooseDimension(ports []inlay.Port) error {
	var symbols []string
	for _, p := range ports {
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
	case f.dimension == "":
		return errors.Errorf("no input's first size has a name, so there is no batch to vary; try --find tiles, or --dimension with one of %q", symbols)
	}
	return errors.Errorf("the model has no size named %q%s", f.dimension, suggest.Among(f.dimension, symbols))
}

// resize makes up anew the inputs that have the dimension.
func (f *fitter) resize(ports []inlay.Port, values inlay.Values, batch int) (inlay.Values, error) {
	resized := inlay.Values{}
	for k, p := range ports {
		resized[p.Name] = values[p.Name]
		t, ok := values[p.Name].(*tensor.Tensor)
		if !ok || len(t.Shape()) != p.Type.Rank() {
			continue
		}
		shape := slices.Clone(t.Shape())
		for axis, d := range p.Type.Shape {
			if symbol, _ := d.Symbol(); symbol == f.dimension {
				shape[axis] = batch
			}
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
