package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/pkg/errors"
	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const longestLine = 16 << 20

// eachText visits the arguments or, if there are none, the lines of standard input. With quoted, each line is a JSON string, or blank.
func eachText(cmd *cobra.Command, args []string, quoted bool, visit func(text string) error) error {
	for i, text := range args {
		if err := visit(text); err != nil {
			return errors.WithMessagef(err, "text %d", i+1)
		}
	}
	if len(args) > 0 {
		return nil
	}
	return eachLine(cmd, func(number int, line []byte) error {
		if quoted && len(bytes.TrimSpace(line)) == 0 {
			return nil
		}
		text, err := lineText(line, quoted)
		if err == nil {
			err = visit(text)
		}
		return errors.WithMessagef(err, "line %d", number)
	})
}

// eachLine visits each line of standard input as soon as it has come.
func eachLine(cmd *cobra.Command, visit func(number int, line []byte) error) error {
	input, err := withoutByteOrderMark(cmd.InOrStdin())
	if err == io.EOF {
		return nil
	} else if err != nil {
		return err
	}
	lines := bufio.NewScanner(input)
	lines.Buffer(nil, longestLine+len("\r\n"))
	number := 1
	for ; lines.Scan(); number++ {
		if err := cmd.Context().Err(); err != nil {
			return err
		}
		if err := visit(number, lines.Bytes()); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errors.Errorf("line %d is longer than %s", number, humanize.IBytes(longestLine))
	}
	return lines.Err()
}

// withoutByteOrderMark looks at one byte first. The library waits for three, which would hold up a short line.
func withoutByteOrderMark(source io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(source)
	first, err := buffered.Peek(1)
	if err != nil || first[0] < utf8.RuneSelf {
		return buffered, err
	}
	return transform.NewReader(buffered, unicode.BOMOverride(transform.Nop)), nil
}

func lineText(line []byte, quoted bool) (string, error) {
	if !utf8.Valid(line) {
		return "", errors.New("it is not UTF-8: save the text in that encoding")
	}
	if !quoted {
		return string(line), nil
	}
	var text *string
	if json.Unmarshal(line, &text) != nil || text == nil {
		return "", errors.New(`with --json each line must be a JSON string, such as "some text"`)
	}
	return *text, nil
}
