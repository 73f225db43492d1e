package picture

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/processor"
	"github.com/inlay/inlay/internal/textfile"
)

// A class is one of transformers' image processors. A file leaves out what is its class's default, and classes read one setting in different ways.
type class struct {
	names []string
	// defaults says where they differ from commonDefaults.
	defaults func(c *config)
	// reads has the settings that the class has besides commonSettings.
	reads []string
}

var (
	halves       = numbers{0.5}
	imageNetMean = numbers{0.485, 0.456, 0.406}
	imageNetStd  = numbers{0.229, 0.224, 0.225}
	clipMean     = numbers{0.48145466, 0.4578275, 0.40821073}
	clipStd      = numbers{0.26862954, 0.26130258, 0.27577711}
)

// These are Pillow's numbers.
const bilinear, bicubic = 2, 3

var commonDefaults = config{
	Resize: true, Size: square(224), ToSquare: true, Resample: bicubic, CropSize: square(224),
	Rescale: true, Factor: 1.0 / 255, Normalize: true, Mean: halves, Std: halves,
}

var commonSettings = []string{
	"do_resize", "size", "default_to_square", "resample", "crop_size", "do_rescale", "rescale_factor", "image_mean", "image_std",
	// The rest change nothing for the pixels of one picture.
	"image_processor_type", "feature_extractor_type", "processor_class", "_processor_class", "_valid_processor_keys", "do_convert_rgb", "do_pad",
	"pad_and_return_pixel_mask", "format", "do_convert_annotations", "do_reduce_labels", "reduce_labels", "data_format", "image_seq_length",
}

var (
	normalizes = []string{"do_normalize"}
	crops      = []string{"do_normalize", "do_center_crop"}
)

// Names in lower case are types of model that use another's class.
var classes = []class{
	{[]string{"ViT", "swin", "swinv2"}, func(c *config) { c.Resample = bilinear }, crops},
	{[]string{"Beit"}, func(*config) {}, crops},
	{[]string{"Siglip"}, func(c *config) { c.ToSquare = false }, crops},
	{[]string{"DeiT"}, func(c *config) { c.Size, c.Crop = square(256), true }, crops},
	{[]string{"Blip"}, func(c *config) { c.Size, c.Mean, c.Std = square(384), clipMean, clipStd }, crops},
	{[]string{"CLIP", "Bit", "dinov2"}, func(c *config) {
		c.Size, c.ToSquare, c.Crop = size{Shortest: 224}, false, true
		c.Mean, c.Std = clipMean, clipStd
	}, crops},
	{[]string{"MobileNetV1", "MobileNetV2"}, func(c *config) {
		c.Size, c.ToSquare, c.Crop, c.Resample = size{Shortest: 256}, false, true, bilinear
	}, crops},
	{[]string{"MobileViT"}, func(c *config) {
		c.Size, c.ToSquare, c.Crop, c.CropSize = size{Shortest: 224}, false, true, square(256)
		c.Normalize, c.Flip = false, true
	}, []string{"do_center_crop", "do_flip_channel_order", "do_flip_channels"}},
	{[]string{"ConvNext", "convnextv2", "resnet", "regnet"}, func(c *config) {
		c.Size, c.ToSquare, c.CropFraction = size{Shortest: 384}, false, 224.0/256
		c.cropsByFraction = true
	}, []string{"do_normalize", "crop_pct"}},
	{[]string{"Segformer"}, func(c *config) {
		c.Size, c.Resample, c.Mean, c.Std = square(512), bilinear, imageNetMean, imageNetStd
	}, normalizes},
	{[]string{"Detr", "ConditionalDetr", "DeformableDetr"}, func(c *config) {
		c.Size, c.ToSquare, c.MaxSize = size{Shortest: 800, Longest: 1333}, false, 1333
		c.Resample, c.Mean, c.Std = bilinear, imageNetMean, imageNetStd
	}, []string{"do_normalize", "max_size"}},
	{[]string{"RTDetr"}, func(c *config) {
		c.Size, c.ToSquare, c.Normalize = square(640), false, false
		c.Resample, c.Mean, c.Std = bilinear, imageNetMean, imageNetStd
	}, normalizes},
}

var classSuffix = regexp.MustCompile(`(ImageProcessor(Fast|Pil)?|FeatureExtractor)$`)

// classOf goes by the name in the file, or else by the type of model in config.json. With neither, it is ViT's.
func classOf(settings processor.Settings) (class, error) {
	var named struct {
		Processor string `json:"image_processor_type"`
		Extractor string `json:"feature_extractor_type"`
	}
	if err := settings.Decode(&named); err != nil {
		return class{}, err
	}
	name := cmp.Or(named.Processor, named.Extractor)
	if name == "" {
		var model struct {
			Type string `json:"model_type"`
		}
		if err := textfile.OptionalJSON(filepath.Join(filepath.Dir(settings.Path), "config.json"), &model); err != nil {
			return class{}, err
		}
		name = cmp.Or(model.Type, "ViT")
	}
	stem := strings.ReplaceAll(classSuffix.ReplaceAllString(name, ""), "_", "")
	for _, c := range classes {
		if slices.ContainsFunc(c.names, func(known string) bool { return strings.EqualFold(known, stem) }) {
			return c, nil
		}
	}
	return class{}, errors.Errorf("%s: preparing pictures as %s does is not supported", settings.Path, name)
}
