package tokenizer_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/tokenizer"
)

type object = map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func component(kind string, fields ...any) object {
	o := object{"type": kind}
	for i := 0; i < len(fields); i += 2 {
		o[fields[i].(string)] = fields[i+1]
	}
	return o
}

func with(file object, key string, value any) object {
	file = maps.Clone(file)
	file[key] = value
	return file
}

// numbered gives each of some tokens, which have spaces between them, its position.
func numbered(tokens string) map[string]int {
	ids := map[string]int{}
	for id, token := range strings.Fields(tokens) {
		ids[token] = id
	}
	return ids
}

func parse(file object) (*tokenizer.Tokenizer, error) {
	return tokenizer.Parse(must(json.Marshal(file)))
}

func spell(tok *tokenizer.Tokenizer, ids []int64) string {
	tokens := make([]string, len(ids))
	for i, id := range ids {
		tokens[i], _ = tok.Token(id)
	}
	return strings.Join(tokens, " ")
}

func byteTokens() (tokens string) {
	for b := range 256 {
		tokens += fmt.Sprintf(" <0x%02X>", b)
	}
	return tokens
}

// byteCharacters is the alphabet of a byte-level vocabulary, in the order that GPT-2 has it.
func byteCharacters() (tokens string) {
	for _, run := range [][2]rune{{'!', '~'}, {'¡', '¬'}, {'®', 'Ń'}} {
		for r := run[0]; r <= run[1]; r++ {
			tokens += " " + string(r)
		}
	}
	return tokens
}

var (
	bert = object{
		"added_tokens":   []object{{"content": "[SEP]", "special": true}, {"content": "[CLS]", "special": true}},
		"normalizer":     component("BertNormalizer", "clean_text", true, "handle_chinese_chars", true, "lowercase", true),
		"pre_tokenizer":  component("BertPreTokenizer"),
		"post_processor": component("BertProcessing", "cls", []any{"[CLS]", 1}, "sep", []any{"[SEP]", 2}),
		"decoder":        component("WordPiece", "prefix", "##", "cleanup", true),
		"model": object{"vocab": numbered("[UNK] [CLS] [SEP] a b c cafe un ##a ##ff ##able , $ 你 [ ] sep"),
			"unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 10},
	}
	gpt = object{
		"added_tokens":  []object{{"content": "<|end|>", "special": true}},
		"pre_tokenizer": component("ByteLevel"),
		"decoder":       component("ByteLevel"),
		"model": object{"vocab": numbered("bc ab abc Ġa ĠĠ 's aa ¬â" + byteCharacters()),
			"merges": []string{"b c", "a b", "a bc", "Ġ a", "Ġ Ġ", "' s", "a a", "¬ â"}},
	}
	llama = object{
		"added_tokens":  []object{{"content": "<s>", "special": true}},
		"pre_tokenizer": component("Metaspace", "replacement", "▁", "prepend_scheme", "first", "split", false),
		"decoder": component("Sequence", "decoders", []object{
			component("Replace", "pattern", object{"String": "▁"}, "content", " "), component("ByteFallback"), component("Fuse"),
			component("Strip", "content", " ", "start", 1),
		}),
		"model": component("BPE", "vocab", numbered("▁ a b ▁a"+byteTokens()), "merges", [][]string{{"▁", "a"}}, "byte_fallback", true),
	}
	t5 = object{
		"pre_tokenizer": component("Metaspace", "replacement", "▁"),
		"decoder":       component("Metaspace", "replacement", "▁"),
		"model": object{"unk_id": 0, "vocab": [][]any{
			{"<unk>", 0}, {"▁", -1}, {"a", -3}, {"b", -3}, {"c", -9}, {"ab", -2}, {"bc", -2}, {"▁a", -3.5},
		}},
	}
)

// replacingX is a precompiled character map that turns x into ab.
func replacingX() []byte {
	const root, leaf = 256, 512
	units := make([]uint32, 768)
	units[0] = root << 10
	units[root^'x'] = (root^'x'^leaf)<<10 | 1<<8 | 'x'
	units[leaf] = 1 << 31
	data := binary.LittleEndian.AppendUint32(nil, uint32(4*len(units)))
	return append(must(binary.Append(data, binary.LittleEndian, units)), "ab\x00"...)
}

func TestEncode(t *testing.T) {
	added := func(file, token object) object { return with(file, "added_tokens", []object{token}) }
	model := func(file object, key string, value any) object {
		return with(file, "model", with(file["model"].(object), key, value))
	}
	split := func(pattern, behavior string) object {
		return object{"pre_tokenizer": component("Split", "pattern", object{"Regex": pattern}, "behavior", behavior),
			"model": component("WordLevel", "vocab", numbered("a b - -- a- -b"))}
	}
	droppingX := component("Precompiled", "precompiled_charsmap", bytes.Replace(replacingX(), []byte("ab\x00"), []byte{0}, 1))
	sparse := object{"model": component("BPE", "vocab", numbered("? a b ab"), "merges", []string{}, "unk_token", "?")}
	for _, c := range []struct {
		name       string
		file       object
		text, want string
	}{
		{"accents, case and punctuation", bert, "CAFÉ,unaffable$", "[CLS] cafe , un ##a ##ff ##able $ [SEP]"},
		{"ideographs and controls", bert, "a你b\u00a0c\x00\u200b", "[CLS] a 你 b c [SEP]"},
		{"a word is unknown as a whole", bert, "unax aaaaaaaaaaa", "[CLS] [UNK] [UNK] [SEP]"},
		{"nothing", bert, "", "[CLS] [SEP]"},
		{"merges go by rank", gpt, "abc aaa", "abc Ġa aa"},
		{"equal merges go from the left", gpt, "aaa", "aa a"},
		{"a word takes one space", gpt, "b's   a\n", "b 's ĠĠ Ġa Ċ"},
		{"bytes", gpt, "é<|end|>", "Ã © <|end|>"},
		{"byte fallback", llama, "a é", "▁a ▁ <0xC3> <0xA9>"},
		{"only the first piece gets a space", llama, "a<s>a", "▁a <s> a"},
		{"the best cut is not the greedy one", t5, "abc", "▁a bc"},
		{"unknown characters fuse", t5, "xyzab", "▁ <unk> ab"},
		{"a character map", with(t5, "normalizer", component("Precompiled", "precompiled_charsmap", replacingX())), "cx", "▁ c ab"},
		{"a text still leads where the map drops its start", with(llama, "normalizer", repeated("normalizers", 1, droppingX)), "xa", "▁a"},
		{"but not where Strip does", with(llama, "normalizer", component("Strip", "strip_left", true)), " a", "a"},
		{"unknown characters apart", sparse, "xya", "? ? a"},
		{"fuse_unk", model(sparse, "fuse_unk", true), "xya", "? a"},
		{"ignore_merges", model(sparse, "ignore_merges", true), "ab", "ab"},
		{"lstrip", added(gpt, object{"content": "<m>", "lstrip": true}), "a  <m> ", "a <m> Ġ"},
		{"rstrip", added(gpt, object{"content": "<m>", "rstrip": true}), " <m>  a", "Ġ <m> a"},
		{"single_word", added(gpt, object{"content": "xy", "single_word": true}), "axy,xy", "a x y , xy"},
		{"a normalised token", added(bert, object{"content": "Éé", "normalized": true}), "aEE", "[CLS] a Éé [SEP]"},
		{"removed", split("-", "Removed"), "a--b", "a b"},
		{"isolated", split("-", "Isolated"), "a--b", "a - - b"},
		{"with previous", split("-", "MergedWithPrevious"), "a--b", "a- - b"},
		{"with next", split("-", "MergedWithNext"), "a--b", "a - -b"},
		{"contiguous", split("-", "Contiguous"), "a--b", "a -- b"},
		{"a + after an interval repeats it", split("-{1}+", "Isolated"), "a--b", "a -- b"},
		{"and so for a group", split("a|(?:-|(x)){1}+", "Isolated"), "a--b", "a -- b"},
		{"a ? after a count makes it optional", split("a{1}?-", "Isolated"), "-a-", "- a-"},
		{"an interval with no least", split("-{,2}", "Isolated"), "a--b", "a -- b"},
		{"a possessive quantifier", split("-++-|a", "Isolated"), "a-b", "a -b"},
		{"a spacing mark is of a word", split(`\w`, "Removed"), "-\u093f-²-", "- - -"},
		{"a joiner is not", split(`[^\w-]`, "Removed"), "a\u200db", "a b"},
		{"the edge of a word", split(`\b\x{200d}`, "Removed"), "a\u200db", "a b"},
		{"case is ignored only in its group", split(`(?i:'s)|\p{Lu}`, "Removed"), "a'ſbX-", "a b -"},
		{"a group that repeats often", split(`(?:\r?\n)+(?!\r?\n)`, "Removed"), "a" + strings.Repeat("\n", 100_000) + "b", "a b"},
		{"a nested class", split("[^a[b]]+", "Isolated"), "a--b", "a -- b"},
	} {
		t.Run(c.name, func(t *testing.T) {
			tok := must(parse(c.file))
			require.Equal(t, c.want, spell(tok, must(tok.Encode(c.text, tokenizer.Options{}))))
		})
	}
}

func TestOptions(t *testing.T) {
	tok := must(parse(bert))
	for options, want := range map[tokenizer.Options]string{
		{}:                          "[CLS] a [SEP] b [SEP]",
		{Bare: true}:                "a [SEP] b",
		{Literal: true}:             "[CLS] a [ sep ] b [SEP]",
		{MaxTokens: 3}:              "[CLS] a [SEP]",
		{MaxTokens: 2, Bare: true}:  "a [SEP]",
		{MaxTokens: 99, Bare: true}: "a [SEP] b",
	} {
		require.Equal(t, want, spell(tok, must(tok.Encode("a [SEP] b", options))), "%+v", options)
	}
	_, err := tok.Encode("a", tokenizer.Options{MaxTokens: 1})
	require.ErrorContains(t, err, "adds 2 of its own")
	_, err = tok.Encode("a\xff", tokenizer.Options{})
	require.ErrorContains(t, err, "not valid UTF-8")
}

func TestLiteralTextGivesNoSpecialTokenOfTheVocabulary(t *testing.T) {
	special := []object{{"content": "<unk>", "special": true}, {"content": "ab", "special": true}, {"content": "bc", "special": true}}
	for want, file := range map[string]object{"▁a b c a b <unk>": t5, "a b c a b x": gpt} {
		tok := must(parse(with(file, "added_tokens", append(special, object{"content": "abc", "special": true}))))
		require.Equal(t, want, spell(tok, must(tok.Encode("abcabx", tokenizer.Options{Literal: true}))))
	}
}

func TestPairs(t *testing.T) {
	tok := must(parse(bert))
	for limit, want := range map[int]string{
		0: "[CLS] a a a a [SEP] b b [SEP] [0 0 0 0 0 0 1 1 1]",
		8: "[CLS] a a a [SEP] b b [SEP] [0 0 0 0 0 1 1 1]",
		6: "[CLS] a a [SEP] b [SEP] [0 0 0 0 1 1]",
	} {
		ids, types, err := tok.EncodePair("a a a a", "b b", tokenizer.Options{MaxTokens: limit})
		require.NoError(t, err)
		require.Equal(t, want, fmt.Sprint(spell(tok, ids), " ", types))
	}
	onlySingle := component("TemplateProcessing", "single", []object{{"Sequence": object{"id": "A"}}})
	_, _, err := must(parse(with(bert, "post_processor", onlySingle))).EncodePair("a", "b", tokenizer.Options{})
	require.ErrorContains(t, err, "no template for a pair")
}

func TestDecode(t *testing.T) {
	for _, c := range []struct {
		file         object
		tokens, want string
	}{
		{bert, "[CLS] un ##a , b [SEP]", "una, b"},
		{gpt, "Ġa Ã © <|end|> Ċ", " aé\n"},
		{gpt, "â Ĥ a © ©", "\ufffda\ufffd\ufffd"},
		{llama, "<s> ▁a ▁a <0xC3> <0xA9> <0xC3>", "a aé\ufffd"},
		{t5, "▁a bc ▁a", "abc a"},
		{with(t5, "decoder", nil), "a b", "a b"},
	} {
		tok := must(parse(c.file))
		ids := []int64{1 << 40, -1}
		for token := range strings.FieldsSeq(c.tokens) {
			id, ok := tok.ID(token)
			require.True(t, ok, token)
			ids = append(ids, id)
		}
		require.Equal(t, c.want, must(tok.Decode(ids)))
	}
}

func TestAStreamGivesWhatDecodeDoesInWholeCharacters(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	words := strings.Split("a| |  |€€€|😀|é|\ufffd|abc|,|unaffable|<s>", "|")
	for _, file := range []object{bert, gpt, llama, t5} {
		tok := must(parse(file))
		stream := tok.NewStream()
		for range 500 {
			var ids []int64
			for range r.IntN(8) {
				ids = append(ids, must(tok.Encode(words[r.IntN(len(words))], tokenizer.Options{}))...)
			}
			for range min(len(ids), r.IntN(3)) {
				ids[r.IntN(len(ids))] = r.Int64N(270)
			}
			var text strings.Builder
			for _, id := range ids {
				part := must(stream.Add(id))
				require.True(t, utf8.ValidString(part))
				text.WriteString(part)
			}
			require.Equal(t, must(tok.Decode(ids)), text.String()+must(stream.Flush()), spell(tok, ids))
		}
	}
}

func TestAStreamHoldsBackOnlyAnUnfinishedCharacter(t *testing.T) {
	tok := must(parse(gpt))
	stream := tok.NewStream()
	var parts []string
	for _, id := range must(tok.Encode("a€€", tokenizer.Options{})) {
		parts = append(parts, must(stream.Add(id)))
	}
	// The fourth token ends one character and starts the next.
	require.Equal(t, []string{"a", "", "", "€", "", "€"}, parts)
}

// TestScoresAreRoundedAsTheLibraryDoes has scores one bit apart that the library reads as equal,
// so that they tie and the longer token wins.
func TestScoresAreRoundedAsTheLibraryDoes(t *testing.T) {
	tok := must(tokenizer.Parse([]byte(`{"model": {"type": "Unigram", "vocab": [["a", 0], ["b", -9.757954402940303], ["ab", -9.757954402940305]]}}`)))
	require.Equal(t, "ab", spell(tok, must(tok.Encode("ab", tokenizer.Options{}))))
}

func TestALongWord(t *testing.T) {
	const pairs = 200_000
	for _, file := range []object{gpt, t5} {
		tok := must(parse(file))
		require.InDelta(t, pairs, len(must(tok.Encode(strings.Repeat("ab", pairs), tokenizer.Options{}))), 1)
	}
}

func repeated(role string, count int, part object) object {
	return component("Sequence", role, slices.Repeat([]object{part}, count))
}

func TestTextCannotGrowWithoutBound(t *testing.T) {
	doubling := component("Replace", "pattern", object{"String": "a"}, "content", "aa")
	_, err := must(parse(with(gpt, "normalizer", repeated("normalizers", 4, repeated("normalizers", 4, doubling))))).Encode("a", tokenizer.Options{})
	require.ErrorContains(t, err, "times as long")
	_, err = must(parse(with(gpt, "decoder", repeated("decoders", 16, doubling)))).Decode([]int64{1})
	require.ErrorContains(t, err, "times as long")
}

func TestALongRunOfTokensThatTakeWhiteSpace(t *testing.T) {
	const count = 500_000
	tok := must(parse(with(gpt, "added_tokens", []object{{"content": "\n", "lstrip": true, "rstrip": true}})))
	require.Len(t, must(tok.Encode(strings.Repeat("\n ", count), tokenizer.Options{})), count)
}

func TestRefusals(t *testing.T) {
	regex := func(source string) object {
		return with(gpt, "pre_tokenizer", component("Split", "pattern", object{"Regex": source}, "behavior", "Isolated"))
	}
	long := strings.Repeat("a", 2000)
	nested := component("Sequence", "normalizers", []object{component("NFC"), component("Rot13")})
	for want, file := range map[string]object{
		`it has no "model"`:                         {"vocab_size": 3},
		`version "2.0"`:                             with(gpt, "version", "2.0"),
		`normalizer "Rot13" is not supported`:       with(gpt, "normalizer", nested),
		`pre_tokenizer "UnicodeScripts" is not`:     with(gpt, "pre_tokenizer", component("UnicodeScripts")),
		`post_processor "" is not supported`:        with(gpt, "post_processor", object{}),
		`decoder "CTC" is not supported, only`:      with(gpt, "decoder", component("CTC")),
		`"Char" is not supported`:                   with(gpt, "model", component("Char", "vocab", object{})),
		`dropout`:                                   with(gpt, "model", component("BPE", "vocab", object{}, "dropout", 0.1)),
		`merge 0, ["a" "b"], needs a token`:         with(gpt, "model", component("BPE", "vocab", numbered("a b"), "merges", []string{"a b"})),
		`unk_id, 9, is not in`:                      with(t5, "model", with(t5["model"].(object), "unk_id", 9)),
		`behavior "Kept"`:                           with(gpt, "pre_tokenizer", component("Punctuation", "behavior", "Kept")),
		`precompiled_charsmap is damaged`:           with(t5, "normalizer", component("Precompiled", "precompiled_charsmap", replacingX()[:99])),
		`"[CLS]" is not among its special_tokens`:   with(bert, "post_processor", component("TemplateProcessing", "single", []object{{"SpecialToken": object{"id": "[CLS]"}}})),
		`more than one template is not supported`:   with(bert, "post_processor", component("Sequence", "processors", []any{bert["post_processor"], bert["post_processor"]})),
		`&& is not supported`:                       regex(`[\p{L}&&[^a]]`),
		`(?im is not supported`:                     regex(`(?im).`),
		`(?i) is not supported`:                     regex(`a(?i)b|c`),
		`\xC3 is not supported`:                     regex(`\xC3\xA9`),
		`\pL is not supported`:                      regex(`\pL`),
		`ss is not supported where case is ignored`: regex(`(?i:a|ss)`),
		`its pattern has 20000 bytes`:               regex(strings.Repeat("a", 20000)),
		`more than 256 parts`:                       with(gpt, "normalizer", repeated("normalizers", 20, repeated("normalizers", 20, component("NFC")))),
		`more than 4 of ByteLevel and Metaspace`:    with(gpt, "pre_tokenizer", repeated("pretokenizers", 3, repeated("pretokenizers", 2, component("ByteLevel")))),
		`its content has 2000 bytes`:                with(gpt, "normalizer", component("Replace", "pattern", object{"String": "a"}, "content", long)),
		`a token has 2000 bytes`:                    with(t5, "model", object{"vocab": [][]any{{long, 0}}}),
		`an added token has 2000 bytes`:             with(gpt, "added_tokens", []object{{"content": long}}),
		`[: is not supported`:                       regex(`[[:alpha:]]`),
		"pre_tokenizer Split: error parsing regexp": regex(`(`),
	} {
		_, err := parse(file)
		require.ErrorContains(t, err, want)
	}
	_, err := must(parse(object{"model": component("WordLevel", "vocab", numbered("a"))})).Encode("b", tokenizer.Options{})
	require.ErrorContains(t, err, "outside the vocabulary")
}

func TestOpen(t *testing.T) {
	folder := t.TempDir()
	_, err := tokenizer.Open(folder)
	require.ErrorIs(t, err, os.ErrNotExist)
	path := filepath.Join(folder, "tokenizer.json")
	require.NoError(t, os.WriteFile(path, append([]byte("\ufeff"), must(json.Marshal(gpt))...), 0o600))
	for _, name := range []string{folder, path} {
		require.Equal(t, []int64{2}, must(must(tokenizer.Open(name)).Encode("abc", tokenizer.Options{})))
	}
	require.NoError(t, os.WriteFile(path, []byte("version https://git-lfs"), 0o600))
	_, err = tokenizer.Open(folder)
	require.ErrorContains(t, err, "tokenizer.json: not a tokenizer.json")
}

// FuzzParse requires an answer or an error of any file and text.
func FuzzParse(f *testing.F) {
	mapped := with(t5, "normalizer", component("Precompiled", "precompiled_charsmap", replacingX()))
	split := with(t5, "pre_tokenizer", component("Split", "pattern", object{"Regex": `(?i:'s)|[^\s[.]]{1,3}+\b`}, "behavior", "Isolated"))
	for _, file := range []object{bert, llama, mapped, split, gpt} {
		f.Add(must(json.Marshal(file)), "A caféx's  你<s>")
	}
	f.Fuzz(func(t *testing.T, file []byte, text string) {
		tok, err := tokenizer.Parse(file)
		if err != nil {
			return
		}
		ids, _ := tok.Encode(text, tokenizer.Options{})
		stream := tok.NewStream()
		for _, id := range ids {
			part, _ := stream.Add(id)
			require.True(t, utf8.ValidString(part))
		}
	})
}

func Example() {
	tok, err := tokenizer.Parse([]byte(`{
		"normalizer": {"type": "Lowercase"},
		"pre_tokenizer": {"type": "Whitespace"},
		"model": {"type": "WordLevel", "vocab": {"?": 0, "hello": 1, "world": 2}, "unk_token": "?"}
	}`))
	if err != nil {
		panic(err)
	}
	ids, _ := tok.Encode("Hello big world", tokenizer.Options{})
	text, _ := tok.Decode(ids)
	fmt.Println(ids, text)
	// Output: [1 0 2] hello ? world
}
