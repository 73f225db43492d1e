// Embedcorpus is a Beam pipeline that embeds each line of some text files.
//
//	embedcorpus --model minilm --input 'corpus/*.txt' --output vectors.jsonl
//
// It runs on Prism in its own process, unless --endpoint names the job service of another runner.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/pkg/errors"
)

func main() {
	var j job
	flag.StringVar(&j.model, "model", "", "`folder` of a sentence-transformers model with an ONNX export, on each worker")
	flag.StringVar(&j.input, "input", "", "`pattern` of the text files, which have a text on each line")
	flag.StringVar(&j.output, "output", "", "`file` for JSON lines of id and vector")
	flag.StringVar(&j.failures, "failures", "", "`file` for JSON lines of id and error (default: the output's name and .failures)")
	flag.StringVar(&j.options.Text.Prompt, "prompt", "", "`text` to put before each text")
	flag.StringVar(&j.options.Text.PromptName, "prompt_name", "", "`name` of one of the folder's prompts, such as query")
	flag.IntVar(&j.options.Text.MaxTokens, "max_tokens", 0, "cut texts shorter than the folder declares")
	flag.IntVar(&j.options.BatchSize, "batch_size", 0, "most texts to hand to the model at once (default 1024)")
	flag.IntVar(&j.options.Threads, "threads", 0, "cores of a worker that a run may use (default: all)")
	flag.Parse()
	// On a worker this does not return.
	beam.Init()

	if flag.NArg() > 0 {
		exit(2, errors.Errorf("unexpected argument %q: put the pattern of --input in quotes", flag.Arg(0)))
	}
	if err := j.check(); err != nil {
		exit(2, err)
	}
	counts, err := j.run(context.Background())
	if err != nil {
		exit(1, err)
	}
	fmt.Printf("lines embedded: %d, failed: %d; models opened: %d\n", counts.embedded, counts.failed, counts.models)
	if counts.failed > 0 {
		exit(1, errors.Errorf("some lines have no vector: see %s", j.failuresFile()))
	}
}

func exit(status int, err error) {
	fmt.Fprintln(os.Stderr, "embedcorpus:", err)
	os.Exit(status)
}
