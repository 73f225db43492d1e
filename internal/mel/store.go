package mel

import (
	"encoding/binary"
	"io"
	"math"
	"os"

	"github.com/pkg/errors"
)

// mostInMemory is about nine minutes of 80 bins.
const mostInMemory = 4 << 20

// A store is a list of floats that moves to a temporary file when it grows long. An hour of 80 bins takes 115 MB.
type store struct {
	memory []float32
	file   *os.File
	// unlinked says that the file will go with the process, which Windows does not allow.
	unlinked bool
}

func (s *store) append(values []float32) (err error) {
	if s.file == nil {
		s.memory = append(s.memory, values...)
		if len(s.memory) <= mostInMemory {
			return nil
		}
		if s.file, err = os.CreateTemp("", "inlay-mel-"); err != nil {
			return errors.WithMessage(err, "a long recording needs a temporary file")
		}
		s.unlinked = os.Remove(s.file.Name()) == nil
		values, s.memory = s.memory, nil
	}
	return binary.Write(s.file, binary.NativeEndian, values)
}

func (s *store) readAt(values []float32, index int64) error {
	if s.file == nil {
		copy(values, s.memory[index:])
		return nil
	}
	return binary.Read(io.NewSectionReader(s.file, 4*index, math.MaxInt32), binary.NativeEndian, values)
}

func (s *store) close() error {
	if s.file == nil {
		return nil
	}
	if !s.unlinked {
		defer os.Remove(s.file.Name())
	}
	return s.file.Close()
}
