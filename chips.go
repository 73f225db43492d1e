package inlay

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/glob"
	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/suggest"
	"github.com/inlay/inlay/ir"
)

// WithChips shards a model over several simulated chips: as [WithPlacement] says, or else as the attributes
// __ipu_number and __pipeline_stage of its nodes do, or else so that the slowest chip is fastest while
// all fit. That adds memory, and speed only with [WithMicroBatches]. Without [WithTarget] it implies "ipu2".
func WithChips(n int) Option { return func(s *settings) { s.chips = n } }

// WithMicroBatches cuts each run's batch into n, which go through the chips as a pipeline. There must be at least one for each
// stage. A run is refused if the model mixes the rows of its batch. If the model fixes its batch, that is the size of a
// micro-batch, and a run takes up to n times as many rows. Without [WithTarget] it implies "ipu2".
func WithMicroBatches(n int) Option { return func(s *settings) { s.microBatches = n } }

// WithReplicas runs the model on n sets of simulated chips. They share each run's batch, as [WithMicroBatches] describes.
// Without [WithTarget] it implies "ipu2".
func WithReplicas(n int) Option { return func(s *settings) { s.replicas = n } }

// WithPlacement puts the nodes whose names fit a pattern, in which * stands for any text, on one of the chips of [WithChips].
// A node that no pattern names goes to the highest chip that it reads from. Later options prevail, and the file's own placement is ignored.
func WithPlacement(pattern string, chip int) Option {
	return func(s *settings) { s.placements = append(s.placements, placement{pattern, chip}) }
}

type placement struct {
	pattern string
	chip    int
}

// placer returns nil if no option places nodes. What it returns does not hold on to the Session, which must be collectable.
func (s *Session) placer() func(*ir.Graph) error {
	placements, chips := s.settings.placements, s.target.ChipCount()
	if len(placements) == 0 {
		return nil
	}
	return func(g *ir.Graph) error { return placeNodes(g, placements, chips) }
}

func placeNodes(g *ir.Graph, placements []placement, chips int) error {
	names := make([]string, len(g.Nodes))
	for i, n := range g.Nodes {
		n.Place, names[i] = nil, n.Name
	}
	for _, p := range placements {
		fits := func(name string) bool { return glob.Match(p.pattern, name) }
		if p.chip < 0 || p.chip >= chips {
			return errors.Errorf("%q is placed on chip %d, but the chips are 0 to %d", p.pattern, p.chip, chips-1)
		}
		if !slices.ContainsFunc(names, fits) {
			return errors.Errorf("the model has no node %q to place%s", p.pattern, suggest.Among(p.pattern, names))
		}
		for _, n := range g.Nodes {
			if fits(n.Name) {
				n.Place = &ir.Place{Chip: p.chip, Stage: ir.Unplaced}
			}
		}
	}
	return nil
}

// accepted returns the type that a run may give an input. With micro-batches or replicas, a batch that the model fixes is that of one piece.
func (s *Session) accepted(p Port) Port {
	if max(s.settings.microBatches, s.settings.replicas) <= 1 || p.Type.Kind != ir.KindTensor || p.Type.Rank() < 1 {
		return p
	}
	if _, isFixed := p.Type.Shape[0].Int(); isFixed {
		p.Type = ir.TensorInfo(p.Type.DType, infer.WithSize(p.Type.Shape, 0, ir.Unknown()))
	}
	return p
}
