package audio

import (
	"bufio"
	"encoding/hex"
	"io"
	"regexp"

	"github.com/pkg/errors"
)

const convertAdvice = "convert it with: ffmpeg -i FILE out.wav"

// Patterns are matched against the first 12 bytes, in hexadecimal. A WAV file starts with RIFF, RF64 or BW64, a size, and WAVE.
var (
	wavPattern      = regexp.MustCompile(`^(52494646|52463634|42573634).{8}57415645`)
	otherContainers = []struct{ name, pattern string }{
		{"an MP3", `^(494433|ff[ef][23ab])`},
		{"an AAC", `^fff[0189]`},
		{"a FLAC", `^664c6143`},
		{"an Ogg", `^4f676753`},
		{"an MP4 or M4A", `^.{8}66747970`},
		{"a WebM or Matroska", `^1a45dfa3`},
		{"an AIFF", `^464f524d`},
		{"a big-endian WAV", `^52494658`},
	}
)

// checkContainer reads the opening of a WAV file.
func checkContainer(source *bufio.Reader) error {
	opening, err := source.Peek(12)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if len(opening) == 0 {
		return errors.New("the file is empty")
	}
	digits := hex.EncodeToString(opening)
	if wavPattern.MatchString(digits) {
		_, err := source.Discard(len(opening))
		return err
	}
	for _, other := range otherContainers {
		if regexp.MustCompile(other.pattern).MatchString(digits) {
			return errors.Errorf("it is %s file, which is not supported: %s", other.name, convertAdvice)
		}
	}
	return errors.New("it is not a WAV file: if it is audio, " + convertAdvice)
}
