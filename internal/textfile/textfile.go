// Package textfile reads the files of settings that come with a model, as any editor may have saved them.
package textfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io/fs"
	"os"

	"github.com/pkg/errors"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const advice = "correct it, or copy the file again from the original model"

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
	return errors.WithMessage(explain(json.Unmarshal(data, value), data), path)
}

// explain words an error by the file's lines and keys, and not by Go's types.
func explain(err error, data []byte) error {
	var syntax *json.SyntaxError
	if errors.As(err, &syntax) {
		line := 1 + bytes.Count(data[:max(syntax.Offset-1, 0)], []byte("\n"))
		return errors.Errorf("it is not JSON at line %d (%v): %s", line, err, advice)
	}
	var wrong *json.UnmarshalTypeError
	if errors.As(err, &wrong) {
		return errors.Errorf("%s cannot be a JSON %s: %s", cmp.Or(wrong.Field, "the whole"), wrong.Value, advice)
	}
	return err
}

// OptionalJSON is like [JSON], but leaves the value as it is if there is no such file.
func OptionalJSON(path string, value any) error {
	if err := JSON(path, value); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
