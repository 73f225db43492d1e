package ops

import (
	"cmp"
	"math"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// labelTypes is what classes and categories are named by.
const labelTypes infer.Types = 1<<tensor.Int64 | 1<<tensor.String

func init() {
	defineML("CategoryMapper", 1, func(a *opdef.Attributes) *Encoder {
		return parseTwoWayEncoder(a, "CategoryMapper", a.Texts("cats_strings"), opdef.Get[[]int64](a, "cats_int64s", "a list of integers", nil))
	})
	defineML("LabelEncoder", 1, parseLabelEncoder)
	defineML("OneHotEncoder", 1, func(a *opdef.Attributes) ir.Op {
		return &OneHotEncoder{Categories: newVocabulary(requiredVector(a, labelTypes, "cats_int64s", "cats_strings")), Zeros: a.Bool("zeros", true)}
	})
	defineML("DictVectorizer", 1, func(a *opdef.Attributes) ir.Op {
		return &DictVectorizer{newVocabulary(requiredVector(a, labelTypes, "int64_vocabulary", "string_vocabulary"))}
	})
	defineML("CastMap", 1, parseCastMap)
	defineML("ZipMap", 1, func(a *opdef.Attributes) ir.Op {
		return &ZipMap{Keys: requiredVector(a, labelTypes, "classlabels_int64s", "classlabels_strings")}
	})
}

// Vocabulary finds values in a list of keys. Of equal keys it finds the last, and NaN equals NaN.
type Vocabulary struct {
	Keys    *tensor.Tensor
	texts   map[string]int
	numbers map[int64]int
}

func newVocabulary(keys *tensor.Tensor) Vocabulary {
	if texts, err := tensor.Data[string](keys); err == nil {
		return Vocabulary{Keys: keys, texts: keyPositions(texts)}
	}
	numbers := keys.Int64s()
	if keys.DType().IsFloat() {
		for i, x := range keys.Float64s() {
			numbers[i] = floatKey(x)
		}
	}
	return Vocabulary{Keys: keys, numbers: keyPositions(numbers)}
}

// Find sets the position among the keys, or -1, of each element of x. Floats are truncated to meet integer keys.
func (v Vocabulary) Find(positions []int, x *tensor.Tensor) {
	switch {
	case x.DType() == tensor.String:
		texts, _ := tensor.Data[string](x)
		for i, text := range texts {
			positions[i] = v.FindText(text)
		}
	case x.DType().IsFloat():
		for i, value := range x.Float64s() {
			positions[i] = v.findFloat(value)
		}
	default:
		for i, n := range x.Int64s() {
			positions[i] = findKey(v.numbers, n)
		}
	}
}

// FindText returns the position of a string among the keys, or -1.
func (v Vocabulary) FindText(text string) int { return findKey(v.texts, text) }

func (v Vocabulary) findFloat(x float64) int {
	switch {
	case v.Keys.DType().IsFloat():
		return findKey(v.numbers, floatKey(x))
	case x >= math.MinInt64 && x < 1<<63:
		return findKey(v.numbers, int64(x))
	}
	return -1
}

// floatKey gives the bits of a float, the same for both zeros and for every NaN.
func floatKey(x float64) int64 {
	switch {
	case x == 0:
		return 0
	case math.IsNaN(x):
		x = math.NaN()
	}
	return int64(math.Float64bits(x))
}

func keyPositions[K comparable](keys []K) map[K]int {
	positions := make(map[K]int, len(keys))
	for i, key := range keys {
		positions[key] = i
	}
	return positions
}

func findKey[K comparable](positions map[K]int, key K) int {
	if position, ok := positions[key]; ok {
		return position
	}
	return -1
}

// checkKind checks that strings are looked up among strings, and numbers among numbers.
func (v Vocabulary) checkKind(dtype tensor.DType) error {
	if (dtype == tensor.String) != (v.Keys.DType() == tensor.String) {
		return errors.Errorf("the input has type %v, but is looked up among keys of type %v", dtype, v.Keys.DType())
	}
	return nil
}

// Encoding maps keys to values.
type Encoding struct {
	Vocabulary
	// Default has one element, which stands for any other key.
	Values, Default *tensor.Tensor
}

// Encoder is LabelEncoder or CategoryMapper. The type of the input chooses among its encodings.
type Encoder struct {
	Name      string
	Encodings []Encoding
}

func parseEncoding(a *opdef.Attributes, keys, values *tensor.Tensor) Encoding {
	if keys.Len() != values.Len() {
		a.Fail("there are %d keys but %d values", keys.Len(), values.Len())
	}
	text, whole := a.Text("default_string", "_Unused"), opdef.Get(a, "default_int64", "an integer", int64(-1))
	fraction := a.Float("default_float", float32(math.Copysign(0, -1)))
	e := Encoding{Vocabulary: newVocabulary(keys), Values: values, Default: vectorAttribute(a, "default_tensor")}
	switch dtype := values.DType(); {
	case e.Default != nil:
		if e.Default.DType() != dtype || e.Default.Len() != 1 {
			a.Fail("attribute \"default_tensor\" is %v, but must be one %v", e.Default, dtype)
		}
	case dtype == tensor.String:
		e.Default = tensor.Vector(text)
	case dtype.IsFloat():
		e.Default, _ = tensor.FromFloat64s(dtype, []float64{float64(fraction)}, 1)
	default:
		e.Default, _ = tensor.FromInt64s(dtype, []int64{whole}, 1)
	}
	return e
}

func parseTwoWayEncoder(a *opdef.Attributes, name string, texts []string, numbers []int64) *Encoder {
	left, right := tensor.Vector(texts...), tensor.Vector(numbers...)
	return &Encoder{Name: name, Encodings: []Encoding{parseEncoding(a, left, right), parseEncoding(a, right, left)}}
}

func parseLabelEncoder(a *opdef.Attributes) *Encoder {
	if a.Has("classes_strings") {
		classes := a.Texts("classes_strings")
		numbers := make([]int64, len(classes))
		for i := range numbers {
			numbers[i] = int64(i)
		}
		return parseTwoWayEncoder(a, "LabelEncoder", classes, numbers)
	}
	list := func(role string) *tensor.Tensor {
		return eitherVector(a, featureTypes|labelTypes|1<<tensor.Int16, role+"_int64s", role+"_floats", role+"_strings", role+"_tensor")
	}
	return &Encoder{Name: "LabelEncoder", Encodings: []Encoding{parseEncoding(a, list("keys"), list("values"))}}
}

func (op *Encoder) Type() ir.OpType { return mlType(op.Name) }

// For returns the encoding for an input type.
func (op *Encoder) For(dtype tensor.DType) (Encoding, error) {
	var types infer.Types
	for _, e := range op.Encodings {
		if types |= 1 << e.Keys.DType(); types.Has(dtype) {
			return e, nil
		}
	}
	return Encoding{}, types.Check("the input", dtype)
}

func (op *Encoder) Infer(c *ir.Inference) error {
	e, err := op.For(c.In[0].DType)
	if err == nil {
		c.SetTensor(0, e.Values.DType(), c.In[0].Shape)
	}
	return err
}

// OneHotEncoder adds an axis that has a 1 at each element's category.
type OneHotEncoder struct {
	Categories Vocabulary
	// Zeros accepts an element of no category.
	Zeros bool
}

func (*OneHotEncoder) Type() ir.OpType { return mlType("OneHotEncoder") }

func (op *OneHotEncoder) Infer(c *ir.Inference) error {
	x := c.In[0]
	c.SetTensor(0, tensor.Float32, withLastAxis(x.Shape, ir.Int(op.Categories.Keys.Len())))
	return cmp.Or((featureTypes | labelTypes).CheckOperands(x), op.Categories.checkKind(x.DType))
}

func withLastAxis(shape ir.Shape, size ir.Dim) ir.Shape {
	return append(shape[:len(shape):len(shape)], size)
}

// checkMapInput checks an input that must be a map with keys of one type, as far as it is known.
func checkMapInput(x *ir.Info, keys tensor.DType) error {
	if x.Kind != ir.KindUnknown && (x.Kind != ir.KindMap || x.DType != keys && x.DType != tensor.Undefined) {
		return errors.Errorf("the input is %v, but must be a map with keys of type %v", x, keys)
	}
	return nil
}

// DictVectorizer makes one row of a map's values, in the order of its own keys.
type DictVectorizer struct{ Vocabulary }

func (*DictVectorizer) Type() ir.OpType { return mlType("DictVectorizer") }

// TakesAnyValue implements [ir.Polymorphic].
func (*DictVectorizer) TakesAnyValue() {}

func (op *DictVectorizer) Infer(c *ir.Inference) error {
	if item := c.In[0].Item; item != nil && item.DType != tensor.Undefined {
		c.SetTensor(0, item.DType, ir.Dims(1, op.Keys.Len()))
	}
	return checkMapInput(c.In[0], op.Keys.DType())
}

// CastMap makes one row of a map's values, in the order of their integer keys.
type CastMap struct {
	To tensor.DType
	// Sparse puts each value at the position that its key gives, in a row of Width.
	Sparse bool
	Width  int
}

func parseCastMap(a *opdef.Attributes) ir.Op {
	types := map[string]tensor.DType{"TO_FLOAT": tensor.Float32, "TO_STRING": tensor.String, "TO_INT64": tensor.Int64}
	return &CastMap{
		To:     types[a.Choice("cast_to", "TO_FLOAT", "TO_STRING", "TO_INT64")],
		Sparse: a.Choice("map_form", "DENSE", "SPARSE") == "SPARSE", Width: a.Int("max_map", 1),
	}
}

func (*CastMap) Type() ir.OpType { return mlType("CastMap") }

// TakesAnyValue implements [ir.Polymorphic].
func (*CastMap) TakesAnyValue() {}

func (op *CastMap) Infer(c *ir.Inference) error {
	width := ir.Unknown()
	if op.Sparse {
		width = ir.Int(op.Width)
	}
	c.SetTensor(0, op.To, ir.Shape{ir.Int(1), width})
	return checkMapInput(c.In[0], tensor.Int64)
}

// ZipMap makes a map of each row, with a key for each column.
type ZipMap struct{ Keys *tensor.Tensor }

func (*ZipMap) Type() ir.OpType { return mlType("ZipMap") }

func (op *ZipMap) Infer(c *ir.Inference) error {
	_, columns, err := featureMatrix(c.In[0], 1<<tensor.Float32)
	if err == nil && columns.Differs(ir.Int(op.Keys.Len())) {
		return errors.Errorf("the input has %v columns, but there are %d keys", columns, op.Keys.Len())
	}
	c.Set(0, &ir.Info{Kind: ir.KindSequence, Item: &ir.Info{Kind: ir.KindMap, DType: op.Keys.DType(), Item: infer.Unranked(tensor.Float32)}})
	return err
}
