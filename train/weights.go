package train

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/glob"
	"github.com/inlay/inlay/internal/suggest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/train/internal/survey"
)

// Weight is an initializer of floats, or a quantised one, on which the loss depends.
type Weight struct {
	Name string `json:"name"`
	// Alias is the name that a matrix had before its exporter transposed it, if its bias tells. Patterns match it too.
	Alias string `json:"alias,omitempty"`
	Shape []int  `json:"shape"`
	// Role is "weight" for one that is trained by default, or else a word for what it seems to be.
	Role string `json:"role"`
	// Nodes names those that read it, directly or through views and casts.
	Nodes   []string `json:"nodes"`
	Trained bool     `json:"trained"`
}

// Weights lists the tensors and which are trained, in the order in which the model reads them.
func (s *Session) Weights() []Weight {
	weights := slices.Clone(s.weights)
	for i, w := range weights {
		weights[i].Shape, weights[i].Nodes = slices.Clone(w.Shape), slices.Clone(w.Nodes)
	}
	return weights
}

// ListWeights returns what [Session.Weights] would, and warns likewise. It compiles nothing, and so also serves for a model that [Open] refuses.
func ListWeights(ctx context.Context, path string, options Options) ([]Weight, error) {
	model, err := onnx.Open(path, onnx.Limits{})
	if err != nil {
		return nil, err
	}
	defer model.Close()
	s := &Session{options: options, model: model}
	if err := s.study(ctx); err != nil {
		return nil, err
	}
	return s.weights, model.Check()
}

func (w *Weight) names() []string {
	names := append([]string{w.Name}, w.Nodes...)
	if w.Alias != "" {
		names = append(names, w.Alias)
	}
	return names
}

func (w *Weight) matches(pattern string) bool {
	return slices.ContainsFunc(w.names(), func(name string) bool { return glob.Match(pattern, name) })
}

// storedValues finds the initializers that a graph or its bodies read.
func storedValues(g *ir.Graph, initializers []string) map[string]*ir.Value {
	stored := map[string]*ir.Value{}
	for _, v := range survey.Stored(g, initializers) {
		stored[v.Name] = v
	}
	return stored
}

func (s *Session) chooseWeights() ([]Weight, error) {
	found := survey.Of(s.original, s.model.Initializers())
	weights := make([]Weight, len(found.Tensors))
	s.repeats = map[string][]int{}
	for i, t := range found.Tensors {
		s.repeats[t.Name] = t.Repeats
		weights[i] = Weight{Name: t.Name, Alias: t.Alias, Shape: slices.Clone(t.Value.Shape()), Role: string(t.Role), Nodes: t.Readers()}
		weights[i].Trained = t.Role == survey.Weight && len(s.options.Train) == 0
	}
	for _, pattern := range s.options.Train {
		chosen, err := s.toTrain(weights, pattern)
		if err != nil {
			return nil, err
		}
		for _, w := range chosen {
			w.Trained = true
		}
	}
	for _, pattern := range s.options.Freeze {
		frozen, err := s.matching(weights, pattern, "to freeze")
		if err != nil {
			return nil, err
		}
		for _, w := range frozen {
			w.Trained = false
		}
	}
	for _, pattern := range s.options.Optimizer.NoDecay {
		if _, err := s.matching(weights, pattern, "not to decay"); err != nil {
			return nil, err
		}
	}
	trained := map[string]bool{}
	for _, w := range weights {
		trained[w.Name] = w.Trained
	}
	for _, warning := range found.Warnings(trained) {
		s.warn("%s", warning)
	}
	return weights, nil
}

// toTrain returns the weights that fit a pattern. Only if there are none does it take other tensors,
// so that a pattern for a layer leaves out its masks and epsilons.
func (s *Session) toTrain(weights []Weight, pattern string) ([]*Weight, error) {
	matched, err := s.matching(weights, pattern, "to train")
	if err != nil {
		return nil, err
	}
	var usual, others []*Weight
	for _, w := range matched {
		switch survey.Role(w.Role) {
		case survey.Weight:
			usual = append(usual, w)
		case survey.Quantised:
			err = errors.Errorf("the pattern %q fits %q, which is quantised and cannot be trained: %s", pattern, w.Name, survey.QuantisedAdvice)
		case survey.Statistic:
		default:
			others = append(others, w)
		}
	}
	switch {
	case usual != nil:
		return usual, nil
	case others == nil && err == nil:
		return nil, errors.Errorf("the pattern %q fits only a batch norm's statistics, such as %q, which take no gradient: ask for batch statistics", pattern, matched[0].Name)
	}
	return others, err
}

// matching fails for a pattern that nothing fits.
func (s *Session) matching(weights []Weight, pattern, purpose string) (matched []*Weight, err error) {
	for i := range weights {
		if weights[i].matches(pattern) {
			matched = append(matched, &weights[i])
		}
	}
	if matched != nil {
		return matched, nil
	}
	return nil, errors.Errorf("the pattern %q, of tensors %s, fits nothing in the model%s", pattern, purpose, s.helpWith(weights, pattern))
}

func (s *Session) helpWith(weights []Weight, pattern string) string {
	var names, nodes []string
	inner := "*" + strings.Trim(pattern, "*") + "*"
	for _, w := range weights {
		if w.matches(inner) && pattern != "" {
			return "; a pattern must fit a whole name: did you mean " + strconv.Quote(inner) + "?"
		}
		names, nodes = append(names, cmp.Or(w.Alias, w.Name)), append(nodes, w.Nodes...)
	}
	for _, name := range s.model.Initializers() {
		if glob.Match(pattern, name) {
			return fmt.Sprintf(" that could be trained: %q is no tensor of floats on which %q depends", name, s.options.Output)
		}
	}
	if names = append(names, nodes...); strings.Count(pattern, "*") == 1 && strings.HasSuffix(pattern, "*") {
		names = prefixPatterns(names, len(pattern)-1)
	}
	return suggest.Among(pattern, names)
}

// prefixPatterns cuts names at the first dot or slash from about a length on, and lists each result once.
func prefixPatterns(names []string, length int) (patterns []string) {
	seen := map[string]bool{}
	for _, name := range names {
		from := min(max(length-2, 0), len(name))
		if cut := strings.IndexAny(name[from:], "./"); cut >= 0 {
			name = name[:from+cut+1] + "*"
		}
		if !seen[name] {
			patterns, seen[name] = append(patterns, name), true
		}
	}
	return patterns
}

// checkSomeTrained says why none is.
func (s *Session) checkSomeTrained() error {
	hasRole := func(role survey.Role) bool {
		return slices.ContainsFunc(s.weights, func(w Weight) bool { return w.Role == string(role) })
	}
	switch {
	case slices.ContainsFunc(s.weights, func(w Weight) bool { return w.Trained }):
		return nil
	case len(s.options.Train) > 0 || hasRole(survey.Weight):
		return errors.New("there is nothing to train: every chosen tensor is frozen")
	case hasRole(survey.Quantised):
		return errors.Errorf("there is nothing to train, since the weights are quantised: %s", survey.QuantisedAdvice)
	case len(s.weights) > 0:
		return errors.Errorf("there is nothing to train: no initializer seems to be a weight, but a pattern can name one, such as %q", s.weights[0].Name)
	}
	return errors.Errorf("there is nothing to train: %q depends on no initializer of floats", s.options.Output)
}
