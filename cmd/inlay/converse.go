package main

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/generate"
)

// converse answers each line that is typed. One that cannot be used does not end the conversation.
func (j *generateJob) converse() error {
	const cue = "> "
	terminal := j.cmd.ErrOrStderr()
	fmt.Fprint(terminal, "Type a message, or Ctrl-D to end.\n"+cue)
	err := eachLine(j.cmd, func(_ int, line []byte) error {
		switch {
		case !utf8.Valid(line):
			fmt.Fprintln(terminal, "inlay: the message is not UTF-8: type it again, or set the terminal to that encoding")
		case len(bytes.TrimSpace(line)) > 0:
			if err := j.takeTurn(string(line)); err != nil {
				return err
			}
		}
		fmt.Fprint(terminal, cue)
		return nil
	})
	if err == nil {
		fmt.Fprintln(terminal)
	}
	return err
}

// takeTurn forgets the older half of the history for as long as the prompt does not fit. If it never does, nothing is forgotten.
func (j *generateJob) takeTurn(line string) error {
	const messagesInTurn = 2
	whole := j.history
	err := j.reply(line)
	for errors.Is(err, generate.ErrTooLong) && len(j.history) > 0 {
		turns := len(j.history) / messagesInTurn
		j.history = j.history[(turns-turns/2)*messagesInTurn:]
		if err = j.reply(line); err == nil {
			note(j.cmd, "the context was full, so earlier turns are left out")
		}
	}
	if !errors.Is(err, generate.ErrTooLong) {
		return err
	}
	j.history = whole
	fmt.Fprintln(j.cmd.ErrOrStderr(), "inlay:", message(err))
	return nil
}
