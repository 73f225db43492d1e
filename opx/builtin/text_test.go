package builtin_test

import (
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(func() []opxtest.Case {
	type attrs = onnx.Attributes
	texts := func(s ...string) []tensor.Value { return o.Values(tensor.Vector(s...)) }
	const tokenizer = "com.microsoft.Tokenizer"
	tokens := func(changes attrs) attrs {
		return amended(attrs{"mark": 0, "mincharnum": 1, "pad_value": "#"}, changes)
	}
	return []opxtest.Case{
		{Op: tokenizer, Attrs: tokens(attrs{"tokenexp": `\pL|\pL+`, "mincharnum": 2}), In: texts("é thé, tea", "no"), Want: o.Values(o.Shaped(o.Dims(2, 2), "thé", "tea", "no", "#"))},
		{Op: tokenizer, Name: "separators and marks", Attrs: tokens(attrs{"separators": []string{" ", ";+"}, "mark": 1}), In: texts("a;;b c ", ""),
			Want: o.Values(o.Shaped(o.Dims(2, 5), "\x02", "a", "b", "c", "\x03", "\x02", "\x03", "#", "#", "#"))},
		{Op: tokenizer, Name: "empty separator", Attrs: tokens(attrs{"separators": []string{""}}), In: texts("é\nb"), Want: o.Values(o.Shaped(o.Dims(1, 3), "é", "\n", "b"))},
		{Op: tokenizer, Name: "dot", Attrs: tokens(attrs{"tokenexp": "."}), In: texts("é\nb"), Want: o.Values(o.Shaped(o.Dims(1, 3), "é", "\n", "b"))},
		{Op: tokenizer, Name: "no token", Attrs: tokens(attrs{"tokenexp": "x", "mark": 1}), In: texts("a"), Want: o.Values(o.Shaped[string](o.Dims(1, 0)))},
		{Op: tokenizer, Name: "no rule", Attrs: tokens(nil), In: texts("a"), Err: "exactly one"},
		{Op: "StringConcat", In: o.Values(o.Shaped(o.Dims(2, 1), "a", "é"), tensor.Vector("", "1", "2")),
			Want: o.Values(o.Shaped(o.Dims(2, 3), "a", "a1", "a2", "é", "é1", "é2"))},
		{Op: "StringConcat", Name: "empty", In: o.Values(tensor.Scalar("a"), tensor.Vector[string]()), Want: texts()},
		{Op: "StringConcat", Name: "no broadcast", In: o.Values(tensor.Vector("a", "b"), tensor.Vector("a", "b", "c")), Err: "do not broadcast"},
		{Op: "StringSplit", Name: "white space", In: texts(" a \t b\n", " ", "c"), Want: o.Values(o.Shaped(o.Dims(3, 2), "a", "b", "", "", "c", ""), o.I64(2, 0, 1))},
		{Op: "StringSplit", Name: "white space once", Attrs: attrs{"maxsplit": 1}, In: texts("a  b  c "), Want: o.Values(o.Shaped(o.Dims(1, 2), "a", "b  c"))},
		{Op: "StringSplit", Name: "delimiter", Attrs: attrs{"delimiter": "--", "maxsplit": 2}, In: texts("----a--b", "c--", ""),
			Want: o.Values(o.Shaped(o.Dims(3, 3), "", "", "a--b", "c", "", "", "", "", ""), o.I64(3, 2, 1))},
		{Op: "StringSplit", Name: "empty", In: texts(), Want: o.Values(o.Shaped[string](o.Dims(0, 0)), o.I64())},
		{Op: "StringNormalizer", Attrs: attrs{"stopwords": []string{"Été"}, "case_change_action": "UPPER"}, In: texts("éTÉ", "déjà vu", ""), Want: texts("DÉJÀ VU", "")},
		{Op: "StringNormalizer", Name: "case sensitive", Attrs: attrs{"stopwords": []string{"a"}, "is_case_sensitive": 1, "case_change_action": "LOWER"},
			In: texts("a", "A", "I"), Want: texts("a", "i")},
		{Op: "StringNormalizer", Name: "Turkish", Attrs: attrs{"locale": "tr_TR.UTF-8", "case_change_action": "LOWER"}, In: texts("Iİ"), Want: texts("ıi")},
		{Op: "StringNormalizer", Name: "none left", Attrs: attrs{"stopwords": []string{"a"}}, In: o.Values(o.Shaped(o.Dims(1, 2), "a", "A")), Want: o.Values(o.Shaped(o.Dims(1, 1), ""))},
		{Op: "StringNormalizer", Name: "two rows", In: o.Values(o.Shaped(o.Dims(2, 1), "a", "b")), Err: "one row"},
		{Op: "RegexFullMatch", Attrs: attrs{"pattern": "a|ab*?"}, In: texts("a", "abb", "abc", "ca", "a\n", ""), Want: o.Values(tensor.Vector(true, true, false, false, false, false))},
		{Op: "RegexFullMatch", Name: "bad pattern", Attrs: attrs{"pattern": "a)("}, In: texts("a"), Err: "unexpected )"},
	}
})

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
		row("pairs with any skip", attrs{"max_skip_count": 1 << 50, "min_gram_length": 2, "max_gram_length": 2}, 0, 3, 3, 0, 0),
		row("presence", attrs{"mode": "IDF"}, 50, 40, 30, 20, 10),
		row("weighted counts", attrs{"mode": "TFIDF"}, 50, 40, 30, 60, 10),
		{Op: "TfIdfVectorizer", Name: "rows of strings", Attrs: amended(pool, attrs{"pool_int64s": []int{}, "pool_strings": []string{"a", "b", "a", "b", "b", "b", "a", "b", "b"}}),
			In: o.Values(o.Shaped(o.Dims(2, 2), "b", "a", "b", "b")), Want: o.Values(o.F32(o.Dims(2, 5), 0, 0, 0, 1, 1, 0, 1, 0, 2, 0))},
		{Op: "TfIdfVectorizer", Name: "half a pair", Attrs: amended(pool, attrs{"ngram_counts": []int{0, 3, 6}}), In: o.Values(o.I64(1)), Err: "2-grams from 3 to 6"},
		{Op: "TfIdfVectorizer", Name: "wrong type", Attrs: pool, In: o.Values(tensor.Vector("a")), Err: "keys of type int64"},
	}
})

var _ = addFamily(func() []opxtest.Case {
	file := func(data string) []tensor.Value { return o.Values(tensor.Vector([]byte(data)...)) }
	decoded := func(format string, pixels ...byte) opxtest.Case {
		return opxtest.Case{Op: "ImageDecoder", Name: format, Attrs: onnx.Attributes{"pixel_format": format}, In: file("P3 2 1 255 255 0 0 10 20 30"),
			Want: o.Values(o.Shaped(o.Dims(1, 2, len(pixels)/2), pixels...))}
	}
	return []opxtest.Case{
		decoded("RGB", 255, 0, 0, 10, 20, 30), decoded("BGR", 0, 0, 255, 30, 20, 10), decoded("Grayscale", 76, 18),
		{Op: "ImageDecoder", Name: "corrupt", In: file("\x89PNG and no more"), Want: o.Values(o.Shaped[byte](o.Dims(0, 0, 3)))},
		{Op: "ImageDecoder", Name: "JPEG 2000", In: file("\xff\x4f\xff\x51"), Err: "JPEG 2000"},
	}
})
