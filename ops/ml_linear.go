package ops

import (
	"math"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

func init() {
	defineML("LinearClassifier", 2, parseLinearClassifier)
	defineML("LinearRegressor", 1, func(a *opdef.Attributes) ir.Op {
		return &LinearRegressor{Affine: parseAffine(a, a.Int("targets", 1), "intercepts"), PostTransform: postTransforms.Read(a)}
	})
	defineML("SVMClassifier", 2, parseSVMClassifier)
	defineML("SVMRegressor", 1, parseSVMRegressor)
}

// postTransforms may be applied to a model's scores. They are in the order that TreeEnsemble numbers them.
var postTransforms = opdef.OneOf("post_transform", "NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")

// Labeller is a classifier whose node takes its labels as one more input than
// the file lists, since strings reach the device only as values of the graph.
type Labeller interface {
	ir.Op
	ClassLabels() *tensor.Tensor
}

// Classes holds a classifier's labels, and makes it a [Labeller].
type Classes struct{ Labels *tensor.Tensor }

func parseClasses(a *opdef.Attributes) Classes {
	return Classes{requiredVector(a, labelTypes, "classlabels_ints", "classlabels_strings")}
}

// ClassLabels returns a vector of strings or int64.
func (c Classes) ClassLabels() *tensor.Tensor { return c.Labels }

// matrixAttribute reads a list of floats that has some rows. After a fault it is an empty matrix.
func matrixAttribute(a *opdef.Attributes, name string, rows int) *tensor.Tensor {
	values := a.Floats(name)
	if rows < 1 || len(values) == 0 || len(values)%rows != 0 {
		a.Fail("attribute %q has %d values, which do not make %d rows", name, len(values), rows)
		values, rows = nil, 0
	}
	matrix, _ := tensor.New(values, rows, len(values)/max(rows, 1))
	return matrix
}

// inferScores describes the last output, of a model whose weights have a column for each feature.
func inferScores(c *ir.Inference, weights *tensor.Tensor, scores int, labels *tensor.Tensor) error {
	rows, features, err := featureMatrix(c.In[0], featureTypes)
	if want := weights.Shape()[1]; err == nil && features.Differs(ir.Int(want)) {
		return errors.Errorf("the input has %v features, but the model has %d", features, want)
	}
	setPredictions(c, rows, scores, labels)
	return err
}

// setPredictions describes the scores, and before them the labels if there are any.
func setPredictions(c *ir.Inference, rows ir.Dim, scores int, labels *tensor.Tensor) {
	output := 0
	if labels != nil {
		c.SetTensor(0, labels.DType(), ir.Shape{rows})
		output = 1
	}
	c.SetTensor(output, tensor.Float32, ir.Shape{rows, ir.Int(scores)})
}

// Affine gives a score for each row of its weights.
type Affine struct {
	Weights *tensor.Tensor
	// Intercepts has one for each score, one for all, or none.
	Intercepts []float32
}

func parseAffine(a *opdef.Attributes, scores int, intercepts string) Affine {
	m := Affine{Weights: matrixAttribute(a, "coefficients", scores), Intercepts: a.Floats(intercepts)}
	checkListLength(a, intercepts, len(m.Intercepts), 0, 1, scores)
	return m
}

// LinearRegressor is an affine function.
type LinearRegressor struct {
	Affine
	PostTransform string
}

func (*LinearRegressor) Type() ir.OpType { return mlType("LinearRegressor") }

func (op *LinearRegressor) Infer(c *ir.Inference) error {
	return inferScores(c, op.Weights, op.Weights.Shape()[0], nil)
}

// LinearClassifier chooses the class of the highest score. One score may serve
// two classes: it is the second's, and its negative the first's.
type LinearClassifier struct {
	Affine
	Classes
	PostTransform string
}

func parseLinearClassifier(a *opdef.Attributes) ir.Op {
	op := &LinearClassifier{Classes: parseClasses(a), PostTransform: postTransforms.Read(a)}
	// This tells how the weights were trained. What follows from it is in post_transform.
	a.Int("multi_class", 0)
	scores := op.Labels.Len()
	if scores == 2 && len(a.Floats("intercepts")) == 1 {
		scores = 1
	}
	op.Affine = parseAffine(a, scores, "intercepts")
	return op
}

func (*LinearClassifier) Type() ir.OpType { return mlType("LinearClassifier") }

func (op *LinearClassifier) Infer(c *ir.Inference) error {
	return inferScores(c, op.Weights, op.Labels.Len(), op.Labels)
}

// SupportVectors measures how like each of its vectors a row of features is.
type SupportVectors struct {
	// Vectors has one in each row. It is nil in a machine that is merely affine.
	Vectors *tensor.Tensor
	// Kernel is "LINEAR", "POLY", "RBF" or "SIGMOID".
	Kernel               string
	Gamma, Coef0, Degree float32
}

func parseSupportVectors(a *opdef.Attributes, count int) SupportVectors {
	s := SupportVectors{Kernel: a.Choice("kernel_type", "LINEAR", "POLY", "RBF", "SIGMOID")}
	parameters := a.Floats("kernel_params")
	checkListLength(a, "kernel_params", len(parameters), 0, 3)
	if len(parameters) == 3 {
		s.Gamma, s.Coef0, s.Degree = parameters[0], parameters[1], parameters[2]
	}
	if count != 0 || len(a.Floats("support_vectors")) > 0 {
		s.Vectors = matrixAttribute(a, "support_vectors", count)
	}
	return s
}

// featureWeights returns the matrix that meets the input.
func (s SupportVectors) featureWeights(m Affine) *tensor.Tensor {
	if s.Vectors != nil {
		return s.Vectors
	}
	return m.Weights
}

// SVMRegressor is an affine function of the kernel's values, or without support vectors of the input.
type SVMRegressor struct {
	SupportVectors
	Affine
	// OneClass gives 1 for a positive score, and else -1.
	OneClass      bool
	PostTransform string
}

func parseSVMRegressor(a *opdef.Attributes) ir.Op {
	count := a.Int("n_supports", 0)
	op := &SVMRegressor{parseSupportVectors(a, count), parseAffine(a, 1, "rho"), a.Bool("one_class", false), postTransforms.Read(a)}
	if count != 0 {
		checkListLength(a, "coefficients", op.Weights.Len(), count)
	}
	return op
}

func (*SVMRegressor) Type() ir.OpType { return mlType("SVMRegressor") }

func (op *SVMRegressor) Infer(c *ir.Inference) error {
	return inferScores(c, op.featureWeights(op.Affine), 1, nil)
}

// SVMClassifier chooses the class that wins most contests between pairs. Its
// scores are the classes' probabilities if it has ProbA, and else the pairs'
// margins; a lone margin is preceded by its negative. Without support vectors it is a linear classifier.
type SVMClassifier struct {
	SupportVectors
	// Affine has a row for each of a vector's rival classes, and an intercept for each pair.
	Affine
	Classes
	VectorsPerClass []int
	// ProbA and ProbB scale and shift each pair's margin to log-odds.
	ProbA, ProbB  []float32
	PostTransform string
}

func parseSVMClassifier(a *opdef.Attributes) ir.Op {
	op := &SVMClassifier{
		Classes: parseClasses(a), VectorsPerClass: a.Ints("vectors_per_class"),
		ProbA: a.Floats("prob_a"), ProbB: a.Floats("prob_b"), PostTransform: postTransforms.Read(a),
	}
	classes, count := op.Labels.Len(), 0
	for _, n := range op.VectorsPerClass {
		if n < 0 || n > ir.MaxSymbol-count {
			a.Fail("attribute \"vectors_per_class\" has %d, which is no count", n)
			continue
		}
		count += n
	}
	checkListLength(a, "prob_b", len(op.ProbB), len(op.ProbA))
	op.SupportVectors = parseSupportVectors(a, count)
	if op.Vectors == nil {
		checkListLength(a, "prob_a", len(op.ProbA), 0)
		op.Affine = parseAffine(a, classes, "rho")
		return op
	}
	op.Affine = Affine{Weights: matrixAttribute(a, "coefficients", classes-1), Intercepts: a.Floats("rho")}
	pairs := int(min(int64(classes)*int64(classes-1)/2, math.MaxInt32))
	checkListLength(a, "vectors_per_class", len(op.VectorsPerClass), classes)
	checkListLength(a, "coefficients", op.Weights.Len(), (classes-1)*count)
	checkListLength(a, "rho", len(op.Intercepts), pairs)
	checkListLength(a, "prob_a", len(op.ProbA), 0, pairs)
	return op
}

func (*SVMClassifier) Type() ir.OpType { return mlType("SVMClassifier") }

func (op *SVMClassifier) Infer(c *ir.Inference) error {
	scores := op.Labels.Len()
	if op.Vectors != nil && len(op.ProbA) == 0 {
		scores = max(len(op.Intercepts), 2)
	}
	return inferScores(c, op.featureWeights(op.Affine), scores, op.Labels)
}
