package onnx

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/mapfile"
	"github.com/inlay/inlay/onnx/internal/wire"
	"github.com/inlay/inlay/tensor"
)

// A store turns a model's tensor messages into tensors, each once, and owns
// the files that they point into. Its user holds the lock while importing.
type store struct {
	sync.Mutex
	limits Limits
	// external returns the whole of a file that holds tensors.
	external func(location string) ([]byte, error)
	// mappings is keyed by real path; the model's own is under "".
	mappings map[string]*mapfile.File
	// filesMutex lets runs look at the mappings during an import. To change them takes both locks.
	filesMutex sync.RWMutex
	files      map[string][]byte
	// claimed has the bytes that tensors take of each external file, by its start.
	claimed map[*byte]int64
	tensors map[any]*tensor.Tensor
	spent   int64
	closed  bool
}

func (s *store) check() (err error) {
	s.filesMutex.RLock()
	defer s.filesMutex.RUnlock()
	for _, file := range s.mappings {
		err = cmp.Or(err, file.Check())
	}
	return err
}

func (s *store) release(data []byte) {
	s.filesMutex.RLock()
	defer s.filesMutex.RUnlock()
	for _, file := range s.mappings {
		file.Release(data)
	}
}

func (s *store) close() (err error) {
	s.Lock()
	defer s.Unlock()
	s.filesMutex.Lock()
	defer s.filesMutex.Unlock()
	for _, file := range s.mappings {
		err = cmp.Or(err, file.Close())
	}
	s.mappings, s.files, s.claimed, s.tensors, s.closed = nil, nil, nil, nil, true
	return err
}

// spend accounts for memory that is about to be allocated.
func (s *store) spend(bytes int) error {
	if int64(bytes) > s.limits.Bytes-s.spent {
		return errors.Errorf("expanding it takes %d bytes, which passes the limit of %d for the model", s.spent+int64(bytes), s.limits.Bytes)
	}
	s.spent += int64(bytes)
	return nil
}

func (l Limits) checkRank(rank int) error {
	if rank > l.Rank {
		return errors.Errorf("rank %d passes the limit of %d", rank, l.Rank)
	}
	return nil
}

// once converts a message, unless one with the same key has been.
func once[M any](s *store, key any, x *M, convert func(*M) (*tensor.Tensor, error)) (*tensor.Tensor, error) {
	if x == nil {
		return nil, errors.New("the tensor is missing")
	}
	if t, ok := s.tensors[key]; ok {
		return t, nil
	}
	t, err := convert(x)
	if err != nil {
		return nil, err
	}
	if s.tensors == nil {
		s.tensors = map[any]*tensor.Tensor{}
	}
	s.tensors[key] = t
	return t, nil
}

func (s *store) dense(x *wire.TensorProto) (*tensor.Tensor, error) {
	if x == nil || x.GetDataLocation() != wire.External {
		return once(s, x, x, s.read)
	}
	// Some writers store equal weights once. Those are then one tensor.
	place := fmt.Sprintf("%d %d %q", x.GetDataType(), x.Dims, entries(x.ExternalData))
	return once(s, place, x, s.read)
}

func (s *store) sparse(x *wire.SparseTensorProto) (*tensor.Tensor, error) {
	return once(s, x, x, s.densify)
}

func (s *store) read(x *wire.TensorProto) (*tensor.Tensor, error) {
	if err := s.limits.checkRank(len(x.Dims)); err != nil {
		return nil, err
	}
	dtype, err := wire.DType(x.GetDataType())
	if err != nil {
		return nil, err
	}
	_, n, err := wire.Sizes(x.Dims)
	if err != nil {
		return nil, err
	}
	data := x.RawData
	if x.GetDataLocation() == wire.External {
		if data, err = s.externalData(entries(x.ExternalData), wire.StoredBytes(dtype, n)); err != nil {
			return nil, err
		}
	}
	if dtype != tensor.String && dtype.Bits() < 8 {
		if err := s.spend(n); err != nil {
			return nil, err
		}
	}
	return x.TensorFrom(data)
}
