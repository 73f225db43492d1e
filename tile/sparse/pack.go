package sparse

import (
	"cmp"
	"slices"
	"sort"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/tensor"
)

// Pattern is a sparse matrix in buckets: the contents of an [Operand].
type Pattern struct {
	Meta, Values *tensor.Tensor
}

// Pack deals a matrix out into the plan's buckets. Any matrix within the capacity fits.
func (p *Plan) Pack(matrix Matrix) (*Pattern, error) {
	if matrix == nil {
		return nil, errNoMatrix
	}
	m, err := matrix.coordinates(&p.params)
	if err != nil {
		return nil, err
	}
	if err := m.check(&p.params); err != nil {
		return nil, err
	}
	words, values := p.sizes()
	pattern := &Pattern{}
	if pattern.Meta, err = tensor.Zeros(tensor.Uint16, words); err != nil {
		return nil, err
	}
	if pattern.Values, err = tensor.Zeros(p.params.DType, values); err != nil {
		return nil, err
	}
	for _, e := range p.encodings {
		k := packer{
			encoding: e, plan: p, matrix: m, used: make([]fill, e.buckets()),
			meta: raw.As[uint16](pattern.Meta.Bytes())[e.metaAt:], values: pattern.Values.Bytes()[e.valuesAt*e.dtype.Size():],
		}
		if err := k.pack(); err != nil {
			return nil, err
		}
	}
	return pattern, nil
}

// An entry is one square of a matrix.
type entry struct {
	// row and column lie within the partition.
	row, column uint16
	// source is the position of the square's first element among the matrix's values.
	source int32
}

func (e entry) compare(f entry) int {
	return cmp.Or(cmp.Compare(e.row, f.row), cmp.Compare(e.column, f.column))
}

// fill is how much of a bucket is taken.
type fill struct {
	words, blocks int
}

// A packer writes one encoding of a pattern.
type packer struct {
	*encoding
	plan   *Plan
	matrix *COO
	meta   []uint16
	values []byte
	// pending has, for each partition, the entries that have no bucket yet.
	pending [][]entry
	used    []fill
}

func (k *packer) pack() error {
	if err := k.sort(); err != nil {
		return err
	}
	writeLong(k.meta, k.signature)
	// Each stage is done for all partitions before the next, so none takes room that a nearer one needs.
	stages := []span{{0, 1}, {1, k.columns.count}, {k.columns.count, k.partitions()}}
	if k.plan.settings.ForceSpills {
		slices.Reverse(stages)
	}
	for _, distances := range stages {
		for partition := range k.pending {
			k.place(partition, distances)
		}
	}
	for _, left := range k.pending {
		if len(left) > 0 {
			return errors.Errorf("the buckets overflow: %d blocks of a partition are left over, but none may be", len(left))
		}
	}
	return nil
}

// sort cuts the matrix's blocks into entries, and orders those of each partition.
func (k *packer) sort() error {
	block, m := k.plan.params.Block, k.plan.params.M
	k.pending = make([][]entry, k.partitions())
	for b, top := range k.matrix.Rows {
		group := top / m
		for i := 0; i < block.Rows; i += k.edge {
			for j := 0; j < block.Columns; j += k.edge {
				row, column := swapIf(k.transposed, (top%m+i)/k.edge, (k.matrix.Columns[b]+j)/k.edge)
				r, c, stacked := row/k.rows.each, column/k.columns.each, group%k.groups.each
				rows, columns := k.rows.part(r), k.columns.part(c)
				list := &k.pending[(group/k.groups.each*k.rows.count+r)*k.columns.count+c]
				*list = append(*list, entry{
					uint16(stacked*rows.size() + row - rows.begin), uint16(stacked*columns.size() + column - columns.begin),
					int32(b*block.area() + i*block.Columns + j),
				})
			}
		}
	}
	for _, entries := range k.pending {
		sort.Slice(entries, func(i, j int) bool { return entries[i].compare(entries[j]) < 0 })
		for i := 1; i < len(entries); i++ {
			if entries[i].compare(entries[i-1]) == 0 {
				b := int(entries[i].source) / block.area()
				return errors.Errorf("the block at row %d and column %d is given twice, but may be given only once", k.matrix.Rows[b], k.matrix.Columns[b])
			}
		}
	}
	return nil
}

// place puts what it can of a partition in the buckets at some distances.
func (k *packer) place(partition int, distances span) {
	if len(k.pending[partition]) == 0 {
		return
	}
	for _, distance := range k.preferred(partition, distances) {
		before, first := len(k.pending[partition]), k.displaced(partition, distance)*k.batch.count
		for bucket := first; bucket < first+k.batch.count; bucket++ {
			k.addSubgroup(partition, bucket)
		}
		if len(k.pending[partition]) < before && distance > 0 {
			marks(k.meta[signatureWords:]).add(distance)
		}
		if len(k.pending[partition]) == 0 {
			return
		}
	}
}

// preferred lists distances in the order to try them.
func (k *packer) preferred(partition int, distances span) []int {
	order := make([]int, distances.size())
	for i := range order {
		order[i] = distances.begin + i
	}
	if k.plan.settings.SpillToEmptiest {
		taken := make([]int, distances.end)
		for _, distance := range order {
			for _, used := range k.used[k.displaced(partition, distance)*k.batch.count:][:k.batch.count] {
				taken[distance] += used.blocks
			}
		}
		slices.SortStableFunc(order, func(a, b int) int { return taken[a] - taken[b] })
	}
	return order
}

// addSubgroup moves whole rows of a partition into a bucket, and then what fits of the next.
func (k *packer) addSubgroup(partition, bucket int) {
	entries, used, words := k.pending[partition], &k.used[bucket], k.bucketOf(k.meta[k.headerWords():], bucket)
	next := fill{used.words + subgroupWords, used.blocks}
	for len(entries) > 0 {
		room := min(len(words)-next.words-runWords, k.bucketBlocks-next.blocks, len(entries))
		if room < 1 {
			break
		}
		length := 0
		for ; length < room && entries[length].row == entries[0].row; length++ {
			words[next.words+runWords+length] = entries[length].column
			k.copySquare(bucket*k.bucketBlocks+next.blocks+length, entries[length])
		}
		words[next.words], words[next.words+1] = entries[0].row, uint16(length)
		entries, next = entries[length:], fill{next.words + runWords + length, next.blocks + length}
	}
	if next.blocks == used.blocks {
		return
	}
	header := words[used.words:]
	header[0] = uint16(partition + 1)
	writeLong(header[1:], uint32(next.words-used.words-subgroupWords))
	writeLong(header[3:], uint32(next.blocks-used.blocks))
	k.pending[partition], *used = entries, next
}

func (k *packer) copySquare(position int, e entry) {
	size := k.dtype.Size()
	dst, src := k.values[position*k.area()*size:], k.matrix.Values.Bytes()[int(e.source)*size:]
	if k.edge == 1 {
		copy(dst[:size], src)
		return
	}
	down, across := swapIf(k.transposed, k.plan.params.Block.Columns, 1)
	kernel.CopyStrided(dst, src, size, []int{k.edge, k.edge}, []int{k.edge, 1}, []int{down, across})
}
