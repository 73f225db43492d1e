package engine

import (
	"context"

	"github.com/inlay/inlay/tile"
)

// A Split is how a step is shared out on the host.
type Split struct {
	Step
	// Cycles has an estimate for each task, in order.
	Cycles []float64
	// Offered is false if the caller does all the tasks itself.
	Offered bool
}

// Splits compiles a graph without branches, and describes its steps.
func Splits(ctx context.Context, g *tile.Graph) (splits []Split, err error) {
	e, err := Compile(ctx, g)
	if err != nil {
		return nil, err
	}
	sets := computeSets(g.Program())
	e.program.rehearse(1, func(l *leaf, times int) {
		s := Split{Step: l.cost, Offered: l.work > 0}
		s.Runs = times
		switch t := l.tasks.(type) {
		case vertices:
			for i := range t {
				s.Cycles = append(s.Cycles, vertexCycles(&t[i], &sets[0].Vertices[i], g.Target()))
			}
			sets = sets[1:]
		case deliveries:
			s.Cycles = make([]float64, t.count())
			for i, d := range t {
				s.Cycles[i/t.batch()] += transferCycles(d.transfers)
			}
		}
		splits = append(splits, s)
	})
	return splits, nil
}

func computeSets(programs tile.Sequence) (sets []*tile.ComputeSet) {
	for _, p := range programs {
		switch p := p.(type) {
		case tile.Sequence:
			sets = append(sets, computeSets(p)...)
		case *tile.Sweep:
			sets = append(sets, computeSets(p.Body)...)
		case *tile.ComputeSet:
			if len(p.Vertices) > 0 {
				sets = append(sets, p)
			}
		}
	}
	return sets
}

// vertexCycles goes by what a vertex writes if its codelet's estimate is less.
func vertexCycles(v *vertex, source *tile.Vertex, target *tile.Target) float64 {
	written := 0
	for _, c := range source.Connections {
		if c.Tensor != nil && c.Access&tile.Write != 0 {
			written += c.Tensor.Len() * c.Tensor.DType().Size()
		}
	}
	core := asCore(*target)
	return max(cyclesOrZero(v, &core), float64(written/target.VectorBytes)) + transferCycles(v.fetch) + transferCycles(v.flush)
}

func transferCycles(transfers []transfer) (cycles float64) {
	for _, t := range transfers {
		for _, p := range t.pieces {
			elements, _ := t.extent(p)
			cycles += float64(elements*t.elemSize) / bytesPerCycle
		}
	}
	return cycles
}
