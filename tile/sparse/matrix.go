package sparse

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay/tensor"
)

// Matrix is a sparse matrix outside any graph: a *[CSR], *[CSC] or *[COO].
//
// In all three the groups are stacked, so row i of group g is row g·M + i. An
// index is that of a block's first element, and indexes may come in any order.
// Values has the plan's element type, and a row-major block for each index.
type Matrix interface {
	// coordinates takes resolved parameters.
	coordinates(p *Params) (*COO, error)
}

// COO lists each block's row and column.
type COO struct {
	Block         Block
	Rows, Columns []int
	Values        *tensor.Tensor
}

// CSR lists blocks by rows: those of the i-th row of blocks are Offsets[i] up to Offsets[i+1].
type CSR struct {
	Block            Block
	Offsets, Columns []int
	Values           *tensor.Tensor
}

// CSC lists blocks by columns: those of the j-th column of blocks are Offsets[j] up to Offsets[j+1].
type CSC struct {
	Block         Block
	Offsets, Rows []int
	Values        *tensor.Tensor
}

var errNoMatrix = errors.New("the matrix is nil, but must be a CSR, CSC or COO")

func (m *COO) coordinates(p *Params) (*COO, error) {
	if m == nil {
		return nil, errNoMatrix
	}
	return m, p.checkBlock(m.Block)
}

func (m *CSR) coordinates(p *Params) (*COO, error) {
	if m == nil {
		return nil, errNoMatrix
	}
	if err := p.checkBlock(m.Block); err != nil {
		return nil, err
	}
	rows, err := expand(m.Offsets, p.Groups*p.M, p.Block.Rows, len(m.Columns))
	return &COO{m.Block, rows, m.Columns, m.Values}, err
}

func (m *CSC) coordinates(p *Params) (*COO, error) {
	if m == nil {
		return nil, errNoMatrix
	}
	if err := p.checkBlock(m.Block); err != nil {
		return nil, err
	}
	columns, err := expand(m.Offsets, p.K, p.Block.Columns, len(m.Rows))
	return &COO{m.Block, m.Rows, columns, m.Values}, err
}

func (p *Params) checkBlock(b Block) error {
	if b.orElement() != p.Block {
		return errors.Errorf("the matrix has %v blocks, but the plan is for %v", b, p.Block)
	}
	return nil
}

// expand turns offsets, one for each step along a size and one more, into an index for each block.
func expand(offsets []int, size, step, blocks int) ([]int, error) {
	if len(offsets) != size/step+1 {
		return nil, errors.Errorf("the matrix has %d offsets, but must have %d", len(offsets), size/step+1)
	}
	if first, last := offsets[0], offsets[len(offsets)-1]; first != 0 || last != blocks {
		return nil, errors.Errorf("the offsets run from %d to %d, but must run from 0 to the %d indexes", first, last, blocks)
	}
	indexes := make([]int, 0, blocks)
	for i, end := range offsets[1:] {
		if end < len(indexes) || end > blocks {
			return nil, errors.Errorf("offset %d is %d, but must be from %d to %d", i+1, end, len(indexes), blocks)
		}
		for len(indexes) < end {
			indexes = append(indexes, i*step)
		}
	}
	return indexes, nil
}

// compress undoes expand for sorted indexes.
func compress(indexes []int, size, step int) []int {
	offsets := make([]int, size/step+1)
	for _, index := range indexes {
		offsets[index/step+1]++
	}
	for i := range offsets[1:] {
		offsets[i+1] += offsets[i]
	}
	return offsets
}

// check checks all but that no block comes twice.
func (m *COO) check(p *Params) error {
	nonZeros := len(m.Rows) * p.Block.area()
	switch {
	case len(m.Rows) != len(m.Columns):
		return errors.Errorf("the matrix has %d column indexes, but must have one for each of its %d row indexes", len(m.Columns), len(m.Rows))
	case nonZeros > p.NonZeros:
		return errors.Errorf("the matrix has %d non-zeros, but the capacity is %d", nonZeros, p.NonZeros)
	case m.Values == nil && nonZeros == 0:
		return nil
	case m.Values == nil || m.Values.DType() != p.DType || m.Values.Len() != nonZeros:
		return errors.Errorf("the values are %v, but must be %d of %v", m.Values, nonZeros, p.DType)
	}
	if err := checkIndexes("row", m.Rows, p.Groups*p.M, p.Block.Rows); err != nil {
		return err
	}
	return checkIndexes("column", m.Columns, p.K, p.Block.Columns)
}

func checkIndexes(name string, indexes []int, size, step int) error {
	for i, index := range indexes {
		if index < 0 || index >= size {
			return errors.Errorf("%s index %d is %d, but must be from 0 to %d", name, i, index, size-step)
		}
		if index%step != 0 {
			return errors.Errorf("%s index %d is %d, but must be a multiple of %d", name, i, index, step)
		}
	}
	return nil
}
