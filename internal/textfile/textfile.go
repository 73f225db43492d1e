// Package textfile reads the files of settings that come with a model, as any editor may have saved them.
package textfile

import (
	"encoding/json"
	"io/fs"
	"os"

	"github.com/pkg/errors"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns a file's text in UTF-8, without a byte order mark.
func Read(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, errors.WithMessage(err, path)
}

// JSON decodes a file into a value.
func JSON(path string, value any) error {
	data, err := Read(path)
	if err != nil {
		return err
	}
	return errors.WithMessage(json.Unmarshal(data, value), path)
}

// OptionalJSON is like [JSON], but leaves the value as it is if there is no such file.
func OptionalJSON(path string, value any) error {
	if err := JSON(path, value); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
