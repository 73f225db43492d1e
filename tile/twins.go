package tile

import (
	"encoding/binary"
	"slices"

	"github.com/inlay/inlay/internal/raw"
)

// Like lets equal layers be counted once. It promises that the set's vertices use only the views, which may be nil,
// and their metadata, and that the vertices' tiles, connections and cycles follow from the layouts of
// those and from the key, which must be comparable. Sets with different names are never alike.
//
//go:noinline
func (s *ComputeSet) Like(key any, views ...*Tensor) {
	if s.graph == nil || s.graph.target.IsHost() {
		return
	}
	l := likeness{set: s, key: key}
	for _, t := range views {
		l.views = append(l.views, t)
		if t != nil && t.metadata != nil {
			l.views = append(l.views, t.metadata)
		}
	}
	s.graph.likenesses = append(s.graph.likenesses, l)
}

type likeness struct {
	set   *ComputeSet
	key   any
	views []*Tensor
}

// A Twin is a compute set's place among those that differ only in their variables.
type Twin struct {
	// Kind is equal for the sets that are alike, and above 0.
	Kind int
	// Variables correspond to those of the others.
	Variables []*Variable
}

// Twins sorts the sets that have been described by [ComputeSet.Like], as their variables are now mapped.
func (g *Graph) Twins() map[*ComputeSet]Twin {
	type signature struct {
		key           any
		name, layouts string
	}
	twins, kinds, d := map[*ComputeSet]Twin{}, map[any]int{}, describer{mappings: map[any]int{}}
	for _, l := range g.likenesses {
		d.text, d.variables = d.text[:0], nil
		d.add(l.set.Chip)
		for _, t := range l.views {
			// Vertices that are given the very same view share its copy.
			d.add(slices.Index(l.views, t))
			d.addView(t)
		}
		g.Tick(len(d.text) + stepBytes)
		twins[l.set] = Twin{numberOf(kinds, signature{l.key, l.set.Name, string(d.text)}), d.variables}
	}
	return twins
}

// numberOf counts from 1.
func numberOf(numbers map[any]int, key any) int {
	if numbers[key] == 0 {
		numbers[key] = len(numbers) + 1
	}
	return numbers[key]
}

// A describer writes all there is to say of some views, but for which variables they are of.
type describer struct {
	text      []byte
	variables []*Variable
	// mappings has the number of each, by its contents and also by its address.
	mappings map[any]int
}

//go:noinline
func (d *describer) add(numbers ...int) {
	d.text = binary.AppendUvarint(d.text, uint64(len(numbers)))
	for _, n := range numbers {
		d.text = binary.AppendUvarint(d.text, uint64(n))
	}
}

func (d *describer) addView(t *Tensor) {
	if t == nil {
		d.add()
		return
	}
	d.add(int(t.dtype), len(t.parts))
	d.add(t.shape...)
	for _, p := range t.parts {
		v := p.variable
		if !slices.Contains(d.variables, v) {
			d.variables = append(d.variables, v)
		}
		d.add(slices.Index(d.variables, v), v.chip, v.elemSize, d.mappingOf(v), p.offset, len(p.factors))
		d.add(p.origin...)
		for _, f := range p.factors {
			d.add(f.dim, f.size, f.stride)
		}
	}
}

func (d *describer) mappingOf(v *Variable) int {
	mapping := v.Mapping()
	if len(mapping) == 0 {
		return 0
	}
	if d.mappings[&mapping[0]] == 0 {
		d.mappings[&mapping[0]] = numberOf(d.mappings, string(raw.Bytes(mapping)))
	}
	return d.mappings[&mapping[0]]
}
