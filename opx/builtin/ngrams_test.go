package builtin_test

import (
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(func() []opxtest.Case {
	type attrs = onnx.Attributes
	// The pool is 1, 2, (1 2), (2 2) and (1 2 2), for the columns 4 down to 0.
	pool := attrs{"mode": "TF", "min_gram_length": 1, "max_gram_length": 3, "max_skip_count": 0, "pool_int64s": []int{1, 2, 1, 2, 2, 2, 1, 2, 2},
		"ngram_counts": []int{0, 2, 6}, "ngram_indexes": []int{4, 3, 2, 1, 0}, "weights": []float32{10, 20, 30, 40, 50}}
	row := func(name string, changes attrs, want ...float64) opxtest.Case {
		return opxtest.Case{Op: "TfIdfVectorizer", Name: name, Attrs: amended(pool, changes), In: o.Values(o.I64(1, 2, 2, 9, 2)), Want: o.Values(o.F32(o.Dims(5), want...))}
	}
	return []opxtest.Case{
		row("counts", nil, 1, 1, 1, 3, 1),
		row("skips", attrs{"max_skip_count": 1}, 2, 2, 2, 3, 1),
		row("pairs with any skip", attrs{"max_skip_count": int64(1 << 50), "min_gram_length": 2, "max_gram_length": 2}, 0, 3, 3, 0, 0),
		row("presence", attrs{"mode": "IDF"}, 50, 40, 30, 20, 10),
		row("weighted counts", attrs{"mode": "TFIDF"}, 50, 40, 30, 60, 10),
		{Op: "TfIdfVectorizer", Name: "rows of strings", Attrs: amended(pool, attrs{"pool_int64s": []int{}, "pool_strings": []string{"a", "b", "a", "b", "b", "b", "a", "b", "b"}}),
			In: o.Values(o.Shaped(o.Dims(2, 2), "b", "a", "b", "b")), Want: o.Values(o.F32(o.Dims(2, 5), 0, 0, 0, 1, 1, 0, 1, 0, 2, 0))},
		{Op: "TfIdfVectorizer", Name: "half a pair", Attrs: amended(pool, attrs{"ngram_counts": []int{0, 3, 6}}), In: o.Values(o.I64(1)), Err: "2-grams from 3 to 6"},
		{Op: "TfIdfVectorizer", Name: "wrong type", Attrs: pool, In: o.Values(tensor.Vector("a")), Err: "keys of type int64"},
	}
})
