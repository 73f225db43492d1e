package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/fileio"
	"github.com/pkg/errors"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// longestLine is the limit of inlay embed.
const longestLine = 16 << 20

func init() { beam.RegisterFunction(readLines) }

// readLines keys each line by its file and number, which textio does not give.
func readLines(ctx context.Context, file fileio.ReadableFile, emit, fail func(id, text string)) error {
	source, err := file.Open(ctx)
	if err != nil {
		return err
	}
	defer source.Close()
	lines := bufio.NewReader(transform.NewReader(source, unicode.BOMOverride(transform.Nop)))
	for number := 1; ; number++ {
		line, err := nextLine(lines)
		if err == io.EOF {
			return nil
		}
		id := fmt.Sprintf("%s:%d", file.Metadata.Path, number)
		switch {
		case err != nil:
			return errors.WithMessage(err, id)
		case len(line) > longestLine:
			fail(id, fmt.Sprintf("the line is longer than %d MiB", longestLine>>20))
		case !utf8.Valid(line):
			// Beam's strings must be UTF-8, so this cannot wait until after the shuffle.
			fail(id, "the line is not UTF-8: save the text in that encoding")
		default:
			emit(id, string(line))
		}
	}
}

// nextLine returns a line without its ending. Of one that is too long it keeps only enough to show that.
func nextLine(lines *bufio.Reader) (line []byte, err error) {
	for err = bufio.ErrBufferFull; err == bufio.ErrBufferFull; {
		var piece []byte
		piece, err = lines.ReadSlice('\n')
		if len(line) <= longestLine+len("\r\n") {
			line = append(line, piece...)
		}
	}
	if err == io.EOF && len(line) > 0 {
		err = nil
	}
	line = bytes.TrimSuffix(line, []byte("\n"))
	return bytes.TrimSuffix(line, []byte("\r")), err
}
