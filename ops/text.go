package ops

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

const textType infer.Types = 1 << tensor.String

func init() {
	unary := opdef.Arity{Required: 1, Inputs: 1, Outputs: 1}
	opdef.Define(opdef.Standard("StringConcat"), opdef.Arity{Required: 2, Inputs: 2, Outputs: 1}, opdef.Plain(&StringConcat{}))
	opdef.Define(opdef.Standard("StringSplit"), opdef.Arity{Required: 1, Inputs: 1, Outputs: 2}, func(a *opdef.Attributes) ir.Op {
		return &StringSplit{Delimiter: a.Text("delimiter", ""), MaxSplit: a.Int("maxsplit", -1)}
	})
	opdef.Define(opdef.Standard("StringNormalizer"), unary, func(a *opdef.Attributes) ir.Op {
		return &StringNormalizer{
			Case: a.Choice("case_change_action", "NONE", "LOWER", "UPPER"), Locale: a.Text("locale", ""),
			StopWords: a.Texts("stopwords"), CaseSensitive: a.Bool("is_case_sensitive", false),
		}
	})
	opdef.Define(opdef.Standard("RegexFullMatch"), unary, func(a *opdef.Attributes) ir.Op {
		a.Require("pattern")
		return &RegexFullMatch{Pattern: longestPattern(a, a.Text("pattern", ""))}
	})
	opdef.Define((*Tokenizer)(nil).Type(), unary, parseTokenizer)
	opdef.Define(opdef.Standard("TfIdfVectorizer"), unary, parseTfIdfVectorizer)
	opdef.Define(opdef.Standard("ImageDecoder"), unary, func(a *opdef.Attributes) ir.Op {
		return &ImageDecoder{PixelFormat: a.Choice("pixel_format", "RGB", "BGR", "Grayscale")}
	})
}

// longestPattern compiles an expression that prefers the longest of its leftmost matches.
func longestPattern(a *opdef.Attributes, expression string) *regexp.Regexp {
	pattern, err := regexp.Compile(expression)
	if err != nil {
		a.Fail("%v", err)
		return nil
	}
	pattern.Longest()
	return pattern
}

// StringConcat joins strings pairwise. Its inputs broadcast.
type StringConcat struct{}

func (*StringConcat) Type() ir.OpType { return opdef.Standard("StringConcat") }

func (*StringConcat) Infer(c *ir.Inference) error {
	shape, err := infer.Broadcast(c.In[0].Shape, c.In[1].Shape)
	c.SetTensor(0, tensor.String, shape)
	return cmp.Or(err, textType.CheckOperands(c.In...))
}

// StringSplit gives the pieces of each string along a new axis, and their number.
type StringSplit struct {
	// Delimiter is empty for any run of white space.
	Delimiter string
	// MaxSplit is negative for no limit.
	MaxSplit int
}

func (*StringSplit) Type() ir.OpType { return opdef.Standard("StringSplit") }

func (*StringSplit) Infer(c *ir.Inference) error {
	x := c.In[0]
	c.SetTensor(0, tensor.String, withLastAxis(x.Shape, ir.Unknown()))
	c.SetTensor(1, tensor.Int64, x.Shape)
	return textType.CheckOperands(x)
}

// StringNormalizer drops stop words from one row of strings, and changes the case of the rest.
type StringNormalizer struct {
	// Case is "NONE", "LOWER" or "UPPER".
	Case, Locale  string
	StopWords     []string
	CaseSensitive bool
}

func (*StringNormalizer) Type() ir.OpType { return opdef.Standard("StringNormalizer") }

func (*StringNormalizer) Infer(c *ir.Inference) error {
	x := c.In[0]
	rows, _, err := featureMatrix(x, textType)
	if err == nil && rows.Differs(ir.Int(1)) {
		return errors.Errorf("the input has shape %v, but must be one row", x.Shape)
	}
	c.SetTensor(0, tensor.String, ir.Shape{ir.Int(1), ir.Unknown()}[2-min(x.Rank(), 2):])
	return err
}

// RegexFullMatch tells which strings match a pattern from end to end.
type RegexFullMatch struct{ Pattern *regexp.Regexp }

func (*RegexFullMatch) Type() ir.OpType { return opdef.Standard("RegexFullMatch") }

func (*RegexFullMatch) Infer(c *ir.Inference) error {
	c.SetTensor(0, tensor.Bool, c.In[0].Shape)
	return textType.CheckOperands(c.In[0])
}

// Tokenizer gives the tokens of each string along a new axis. Exports of scikit-learn's text vectorizers start with it.
type Tokenizer struct {
	// Token matches a token. If it is nil, each of the Separators in turn cuts the string.
	Token      *regexp.Regexp
	Separators []*regexp.Regexp
	// MinLength counts characters.
	MinLength int
	// Mark puts the characters for start and end of text around the tokens.
	Mark    bool
	Padding string
}

func parseTokenizer(a *opdef.Attributes) ir.Op {
	a.Require("mark", "mincharnum", "pad_value")
	op := &Tokenizer{MinLength: a.Int("mincharnum", 1), Mark: a.Bool("mark", false), Padding: a.Text("pad_value", "")}
	if op.MinLength < 1 {
		a.Fail("attribute \"mincharnum\" is %d, but must be positive", op.MinLength)
	}
	token, separators := a.Text("tokenexp", ""), a.Texts("separators")
	if (token == "") == (len(separators) == 0) {
		a.Fail("exactly one of the attributes \"tokenexp\" and \"separators\" is required")
	}
	if token != "" {
		// As in POSIX, a dot matches the end of a line too.
		op.Token = longestPattern(a, "(?s)"+token)
	}
	for _, separator := range separators {
		op.Separators = append(op.Separators, longestPattern(a, separator))
	}
	return op
}

func (*Tokenizer) Type() ir.OpType { return ir.OpType{Domain: opdef.Microsoft, Name: "Tokenizer"} }

func (*Tokenizer) Infer(c *ir.Inference) error {
	c.SetTensor(0, tensor.String, withLastAxis(c.In[0].Shape, ir.Unknown()))
	return textType.CheckOperands(c.In[0])
}

// TfIdfVectorizer counts the n-grams of each row that are in its pool.
type TfIdfVectorizer struct {
	// Mode is "TF", "IDF" or "TFIDF".
	Mode                          string
	MinLength, MaxLength, MaxSkip int
	Pool                          Vocabulary
	// Starts has the position in the pool of the first n-gram of each length, and then the pool's end.
	Starts []int
	// Columns and Weights have an entry for each n-gram. Weights may be empty.
	Columns []int
	Weights []float32
	Width   int
}

func parseTfIdfVectorizer(a *opdef.Attributes) ir.Op {
	a.Require("mode", "min_gram_length", "max_gram_length", "max_skip_count", "ngram_counts", "ngram_indexes")
	op := &TfIdfVectorizer{
		Mode:      a.Choice("mode", "TF", "IDF", "TFIDF"),
		MinLength: a.Int("min_gram_length", 1), MaxLength: a.Int("max_gram_length", 1), MaxSkip: a.Int("max_skip_count", 0),
		Pool:    newVocabulary(requiredVector(a, labelTypes, "pool_int64s", "pool_strings")),
		Columns: a.Ints("ngram_indexes"), Weights: a.Floats("weights"),
	}
	if op.MinLength < 1 || op.MaxLength < op.MinLength || op.MaxSkip < 0 {
		a.Fail("there are no n-grams of length %d to %d with up to %d skips", op.MinLength, op.MaxLength, op.MaxSkip)
	}
	op.Starts = append(a.Ints("ngram_counts"), op.Pool.Keys.Len())
	grams := 0
	for i, start := range op.Starts[:len(op.Starts)-1] {
		end := op.Starts[i+1]
		if grams += (end - start) / (i + 1); start < 0 || end < start || (end-start)%(i+1) != 0 {
			a.Fail("attribute \"ngram_counts\" puts the %d-grams from %d to %d of the pool", i+1, start, end)
		}
	}
	checkListLength(a, "ngram_indexes", len(op.Columns), grams)
	checkListLength(a, "weights", len(op.Weights), 0, grams)
	if len(op.Columns) == 0 || slices.Min(op.Columns) < 0 || slices.Max(op.Columns) >= ir.MaxSymbol {
		a.Fail("attribute \"ngram_indexes\" must list columns of the output")
		return op
	}
	op.Width = slices.Max(op.Columns) + 1
	return op
}

func (*TfIdfVectorizer) Type() ir.OpType { return opdef.Standard("TfIdfVectorizer") }

func (op *TfIdfVectorizer) Infer(c *ir.Inference) error {
	x := c.In[0]
	if _, _, err := featureMatrix(x, textType|infer.Indexes); err != nil {
		return err
	}
	c.SetTensor(0, tensor.Float32, infer.WithSize(x.Shape, x.Rank()-1, ir.Int(op.Width)))
	return op.Pool.checkKind(x.DType)
}

// ImageDecoder turns the bytes of an image file into rows of pixels.
type ImageDecoder struct {
	// PixelFormat is "RGB", "BGR" or "Grayscale".
	PixelFormat string
}

func (*ImageDecoder) Type() ir.OpType { return opdef.Standard("ImageDecoder") }

// Channels returns the number of bytes for a pixel.
func (op *ImageDecoder) Channels() int {
	if op.PixelFormat == "Grayscale" {
		return 1
	}
	return 3
}

func (op *ImageDecoder) Infer(c *ir.Inference) error {
	c.SetTensor(0, tensor.Uint8, ir.Shape{ir.Unknown(), ir.Unknown(), ir.Int(op.Channels())})
	return cmp.Or(infer.Types(1<<tensor.Uint8).CheckOperands(c.In[0]), infer.CheckShape("the input", c.In[0], ir.Unknown()))
}
