package ops

import (
	"slices"

	"github.com/inlay/inlay/internal/infer"
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

func init() {
	opdef.Define(opdef.Standard("TfIdfVectorizer"), opdef.Arity{Required: 1, Inputs: 1, Outputs: 1}, parseTfIdfVectorizer)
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
