package picture

import (
	"bytes"
	"cmp"
	"context"

	"github.com/pkg/errors"
)

// A reader fails once a context is done, which is the only way to stop a decoder.
type reader struct {
	ctx  context.Context
	file *bytes.Reader
}

func newReader(ctx context.Context, data []byte) reader { return reader{ctx, bytes.NewReader(data)} }

// longestRead is short because a few bytes can stand for a pass over the whole image.
const longestRead = 256

func (r reader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.file.Read(p[:min(len(p), longestRead)])
}

// ReadAt spares the TIFF decoder a buffer that reaches to any offset that the file names.
func (r reader) ReadAt(p []byte, offset int64) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.file.ReadAt(p, offset)
}

// untilDone returns as soon as the context is done. Some decoders work through the
// whole image after their last read, and are left to finish that on their own.
func untilDone(ctx context.Context, decode func() (Picture, error)) (Picture, error) {
	var p Picture
	finished := make(chan error, 1)
	go func() {
		var err error
		defer func() {
			if fault := recover(); fault != nil {
				err = errors.Errorf("the image cannot be decoded: %v", fault)
			}
			finished <- err
		}()
		p, err = decode()
	}()
	select {
	case <-ctx.Done():
		return Picture{}, ctx.Err()
	case err := <-finished:
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return Picture{}, err
		}
		return p, nil
	}
}
