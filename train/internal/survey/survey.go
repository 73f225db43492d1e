// Package survey tells a model's weights from its other initializers, by where they are read, what they hold and what they are called.
// It goes over the graph once forwards, to find what each value is made from, and once backwards, to find what it is for.
package survey

import (
	"slices"
	"strings"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// Role is what a tensor seems to be.
type Role string

// docs/train.md describes the roles.
const (
	Weight        Role = "weight"
	Quantised     Role = "quantised"
	Statistic     Role = "statistic"
	Scalar        Role = "scalar"
	Mask          Role = "mask"
	Table         Role = "table"
	Normalisation Role = "normalisation"
	Constant      Role = "constant"
)

// Tensor is an initializer on which the outputs depend.
type Tensor struct {
	Name, Alias string
	Value       *tensor.Tensor
	Role        Role
	// Repeats lists the axes along which folding has repeated it for each row of a fixed batch, as it does a class token.
	Repeats []int

	use use
	// readers compute with it, and views only pass it on. Both are in reverse order.
	readers, views []string
	// identities counts the Identity nodes among the views.
	identities int
	// isFoldedBias marks that of a convolution which has taken in a batch norm.
	isFoldedBias bool
}

// Readers names the nodes that read it, with views and casts last.
func (t *Tensor) Readers() []string {
	names := slices.Concat(t.views, t.readers)
	slices.Reverse(names)
	return slices.Compact(names)
}

// Survey is what has been found in a model.
type Survey struct {
	// Tensors has those of floats and the quantised ones, in the order in which they are read.
	Tensors []*Tensor
	// unstored names the constants in the places of weights that are no initializers of the main graph.
	unstored []string
}

// Stored lists the initializers that a graph and its bodies read, in that order. A body has its own Value for one, under the same name.
func Stored(g *ir.Graph, initializers []string) (stored []*ir.Value) {
	unseen := make(map[string]bool, len(initializers))
	for _, name := range initializers {
		unseen[name] = true
	}
	note := func(values []*ir.Value) {
		for _, v := range values {
			if v != nil && v.IsConstant() && unseen[v.Name] {
				stored, unseen[v.Name] = append(stored, v), false
			}
		}
	}
	var visit func(g *ir.Graph)
	visit = func(g *ir.Graph) {
		for _, n := range g.Nodes {
			note(n.Inputs)
			for _, body := range bodiesOf(n) {
				visit(body)
			}
		}
		note(g.Outputs)
	}
	visit(g)
	return stored
}

func bodiesOf(n *ir.Node) []*ir.Graph {
	if nester, ok := n.Op.(ir.Nester); ok {
		return nester.Bodies()
	}
	return nil
}

// A surveyor has what is known of each value, in the graph and its bodies.
type surveyor struct {
	Survey
	tensors map[string]*Tensor
	facts   map[*ir.Value]*facts
}

// Of surveys a graph as it was imported.
func Of(g *ir.Graph, initializers []string) *Survey {
	s := &surveyor{tensors: map[string]*Tensor{}, facts: map[*ir.Value]*facts{}}
	stored := Stored(g, initializers)
	for _, v := range stored {
		s.tensors[v.Name] = &Tensor{Name: v.Name, Value: v.Info.Const}
	}
	for _, v := range g.Inputs {
		s.of(v).origin = raw
		if !v.Info.DType.IsFloat() {
			s.of(v).origin = counted
		}
	}
	s.trace(g)
	for _, v := range g.Outputs {
		s.mark(v, asOperand)
	}
	s.assign(g)
	for _, v := range stored {
		t := s.tensors[v.Name]
		if t.Role = t.guessRole(); t.Role != "" {
			t.Repeats = t.axesOfCopies(fixedBatch(g))
			s.Tensors = append(s.Tensors, t)
		}
	}
	s.settleBareModel()
	return &s.Survey
}

// settleBareModel takes the factors and terms of a model without layers, such as x*w + b, for its weights.
func (s *surveyor) settleBareModel() {
	if len(s.unstored) > 0 || slices.ContainsFunc(s.Tensors, func(t *Tensor) bool { return t.Role == Weight || t.Role == Quantised }) {
		return
	}
	for _, t := range s.Tensors {
		if t.use >= asScaling && t.Role != Mask && t.Role != Statistic {
			t.Role = Weight
		}
	}
}

// nameAfterBias gives a matrix whose name is lost that of the bias which follows it.
func (t *Tensor) nameAfterBias(bias string) {
	if stem, isBias := strings.CutSuffix(bias, "bias"); isBias && anonymous.MatchString(t.Name) {
		t.Alias = stem + "weight"
	}
}
