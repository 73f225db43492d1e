package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/cmd/inlay/internal/datafile"
	"github.com/inlay/inlay/cmd/inlay/internal/report"
)

// topOperators is how many are listed by default.
const topOperators = 10

type profileFlags struct {
	asJSON, layouts bool
	html, trace     string
	top             uint
	// tile is one whose contents are asked for, if listsTile.
	tile, chip uint
	listsTile  bool
}

func profileCommand() *cobra.Command {
	var session sessionFlags
	var inputs inputFlags
	var f profileFlags
	cmd := &cobra.Command{
		Use:   "profile MODEL",
		Short: "Show how a model fits on a device, and where its cycles, bytes or time go",
		Long: `Show how a model fits on a simulated device and where its cycles and bytes go, or
on the host where its time goes. A model that does not fit still gets a profile.
Inputs that are not given are made up.`,
		Example: `  inlay profile resnet.onnx --target ipu2 --html report.html
  inlay profile bert.onnx --shape input_ids=1x128 --trace trace.json
  inlay profile bert.onnx --target ipu2 --chips 4 --chip 2 --tile 17`,
		Args: cobra.ExactArgs(1),
		RunE: work(func(cmd *cobra.Command, args []string) error {
			f.listsTile = cmd.Flags().Changed("tile")
			if cmd.Flags().Changed("chip") && !f.listsTile {
				return wrongCallf("--chip says which chip --tile is on; --chips sets their number")
			}
			w, err := soleWorkload(cmd, args[0], &session, &inputs)
			if err != nil {
				return err
			}
			defer w.Close()
			p, err := warmProfile(cmd, w.profile)
			if err != nil {
				return err
			}
			return f.present(cmd.OutOrStdout(), args[0], p)
		}),
	}
	session.register(cmd, "host")
	inputs.registerMadeUp(cmd)
	cmd.Flags().BoolVar(&f.asJSON, "json", false, "print one JSON object")
	cmd.Flags().StringVar(&f.html, "html", "", "`FILE` to write a self-contained report to")
	cmd.Flags().StringVar(&f.trace, "trace", "", "`FILE` to write a trace for Perfetto to")
	cmd.Flags().BoolVar(&f.layouts, "layouts", false, "also list who laid out each input and weight")
	cmd.Flags().UintVar(&f.top, "top", topOperators, "number of operators to list")
	cmd.Flags().UintVar(&f.tile, "tile", 0, "also list what the tile of this `number` holds when it is fullest")
	cmd.Flags().UintVar(&f.chip, "chip", 0, "`number` of the chip that --tile is on")
	cmd.MarkFlagsMutuallyExclusive("tile", "json")
	return cmd
}

// hostProfiles is how many runs the host's profile is the fastest of. The first touches memory for the first time.
const hostProfiles = 5

func warmProfile(cmd *cobra.Command, profile func(context.Context) (*inlay.Profile, error)) (*inlay.Profile, error) {
	bar := newProgress(cmd, "profiling", unknownLength)
	defer bar.stop()
	best, err := profile(cmd.Context())
	for i := 1; err == nil && best.TileBytes == 0 && i < hostProfiles; i++ {
		var p *inlay.Profile
		if p, err = profile(cmd.Context()); err == nil && p.Time < best.Time {
			best = p
		}
	}
	return best, err
}

func (f *profileFlags) present(w io.Writer, model string, p *inlay.Profile) error {
	if err := f.checkTile(p); err != nil {
		return err
	}
	if err := writeIfNamed(f.html, func(w io.Writer) error { return report.WriteHTML(w, title(model), p) }); err != nil {
		return err
	}
	if err := writeIfNamed(f.trace, func(w io.Writer) error { return report.WriteTrace(w, p) }); err != nil {
		return err
	}
	if f.asJSON {
		return json.NewEncoder(w).Encode(p)
	}
	if err := report.WriteSummary(w, p, int(f.top)); err != nil {
		return err
	}
	if f.listsTile {
		if err := report.WriteTile(w, p, int(f.chip)*p.Tiles+int(f.tile)); err != nil {
			return err
		}
	}
	if f.layouts {
		return report.WriteLayouts(w, p)
	}
	return nil
}

func (f *profileFlags) checkTile(p *inlay.Profile) error {
	switch {
	case !f.listsTile:
		return nil
	case p.TileBytes == 0:
		return wrongCallf("--tile needs a simulated target, such as --target ipu2")
	case f.tile >= uint(p.Tiles):
		return wrongCallf("--tile must be from 0 to %d, not %d", p.Tiles-1, f.tile)
	case f.chip >= uint(len(p.Memory)/p.Tiles):
		return wrongCallf("--chip must be from 0 to %d, not %d", len(p.Memory)/p.Tiles-1, f.chip)
	}
	return nil
}

// title names a model by its file or, as most files are called model.onnx, by its folder too.
func title(path string) string {
	if base := filepath.Base(path); base != "model.onnx" {
		return base
	}
	return filepath.Join(filepath.Base(filepath.Dir(path)), "model.onnx")
}

func writeIfNamed(path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	var data bytes.Buffer
	if err := write(&data); err != nil {
		return err
	}
	return datafile.WriteFile(path, data.Bytes())
}

func compareCommand() *cobra.Command {
	var top uint
	cmd := &cobra.Command{
		Use:   "compare BEFORE.json AFTER.json",
		Short: "Compare two profiles that profile --json printed",
		Example: `  inlay profile model.onnx --target ipu2 --json > before.json
  inlay profile model.onnx --target ipu2 --json --disable fuse > after.json
  inlay compare before.json after.json`,
		Args: cobra.ExactArgs(2),
		RunE: work(func(cmd *cobra.Command, args []string) error {
			var profiles [2]inlay.Profile
			for i, path := range args {
				if err := readProfile(path, &profiles[i]); err != nil {
					return err
				}
			}
			return report.WriteComparison(cmd.OutOrStdout(), &profiles[0], &profiles[1], int(top))
		}),
	}
	cmd.Flags().UintVar(&top, "top", topOperators, "number of operators to list")
	return cmd
}

func readProfile(path string, p *inlay.Profile) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	text, err := datafile.DecodeText(data)
	if err == nil {
		err = json.Unmarshal([]byte(text), p)
	}
	if err == nil && (p.Version != 1 || p.Target == "") {
		err = errors.New("it needs a target, and a version of 1")
	}
	return errors.WithMessagef(err, "%s is not a profile", path)
}
