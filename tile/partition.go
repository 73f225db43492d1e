package tile

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/tensor"
)

// PartitionBounds returns the indexes [begin, end) of partition i when size is
// split count ways. All but the last ones have size/count rounded up, so those may be empty.
func PartitionBounds(size, count, i int) (begin, end int) {
	return split.RoundUp.Bounds(size, count, i)
}

func checkCounts(shape, counts []int) error {
	switch {
	case len(shape) == 0:
		return errors.New("a tensor of rank 0 cannot be partitioned")
	case len(counts) != len(shape):
		return errors.Errorf("shape %v needs %d partition counts, but has %d", shape, len(shape), len(counts))
	case slices.Min(counts) < 1:
		return errors.Errorf("partition counts %v must all be at least 1", counts)
	case slices.Min(shape) < 0:
		return errors.Errorf("shape %v has a negative size", shape)
	}
	return nil
}

// Partitionable returns an unmapped tensor in which, when dimension d is split
// counts[d] ways, each partition is one contiguous row-major block. It takes a
// variable for each combination of full-size and remainder partitions. A float8
// tensor gets metadata with a scale of 1.
func (g *Graph) Partitionable(name string, dtype tensor.DType, shape, counts []int) (*Tensor, error) {
	if err := checkCounts(shape, counts); err != nil {
		return nil, err
	}
	if dtype.Size() == 0 {
		return nil, errors.Errorf("a tensor on tiles cannot hold %v", dtype)
	}
	if err := g.checkSize(dtype, shape); err != nil {
		return nil, err
	}
	t, _ := newTensor(dtype, nil, shape)
	if dtype.IsFloat() && dtype.Bits() == 8 {
		t.metadata = g.Constant(name+"/metadata", tensor.Vector(int8(dtype), 0))
	}
	if t.Len() > 0 {
		rank := len(shape)
		p := partitioner{t, g.variableName(name), g.chip, counts, make([]int, rank), make([]int, 2*rank)}
		p.addClasses(0)
	}
	return t, nil
}

type partitioner struct {
	tensor         *Tensor
	name           string
	chip           int
	counts, origin []int
	// class is the shape of a variable: the numbers of partitions, then their sizes.
	class []int
}

func (p *partitioner) addClasses(dim int) {
	rank := len(p.counts)
	if dim == rank {
		strides := rowMajorStrides(p.class)
		var factors []factor
		for d := range rank {
			factors = appendFactor(factors, factor{d, p.class[d], strides[d]})
			factors = appendFactor(factors, factor{d, p.class[rank+d], strides[rank+d]})
		}
		v := newVariable(p.name, intmath.Product(p.class), p.tensor.dtype.Size())
		v.chip = p.chip
		p.tensor.parts = append(p.tensor.parts, part{v, 0, slices.Clone(p.origin), factors})
		return
	}
	size := p.tensor.shape[dim]
	full := intmath.CeilDiv(size, p.counts[dim])
	p.origin[dim], p.class[dim], p.class[rank+dim] = 0, size/full, full
	p.addClasses(dim + 1)
	if rest := size % full; rest > 0 {
		p.origin[dim], p.class[dim], p.class[rank+dim] = size-rest, 1, rest
		p.addClasses(dim + 1)
	}
}

// EachPartition visits every partition of t, empty ones included, with
// dimension 0 varying fastest. The index is valid only during the visit.
func EachPartition(t *Tensor, counts []int, visit func(index []int, partition *Tensor)) error {
	if err := checkCounts(t.shape, counts); err != nil {
		return err
	}
	index, begin, end := make([]int, len(counts)), make([]int, len(counts)), make([]int, len(counts))
	for n := range intmath.Product(counts) {
		for d, count := range counts {
			index[d], n = n%count, n/count
			begin[d], end[d] = PartitionBounds(t.shape[d], count, index[d])
		}
		visit(index, t.Box(begin, end))
	}
	return nil
}
