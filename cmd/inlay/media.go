package main

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/inlay/inlay/cmd/inlay/internal/datafile"
	"github.com/inlay/inlay/picture"
)

// mediaFlags are the flags that say how pictures and sound become tensors.
type mediaFlags struct {
	picture              picture.Preprocessor
	resize, preprocessor string
	rate                 uint
}

var (
	pictureFits    = []string{"stretch", "crop", "letterbox"}
	pictureFilters = []string{"bilinear", "bicubic", "lanczos", "nearest", "box", "hamming"}
)

func (f *mediaFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.preprocessor, "preprocessor", "", "`DIR` of the preprocessor_config.json for pictures and sound, or none (default the model's)")
	flags.StringVar(&f.resize, "resize", "", "`WIDTHxHEIGHT` for pictures, where the model fixes no size")
	flags.StringVar(&f.picture.Fit, "fit", "", "how pictures get to that size: stretch (the default), crop or letterbox")
	flags.Float64Var(&f.picture.CropFraction, "crop-fraction", 0, "how much of a picture's shorter side --fit crop keeps, such as 0.875 (default all)")
	flags.StringVar(&f.picture.Filter, "filter", "", "how pictures are resampled: bilinear (the default), "+strings.Join(pictureFilters[1:], ", "))
	flags.StringVar(&f.picture.Layout, "layout", "", "NCHW or NHWC for pictures, where the model's shape does not tell")
	flags.BoolVar(&f.picture.BGR, "bgr", false, "give pictures' channels as blue, green, red")
	flags.Float64SliceVar(&f.picture.Mean, "mean", nil, "subtracted from pictures' values in [0, 1]: one number, or one for each channel")
	flags.Float64SliceVar(&f.picture.Std, "std", nil, "what pictures' values are then divided by")
	flags.UintVar(&f.rate, "rate", 0, "`hertz` that sound is resampled to")
	complete(cmd, "fit", pictureFits...)
	complete(cmd, "filter", pictureFilters...)
}

// options are for the model at a path. One result serves any number of files.
func (f *mediaFlags) options(model string) (datafile.Media, error) {
	m, p := datafile.Media{Picture: f.picture, Rate: int(f.rate)}, f.picture
	switch {
	case p.Fit != "" && !slices.Contains(pictureFits, p.Fit):
		return m, wrongCallf("--fit must be one of %s, not %q", strings.Join(pictureFits, ", "), p.Fit)
	case p.Filter != "" && !slices.Contains(pictureFilters, p.Filter):
		return m, wrongCallf("--filter must be one of %s, not %q", strings.Join(pictureFilters, ", "), p.Filter)
	case p.CropFraction != 0 && (p.Fit != "crop" || !(p.CropFraction > 0 && p.CropFraction <= 1)):
		return m, wrongCallf("--crop-fraction must be from 0 to 1, and needs --fit crop")
	}
	if f.resize != "" {
		size, err := parseShape("--resize", f.resize)
		if err != nil || len(size) != 2 {
			return m, wrongCallf("--resize must be WIDTHxHEIGHT, not %q", f.resize)
		}
		m.Picture.Width, m.Picture.Height = size[0], size[1]
	}
	switch {
	case f.preprocessor == "":
		m.Config = datafile.ConfigBeside(model)
	case filepath.Base(f.preprocessor) == "preprocessor_config.json":
		m.Config = datafile.ConfigIn(filepath.Dir(f.preprocessor))
	case f.preprocessor != "none":
		m.Config = datafile.ConfigIn(f.preprocessor)
	}
	return m, nil
}
