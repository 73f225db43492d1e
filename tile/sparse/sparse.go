// Package sparse multiplies a sparse matrix by a dense one in a tile program.
//
// Only the sparse matrix's capacity is compiled in. Its pattern is data, which
// [Plan.Pack] deals out into a bucket for each tile, so one program serves any
// pattern. What does not fit the buckets of the tiles that need it spills into
// others, and the program then passes buckets around until all has been seen.
// A skewed pattern costs cycles, and stays correct.
package sparse

import (
	"cmp"
	"fmt"
	"math"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/tensor"
)

// Params describes the product of a sparse W[Groups, M, K] and a dense X[Groups, K, N].
type Params struct {
	// DType is Float32 or Float16.
	DType tensor.DType
	// Groups is 1 if left 0.
	Groups, M, K, N int
	// The capacity is Ratio of W's elements, or else NonZeros of them, rounded
	// up to whole blocks. The groups share it.
	Ratio    float64
	NonZeros int
	Block    Block
}

// Block is the shape in which non-zeros come. The zero value is single elements.
// A block is multiplied as squares of 16, 8, 4 or 1: the largest that divides it.
type Block struct {
	Rows, Columns int
}

func (b Block) orElement() Block {
	if b == (Block{}) {
		return Block{1, 1}
	}
	return b
}

func (b Block) area() int { return b.Rows * b.Columns }

// edge is that of the squares that the kernels multiply.
func (b Block) edge() int {
	for _, edge := range []int{16, 8, 4} {
		if b.Rows%edge == 0 && b.Columns%edge == 0 {
			return edge
		}
	}
	return 1
}

// String gives the form "4x4".
func (b Block) String() string {
	return fmt.Sprintf("%dx%d", b.orElement().Rows, b.orElement().Columns)
}

// Options guide the planner and the partitioner. The zero value suits most uses.
type Options struct {
	// Partials is the type in which tiles hold partial sums. Float16 takes effect
	// for blocks of float16 on a simulated device. All else is summed in float32.
	Partials tensor.DType
	// MemoryProportion is the share of a tile that temporaries should keep within, 0.6 if nil.
	MemoryProportion *float64
	// Oversize is the room that a bucket has beyond an even share, as a
	// proportion of that share, 0.3 if nil. More room means fewer spills.
	Oversize *float64
	// SeparateTranspose gives W's transpose buckets and a plan of its own, which doubles W's memory.
	SeparateTranspose bool
	// SpillToEmptiest spills into the buckets with most room, and not the nearest.
	SpillToEmptiest bool
	// ForceSpills uses a block's own buckets last. It serves to test propagation.
	ForceSpills bool
}

// Form says which matrices of a product are transposed. The zero value is W·X.
type Form struct {
	// TransposeLeft takes X as [Groups, M, N], and gives [Groups, K, N].
	TransposeLeft bool
	// TransposeRight swaps the last two dimensions of X.
	TransposeRight bool
	// TransposeResult swaps the last two dimensions of the result.
	TransposeResult bool
}

// maxSize bounds each size and the capacity.
const maxSize = math.MaxInt32

// resolve checks the parameters, and returns them with no defaults left and the capacity in NonZeros.
func (p Params) resolve() (Params, error) {
	p.Groups, p.Block = cmp.Or(p.Groups, 1), p.Block.orElement()
	dense := float64(p.Groups) * float64(p.M) * float64(p.K)
	switch {
	case p.DType != tensor.Float32 && p.DType != tensor.Float16:
		return p, errors.Errorf("the element type is %v, but must be float32 or float16", p.DType)
	case min(p.Groups, p.M, p.K, p.N) < 1 || float64(p.Groups)*float64(max(p.M, p.K, p.N)) > maxSize:
		return p, errors.Errorf("groups, m, k and n are %d, %d, %d and %d, but must be at least 1, and at most %d over all groups", p.Groups, p.M, p.K, p.N, maxSize)
	case min(p.Block.Rows, p.Block.Columns) < 1 || p.M%p.Block.Rows != 0 || p.K%p.Block.Columns != 0:
		return p, errors.Errorf("the block is %v, but must divide the %dx%d matrix", p.Block, p.M, p.K)
	case !(p.Ratio >= 0 && p.Ratio <= 1):
		return p, errors.Errorf("the ratio of non-zeros is %v, but must be from 0 to 1", p.Ratio)
	case p.NonZeros < 0 || float64(p.NonZeros) > dense:
		return p, errors.Errorf("the count of non-zeros is %d, but must be from 0 to the dense size of %.0f", p.NonZeros, dense)
	case p.Ratio != 0 && p.NonZeros != 0:
		return p, errors.Errorf("the capacity is both a ratio of %v and a count of %d, but must be only one", p.Ratio, p.NonZeros)
	}
	p.NonZeros, p.Ratio = intmath.RoundUp(p.NonZeros+int(math.Ceil(p.Ratio*dense)), p.Block.area()), 0
	if p.NonZeros > maxSize {
		return p, errors.Errorf("the capacity is %d non-zeros, but must be at most %d", p.NonZeros, maxSize)
	}
	return p, nil
}

// describe is for resolved parameters.
func (p Params) describe() string {
	return fmt.Sprintf("%v[%d %d %d] with up to %d non-zeros in %v blocks, n = %d", p.DType, p.Groups, p.M, p.K, p.NonZeros, p.Block, p.N)
}

// settings are Options that can be compared. Errors print their fields.
type settings struct {
	Partials                                        tensor.DType
	MemoryProportion, Oversize                      float64
	SeparateTranspose, SpillToEmptiest, ForceSpills bool
}

const (
	defaultMemoryProportion = 0.6
	defaultOversize         = 0.3
	maxOversize             = 100
)

func (o Options) resolve() (settings, error) {
	s := settings{
		cmp.Or(o.Partials, tensor.Float32), *cmp.Or(o.MemoryProportion, new(defaultMemoryProportion)), *cmp.Or(o.Oversize, new(defaultOversize)),
		o.SeparateTranspose, o.SpillToEmptiest, o.ForceSpills,
	}
	switch {
	case s.Partials != tensor.Float32 && s.Partials != tensor.Float16:
		return s, errors.Errorf("the partials are %v, but must be float32 or float16", s.Partials)
	case !(s.MemoryProportion >= 0 && s.MemoryProportion <= 1):
		return s, errors.Errorf("the memory proportion is %v, but must be from 0 to 1", s.MemoryProportion)
	case !(s.Oversize >= 0 && s.Oversize <= maxOversize):
		return s, errors.Errorf("the oversize is %v, but must be from 0 to %d", s.Oversize, maxOversize)
	}
	return s, nil
}
