package train

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/internal/wholefile"
	"github.com/inlay/inlay/tensor"
)

// dataSuffix makes the name of a model's external data from its own, as PyTorch's exporter does.
const dataSuffix = ".data"

// Save writes the model's file with the present weights, in their stored types, and nothing else changed. External data
// goes to path + ".data", unless a source that stays has its own there. The model appears whole or not at all, and may replace
// its source. Weights that training has made NaN or infinite are refused with [ErrNotFinite], as they are by [Session.Checkpoint].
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
	dataPath := s.dataPathFor(path)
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

// dataPathFor spares the data of the source, which may have been copied or renamed, unless the source itself is replaced.
func (s *Session) dataPathFor(path string) string {
	source, _ := os.Lstat(s.model.Source)
	replaced, _ := os.Lstat(path)
	dataPath := path + dataSuffix
	for k := 1; !os.SameFile(source, replaced) && s.model.HasDataIn(dataPath); k++ {
		dataPath = fmt.Sprintf("%s.%d%s", path, k, dataSuffix)
	}
	return dataPath
}

// inStoredTypes rounds the master weights that the file has in 16 bits. It refuses
// those that an update has spoilt, which would take the place of a good model or checkpoint.
func (s *Session) inStoredTypes(masters map[string]*tensor.Tensor) (_ map[string]*tensor.Tensor, err error) {
	values := map[string]*tensor.Tensor{}
	for name, value := range masters {
		if dtype := s.stored[name].Info.DType; dtype != value.DType() {
			if value, err = elementwise.Convert(value, dtype, expr.Rounding{}); err != nil {
				return nil, err
			}
		}
		if !isFinite(value) && isFinite(s.stored[name].Info.Const) {
			return nil, errors.WithMessagef(ErrNotFinite, "an update has made %q NaN or infinite", name)
		}
		values[name] = value
	}
	return values, nil
}

// isFinite reads float32 as it lies, and converts other types a part at a time, since a weight may be large.
func isFinite(t *tensor.Tensor) bool {
	if values, err := tensor.Data[float32](t); err == nil {
		return !slices.ContainsFunc(values, func(x float32) bool { return !(math.Abs(float64(x)) <= math.MaxFloat32) })
	}
	const partLength = 1 << 12
	size := t.DType().Size()
	for data := range slices.Chunk(t.Bytes(), partLength*size) {
		part, _ := tensor.FromBytes(t.DType(), data, len(data)/size) // it holds whole elements
		if slices.ContainsFunc(part.Float64s(), func(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) }) {
			return false
		}
	}
	return true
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
