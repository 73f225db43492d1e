package lmtest

import (
	"encoding/json"

	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

// Sentences is a sentence-transformers folder that takes the mean of up to 10 tokens. See [SentenceEncoder].
func Sentences() Folder {
	return Folder{
		"tokenizer.json":            tokenizerFile(),
		"onnx/model.onnx":           must(SentenceEncoder("batch", "count").Bytes()),
		"modules.json":              Modules(),
		"sentence_bert_config.json": marshal(object{"max_seq_length": 10}),
		"Pooling/config.json":       marshal(object{"pooling_mode_mean_tokens": true}),
	}
}

// Modules lists a Transformer, a Pooling and some more classes, each with a folder of its name.
func Modules(classes ...string) []byte {
	const prefix = "sentence_transformers.models."
	modules := []object{{"type": prefix + "Transformer", "path": ""}}
	for _, class := range append([]string{"Pooling"}, classes...) {
		modules = append(modules, object{"type": prefix + class, "path": class})
	}
	return must(json.Marshal(modules))
}

// SentenceEncoder gives a token two features: its letter's number, from 1 for "a", and the length of its text.
func SentenceEncoder(batch, count any) *onnx.Builder {
	g := newGraph(onnx.NewBuilder(), variant{}, "")
	ids := g.Input("input_ids", tensor.Int64, batch, count)
	mask := g.cast(g.Input("attention_mask", tensor.Int32, batch, count), tensor.Int64)
	lengths := g.Node("Expand", nil, g.Node("ReduceSum", nil, mask, g.axis(1)), g.Node("Shape", nil, ids))
	column := func(x string) string { return g.Node("Unsqueeze", nil, g.cast(x, tensor.Float32), g.axis(2)) }
	g.NodeTo([]string{"last_hidden_state"}, "Concat", onnx.Attributes{"axis": 2}, column(g.Node("Sub", nil, ids, g.number(A-1))), column(lengths))
	g.Output("last_hidden_state", tensor.Float32, batch, count, 2)
	return g.Builder
}
