package train

import (
	"slices"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
)

// warnOfGraph tells of what in the graph may not work as its user expects. Package survey does so for the weights.
func (s *Session) warnOfGraph() {
	o := &s.options
	if a := finalActivation(s.original.Outputs[0]); a != nil && a.loss != o.Loss && (o.Loss == CrossEntropy || o.Loss == BinaryCrossEntropy) {
		s.warn("the model ends in a %s, whose results %s will take for scores; the loss that goes with it is %s", a.Op.Type().Name, o.Loss, a.loss)
	}
	if n := s.batcher.timeReader; n != nil {
		s.warn(`the rows of the data seem to be the steps of time of node %q, and would be shuffled and cut into batches; export with the batch's axis first, or named "batch"`, n.Name)
	}
	nodes := ancestors(s.original)
	if i := slices.IndexFunc(nodes, isInTrainingMode); i >= 0 {
		s.warn("node %q is in training mode, and so it will be in the saved model; turn its training_mode off before you use that", nodes[i].Name)
	}
	if n := firstUnseeded(nodes, true); n != nil {
		s.warn("node %q draws random numbers that do not follow the seed: it does so in evaluation too, and a resumed run may differ", n.Name)
	}
}

func isInTrainingMode(n *ir.Node) bool {
	norm, isNorm := n.Op.(*ops.BatchNormalization)
	ratio, _ := dropoutRatio(n)
	return isNorm && norm.Training || ratio > 0
}

// firstUnseeded finds a random node, other than the Dropouts of the main graph that training takes over.
func firstUnseeded(nodes []*ir.Node, isMain bool) *ir.Node {
	for _, n := range nodes {
		ratio, isKnown := dropoutRatio(n)
		if op, ok := n.Op.(ir.Volatile); ok && op.IsVolatile() && (!isKnown || !isMain && ratio > 0) {
			return n
		}
		if nester, ok := n.Op.(ir.Nester); ok {
			for _, body := range nester.Bodies() {
				if inner := firstUnseeded(body.Nodes, false); inner != nil {
					return inner
				}
			}
		}
	}
	return nil
}
