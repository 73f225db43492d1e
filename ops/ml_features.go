package ops

import (
	"cmp"
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// featureTypes is what the classical models take.
const featureTypes infer.Types = 1<<tensor.Float32 | 1<<tensor.Float64 | infer.Indexes

func mlType(name string) ir.OpType { return ir.OpType{Domain: opdef.ML, Name: name} }

// defineML defines an operator of ai.onnx.ml that has one input.
func defineML[Op ir.Op](name string, outputs int, parse func(a *opdef.Attributes) Op) {
	opdef.Define(mlType(name), opdef.Arity{Required: 1, Inputs: 1, Outputs: outputs}, parse)
}

var rowNorms = opdef.OneOf("norm", "MAX", "L1", "L2")

func init() {
	opdef.Define(mlType("ArrayFeatureExtractor"), opdef.Arity{Required: 2, Inputs: 2, Outputs: 1}, opdef.Plain(&ArrayFeatureExtractor{}))
	opdef.Define(mlType("FeatureVectorizer"), opdef.Arity{Required: 1, Inputs: opdef.Many, Outputs: 1}, parseFeatureVectorizer)
	defineML("Binarizer", 1, func(a *opdef.Attributes) ir.Op { return &Binarizer{Threshold: a.Float("threshold", 0)} })
	defineML("Imputer", 1, parseImputer)
	defineML("Normalizer", 1, func(a *opdef.Attributes) ir.Op { return &Normalizer{Norm: rowNorms.Read(a)} })
	defineML("Scaler", 1, func(a *opdef.Attributes) ir.Op { return &Scaler{Offset: a.Floats("offset"), Scale: a.Floats("scale")} })
}

// vectorAttribute reads a list or a tensor as a vector. It is nil if the attribute is not given.
func vectorAttribute(a *opdef.Attributes, name string) *tensor.Tensor {
	switch given := opdef.Get[any](a, name, "", nil).(type) {
	case nil:
	case []int64:
		return tensor.Vector(given...)
	case []float32:
		return tensor.Vector(given...)
	case []string:
		return tensor.Vector(given...)
	case *tensor.Tensor:
		vector, _ := given.Reshape(given.Len())
		return vector
	default:
		a.Fail("attribute %q must be a list or a tensor", name)
	}
	return nil
}

// eitherVector reads whichever of some attributes holds anything, in one of the types. It is empty if none does.
func eitherVector(a *opdef.Attributes, types infer.Types, names ...string) *tensor.Tensor {
	found := tensor.Vector[int64]()
	for _, name := range names {
		vector := vectorAttribute(a, name)
		if vector == nil || vector.Len() == 0 && found.Len() > 0 {
			continue
		}
		if err := types.Check("it", vector.DType()); err != nil {
			a.Fail("attribute %q: %v", name, err)
			continue
		}
		if found.Len() > 0 {
			a.Fail("only one of the attributes %q may be given", names)
		}
		found = vector
	}
	return found
}

// requiredVector is eitherVector for a list that cannot be empty.
func requiredVector(a *opdef.Attributes, types infer.Types, names ...string) *tensor.Tensor {
	vector := eitherVector(a, types, names...)
	if vector.Len() == 0 {
		a.Fail("one of the attributes %q is required", names)
	}
	return vector
}

// checkListLength records a fault unless a list has one of the lengths.
func checkListLength(a *opdef.Attributes, name string, length int, allowed ...int) {
	if !slices.Contains(allowed, length) {
		a.Fail("attribute %q has length %d, but must have one of %v", name, length, allowed)
	}
}

// featureMatrix returns the sizes of a table of features. A vector is one row.
func featureMatrix(x *ir.Info, types infer.Types) (rows, features ir.Dim, err error) {
	switch x.Rank() {
	case 1:
		rows, features = ir.Int(1), x.Shape[0]
	case 2:
		rows, features = x.Shape[0], x.Shape[1]
	default:
		err = errors.Errorf("the input has shape %v, but must have rank 1 or 2", x.Shape)
	}
	return rows, features, cmp.Or(err, types.CheckOperands(x))
}

// checkPerFeature checks the length of a list that has a value for each feature, or one for all.
func checkPerFeature(what string, length int, x *ir.Info) error {
	if length > 1 && (x.Rank() == 0 || x.Shape[x.Rank()-1].Differs(ir.Int(length))) {
		return errors.Errorf("there are %d %s, but the input has shape %v", length, what, x.Shape)
	}
	return nil
}

// ArrayFeatureExtractor gathers along the last axis. A vector counts as a matrix of one row.
type ArrayFeatureExtractor struct{}

func (*ArrayFeatureExtractor) Type() ir.OpType { return mlType("ArrayFeatureExtractor") }

func (*ArrayFeatureExtractor) Infer(c *ir.Inference) error {
	x, indices := c.In[0], c.In[1]
	if err := cmp.Or(infer.CheckLeastRank("the input", x, 1), infer.Indexes.Check("indices", indices.DType)); err != nil {
		return err
	}
	shape := ir.Dims(1, 0)
	if x.Rank() > 1 {
		shape = x.Shape
	}
	c.SetTensor(0, x.DType, infer.WithSize(shape, len(shape)-1, indices.Shape.Len()))
	return nil
}

// FeatureVectorizer joins tables side by side, each cut or padded with zeros to its width.
type FeatureVectorizer struct{ Widths []int }

func parseFeatureVectorizer(a *opdef.Attributes) ir.Op {
	op := &FeatureVectorizer{Widths: a.Ints("inputdimensions")}
	if op.Widths != nil {
		checkListLength(a, "inputdimensions", len(op.Widths), len(a.Inputs))
	}
	if slices.ContainsFunc(op.Widths, func(n int) bool { return n < 0 || n > ir.MaxSymbol }) {
		a.Fail("attribute \"inputdimensions\" is %v, which are not all sizes", op.Widths)
	}
	return op
}

func (*FeatureVectorizer) Type() ir.OpType { return mlType("FeatureVectorizer") }

func (op *FeatureVectorizer) Infer(c *ir.Inference) error {
	var shape [2]ir.Dim
	for i, x := range c.In {
		rows, width, err := featureMatrix(x, featureTypes)
		if err != nil {
			return err
		}
		if i > 0 && rows.Differs(shape[0]) {
			return errors.Errorf("input %d has %v rows, but the one before has %v", i, rows, shape[0])
		}
		if op.Widths != nil {
			width = ir.Int(op.Widths[i])
		}
		shape = [2]ir.Dim{rows, shape[1].Add(width)}
	}
	c.SetTensor(0, tensor.Float32, shape[:])
	return nil
}

// Binarizer gives 1 where the input exceeds the threshold, and else 0.
type Binarizer struct{ Threshold float32 }

func (*Binarizer) Type() ir.OpType { return mlType("Binarizer") }

func (*Binarizer) Infer(c *ir.Inference) error {
	c.Set(0, c.In[0].Type())
	return featureTypes.CheckOperands(c.In[0])
}

// Imputer replaces one value, which may be NaN.
type Imputer struct {
	// Replaced is a scalar, and Imputed a vector. Both are float32, or both int64.
	Replaced, Imputed *tensor.Tensor
}

func parseImputer(a *opdef.Attributes) ir.Op {
	op := &Imputer{
		Replaced: tensor.Scalar(a.Float("replaced_value_float", 0)),
		Imputed:  requiredVector(a, 1<<tensor.Float32|1<<tensor.Int64, "imputed_value_floats", "imputed_value_int64s"),
	}
	if whole := opdef.Get(a, "replaced_value_int64", "an integer", int64(0)); op.Imputed.DType() == tensor.Int64 {
		op.Replaced = tensor.Scalar(whole)
	}
	return op
}

func (*Imputer) Type() ir.OpType { return mlType("Imputer") }

func (op *Imputer) Infer(c *ir.Inference) error {
	x := c.In[0]
	if err := cmp.Or(featureTypes.CheckOperands(x), checkPerFeature("imputed values", op.Imputed.Len(), x)); err != nil {
		return err
	}
	tooWide := func(n int64) bool { return n < math.MinInt32 || n > math.MaxInt32 }
	if x.DType.IsFloat() != op.Imputed.DType().IsFloat() || x.DType == tensor.Int32 && slices.ContainsFunc(op.Imputed.Int64s(), tooWide) {
		return errors.Errorf("the imputed values, of type %v, do not fit an input of type %v", op.Imputed.DType(), x.DType)
	}
	c.Set(0, x.Type())
	return nil
}

// Normalizer divides each row by its "MAX", "L1" or "L2" norm, unless that is zero.
type Normalizer struct{ Norm string }

func (*Normalizer) Type() ir.OpType { return mlType("Normalizer") }

func (op *Normalizer) Infer(c *ir.Inference) error {
	if err := rowNorms.Check(op.Norm); err != nil {
		return err
	}
	_, _, err := featureMatrix(c.In[0], featureTypes)
	c.SetTensor(0, tensor.Float32, c.In[0].Shape)
	return err
}

// Scaler subtracts the offset and multiplies by the scale. Either may be empty.
type Scaler struct{ Offset, Scale []float32 }

func (*Scaler) Type() ir.OpType { return mlType("Scaler") }

func (op *Scaler) Infer(c *ir.Inference) error {
	x := c.In[0]
	c.SetTensor(0, tensor.Float32, x.Shape)
	return cmp.Or(featureTypes.CheckOperands(x), checkPerFeature("offsets", len(op.Offset), x), checkPerFeature("scales", len(op.Scale), x))
}
