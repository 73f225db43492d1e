// Package lmtest makes the folders of tiny language models, in the layouts that exporters write, for tests.
package lmtest

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

// The ids of the vocabulary. Start comes before a text, and User and Assistant before their turns.
const (
	End = iota
	Start
	User
	Assistant
	Space
	// A is the first of the 26 letters.
	A
	// FirstByte and SecondByte spell "é".
	FirstByte  = A + 26
	SecondByte = FirstByte + 1
	Vocabulary = SecondByte + 1
)

// Context is the most tokens that a model takes.
const Context = 600

const chatTemplate = `{% for m in messages %}<{{ 'assistant' if m.role == 'assistant' else 'user' }}>{{ m.content }}<end>{% endfor %}<assistant>`

// A Folder has the contents of files, by their paths.
type Folder map[string][]byte

// Write makes the files under a directory.
func (f Folder) Write(directory string) error {
	for name, data := range f {
		path := filepath.Join(directory, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(path, data, 0o666); err != nil {
			return err
		}
	}
	return nil
}

// With returns a copy that has other files too. One that is nil is left out.
func (f Folder) With(changes Folder) Folder {
	changed := maps.Clone(f)
	maps.Copy(changed, changes)
	maps.DeleteFunc(changed, func(_ string, data []byte) bool { return data == nil })
	return changed
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type object = map[string]any

func marshal(o object) []byte { return must(json.Marshal(o)) }

// tokenizerFile has a token for each letter. Like Llama's, it drops the space before a first word.
func tokenizerFile(more ...string) []byte {
	specials := []string{"<end>", "<start>", "<user>", "<assistant>"}
	tokens := append(slices.Clone(specials), "▁")
	for letter := 'a'; letter <= 'z'; letter++ {
		tokens = append(tokens, string(letter))
	}
	vocabulary := map[string]int{}
	for id, token := range slices.Concat(tokens, []string{"<0xC3>", "<0xA9>"}, more) {
		vocabulary[token] = id
	}
	var added []object
	for id, token := range specials {
		added = append(added, object{"id": id, "content": token, "special": true})
	}
	replace := func(from, to string) object {
		return object{"type": "Replace", "pattern": object{"String": from}, "content": to}
	}
	return marshal(object{
		"added_tokens": added,
		"normalizer":   replace(" ", "▁"),
		"model":        object{"type": "BPE", "vocab": vocabulary, "merges": []string{}, "byte_fallback": true},
		"decoder": object{"type": "Sequence", "decoders": []object{
			replace("▁", " "), {"type": "ByteFallback"}, {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1, "stop": 0},
		}},
	})
}

// textFiles are all that Optimum writes but the models.
func textFiles() Folder {
	return Folder{
		"tokenizer.json":         tokenizerFile(),
		"chat_template.jinja":    []byte(chatTemplate),
		"config.json":            marshal(object{"max_position_embeddings": Context}),
		"generation_config.json": marshal(object{"eos_token_id": End, "decoder_start_token_id": Start}),
	}
}

// Alphabet is a model that follows each letter with the next, "z" with the end, "é" with a space, and all else with "a".
func Alphabet() Folder {
	table := make([]float32, Vocabulary*Vocabulary)
	for id := range Vocabulary {
		next := A
		switch {
		case id == A+25:
			next = End
		case id == SecondByte:
			next = Space
		case id >= A:
			next = id + 1
		}
		table[id*Vocabulary+next] = 8
	}
	b := onnx.NewBuilder()
	ids := b.Input("input_ids", tensor.Int64, "batch", "count")
	b.NodeTo([]string{"logits"}, "Gather", nil, b.Initializer("next", must(tensor.New(table, Vocabulary, Vocabulary))), ids)
	b.Output("logits", tensor.Float32, "batch", "count", Vocabulary)
	return textFiles().With(Folder{"model.onnx": must(b.Bytes())})
}
