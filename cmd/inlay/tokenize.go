package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/inlay/inlay/tokenizer"
)

// A tokenizeJob answers one line at a time.
type tokenizeJob struct {
	tokenizer      *tokenizer.Tokenizer
	options        tokenizer.Options
	asJSON, decode bool
	out            io.Writer
}

func tokenizeCommand() *cobra.Command {
	var job tokenizeJob
	cmd := &cobra.Command{
		Use:   "tokenize FOLDER [TEXT...]",
		Short: "Turn text into a model's token ids, or back",
		Long: `Print the token ids of each TEXT, or else of each line of standard input.
FOLDER holds a tokenizer.json, or is that file.`,
		Example: `  inlay tokenize minilm "Hello, world"
  echo '"two\nlines"' | inlay tokenize smollm2 --json
  inlay tokenize smollm2 --decode "19556 28 905"`,
		Args: cobra.MinimumNArgs(1),
		RunE: work(func(cmd *cobra.Command, args []string) (err error) {
			job.out = cmd.OutOrStdout()
			if job.tokenizer, err = tokenizer.Open(args[0]); err != nil {
				return err
			}
			if job.decode {
				return eachText(cmd, args[1:], false, job.printText)
			}
			return eachText(cmd, args[1:], job.asJSON, job.printIDs)
		}),
	}
	cmd.Flags().BoolVar(&job.asJSON, "json", false, "read a JSON string from each line of standard input, and print a JSON array for it")
	cmd.Flags().BoolVar(&job.decode, "decode", false, "turn lists of ids into text")
	cmd.Flags().BoolVar(&job.options.Bare, "bare", false, "leave out the tokens that the tokeniser puts around a text")
	cmd.Flags().BoolVar(&job.options.Literal, "literal", false, "treat a special token in the text as ordinary text")
	cmd.MarkFlagsMutuallyExclusive("decode", "bare")
	cmd.MarkFlagsMutuallyExclusive("decode", "literal")
	return cmd
}

func (j *tokenizeJob) printIDs(text string) error {
	ids, err := j.tokenizer.Encode(text, j.options)
	if err != nil {
		return err
	}
	if j.asJSON {
		return json.NewEncoder(j.out).Encode(ids)
	}
	var table strings.Builder
	for _, id := range ids {
		token, _ := j.tokenizer.Token(id)
		fmt.Fprintf(&table, "%7d  %s\n", id, name(token))
	}
	_, err = fmt.Fprintln(j.out, table.String())
	return err
}

// printText takes ids as JSON has them, or with only white space between.
func (j *tokenizeJob) printText(list string) error {
	var ids []int64
	for field := range strings.FieldsFuncSeq(list, func(r rune) bool { return strings.ContainsRune("[], \t\r\n", r) }) {
		id, err := strconv.ParseInt(field, 10, 64)
		if _, known := j.tokenizer.Token(id); err != nil || !known {
			return errors.Errorf("%.40q is not the id of a token", field)
		}
		ids = append(ids, id)
	}
	text, err := j.tokenizer.Decode(ids)
	if err != nil {
		return err
	}
	if j.asJSON {
		return json.NewEncoder(j.out).Encode(text)
	}
	for line := range strings.SplitSeq(text, "\n") {
		if _, err := fmt.Fprintln(j.out, name(line)); err != nil {
			return err
		}
	}
	return nil
}
