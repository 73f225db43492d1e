package builtin_test

import (
	"strings"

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
		{Op: tokenizer, Name: "anchors see the whole text", Attrs: tokens(attrs{"tokenexp": `^a|\bb`}), In: texts("aabb b"), Want: o.Values(o.Shaped(o.Dims(1, 2), "a", "b"))},
		{Op: tokenizer, Name: "empty matches", Attrs: tokens(attrs{"tokenexp": "a*"}), In: texts("éaaéa"), Want: o.Values(o.Shaped(o.Dims(1, 2), "aa", "a"))},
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
		{Op: "RegexFullMatch", Name: "open quotation", Attrs: attrs{"pattern": `a\Q.)`}, In: texts("a.)", "ab)"), Want: o.Values(tensor.Vector(true, false))},
		{Op: "RegexFullMatch", Name: "read by characters", Attrs: attrs{"pattern": "(?:b{1000})?é*"}, In: texts(strings.Repeat("é", 600), strings.Repeat("é", 600)+"b"),
			Want: o.Values(tensor.Vector(true, false))},
		{Op: "RegexFullMatch", Name: "huge program", Attrs: attrs{"pattern": strings.Repeat("a{1000}", 200)}, In: texts("a"), Err: "instructions"},
		{Op: "RegexFullMatch", Name: "many classes", Attrs: attrs{"pattern": strings.Repeat(`\pL`, 2000)}, In: texts("a"), Err: "Unicode classes"},
		{Op: "RegexFullMatch", Name: "bad pattern", Attrs: attrs{"pattern": "a)("}, In: texts("a"), Err: "unexpected )"},
	}
})
