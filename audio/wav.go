package audio

import (
	"bufio"
	"encoding/binary"
	"io"
	"math"
	"slices"

	"github.com/pkg/errors"
)

const (
	blockBytes  = 64 << 10
	unknownSize = -1
	// longestHeaderChunk is all that is read of a chunk before the samples. The rest is skipped.
	longestHeaderChunk = 40
)

var le = binary.LittleEndian

// A wavStream is at the samples of a WAV file. A frame has one for each channel.
type wavStream struct {
	format
	source *bufio.Reader
	// size and done are the bytes of samples that the header declares, and those that were read.
	size, done int64
	block      []byte
	samples    []float32
}

func readHeader(source io.Reader) (*wavStream, error) {
	w := &wavStream{source: bufio.NewReader(source)}
	if err := checkContainer(w.source); err != nil {
		return nil, err
	}
	err := w.findSamples()
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errors.New("the WAV file ends before its samples begin")
	}
	if err != nil {
		return nil, err
	}
	frames := max(1, blockBytes/w.frameBytes())
	w.block, w.samples = make([]byte, frames*w.frameBytes()), make([]float32, frames)
	return w, nil
}

func (w *wavStream) findSamples() error {
	// RF64 gives the size of the samples in a chunk of its own.
	var longSize int64
	for {
		var chunk struct {
			ID   [4]byte
			Size uint32
		}
		if err := binary.Read(w.source, le, &chunk); err != nil {
			return err
		}
		id := string(chunk.ID[:])
		if id == "data" {
			if w.channels == 0 {
				return errors.New("the WAV file has no format chunk before its samples")
			}
			w.size = w.sizeOfSamples(chunk.Size, longSize)
			return nil
		}
		body, err := w.readChunk(int64(chunk.Size))
		if err != nil {
			return err
		}
		if id == "ds64" && len(body) >= 16 {
			longSize = int64(le.Uint64(body[8:]))
		}
		if id == "fmt " {
			if w.format, err = parseFormat(body); err != nil {
				return err
			}
		}
	}
}

// readChunk returns the start of a chunk's body, and moves on to the next chunk.
func (w *wavStream) readChunk(size int64) ([]byte, error) {
	body := make([]byte, min(size, longestHeaderChunk))
	if _, err := io.ReadFull(w.source, body); err != nil {
		return nil, err
	}
	if _, err := io.CopyN(io.Discard, w.source, size-int64(len(body))); err != nil {
		return nil, err
	}
	// Some writers forget the byte that pads an odd chunk.
	if size%2 == 0 || w.isAtChunk() {
		return body, nil
	}
	_, err := w.source.Discard(1)
	return body, err
}

func (w *wavStream) isAtChunk() bool {
	id, _ := w.source.Peek(4)
	return slices.Contains([]string{"data", "fmt ", "fact", "LIST", "JUNK", "id3 ", "ID3 "}, string(id))
}

// sizeOfSamples knows what a writer puts who cannot go back, as into a pipe: 0, or about 2 or 4 GiB.
func (w *wavStream) sizeOfSamples(size uint32, longSize int64) int64 {
	const margin = 1 << 16
	switch {
	case size == math.MaxUint32 && longSize > 0:
		return longSize
	case size == 0 && !w.isAtChunk(), size >= 1<<31-margin && size <= 1<<31, size >= 1<<32-margin:
		return unknownSize
	}
	return int64(size)
}

func (w *wavStream) next() ([]float32, error) {
	block := w.block
	if w.size != unknownSize {
		block = block[:min(int64(len(block)), w.size-w.done)]
	}
	n, err := io.ReadFull(w.source, block)
	samples := w.samples[:n/w.frameBytes()]
	w.mix(samples, block)
	if at := slices.IndexFunc(samples, isNotFinite); at >= 0 {
		return samples[:at], errors.Errorf("the sample at %.3f s is not a finite number", w.seconds(w.done+int64(at*w.frameBytes())))
	}
	w.done += int64(n)
	switch ended := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF); {
	case w.done == w.size, ended && w.size == unknownSize:
		return samples, io.EOF
	case ended:
		return samples, errors.WithMessagef(io.ErrUnexpectedEOF, "the WAV file is cut short, at %.3f s of %.3f s", w.seconds(w.done), w.seconds(w.size))
	}
	return samples, err
}

func isNotFinite(x float32) bool { return !(x >= -math.MaxFloat32 && x <= math.MaxFloat32) }
