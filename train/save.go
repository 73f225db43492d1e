package train

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/internal/wholefile"
	"github.com/inlay/inlay/tensor"
)

// dataSuffix makes the name of a model's external data from its own, as PyTorch's exporter does.
const dataSuffix = ".data"

// Save writes the model's file with the present weights, in their stored types, and nothing else changed. External data
// goes to path + ".data". The model appears whole or not at all, and may replace the one that the Session was opened from.
func (s *Session) Save(ctx context.Context, path string) error {
	if err := s.take(ctx); err != nil {
		return err
	}
	defer s.done()
	values, err := s.values(ctx)
	if err != nil {
		return err
	}
	if values, err = s.inStoredTypes(values); err != nil {
		return err
	}
	dataPath := path + dataSuffix
	file, data, err := s.model.Rewrite(values, filepath.Base(dataPath))
	switch {
	case err != nil:
		return err
	case data == nil || path == os.DevNull:
		return writeWhole(ctx, path, file)
	case wholefile.IsDevice(path):
		return errors.Errorf("cannot write %s: a model with external data needs a regular file", path)
	}
	if _, err := os.Lstat(dataPath); err != nil {
		return writeWithNewData(ctx, path, file, dataPath, data)
	}
	// Two files cannot be replaced at once, so meanwhile the model refers to data under a third name.
	interimPath := fmt.Sprintf("%s.%08x%s", path, rand.Uint32(), dataSuffix)
	interim, _, err := s.model.Rewrite(values, filepath.Base(interimPath))
	if err != nil {
		return err
	}
	if err := writeWithNewData(ctx, path, interim, interimPath, data); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	if err := writeWhole(ctx, dataPath, data); err != nil {
		return err
	}
	if err := writeWhole(ctx, path, file); err != nil {
		return err
	}
	return os.Remove(interimPath)
}

// inStoredTypes rounds the master weights that the file has in 16 bits.
func (s *Session) inStoredTypes(masters map[string]*tensor.Tensor) (_ map[string]*tensor.Tensor, err error) {
	values := map[string]*tensor.Tensor{}
	for name, value := range masters {
		if dtype := s.stored[name].Info.DType; dtype != value.DType() {
			if value, err = elementwise.Convert(value, dtype, expr.Rounding{}); err != nil {
				return nil, err
			}
		}
		values[name] = value
	}
	return values, nil
}

// writeWithNewData writes the data first, and takes it away again if the model cannot follow.
func writeWithNewData(ctx context.Context, path string, file [][]byte, dataPath string, data [][]byte) error {
	if err := writeWhole(ctx, dataPath, data); err != nil {
		return err
	}
	err := writeWhole(ctx, path, file)
	if err != nil {
		_ = os.Remove(dataPath) // The first error is the one to report.
	}
	return err
}

func writeWhole(ctx context.Context, path string, pieces [][]byte) error {
	return wholefile.Write(path, func(w io.Writer) error { return writePieces(ctx, w, pieces) })
}

func writePieces(ctx context.Context, w io.Writer, pieces [][]byte) error {
	for _, piece := range pieces {
		if err := ctx.Err(); err != nil {
			return err
		}
		if _, err := w.Write(piece); err != nil {
			return err
		}
	}
	return nil
}
