package train

import (
	"context"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/glob"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
)

// Weight is an initializer of floats on which the loss depends.
type Weight struct {
	Name  string `json:"name"`
	Shape []int  `json:"shape"`
	// Role is "weight" for one that is trained by default, or else says in a few words what it seems to be.
	Role string `json:"role"`
	// Nodes names those that read it.
	Nodes   []string `json:"nodes"`
	Trained bool     `json:"trained"`
}

// ListWeights returns what [Session.Weights] would, and warns likewise, but compiles nothing.
func ListWeights(ctx context.Context, path string, options Options) ([]Weight, error) {
	model, err := onnx.Open(path, onnx.Limits{})
	if err != nil {
		return nil, err
	}
	defer model.Close()
	s := &Session{options: options, model: model}
	err = s.study(ctx)
	return s.weights, err
}

// Weights lists the tensors that could be trained, in the order in which the model reads them.
func (s *Session) Weights() []Weight { return slices.Clone(s.weights) }

func (w *Weight) matches(pattern string) bool {
	return glob.Match(pattern, w.Name) || slices.ContainsFunc(w.Nodes, func(node string) bool { return glob.Match(pattern, node) })
}

func storedValues(g *ir.Graph, initializers []string) map[string]*ir.Value {
	stored := map[string]*ir.Value{}
	for _, n := range g.Nodes {
		for _, v := range n.Inputs {
			if v != nil && v.IsConstant() && slices.Contains(initializers, v.Name) {
				stored[v.Name] = v
			}
		}
	}
	return stored
}

func (s *Session) chooseWeights() ([]Weight, error) {
	var weights []Weight
	for _, name := range s.model.Initializers() {
		if v := s.stored[name]; v != nil && v.Info.DType.IsFloat() && !slices.Contains(s.statistics, name) {
			w := Weight{Name: name, Shape: v.Info.Const.Shape()}
			w.Trained = (len(s.options.Train) == 0 || slices.ContainsFunc(s.options.Train, w.matches)) && !slices.ContainsFunc(s.options.Freeze, w.matches)
			weights = append(weights, w)
		}
	}
	if !slices.ContainsFunc(weights, func(w Weight) bool { return w.Trained }) {
		return nil, errors.New("there is nothing to train")
	}
	return weights, nil
}
