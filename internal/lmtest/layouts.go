package lmtest

import (
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

func (v variant) file() []byte {
	g := newGraph(onnx.NewBuilder(), v, "")
	g.declareInputs()
	g.decode()
	g.declareOutputs()
	return must(g.Bytes())
}

func halves(hasEncoder bool) (first, later variant) {
	first = variant{givesPresent: true, hasEncoder: hasEncoder}
	later = variant{takesPast: true, givesPresent: true, oneToken: true, hasEncoder: hasEncoder}
	return first, later
}

func mergedFile(first, later variant) []byte {
	g := newGraph(onnx.NewBuilder(), later, "")
	g.declareInputs()
	branches := onnx.Attributes{}
	for name, v := range map[string]variant{"else_branch": first, "then_branch": later} {
		branch := newGraph(g.Subgraph(), v, name+"/")
		branch.decode()
		branch.declareOutputs()
		branches[name] = branch.Builder
	}
	g.NodeTo(g.declareOutputs(), "If", branches, g.Input("use_cache_branch", tensor.Bool, 1))
	return must(g.Bytes())
}

func encoderFile() []byte {
	g := newGraph(onnx.NewBuilder(), variant{}, "")
	ids := g.Input("input_ids", tensor.Int64, "batch", "length")
	mask := g.Input("attention_mask", tensor.Int64, "batch", "length")
	g.NodeTo([]string{"last_hidden_state"}, "Identity", nil, g.embed(ids, g.upTo(g.length(mask))))
	g.Output("last_hidden_state", tensor.Float32, "batch", "length", width)
	return must(g.Bytes())
}

// oldLayouts are those that Optimum once wrote for every decoder, and still does for one with an encoder.
func oldLayouts(common Folder, hasEncoder bool) map[string]Folder {
	first, later := halves(hasEncoder)
	return map[string]Folder{
		"pair":     common.With(Folder{"decoder_model.onnx": first.file(), "decoder_with_past_model.onnx": later.file()}),
		"merged":   common.With(Folder{"decoder_model_merged.onnx": mergedFile(first, later)}),
		"uncached": common.With(Folder{"decoder_model.onnx": variant{hasEncoder: hasEncoder}.file()}),
	}
}

// Decoders has the seeded transformer in each layout: "optimum", "float16", "genai", "pair", "merged" and "uncached".
func Decoders() map[string]Folder {
	folders := oldLayouts(textFiles(), false)
	folders["optimum"] = textFiles().With(Folder{"model.onnx": variant{takesPast: true, givesPresent: true}.file()})
	folders["float16"] = textFiles().With(Folder{"model.onnx": variant{takesPast: true, givesPresent: true, float: tensor.Float16}.file()})
	folders["genai"] = textFiles().With(Folder{
		"config.json": nil, "generation_config.json": nil,
		"built.onnx": variant{takesPast: true, givesPresent: true, fused: true}.file(),
		"genai_config.json": marshal(object{"model": object{
			"context_length": Context, "eos_token_id": []int{End}, "decoder": object{"filename": "built.onnx", "head_size": width},
		}}),
	})
	return folders
}

// EncoderDecoders has the seeded transformer with an encoder, in the layouts "pair", "merged" and "uncached".
func EncoderDecoders() map[string]Folder {
	return oldLayouts(textFiles().With(Folder{"encoder_model.onnx": encoderFile(), "chat_template.jinja": nil}), true)
}
