package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"time"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/inlay/inlay/embedding"
)

const (
	// A group of texts is embedded once it has this many, or these bytes, or the input has paused for so long.
	groupTexts = 1024
	groupBytes = 4 << 20
	groupPause = 10 * time.Millisecond
)

type embedJob struct {
	model   *embedding.Model
	options embedding.Options
	asJSON  bool
}

func embedCommand() *cobra.Command {
	var job embedJob
	var flags sessionFlags
	cmd := &cobra.Command{
		Use:   "embed FOLDER [TEXT...]",
		Short: "Turn texts into sentence embeddings",
		Long: `Print a line of numbers for each TEXT, or else for each line of standard input.
FOLDER is a sentence-transformers model with an ONNX export, or one of the .onnx files in it.`,
		Example: `  inlay embed minilm "A dog runs on the beach."
  inlay embed e5 --prompt "passage: " <passages.txt >vectors.tsv
  echo '"two\nlines"' | inlay embed minilm --json`,
		Args: cobra.MinimumNArgs(1),
		RunE: work(func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("max-tokens") && job.options.MaxTokens < 1 {
				return wrongCallf("--max-tokens must be at least 1, not %d", job.options.MaxTokens)
			}
			options, err := flags.options(cmd)
			if err != nil {
				return err
			}
			if job.model, err = embedding.Open(args[0], options...); err != nil {
				return err
			}
			defer job.model.Close()
			return job.run(cmd, args[1:])
		}),
	}
	flags.register(cmd, "host")
	cmd.Flags().BoolVar(&job.asJSON, "json", false, "read a JSON string from each line of standard input, and print a JSON array for it")
	cmd.Flags().StringVar(&job.options.Prompt, "prompt", "", "`text` to put before each text")
	cmd.Flags().StringVar(&job.options.PromptName, "prompt-name", "", "`name` of one of the folder's prompts, such as query")
	cmd.Flags().IntVar(&job.options.MaxTokens, "max-tokens", 0, "cut texts shorter than the folder declares")
	cmd.MarkFlagsMutuallyExclusive("prompt", "prompt-name")
	return cmd
}

// run answers all the texts before a faulty line.
func (j *embedJob) run(cmd *cobra.Command, args []string) error {
	ctx, cancel := context.WithCancel(cmd.Context())
	defer cancel()
	// With no texts this checks the options, before anything waits on the input.
	if _, err := j.model.Embed(ctx, nil, j.options); err != nil {
		return err
	}
	texts := make(chan string)
	var readErr error
	go func() {
		defer close(texts)
		readErr = eachText(cmd, args, j.asJSON, func(text string) error {
			select {
			case texts <- text:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	}()
	for done := 0; ; {
		group, ended := nextGroup(ctx, texts)
		embeddings, err := j.model.Embed(ctx, group, j.options)
		if err != nil && done > 0 {
			return errors.WithMessagef(err, "after %d texts", done)
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if err := j.print(cmd.OutOrStdout(), embeddings); err != nil {
			return err
		}
		if ended {
			return readErr
		}
		done += len(group)
	}
}

// nextGroup does not wait for a full group, since the writer may be waiting for an answer.
func nextGroup(ctx context.Context, texts <-chan string) (group []string, ended bool) {
	var paused <-chan time.Time
	for size := 0; len(group) < groupTexts && size < groupBytes; {
		select {
		case text, open := <-texts:
			if !open {
				return group, true
			}
			group = append(group, text)
			size += len(text)
			paused = time.After(groupPause)
		case <-paused:
			return group, false
		case <-ctx.Done():
			return group, false
		}
	}
	return group, false
}

func (j *embedJob) print(out io.Writer, embeddings []embedding.Embedding) error {
	buffered := bufio.NewWriter(out)
	for _, e := range embeddings {
		line, err := json.Marshal(e.Vector)
		if err != nil {
			return errors.WithMessage(err, "the model gave a value that is not finite")
		}
		if !j.asJSON {
			line = bytes.ReplaceAll(bytes.Trim(line, "[]"), []byte(","), []byte("\t"))
		}
		// The writer keeps its error for Flush.
		_, _ = buffered.Write(append(line, '\n'))
	}
	return buffered.Flush()
}
