package builtin_test

import (
	"context"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/opdef"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/opx/internal/modeltest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// A heavyCall is a call of a fallback operator that takes much memory, or much work.
type heavyCall struct {
	name  string
	op    ir.OpType
	attrs map[string]any
	in    []tensor.Value
}

func (h heavyCall) prepare(t *testing.T) opx.HostOpx {
	op, err := opdef.Parse(h.op, &opdef.Attributes{Values: h.attrs, Inputs: slices.Repeat([]bool{true}, len(h.in)), Outputs: []bool{true}})
	require.NoError(t, err)
	x, err := opx.For(op)
	require.NoError(t, err)
	return x.(opx.HostOpx)
}

func repeatedElement[T tensor.Element](element T, shape ...int) []tensor.Value {
	count := 1
	for _, size := range shape {
		count *= size
	}
	return o.Values(o.Shaped(shape, slices.Repeat([]T{element}, count)...))
}

func mlOpType(name string) ir.OpType { return ir.OpType{Domain: opdef.ML, Name: name} }

func heavyTokenizer(name, rule string, value any, in []tensor.Value) heavyCall {
	attrs := map[string]any{"mark": int64(0), "mincharnum": int64(1), "pad_value": "", rule: value}
	return heavyCall{name, ir.OpType{Domain: opdef.Microsoft, Name: "Tokenizer"}, attrs, in}
}

// heavyNgrams has a pool of one n-gram, of zeros.
func heavyNgrams(name string, length int, in []tensor.Value) heavyCall {
	return heavyCall{name, opdef.Standard("TfIdfVectorizer"), map[string]any{
		"mode": "TF", "min_gram_length": int64(1), "max_gram_length": int64(length), "max_skip_count": int64(0),
		"pool_int64s": make([]int64, length), "ngram_counts": make([]int64, length), "ngram_indexes": []int64{0},
	}, in}
}

// heavyTrees has trees that are all the same chain of branches, which a feature of 0 follows to its end.
func heavyTrees(name string, trees, depth int, in []tensor.Value) heavyCall {
	zeros, next, isLeaf := make([]int64, depth), make([]int64, depth), make([]int64, depth)
	for i := range depth - 1 {
		next[i] = int64(i + 1)
	}
	isLeaf[depth-1] = 1
	ones := slices.Repeat([]int64{1}, depth)
	return heavyCall{name, mlOpType("TreeEnsemble"), map[string]any{
		"n_targets": int64(1), "tree_roots": make([]int64, trees), "nodes_featureids": zeros, "nodes_modes": zeros, "nodes_splits": make([]float32, depth),
		"nodes_trueleafs": isLeaf, "nodes_truenodeids": next, "nodes_falseleafs": ones, "nodes_falsenodeids": ones,
		"leaf_targetids": []int64{0, 0}, "leaf_weights": []float32{1, 2},
	}, in}
}

func TestMeteredOperatorsRefuseBeforeTheyAllocate(t *testing.T) {
	type attrs = map[string]any
	const limit, many = 1 << 19, 1 << 19
	standard, long := opdef.Standard, strings.Repeat("a ", many)
	words, integers := repeatedElement(long[:1<<12], 1<<10), repeatedElement[int64](0, many)
	oneEntry := o.Values(tensor.Map{Keys: o.I64(0), Values: vector(1)})
	for _, h := range []heavyCall{
		{"shared text", standard("StringSplit"), attrs{"delimiter": " "}, words},
		{"one text", standard("StringSplit"), nil, repeatedElement(long, 1)},
		{"", standard("StringConcat"), nil, slices.Concat(words, words)},
		{"", standard("StringNormalizer"), attrs{"case_change_action": "UPPER"}, words},
		{"program", standard("RegexFullMatch"), attrs{"pattern": strings.Repeat("a{1000}", 50)}, repeatedElement("a", 1)},
		heavyTokenizer("", "separators", []string{" "}, words),
		heavyNgrams("", 1, integers),
		{"digits", standard("Cast"), attrs{"to": int64(tensor.String)}, repeatedElement(1e300, 1<<14)},
		{"numbers", standard("Cast"), attrs{"to": int64(tensor.Float64)}, repeatedElement("1", many)},
		{"", mlOpType("LabelEncoder"), attrs{"keys_int64s": []int64{0}, "values_strings": []string{"a"}}, integers},
		{"", mlOpType("OneHotEncoder"), attrs{"cats_int64s": make([]int64, 1<<10)}, repeatedElement[int64](0, 1<<10)},
		{"", mlOpType("ZipMap"), attrs{"classlabels_int64s": []int64{0}}, repeatedElement[float32](0, 1<<15, 1)},
		{"", mlOpType("CastMap"), attrs{"map_form": "SPARSE", "max_map": int64(many)}, oneEntry},
		heavyTrees("rows", 1, 1, repeatedElement[float32](0, many, 1)),
		heavyTrees("table", 1, 1<<15, repeatedElement[float32](0, 1, 1)),
	} {
		t.Run(h.op.Name+" "+h.name, func(t *testing.T) {
			x, tooLarge := h.prepare(t), errors.New("too large")
			call := &opx.HostCall{Context: t.Context(), In: h.in, Out: make([]tensor.Value, 1), CheckMemory: func(bytes int) error {
				if bytes > limit {
					return tooLarge
				}
				return nil
			}}
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			err := x.RunOnHost(call)
			runtime.ReadMemStats(&after)
			require.ErrorIs(t, err, tooLarge)
			// The total includes garbage, such as the shorter copies of a list that grew.
			require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(4*limit))
		})
	}
}

// An expiringContext is cancelled once it has been looked at some times.
type expiringContext struct {
	context.Context
	looksLeft int
}

func (c *expiringContext) Err() error {
	c.looksLeft--
	if c.looksLeft < 0 {
		return context.Canceled
	}
	return nil
}

// None of these allocates much, so it is their work that must lead to the looks.
func TestMeteredOperatorsLookAtTheContextAsTheyWork(t *testing.T) {
	type attrs = map[string]any
	standard, long := opdef.Standard, strings.Repeat("1", 1<<21)
	oneText, sharedText := repeatedElement(long, 1), repeatedElement(long[:1<<12], 1<<10)
	for _, h := range []heavyCall{
		{"delimiter", standard("StringSplit"), attrs{"delimiter": " "}, oneText},
		{"white space", standard("StringSplit"), nil, oneText},
		{"", standard("StringNormalizer"), attrs{"case_change_action": "UPPER"}, oneText},
		{"one text", standard("RegexFullMatch"), attrs{"pattern": `\d*`}, oneText},
		{"shared text", standard("RegexFullMatch"), attrs{"pattern": `\d*`}, sharedText},
		heavyTokenizer("each search reads to the end", "tokenexp", "1.*2|1", repeatedElement(long[:1<<12], 1)),
		heavyNgrams("", 1<<10, repeatedElement[int64](0, 1<<11)),
		{"", standard("Cast"), attrs{"to": int64(tensor.Float32)}, sharedText},
		{"", ir.OpType{Domain: opdef.Microsoft, Name: "MurmurHash3"}, nil, oneText},
		{"", mlOpType("LabelEncoder"), attrs{"keys_strings": []string{"a"}, "values_int64s": []int64{0}}, sharedText},
		heavyTrees("one row", 1<<10, 1<<11, repeatedElement[float32](0, 1, 1)),
	} {
		t.Run(h.op.Name+" "+h.name, func(t *testing.T) {
			x, ctx := h.prepare(t), &expiringContext{t.Context(), 16}
			call := &opx.HostCall{Context: ctx, In: h.in, Out: make([]tensor.Value, 1), CheckMemory: func(int) error { return nil }}
			require.PanicsWithValue(t, context.Canceled, func() { _ = x.RunOnHost(call) })
		})
	}
}

// On the host the trees are a vertex, which no meter watches. One row of 0 would take it many minutes.
func TestTreesOnTheHostStopWhenCancelled(t *testing.T) {
	const trees, depth = 1 << 19, 1 << 19
	h := heavyTrees("", trees, depth, repeatedElement[float32](1, 1, 1))
	h.attrs["nodes_modes"] = tensor.Vector(make([]uint8, depth)...)
	node := modeltest.Node{Op: "ai.onnx.ml.TreeEnsemble", Attrs: h.attrs, In: h.in, Outputs: []bool{true}}
	model, inputs := node.Model(t, modeltest.AsInputs)
	d, err := modeltest.Open(t, model, devicex.Options{Target: tile.Host(1)})
	require.NoError(t, err)
	// A row of 1 leaves each tree at once. It has the program compiled, so that the deadline falls in the walk.
	_, err = d.Run(t.Context(), inputs, devicex.RunOptions{})
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = d.Run(ctx, repeatedElement[float32](0, 1, 1), devicex.RunOptions{})
	require.ErrorIs(t, err, context.DeadlineExceeded)
}
