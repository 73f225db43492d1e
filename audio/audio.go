// Package audio reads a WAV file as one channel of samples, at the rate that a model wants.
//
// It reads integers of 8 to 32 bits, floats of 32 and 64, A-law and µ-law, with any number of channels, which it averages.
// It streams, so a recording of any length takes little memory, and may come from a pipe.
// A [Preprocessor] makes a whole recording into a tensor.
package audio

import (
	"io"
	"os"

	"github.com/pkg/errors"
)

// A Reader gives samples in order. Full scale is from -1 to 1. It is not safe for concurrent use.
type Reader struct {
	rate int
	// next returns some more samples, which last until it is called again, and any error that follows them.
	next    func() ([]float32, error)
	pending []float32
	err     error
	file    *os.File
}

// Open reads the header of a WAV file. Close the Reader when you have done with it.
func Open(path string) (*Reader, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	r, err := NewReader(file)
	if err != nil {
		file.Close()
		return nil, errors.WithMessage(err, path)
	}
	r.file = file
	return r, nil
}

// NewReader reads the header of a WAV stream.
func NewReader(source io.Reader) (*Reader, error) {
	w, err := readHeader(source)
	if err != nil {
		return nil, err
	}
	return &Reader{rate: w.rate, next: w.next}, nil
}

// Rate returns the number of samples in a second.
func (r *Reader) Rate() int { return r.rate }

// Read fills a slice with samples. It returns fewer only with an error, which at the end of the recording is [io.EOF].
// If the file ends before its header says, the error wraps [io.ErrUnexpectedEOF].
func (r *Reader) Read(samples []float32) (n int, err error) {
	for n < len(samples) {
		if len(r.pending) == 0 {
			if r.err != nil {
				return n, r.err
			}
			r.pending, r.err = r.next()
		}
		copied := copy(samples[n:], r.pending)
		r.pending = r.pending[copied:]
		n += copied
	}
	return n, nil
}

// Close closes the file that [Open] opened. It leaves the source of [NewReader] open.
func (r *Reader) Close() error {
	if r.file == nil {
		return nil
	}
	return r.file.Close()
}
