package main

import (
	"context"
	"math/rand/v2"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/pkg/errors"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/inlay/inlay/generate"
)

// A generateJob answers one prompt or recording, or each turn of a conversation.
type generateJob struct {
	session sessionFlags
	// request has the settings that every answer shares.
	request               generate.Request
	prompt, system, audio string
	raw, asJSON           bool

	cmd    *cobra.Command
	stream *generate.Stream
	// isChat says that prompts go through the template, after the history.
	isChat  bool
	history []generate.Message
}

func generateCommand() *cobra.Command {
	var job generateJob
	cmd := &cobra.Command{
		Use:   "generate FOLDER",
		Short: "Answer a prompt, hold a conversation, or transcribe speech",
		Long: `Print a language model's answer as it comes. FOLDER is what onnxruntime-genai's builder or
Hugging Face Optimum wrote, or one of the decoders in it. Without --prompt or --audio, the prompt
is all of standard input, or at a terminal each line is a turn of a conversation.`,
		Example: `  inlay generate smollm2 --prompt "Why is the sky blue?"
  inlay generate smollm2 --system "Answer briefly." --temperature 0.7 --top-p 0.9
  inlay generate whisper-tiny --audio speech.wav`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 {
				return errors.Errorf("only the folder is an argument: give %q with --prompt or --audio", args[1])
			}
			return cobra.ExactArgs(1)(cmd, args)
		},
		RunE: work(job.run),
	}
	flags, r := cmd.Flags(), &job.request
	flags.StringVar(&job.prompt, "prompt", "", "the `text` to answer or continue")
	flags.StringVar(&job.system, "system", "", "the `text` of a system message to put first")
	flags.BoolVar(&job.raw, "raw", false, "skip the chat template")
	flags.StringVar(&job.audio, "audio", "", "a WAV `file` to transcribe, or - for standard input")
	flags.StringVar(&r.Language, "language", "", "the `code` of the audio's language, such as en (default detected)")
	flags.IntVar(&r.MaxTokens, "max-tokens", 0, "the most new tokens (default as many as the context holds)")
	flags.StringArrayVar(&r.Stop, "stop", nil, "end before this `text`; may be repeated")
	flags.BoolVar(&r.IgnoreEOS, "ignore-eos", false, "carry on past the model's end-of-sequence token")
	flags.Float64Var(&r.Temperature, "temperature", 0, "sample at this temperature (default greedy, or 1 with --top-k or --top-p)")
	flags.IntVar(&r.TopK, "top-k", 0, "sample from only so many of the likeliest tokens")
	flags.Float64Var(&r.TopP, "top-p", 1, "sample from the likeliest tokens whose probabilities add up to this")
	flags.Float64Var(&r.RepetitionPenalty, "repetition-penalty", 1, "above 1, make the tokens so far less likely")
	flags.Uint64Var(&r.Seed, "seed", 0, "make the sampling repeatable (default random)")
	flags.BoolVar(&job.asJSON, "json", false, "print one object with the text, the tokens and the speed")
	job.session.register(cmd, "host")
	cmd.MarkFlagsMutuallyExclusive("prompt", "audio")
	cmd.MarkFlagsMutuallyExclusive("system", "audio")
	cmd.MarkFlagsMutuallyExclusive("system", "raw")
	return cmd
}

func (j *generateJob) run(cmd *cobra.Command, args []string) error {
	j.cmd = cmd
	if err := j.settleFlags(); err != nil {
		return err
	}
	options, err := j.session.options(cmd)
	if err != nil {
		return err
	}
	model, err := generate.Open(args[0], options...)
	if err != nil {
		return err
	}
	defer model.Close()
	j.stream = model.NewStream()
	defer j.stream.Close()
	j.isChat = model.HasChatTemplate() && !j.raw
	if j.system != "" && !j.isChat {
		return errors.Errorf("%s has no chat template, which --system needs: put the text in the prompt", args[0])
	}
	if j.audio != "" {
		return j.transcribe()
	}
	if j.asJSON {
		if err := warmUp(cmd.Context(), model); err != nil {
			return err
		}
	}
	switch {
	case j.prompt != "":
		return j.reply(j.prompt)
	case isTerminal(cmd.InOrStdin()):
		return j.converse()
	}
	prompt, err := readPrompt(cmd)
	if err != nil {
		return err
	}
	return j.reply(prompt)
}

// settleFlags checks the flags before the time is spent to open the model, and fills in the defaults that depend on others.
func (j *generateJob) settleFlags() error {
	given, r := j.cmd.Flags().Changed, &j.request
	switch {
	case given("prompt") && j.prompt == "", given("audio") && j.audio == "":
		return wrongCallf("--prompt and --audio cannot be empty")
	case given("max-tokens") && r.MaxTokens < 1:
		return wrongCallf("--max-tokens must be at least 1, not %d", r.MaxTokens)
	case r.TopP == 0, r.RepetitionPenalty == 0:
		return wrongCallf("--top-p and --repetition-penalty must be above 0")
	}
	if !given("temperature") && (given("top-k") || given("top-p")) {
		r.Temperature = 1
	}
	if !given("seed") {
		r.Seed = rand.Uint64()
	}
	trial := *r
	if j.audio != "" {
		trial.Audio = j.cmd.InOrStdin()
	} else {
		trial.Prompt = "any"
	}
	if err := trial.Validate(); err != nil {
		return wrongCall{err}
	}
	return nil
}

// warmUp makes the first run, which packs the weights. That is loading, and no part of the prompt's speed.
func warmUp(ctx context.Context, model *generate.Model) error {
	for _, err := range model.Generate(ctx, generate.Request{PromptTokens: []int64{0}, MaxTokens: 1}) {
		if err != nil {
			return err
		}
	}
	return nil
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// readPrompt joins the lines of standard input.
func readPrompt(cmd *cobra.Command) (string, error) {
	var prompt strings.Builder
	err := eachText(cmd, nil, false, func(line string) error {
		if prompt.Len() > longestLine {
			return errors.Errorf("the prompt is longer than %s", humanize.IBytes(longestLine))
		}
		prompt.WriteString(line + "\n")
		return nil
	})
	text := strings.TrimSuffix(prompt.String(), "\n")
	if err == nil && text == "" {
		return "", wrongCallf("there is no prompt: give --prompt, --audio, or text on standard input")
	}
	return text, err
}

func (j *generateJob) transcribe() error {
	request := j.request
	request.Audio = j.cmd.InOrStdin()
	if j.audio != "-" {
		file, err := os.Open(j.audio)
		if err != nil {
			return err
		}
		defer file.Close()
		request.Audio = file
	}
	_, err := j.print(request)
	return errors.WithMessage(err, j.audio)
}

func (j *generateJob) reply(prompt string) error {
	request := j.request
	if !j.isChat {
		request.Prompt = prompt
		_, err := j.print(request)
		return err
	}
	if j.system != "" {
		request.Messages = []generate.Message{{Role: "system", Content: j.system}}
	}
	question := generate.Message{Role: "user", Content: prompt}
	request.Messages = append(slices.Concat(request.Messages, j.history), question)
	result, err := j.print(request)
	if err == nil {
		j.history = append(j.history, question, generate.Message{Role: "assistant", Content: result.Text})
	}
	return err
}
