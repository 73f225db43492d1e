package ops

import (
	"cmp"
	"regexp/syntax"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

const textType infer.Types = 1 << tensor.String

var caseChanges = opdef.OneOf("case_change_action", "NONE", "LOWER", "UPPER")

func init() {
	unary := opdef.Arity{Required: 1, Inputs: 1, Outputs: 1}
	opdef.Define(opdef.Standard("StringConcat"), opdef.Arity{Required: 2, Inputs: 2, Outputs: 1}, opdef.Plain(&StringConcat{}))
	opdef.Define(opdef.Standard("StringSplit"), opdef.Arity{Required: 1, Inputs: 1, Outputs: 2}, func(a *opdef.Attributes) ir.Op {
		return &StringSplit{Delimiter: a.Text("delimiter", ""), MaxSplit: a.Int("maxsplit", -1)}
	})
	opdef.Define(opdef.Standard("StringNormalizer"), unary, func(a *opdef.Attributes) ir.Op {
		return &StringNormalizer{
			Case: caseChanges.Read(a), Locale: a.Text("locale", ""),
			StopWords: a.Texts("stopwords"), CaseSensitive: a.Bool("is_case_sensitive", false),
		}
	})
	opdef.Define(opdef.Standard("RegexFullMatch"), unary, func(a *opdef.Attributes) ir.Op {
		a.Require("pattern")
		op := &RegexFullMatch{Pattern: a.Text("pattern", "")}
		a.Check(checkPatterns(op.Pattern))
		return op
	})
	opdef.Define((*Tokenizer)(nil).Type(), unary, parseTokenizer)
}

// checkPatterns checks the regular expressions of one node. Parsing cannot be interrupted, and takes
// some hundred bytes for a character and some thousands for a Unicode class, so both are counted first.
func checkPatterns(expressions ...string) error {
	const mostBytes, mostClasses = 1 << 17, 1 << 10
	all := strings.Join(expressions, "|")
	if len(all) > mostBytes || strings.Count(all, `\p`)+strings.Count(all, `\P`) > mostClasses {
		return errors.Errorf("the patterns have more than %d bytes or %d Unicode classes", mostBytes, mostClasses)
	}
	for _, expression := range expressions {
		if _, err := syntax.Parse(expression, syntax.Perl); err != nil {
			return errors.WithStack(err)
		}
	}
	return nil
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

func (op *StringNormalizer) Infer(c *ir.Inference) error {
	if err := caseChanges.Check(op.Case); err != nil {
		return err
	}
	x := c.In[0]
	rows, _, err := featureMatrix(x, textType)
	if err == nil && rows.Differs(ir.Int(1)) {
		return errors.Errorf("the input has shape %v, but must be one row", x.Shape)
	}
	c.SetTensor(0, tensor.String, ir.Shape{ir.Int(1), ir.Unknown()}[2-min(x.Rank(), 2):])
	return err
}

// RegexFullMatch tells which strings match a pattern, in the syntax of RE2, from end to end.
type RegexFullMatch struct{ Pattern string }

func (*RegexFullMatch) Type() ir.OpType { return opdef.Standard("RegexFullMatch") }

func (*RegexFullMatch) Infer(c *ir.Inference) error {
	c.SetTensor(0, tensor.Bool, c.In[0].Shape)
	return textType.CheckOperands(c.In[0])
}

// Tokenizer gives the tokens of each string along a new axis. Exports of scikit-learn's text vectorizers start with it.
type Tokenizer struct {
	// Token is a pattern that matches a token. If it is empty, each of the Separators in turn cuts the string.
	Token      string
	Separators []string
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
	op.Token, op.Separators = a.Text("tokenexp", ""), a.Texts("separators")
	if (op.Token == "") == (len(op.Separators) == 0) {
		a.Fail("exactly one of the attributes \"tokenexp\" and \"separators\" is required")
	}
	a.Check(checkPatterns(op.Token))
	a.Check(checkPatterns(op.Separators...))
	return op
}

func (*Tokenizer) Type() ir.OpType { return ir.OpType{Domain: opdef.Microsoft, Name: "Tokenizer"} }

func (*Tokenizer) Infer(c *ir.Inference) error {
	c.SetTensor(0, tensor.String, withLastAxis(c.In[0].Shape, ir.Unknown()))
	return textType.CheckOperands(c.In[0])
}
