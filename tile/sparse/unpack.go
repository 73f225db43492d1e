package sparse

import (
	"cmp"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/internal/tilelib/epilogue"
	"github.com/inlay/inlay/tensor"
)

// UnpackCOO undoes [Plan.Pack]. The blocks come sorted by row, and then by column.
func (p *Plan) UnpackCOO(pattern *Pattern) (*COO, error) { return p.unpack(pattern, false) }

// UnpackCSR undoes [Plan.Pack]. Each row's columns come sorted.
func (p *Plan) UnpackCSR(pattern *Pattern) (*CSR, error) {
	m, err := p.unpack(pattern, false)
	if err != nil {
		return nil, err
	}
	return &CSR{m.Block, compress(m.Rows, p.params.Groups*p.params.M, m.Block.Rows), m.Columns, m.Values}, nil
}

// UnpackCSC undoes [Plan.Pack]. Each column's rows come sorted.
func (p *Plan) UnpackCSC(pattern *Pattern) (*CSC, error) {
	m, err := p.unpack(pattern, true)
	if err != nil {
		return nil, err
	}
	return &CSC{m.Block, compress(m.Columns, p.params.K, m.Block.Columns), m.Rows, m.Values}, nil
}

// metaOf checks a pattern's sizes and signature.
func (p *Plan) metaOf(pattern *Pattern) ([]uint16, error) {
	if pattern == nil {
		pattern = &Pattern{}
	}
	words, values := p.sizes()
	if err := cmp.Or(epilogue.CheckOperand("the pattern's meta-info", pattern.Meta, tensor.Uint16, words),
		epilogue.CheckOperand("the pattern's values", pattern.Values, p.params.DType, values)); err != nil {
		return nil, err
	}
	meta := raw.As[uint16](pattern.Meta.Bytes())
	_, err := p.encodings[0].readHeader(meta)
	return meta, err
}

// A square is one in the buckets, with its first element's place in the matrix.
type square struct {
	row, column, position int
}

func (p *Plan) squaresOf(pattern *Pattern) ([]square, error) {
	meta, err := p.metaOf(pattern)
	if err != nil {
		return nil, err
	}
	e := p.encodings[0]
	var squares []square
	err = e.eachCheckedRun(meta[e.headerWords():], span{0, e.buckets()}, func(r region, blocks run) {
		row := (r.groups.begin+blocks.row/r.rows.size())*e.rows.size + r.rows.begin + blocks.row%r.rows.size()
		for i, column := range blocks.columns {
			squares = append(squares, square{row * e.edge, (r.columns.begin + int(column)%r.columns.size()) * e.edge, blocks.first + i})
		}
	})
	return squares, err
}

func (p *Plan) unpack(pattern *Pattern, byColumns bool) (*COO, error) {
	squares, err := p.squaresOf(pattern)
	if err != nil {
		return nil, err
	}
	e, block, size := p.encodings[0], p.params.Block, p.params.DType.Size()
	compare := func(a, b square) int {
		return cmp.Or(swapIf(byColumns, a.row/block.Rows-b.row/block.Rows, a.column/block.Columns-b.column/block.Columns))
	}
	slices.SortFunc(squares, compare)
	m, values, perBlock := &COO{Block: block}, raw.Aligned(len(squares)*e.area()*size), block.area()/e.area()
	for i, s := range squares {
		if starts := i == 0 || compare(squares[i-1], s) != 0; starts != (i%perBlock == 0) || len(squares)%perBlock != 0 {
			return nil, errors.Errorf("the meta-info is malformed: the %v block over row %d and column %d is not there exactly once", block, s.row, s.column)
		}
		down, across := s.row%block.Rows, s.column%block.Columns
		if i%perBlock == 0 {
			m.Rows, m.Columns = append(m.Rows, s.row-down), append(m.Columns, s.column-across)
		}
		kernel.CopyStrided(values[(i/perBlock*block.area()+down*block.Columns+across)*size:], pattern.Values.Bytes()[s.position*e.area()*size:],
			size, []int{e.edge, e.edge}, []int{block.Columns, 1}, []int{e.edge, 1})
	}
	m.Values, err = tensor.FromBytes(p.params.DType, values, len(values)/size)
	return m, err
}
