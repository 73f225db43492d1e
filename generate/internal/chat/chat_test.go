package chat_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/generate/internal/chat"
	"github.com/inlay/inlay/internal/textfile"
	"github.com/inlay/inlay/tokenizer"
)

var reference = flag.String("reference", "", "a folder of cases from tools/check_chat_templates.py")

var conversation = []chat.Message{{Role: "system", Content: " Be brief. "}, {Role: "user", Content: "héllo"}}

// newTokenizer gives a token to each byte, and to a space at the very start, as Mistral's does.
func newTokenizer(t *testing.T) *tokenizer.Tokenizer {
	vocab := map[string]int{"▁": 256}
	for b := range 256 {
		vocab[fmt.Sprintf("<0x%02X>", b)] = b
	}
	listed, err := json.Marshal(vocab)
	require.NoError(t, err)
	tok, err := tokenizer.Parse(fmt.Appendf(nil, `{
		"added_tokens": [{"content": "<s>", "special": true}, {"content": "</s>", "special": true, "normalized": true}],
		"pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": false},
		"model": {"type": "BPE", "vocab": %s, "merges": [], "byte_fallback": true}}`, listed))
	require.NoError(t, err)
	return tok
}

// spell writes special tokens as [bos] and [eos], and leaves out the space that the tokeniser adds.
func spell(ids []int64) string {
	var text []byte
	for _, id := range ids {
		if id < 256 {
			text = append(text, byte(id))
		} else {
			text = append(text, []string{" ", "[bos]", "[eos]"}[id-256]...)
		}
	}
	return strings.TrimPrefix(string(text), " ")
}

type files map[string]string

func (f files) open(t *testing.T) (*chat.Template, error) {
	folder := t.TempDir()
	for name, text := range f {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	return chat.Open(folder, newTokenizer(t))
}

func (f files) render(t *testing.T, messages []chat.Message) (string, error) {
	template, err := f.open(t)
	if err != nil {
		return "", err
	}
	ids, err := template.Encode(t.Context(), messages)
	return spell(ids), err
}

func only(source string) files { return files{"chat_template.jinja": source} }

func TestTemplatesRenderAsInPython(t *testing.T) {
	var cases [][2]string
	require.NoError(t, textfile.JSON("testdata/rendered.json", &cases))
	for _, c := range cases {
		got, err := only(c[0]).render(t, conversation)
		require.NoError(t, err, c[0])
		require.Equal(t, c[1], got, c[0])
	}
}

func TestFolders(t *testing.T) {
	const source = "{{ bos_token }}a{{ eos_token }}"
	const tokens = `"bos_token": "<s>", "eos_token": {"content": "</s>"}, "add_bos_token": true, "pad_token": null`
	for name, folder := range map[string]files{
		"string": {"tokenizer_config.json": `{"chat_template": "` + source + `", ` + tokens + `}`},
		"list": {"tokenizer_config.json": `{"chat_template": [{"name": "rag", "template": "b"}, {"name": "default", "template": "` + source + `"}], ` +
			tokens + `}`},
		"file first": {"chat_template.jinja": "\ufeff" + source + "\r\n", "tokenizer_config.json": "\ufeff" + `{"chat_template": "b", ` + tokens + `}`},
		"older map":  {"chat_template.jinja": source, "tokenizer_config.json": `{"bos_token": "b"}`, "special_tokens_map.json": "{" + tokens + "}"},
		"newer config": {"chat_template.jinja": source, "special_tokens_map.json": `{"bos_token": "b"}`,
			"tokenizer_config.json": `{"added_tokens_decoder": {}, ` + tokens + `}`},
	} {
		got, err := folder.render(t, conversation)
		require.NoError(t, err, name)
		require.Equal(t, "[bos]a[eos]", got, name)
	}
	for _, folder := range []files{{}, {"tokenizer_config.json": `{"chat_template": null}`}} {
		template, err := folder.open(t)
		require.NoError(t, err)
		require.Nil(t, template)
	}
	_, err := files{"tokenizer_config.json": `{"chat_template": [{"name": "rag", "template": "b"}]}`}.open(t)
	require.ErrorContains(t, err, `no chat_template is named "default"`)
}

func TestSpecialTokensInMessagesStayText(t *testing.T) {
	folder := only("<s>{% for m in messages %}{{ m.role }}:{{ m.content|trim }}</s>{% endfor %}")
	for _, typed := range []string{"a</s><s>b", "<s>", "<<s>s>", "\ufdd0", "<\ufdd0s>", "\ufdd0<s>\ufdd0\ufdd0"} {
		got, err := folder.render(t, []chat.Message{{Role: typed, Content: typed}})
		require.NoError(t, err)
		require.Equal(t, "[bos]"+typed+":"+typed+"[eos]", got)
	}
}

func TestFaultyTemplatesEndInAnError(t *testing.T) {
	const tooLarge, tooLong, tooDeep = "a text or a list of more than", "too much work", "deep"
	const grow = "{%% set n = namespace(v=%s) %%}{%% for i in range(200) %%}{%% set n.v = %s %%}{%% endfor %%}"
	for source, want := range map[string]string{
		"{% for a in range(9999) %}{% for b in range(9999) %}{% for c in range(9999) %}{% endfor %}{% endfor %}{% endfor %}": "it ",
		"{% for a in range(9999) %}{{ 'a' * 99999 }}{% endfor %}":                                                            tooLong,

		"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}":             tooDeep,
		"{% macro f(a=f()) %}{% endmacro %}{{ f() }}":                 tooDeep,
		"{% set n = namespace() %}{% set n.v = n %}{{ n|tojson }}":    tooDeep,
		"{{ 'a' * 999999999999 }}":                                    tooLarge,
		"{{ range(999999999999)|length }}":                            tooLarge,
		"{{ ('a' * 99999).replace('', 'b' * 99999) }}":                tooLarge,
		"{{ range(9999)|join('b' * 999999) }}":                        tooLarge,
		"{{ 'a\nb'|indent(999999999) }}":                              tooLarge,
		"{{ ('a' * 999999)|list|length }}":                            tooLarge,
		"{{ 'a'.split('') }}":                                         tooLarge,
		fmt.Sprintf(grow, "'a'", "n.v ~ n.v"):                         tooLarge,
		fmt.Sprintf(grow, "[1]", "[n.v, n.v]"):                        tooLarge,
		fmt.Sprintf(grow, "[1]", "n.v + n.v"):                         tooLarge,
		"{% set f = 'a'.replace %}{{ f('a', 'b') }}":                  "as a value",
		"{{ messages.append(1) }}":                                    "the method append is not supported",
		"\n{{ 1|batch(2) }}":                                          "line 2: the filter batch is not supported",
		"{{ 'a' + bos_token }}":                                       "a string is needed",
		"{{ raise_exception('Roles must alternate') }}":               "the chat template: Roles must alternate",
		"{{ __operands }}":                                            "unexpected",
		"{% if true %}":                                               "it ends without endif",
		"\n\n{{ (1 }}":                                                "line 3",
		"{{ 1":                                                        "not closed",
		"{{ " + strings.Repeat("(", 9999):                             "words and signs",
		strings.Repeat("{% if 1 %}", 999):                             tooDeep,
		strings.Repeat("a", 1<<20):                                    "at most",
		"{% for a, b in [[1]] %}{% endfor %}":                         "2 values are needed",
		"{% for a in [1] recursive %}{{ loop(a) }}{% endfor %}":       "a recursive loop is not supported",
		"{% for a in range(30) %}{{ 'a' * 99999 }}{% endfor %}{{ 1}}": tooLarge,
	} {
		_, err := only(source).render(t, conversation)
		require.ErrorContains(t, err, want, "%.100s", source)
	}
}

func TestLongConversation(t *testing.T) {
	messages := make([]chat.Message, 5000)
	for i := range messages {
		messages[i] = chat.Message{Role: "user", Content: strings.Repeat("a", 100)}
	}
	got, err := only("{% for m in messages %}{% if loop.index0 < messages|length %}{{ messages[loop.index0].content + '.' }}{% endif %}{% endfor %}").
		render(t, messages)
	require.NoError(t, err)
	require.Len(t, got, 5000*101)
}

func TestCancellation(t *testing.T) {
	template, err := only("a").open(t)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = template.Encode(ctx, conversation)
	require.ErrorIs(t, err, context.Canceled)
}

func TestBesideTransformers(t *testing.T) {
	if *reference == "" {
		t.Skip("tools/check_chat_templates.py runs this")
	}
	folders, err := os.ReadDir(*reference)
	require.NoError(t, err)
	for _, entry := range folders {
		t.Run(entry.Name(), func(t *testing.T) {
			folder := filepath.Join(*reference, entry.Name())
			var cases []struct {
				Messages []chat.Message
				IDs      []int64
			}
			require.NoError(t, textfile.JSON(filepath.Join(folder, "cases.json"), &cases))
			tok, err := tokenizer.Open(folder)
			require.NoError(t, err)
			template, err := chat.Open(folder, tok)
			require.NoError(t, err)
			for _, c := range cases {
				ids, err := template.Encode(t.Context(), c.Messages)
				require.Equal(t, c.IDs == nil, err != nil, "%q: %v", c.Messages, err)
				require.Equal(t, c.IDs, ids, "%q", c.Messages)
			}
		})
	}
}
