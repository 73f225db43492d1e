package repository

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/lmtest"
)

// scan writes files, given as NAME or NAME=TEXT, under a folder called root, and describes what a path in it holds.
func scan(t *testing.T, path string, files ...string) string {
	root, folder := filepath.Join(t.TempDir(), "root"), lmtest.Folder{}
	for _, file := range files {
		name, text, _ := strings.Cut(file, "=")
		folder[name] = []byte(text)
	}
	require.NoError(t, folder.Write(root))
	r, err := Open(filepath.Join(root, path))
	require.NoError(t, err)
	models, err := r.Scan()
	require.NoError(t, err)
	var words []string
	for _, m := range models {
		if m.Err != nil {
			words = append(words, m.Err.Error())
		}
		for _, v := range m.Versions[:min(m.Wanted, len(m.Versions))] {
			words = append(words, fmt.Sprintf("%s/%d:%s%s", m.Name, v.Number, strings.TrimPrefix(filepath.ToSlash(v.Path), filepath.ToSlash(root)), []string{"", " embeds", " chats"}[v.Kind]))
			if v.Err != nil {
				words = append(words, v.Err.Error())
			}
		}
	}
	return strings.Join(words, ", ")
}

func TestLayouts(t *testing.T) {
	require.Equal(t, "a.b/1:/a.b.onnx", scan(t, "a.b.onnx", "a.b.onnx", "c.onnx"))
	require.Equal(t, "a/1:/a.onnx", scan(t, "", "a.onnx"))
	require.Equal(t, "root/1:/model.onnx", scan(t, "", "model.onnx", "test_data_set_0/input_0.pb"))
	require.Equal(t, "root/1:/onnx/model.onnx", scan(t, "", "onnx/model_int8.onnx", "onnx/model.onnx"))
	require.Equal(t, "a/1:/a/x.onnx, model/1:/model.onnx", scan(t, "", "model.onnx", "a/x.onnx", ".b.onnx", "..data/c.onnx", "notes/read.txt"))
	require.Equal(t, "root/10:/10/model.onnx", scan(t, "", "9/model.onnx", "10/model.onnx", "011/model.onnx", "12"))
	require.Equal(t, "a/2:/a/2/model.onnx/model.onnx", scan(t, "", "a/1/model.onnx", "a/2/model.onnx/model.onnx"))
	require.Equal(t, "2024/1:/2024/1/model.onnx, a/1:/a.onnx", scan(t, "", "2024/1/model.onnx", "a.onnx"))
	require.Equal(t, "onnx/1:/onnx/1/model.onnx", scan(t, "", "onnx/1/model.onnx"))

	require.Equal(t, "root/1: embeds", scan(t, "", "onnx/model.onnx", "modules.json"))
	require.Equal(t, "q4/1:/onnx/q4.onnx chats", scan(t, "onnx/q4.onnx", "onnx/q4.onnx", "tokenizer.json", "generation_config.json"))
	require.Equal(t, "encoder_model/1:/encoder_model.onnx", scan(t, "encoder_model.onnx", "encoder_model.onnx", "tokenizer.json", "generation_config.json"))
	require.Equal(t, "root/1:/model.onnx", scan(t, "", "model.onnx", "tokenizer.json", "generation_config.json", "preprocessor_config.json"))
	for architecture, want := range map[string]string{"BertModel": " embeds", "GPT2LMHeadModel": " chats", "BertForSequenceClassification": "/model.onnx"} {
		require.Equal(t, "root/1:"+want, scan(t, "", "model.onnx", "tokenizer.json", `config.json={"architectures":["`+architecture+`"]}`))
	}
	for config, want := range map[string]string{"max_batch_size: 8": " chats", `backend: "onnxruntime"`: "/model.onnx"} {
		require.Equal(t, "a/1:/a/1"+want, scan(t, "", "a/1/model.onnx", "a/1/genai_config.json", "a/config.pbtxt="+config))
	}
	require.Contains(t, scan(t, "", "a.onnx", "a/model.onnx"), `both a file and a folder for the model "a"`)
	require.Contains(t, scan(t, "", "a/x.onnx", "a/y.onnx"), "several models and no model.onnx")
}

func TestConfig(t *testing.T) {
	const tuning = "\ufeff# Tuned\r\nplatform: \"onnxruntime_onnx\"\r\ninstance_group [{count: 2 kind: KIND_CPU}]\r\n" +
		`input [{name: "x" data_type: TYPE_FP32 format: FORMAT_NCHW dims: [3, -1]}] parameters {key: "a" value: {string_value: "1"}}`
	for config, want := range map[string]string{
		tuning: "a/3:/a/3/model.onnx",
		"version_policy: {latest: {num_versions: 2}}":    "a/3:/a/3/model.onnx, a/2:/a/2/model.onnx",
		"version_policy: {all: {}}":                      "a/2:/a/2/model.onnx, a/1:",
		"version_policy: {specific: {versions: [1, 7]}}": "a/1:",
		"version_policy: {specific: {versions: [7]}}":    "none of the versions",
		`default_model_filename: "b.onnx"`:               "/a/3/b.onnx",
		`default_model_filename: "../../b.onnx"`:         "leads out of",
		`backend: "python"`:                              "only ONNX",
		"sequence_batching {oldest {}}":                  "sequence_batching is not",
		`output [{name: "y" reshape: {shape: []}}]`:      `output "y" has a reshape`,
		"max_batch_size: many":                           "line 1:17",
	} {
		require.Contains(t, scan(t, "", "a/1/model.onnx", "a/2/model.onnx", "a/3/model.onnx", "a/config.pbtxt="+config), want)
	}
}

func TestStampFollowsOnlyTheModelsFiles(t *testing.T) {
	for _, c := range []struct {
		files, path, watched, ignored string
	}{
		{"model.onnx", "", "model.onnx model.onnx_data model.onnx_data_1 weights.bin", "serve.log config.json .model.onnx model.onnx.part"},
		{"a.onnx", "a.onnx", "a.onnx a.onnx.data", "a.onnx.log b.onnx"},
		{"1/model.onnx", "", "1/onnx__MatMul_7", "serve.log 1/.part"},
		{"model.onnx modules.json", "", "tokenizer.json 1_Pooling/config.json", "log.json"},
		{"onnx/q4.onnx genai_config.json", "onnx/q4.onnx", "tokenizer.json chat_template.jinja onnx/q4.onnx", "log.json"},
	} {
		root := t.TempDir()
		changes := func(file, text string) bool {
			v := read(filepath.Join(root, c.path), c.path == "").Versions[0]
			before := v.Stamp()
			require.NoError(t, lmtest.Folder{file: []byte(text)}.Write(root))
			return v.Stamp() != before
		}
		for file := range strings.FieldsSeq(c.files) {
			changes(file, "")
		}
		for file := range strings.FieldsSeq(c.watched) {
			require.True(t, changes(file, "new"), file)
		}
		for file := range strings.FieldsSeq(c.ignored) {
			require.False(t, changes(file, "new"), file)
		}
	}
}

func TestStampFollowsALinkBetweenLikeFiles(t *testing.T) {
	root := t.TempDir()
	require.NoError(t, lmtest.Folder{"old/model.onnx": {1}, "new/model.onnx": {2}}.Write(root))
	link, stamps := filepath.Join(root, "current"), map[Stamp]bool{}
	for _, release := range []string{"old", "new"} {
		require.NoError(t, os.Chtimes(filepath.Join(root, release, usualFile), time.Time{}, time.Unix(1, 0)))
		if err := os.Symlink(release, link); err != nil {
			t.Skip(err)
		}
		stamps[read(link, true).Versions[0].Stamp()] = true
		require.NoError(t, os.Remove(link))
	}
	require.Len(t, stamps, 2)
}

func TestNamesAreUTF8(t *testing.T) {
	require.Equal(t, "caf_", read("caf\xe9.onnx", false).Name)
}
