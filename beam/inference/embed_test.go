package inference

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/embedding"
	"github.com/inlay/inlay/internal/lmtest"
	"github.com/inlay/inlay/tensor"
)

func init() { beam.RegisterFunction(ungroup) }

func ungroup(key string, texts func(*string) bool, emit func(string, string)) {
	for text := ""; texts(&text); {
		emit(key, text)
	}
}

func randomTexts(count int) []string {
	random := rand.New(rand.NewPCG(1, 2))
	texts := make([]string, count)
	for i := range texts {
		for range 1 + random.IntN(12) {
			texts[i] += string('a' + rune(random.IntN(26)))
		}
	}
	return texts
}

func TestEmbedGivesEachTextTheModelsVectorOnce(t *testing.T) {
	folder, texts := write(t, lmtest.Sentences()), randomTexts(100)
	options := EmbedOptions{Text: embedding.Options{Prompt: "z", MaxTokens: 8}, BatchSize: 32}
	p, s := beam.NewPipelineWithRoot()
	embeddings, failures := Embed(s, folder, source(s, texts...), options)
	results, errs := sink(s, beam.Reshuffle(s, embeddings)), sink(s, failures)
	assert.Equal(t, map[string]int64{"models_opened": 1, "records": 100, "batches": 4}, execute(t, p))

	model := must(embedding.Open(folder))
	defer model.Close()
	want := map[string]embedding.Embedding{}
	for i, e := range must(model.Embed(t.Context(), texts, options.Text)) {
		want[strconv.Itoa(i)] = e
	}
	assert.Equal(t, want, byKey[embedding.Embedding](t, results))
	assert.Empty(t, *errs)
}

func TestABadTextFailsAlone(t *testing.T) {
	// This model divides by a letter's number less 1, so "a" has no finite vector.
	b := lmtest.SentenceEncoder("batch", "count")
	shifted := b.Node("Sub", nil, "last_hidden_state", b.Initializer("shift", tensor.Vector[float32](1, 0)))
	b.NodeTo([]string{"sentence_embedding"}, "ReduceMax", map[string]any{"keepdims": 0},
		b.Node("Reciprocal", nil, shifted), b.Initializer("tokens", tensor.Vector[int64](1)))
	b.Output("sentence_embedding", tensor.Float32, "batch", 2)
	folder := write(t, lmtest.Sentences().With(lmtest.Folder{"onnx/model.onnx": must(b.Bytes()), "modules.json": nil}))

	p, s := beam.NewPipelineWithRoot()
	embeddings, failures := Embed(s, folder, source(s, "b", "", "c\xff", "a", "cc"), EmbedOptions{})
	results, errs := sink(s, embeddings), sink(s, failures)
	assert.Equal(t, map[string]int64{"models_opened": 1, "records": 2, "failed_records": 3, "batches": 2, "retried_batches": 1}, execute(t, p))
	assert.Equal(t, map[string]embedding.Embedding{
		"0": {Vector: []float32{1, 1}, Tokens: 1},
		"4": {Vector: []float32{0.5, 0.5}, Tokens: 2},
	}, byKey[embedding.Embedding](t, results))
	assert.Equal(t, map[string]string{
		"1": "text 1 has no tokens to embed",
		"2": "the text is not UTF-8",
		"3": "the model gave a value that is not finite",
	}, byKey[string](t, errs))
}

func TestOutputsKeepTheWindowPaneAndTimeOfTheirRecords(t *testing.T) {
	folder, texts := write(t, lmtest.Sentences()), randomTexts(11)
	texts[3], texts[10] = "", ""
	for name, c := range map[string]struct {
		windows *window.Fn
		grouped bool
		outputs int
	}{
		"global":   {window.NewGlobalWindows(), false, 11},
		"fixed":    {window.NewFixedWindows(3 * time.Second), false, 11},
		"sliding":  {window.NewSlidingWindows(time.Second, 3*time.Second), false, 33},
		"sessions": {window.NewSessions(time.Minute), true, 11},
	} {
		t.Run(name, func(t *testing.T) {
			p, s := beam.NewPipelineWithRoot()
			records := beam.WindowInto(s, c.windows, source(s, texts...))
			if c.grouped {
				// A grouping also gives its results a pane that is not the default.
				records = beam.ParDo(s, ungroup, beam.GroupByKey(s, records))
			}
			embeddings, failures := Embed(s, folder, records, EmbedOptions{BatchSize: 4})
			before := sink(s, records)
			results, errs := sink(s, beam.Reshuffle(s, embeddings)), sink(s, beam.Reshuffle(s, failures))
			execute(t, p)
			require.Len(t, *before, c.outputs)
			assert.NotEmpty(t, *errs)
			assert.ElementsMatch(t, origins(*before), append(origins(*results), origins(*errs)...))
		})
	}
}

func origins(list []seen) (all []origin) {
	for _, element := range list {
		all = append(all, element.origin)
	}
	return all
}

func TestTransformsShareAModelWithinAJobButNotBetweenJobs(t *testing.T) {
	folder := t.TempDir()
	for pooling, want := range map[string]float32{"mean": 2, "max": 3} {
		config := []byte(`{"pooling_mode_` + pooling + `_tokens": true}`)
		require.NoError(t, lmtest.Sentences().With(lmtest.Folder{"Pooling/config.json": config}).Write(folder))
		p, s := beam.NewPipelineWithRoot()
		var results []*[]seen
		for size := range 3 {
			embeddings, _ := Embed(s, folder, source(s, "ac"), EmbedOptions{BatchSize: size})
			results = append(results, sink(s, embeddings))
		}
		assert.EqualValues(t, 1, execute(t, p)["models_opened"])
		for _, list := range results {
			assert.Equal(t, []float32{want, 2}, byKey[embedding.Embedding](t, list)["0"].Vector)
		}
	}
}

func TestAFaultThatIsNoTextsFailsThePipeline(t *testing.T) {
	for want, c := range map[string]struct {
		path    string
		options embedding.Options
	}{
		"opening the model on a worker": {path: t.TempDir()},
		"no prompt named":               {write(t, lmtest.Sentences()), embedding.Options{PromptName: "query"}},
	} {
		p, s := beam.NewPipelineWithRoot()
		Embed(s, c.path, source(s, "a"), EmbedOptions{Text: c.options})
		_, err := prism.Execute(t.Context(), p)
		assert.ErrorContains(t, err, want)
	}
}

func TestWrongUseIsRefusedAsThePipelineIsBuilt(t *testing.T) {
	_, s := beam.NewPipelineWithRoot()
	texts := source(s, "a")
	assert.PanicsWithError(t, "inference.Embed: the model's path is empty", func() { Embed(s, "", texts, EmbedOptions{}) })
	assert.PanicsWithError(t, "inference.Embed: BatchSize is -1, and cannot be negative", func() { Embed(s, "m", texts, EmbedOptions{BatchSize: -1}) })
	assert.PanicsWithError(t, "inference.Run: Threads is -2, and cannot be negative", func() { Run(s, "m", texts, RunOptions{Threads: -2}) })
	assert.Panics(t, func() { Run(s, "m", texts, RunOptions{}) })
	assert.Panics(t, func() { Embed(s, "m", beam.DropKey(s, texts), EmbedOptions{}) })
}
