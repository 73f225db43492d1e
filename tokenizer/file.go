package tokenizer

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Open reads a tokenizer.json, or the one in a folder.
func Open(path string) (*Tokenizer, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, "tokenizer.json")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	t, err := Parse(data)
	return t, errors.WithMessage(err, path)
}

// Parse reads the contents of a tokenizer.json.
func Parse(data []byte) (*Tokenizer, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	var file struct {
		Version       string
		AddedTokens   []addedToken `json:"added_tokens"`
		Normalizer    json.RawMessage
		PreTokenizer  json.RawMessage `json:"pre_tokenizer"`
		PostProcessor json.RawMessage `json:"post_processor"`
		Decoder       json.RawMessage
		Model         *modelFile
	}
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, errors.WithMessage(err, "not a tokenizer.json")
	}
	if file.Model == nil {
		return nil, errors.New(`not a tokenizer.json: it has no "model"`)
	}
	if file.Version != "" && file.Version != "1.0" {
		return nil, errors.Errorf("version %q of tokenizer.json is not supported, only 1.0", file.Version)
	}

	t := new(Tokenizer)
	if t.normalize, err = readNormalizer(file.Normalizer); err != nil {
		return nil, err
	}
	if t.preTokenize, err = readPreTokenizer(file.PreTokenizer); err != nil {
		return nil, err
	}
	if t.templates, err = readTemplates(file.PostProcessor); err != nil {
		return nil, err
	}
	if t.decode, err = readDecoder(file.Decoder); err != nil {
		return nil, err
	}
	if t.model, err = file.Model.build(); err != nil {
		return nil, errors.WithMessage(err, "model")
	}
	if t.added, err = newAddedTokens(file.AddedTokens, t.model.vocab(), t.normalize); err != nil {
		return nil, err
	}
	return t, nil
}

// A reader makes a component from its JSON.
type reader[T any] func(json.RawMessage) (T, error)

// readComponent picks a reader by the component's type. A component that is null or missing gives absent.
func readComponent[T any](role string, data json.RawMessage, absent T, readers map[string]reader[T]) (T, error) {
	var header *struct{ Type string }
	if len(data) > 0 {
		if err := json.Unmarshal(data, &header); err != nil {
			return absent, errors.WithMessage(err, role)
		}
	}
	if header == nil {
		return absent, nil
	}
	read, known := readers[header.Type]
	if !known {
		return absent, errors.Errorf("%s %q is not supported, only %s", role, header.Type, strings.Join(slices.Sorted(maps.Keys(readers)), ", "))
	}
	component, err := read(data)
	return component, errors.WithMessagef(err, "%s %s", role, header.Type)
}

// withSettings returns a reader for a component that is made from the fields of its JSON.
func withSettings[S, T any](build func(settings S) (T, error)) reader[T] {
	return func(data json.RawMessage) (component T, err error) {
		var settings S
		if err := json.Unmarshal(data, &settings); err != nil {
			return component, err
		}
		return build(settings)
	}
}

// fixed returns a reader for a component that has no settings.
func fixed[T any](component T) reader[T] {
	return func(json.RawMessage) (T, error) { return component, nil }
}

// sequenceFile is a Sequence in any role, or else the type of a part of one.
type sequenceFile struct {
	Type                                             string
	Normalizers, PreTokenizers, Processors, Decoders []json.RawMessage
}

// flatten appends the parts of a Sequence, and for one within it those of that. It counts them all in seen.
func (f sequenceFile) flatten(parts []json.RawMessage, seen *int) (_ []json.RawMessage, err error) {
	for _, data := range slices.Concat(f.Normalizers, f.PreTokenizers, f.Processors, f.Decoders) {
		*seen++
		if *seen > mostParts {
			return nil, errors.Errorf("it has more than %d parts", mostParts)
		}
		var part sequenceFile
		if err := json.Unmarshal(data, &part); err != nil {
			return nil, err
		}
		if part.Type != "Sequence" {
			parts = append(parts, data)
		} else if parts, err = part.flatten(parts, seen); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

func readEach[T any](sequence sequenceFile, read reader[T]) ([]T, error) {
	list, err := sequence.flatten(nil, new(int))
	if err != nil {
		return nil, err
	}
	components := make([]T, len(list))
	for i, data := range list {
		if components[i], err = read(data); err != nil {
			return nil, err
		}
	}
	return components, nil
}

// isSet reads a setting that is true unless the file says otherwise.
func isSet(setting *bool) bool { return setting == nil || *setting }
