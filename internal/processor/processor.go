// Package processor reads the settings that transformers saves for preparing a model's pictures or sound.
package processor

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/textfile"
)

// Settings are those of one processor. A switch that is null is off, and any other null is left out.
type Settings struct {
	// Path is the file that they came from.
	Path   string
	values map[string]json.RawMessage
}

// Read reads a folder's preprocessor_config.json, or the part of processor_config.json where transformers 5 saves the same.
// If there is neither, the error wraps [io/fs.ErrNotExist].
func Read(folder, part string) (Settings, error) {
	s := Settings{Path: filepath.Join(folder, "processor_config.json")}
	var parts map[string]json.RawMessage
	err := textfile.OptionalJSON(s.Path, &parts)
	if err != nil {
		return s, err
	}
	if parts[part] != nil {
		err = errors.WithMessage(json.Unmarshal(parts[part], &s.values), s.Path)
	} else {
		s.Path = filepath.Join(folder, "preprocessor_config.json")
		err = textfile.JSON(s.Path, &s.values)
	}
	for name, value := range s.values {
		switch {
		case string(value) != "null":
		case strings.HasPrefix(name, "do_"):
			s.values[name] = json.RawMessage("false")
		default:
			delete(s.values, name)
		}
	}
	return s, err
}

// Decode sets the fields of a struct that the settings name.
func (s Settings) Decode(fields any) error {
	for _, name := range s.names() {
		one, err := json.Marshal(map[string]json.RawMessage{name: s.values[name]})
		if err != nil || json.Unmarshal(one, fields) != nil {
			return errors.Errorf("%s: %s cannot be %.80s", s.Path, name, strings.Join(strings.Fields(string(s.values[name])), " "))
		}
	}
	return nil
}

// RefuseOthers fails for a setting that is neither known nor false.
func (s Settings) RefuseOthers(known []string) error {
	for _, name := range s.names() {
		if !slices.Contains(known, name) && string(s.values[name]) != "false" {
			return errors.Errorf("%s: the setting %q is not supported", s.Path, name)
		}
	}
	return nil
}

func (s Settings) names() []string { return slices.Sorted(maps.Keys(s.values)) }
