package tile

import (
	"slices"
	"sort"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/intmath"
)

// Grouping says that Size neighbours along a dimension lie together in memory.
type Grouping struct {
	Dim, Size int
}

// InnermostGrouping returns how many neighbours along the last dimension lie
// together in memory and on one tile, judging by the first row.
func (t *Tensor) InnermostGrouping() (int, error) {
	if len(t.shape) == 0 {
		return 0, errors.New("a tensor of rank 0 has no grouping")
	}
	if t.Len() == 0 {
		return 1, nil
	}
	return t.firstRow(len(t.shape) - 1).grouping(), nil
}

// firstRow keeps index 0 of the dimensions before dim.
func (t *Tensor) firstRow(dim int) *Tensor {
	return t.Box(make([]int, dim), slices.Repeat([]int{1}, dim))
}

// DimGroupings returns the groups that t's dimensions are stored in, innermost in memory first.
func (t *Tensor) DimGroupings() []Grouping {
	var groupings []Grouping
	rank, grouped := len(t.shape), 1
	// Each group found is peeled off into a dimension of its own, after the original ones.
	for t.Len() > 0 {
		best := Grouping{Size: 1}
		for dim, size := range t.shape[:rank] {
			if size <= best.Size {
				continue
			}
			if n := t.MoveDim(dim, rank-1).firstRow(rank - 1).grouping(); n%grouped == 0 && intmath.GCD(n/grouped, size) > best.Size {
				best = Grouping{dim, intmath.GCD(n/grouped, size)}
			}
		}
		if best.Size == 1 {
			break
		}
		groupings, grouped = append(groupings, best), grouped*best.Size
		split, ok := t.Reshape(slices.Replace(slices.Clone(t.shape), best.Dim, best.Dim+1, t.shape[best.Dim]/best.Size, best.Size)...)
		if !ok {
			break
		}
		t = split.MoveDim(best.Dim+1, rank)
	}
	return groupings
}

// A stretch is neighbours in row-major order that are neighbours in one range of a variable.
type stretch struct {
	index, length int
	variable      *Variable
	offset, tile  int
}

// grouping treats all of t as one row. It is the greatest common divisor of the
// row's contiguous prefix and its longest run on one tile, if that divides the row.
func (t *Tensor) grouping() int {
	if t.Len() == 1 || !t.startsContiguous() {
		return 1
	}
	stretches := t.stretches()
	first := stretches[0]
	prefix, longest, onTile := 0, 0, 0
	for i, s := range stretches {
		if s.index == prefix && s.variable == first.variable && s.offset == first.offset+prefix {
			prefix += s.length
		}
		if i > 0 && s.tile != stretches[i-1].tile {
			onTile = 0
		}
		onTile += s.length
		longest = max(longest, onTile)
	}
	if n := intmath.GCD(prefix, longest); t.Len()%n == 0 {
		return n
	}
	return 1
}

// startsContiguous spares listing a row, element by element, whose first two are apart.
func (t *Tensor) startsContiguous() bool {
	end := slices.Repeat([]int{1}, len(t.shape))
	last := len(end) - 1
	for t.shape[last] == 1 {
		last--
	}
	end[last] = 2
	pair := t.Box(make([]int, len(end)), end)
	return len(pair.parts) == 2 || pair.IsContiguous()
}

func (t *Tensor) stretches() []stretch {
	var stretches []stretch
	for b := range Blocks(RowMajor(t.dtype, t.shape...), t) {
		v := b.Views[1].Variable
		b.ByRange(1, func(position int, piece Block) {
			outer, length := len(piece.Sizes), 1
			if last := outer - 1; piece.Views[0].Strides[last] == 1 && piece.Views[1].Strides[last] == 1 {
				outer, length = last, piece.Sizes[last]
			}
			for i := range intmath.Product(piece.Sizes[:outer]) {
				s := stretch{piece.Views[0].Offset, length, v, piece.Views[1].Offset, v.Mapping()[position].Tile}
				for level := outer - 1; level >= 0; level-- {
					s.index += i % piece.Sizes[level] * piece.Views[0].Strides[level]
					s.offset += i % piece.Sizes[level] * piece.Views[1].Strides[level]
					i /= piece.Sizes[level]
				}
				stretches = append(stretches, s)
			}
		})
	}
	sort.Slice(stretches, func(i, j int) bool { return stretches[i].index < stretches[j].index })
	return stretches
}
