package generate_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/generate"
	"github.com/inlay/inlay/internal/lmtest"
	"github.com/inlay/inlay/models"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

type files = lmtest.Folder

func TestFindingTheDecoder(t *testing.T) {
	decoders, broken := lmtest.Decoders(), []byte("broken")
	model, pair := decoders["optimum"]["model.onnx"], decoders["pair"]
	common := decoders["optimum"].With(files{"model.onnx": nil})
	prompt := letters(5, 3)
	for name, c := range map[string]struct {
		files files
		path  string
	}{
		"the hub's folder":        {files{"onnx/model.onnx": model, "onnx/model_q4.onnx": broken}, ""},
		"the hub's folder itself": {files{"onnx/model.onnx": model}, "onnx"},
		"a variant by name":       {files{"onnx/model.onnx": broken, "onnx/model_q4.onnx": model}, "onnx/model_q4.onnx"},
		"the only file":           {files{"mine.onnx": model}, ""},
		"the only variant":        {files{"decoder_model_q4.onnx": pair["decoder_model.onnx"], "decoder_with_past_model_q4.onnx": pair["decoder_with_past_model.onnx"]}, ""},
		"merged before a pair":    {decoders["merged"].With(files{"decoder_model.onnx": broken, "decoder_with_past_model.onnx": broken}), ""},
		"a byte order mark":       {files{"model.onnx": model, "config.json": []byte("\ufeff{\r\n\"eos_token_id\": null}\r\n")}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			opened, err := generate.Open(filepath.Join(write(t, common.With(c.files)), c.path))
			require.NoError(t, err)
			defer opened.Close()
			assert.Equal(t, greedy(nil, prompt, 3), answer(t, opened, steps(prompt, 3)).Tokens)
		})
	}
}

// withInput is a decoder that has one more input, and an output for it if it is a cache.
func withInput(t *testing.T, name string, sizes ...any) files {
	b := onnx.NewBuilder()
	b.NodeTo([]string{"logits"}, "Identity", nil, b.Input("input_ids", tensor.Int64, "batch", "count"))
	b.NodeTo([]string{"present.0.key"}, "Identity", nil, b.Input(name, tensor.Float32, sizes...))
	b.OutputOf("logits", nil)
	b.OutputOf("present.0.key", nil)
	data, err := b.Bytes()
	require.NoError(t, err)
	return lmtest.Alphabet().With(files{"model.onnx": data})
}

func TestBadFolders(t *testing.T) {
	decoders, plain, translator := lmtest.Decoders(), lmtest.Alphabet(), lmtest.EncoderDecoders()["merged"]
	for message, folder := range map[string]files{
		"lacks tokenizer.json: copy it":                    plain.With(files{"tokenizer.json": nil}),
		"has neither config.json nor genai_config.json":    plain.With(files{"config.json": nil}),
		"generation_config.json: it is not JSON at line 1": plain.With(files{"generation_config.json": {}}),
		"config.json: it is not JSON at line 2":            plain.With(files{"config.json": []byte("{\n,\n}")}),
		"eos_token_id cannot be a JSON string":             plain.With(files{"generation_config.json": []byte(`{"eos_token_id": "</s>"}`)}),
		"the whole cannot be a JSON array":                 plain.With(files{"config.json": []byte("[]")}),
		"config.json: n_positions must be a number":        plain.With(files{"config.json": []byte(`{"n_positions": "20"}`)}),
		"has no model.onnx":                                plain.With(files{"model.onnx": nil}),
		"several models, so give the path of one":          plain.With(files{"model.onnx": nil, "model_q4.onnx": {}, "model_int8.onnx": {}}),
		`lacks "built.onnx", which genai_config.json`:      decoders["genai"].With(files{"built.onnx": nil}),
		"no genai_config.json gives a head_size":           decoders["genai"].With(files{"genai_config.json": nil, "config.json": []byte("{}")}),
		"lacks decoder_model.onnx":                         decoders["pair"].With(files{"decoder_model.onnx": nil}),
		"lacks encoder_model.onnx":                         translator.With(files{"encoder_model.onnx": nil}),
		"gives no decoder_start_token_id":                  translator.With(files{"generation_config.json": nil}),
		`no output "last_hidden_state"`:                    translator.With(files{"encoder_model.onnx": models.Digits}),
		`does not take "input_ids"`:                        plain.With(files{"model.onnx": models.Digits}),
		`has an input "pixel_values"`:                      withInput(t, "pixel_values", 1),
		`no output "present.1.key"`:                        withInput(t, "past_key_values.1.key", 1),
		"cannot grow":                                      withInput(t, "past_key_values.0.key", 1, 2, 128, 8),
	} {
		_, err := generate.Open(write(t, folder))
		assert.ErrorContains(t, err, message)
	}
}

func TestABrokenTemplateLeavesPromptsWorking(t *testing.T) {
	model := open(t, lmtest.Alphabet().With(files{"chat_template.jinja": []byte("{% for")}))
	assert.Equal(t, "z", answer(t, model, generate.Request{Prompt: "y"}).Text)
	_, _, err := collect(t.Context(), model, generate.Request{Messages: []generate.Message{{Role: "user", Content: "y"}}})
	assert.ErrorContains(t, err, "chat_template.jinja")
}
