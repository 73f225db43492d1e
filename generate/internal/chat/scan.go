package chat

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

const mostTokensInTag = 1000

// A segment is a stretch of text, or a tag.
type segment struct {
	// opener is "{{" or "{%", or empty for text.
	opener string
	// tokens are spelt as the library reads them. Text is one string literal.
	tokens []string
	line   int
}

var (
	newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	quoter   = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

	openerPattern = regexp.MustCompile(`(\{[{%#])([-+]?)`)
	rawPattern    = regexp.MustCompile(`(?s)^\s*raw\s*(?:-%\}\s*|%\})(.*?)\{%([-+]?)\s*endraw\s*([-+]?)%\}`)
	tokenPattern  = regexp.MustCompile(`(?s)^(?:[A-Za-z_]\w*|\d+(?:\.\d+)?|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\*\*|//|[=!<>]=|[-+*/%~|.,:=<>()\[\]{}])`)
	closers       = map[string]*regexp.Regexp{
		"{{": regexp.MustCompile(`^(-?)\}\}`), "{%": regexp.MustCompile(`^([-+]?)%\}`), "{#": regexp.MustCompile(`([-+]?)#\}`),
	}
)

func quote(text string) string { return "'" + quoter.Replace(text) + "'" }

// isSpace is Python's, which has four separators that Unicode does not count.
func isSpace(r rune) bool { return unicode.IsSpace(r) || r >= 0x1c && r <= 0x1f }

// A scanner splits a template, and removes white space as Jinja does with trim_blocks and lstrip_blocks.
// The library's own trimming reaches past a tag, to text that is not beside it.
type scanner struct {
	rest       string
	line       int
	startsLine bool
	segments   []segment
}

func scan(source string) []segment {
	s := scanner{rest: strings.TrimSuffix(newlines.Replace(source), "\n"), line: 1, startsLine: true}
	for at := openerPattern.FindStringSubmatchIndex(s.rest); at != nil; at = openerPattern.FindStringSubmatchIndex(s.rest) {
		opener, sign := s.rest[at[2]:at[3]], s.rest[at[4]:at[5]]
		s.addText(s.rest[:at[0]], opener, sign)
		s.skip(at[1])
		s.trimAfter(opener, s.tag(opener))
	}
	s.addText(s.rest, "{{", "")
	return s.segments
}

func (s *scanner) skip(count int) {
	if count > 0 {
		s.line += strings.Count(s.rest[:count], "\n")
		s.startsLine = s.rest[count-1] == '\n'
		s.rest = s.rest[count:]
	}
}

func (s *scanner) skipSpace() { s.skip(len(s.rest) - len(strings.TrimLeftFunc(s.rest, isSpace))) }

// addText takes the opener that follows the text, and its sign.
func (s *scanner) addText(text, opener, sign string) {
	trimmed := strings.TrimRightFunc(text, isSpace)
	lastLine := strings.LastIndexByte(text, '\n') + 1
	isIndent := len(trimmed) <= lastLine && (lastLine > 0 || s.startsLine)
	if sign == "-" {
		text = trimmed
	} else if sign == "" && opener != "{{" && isIndent {
		text = text[:lastLine]
	}
	if text != "" {
		s.segments = append(s.segments, segment{tokens: []string{quote(text)}, line: s.line})
	}
}

func (s *scanner) trimAfter(opener, sign string) {
	if sign == "-" {
		s.skipSpace()
	} else if sign == "" && opener != "{{" && strings.HasPrefix(s.rest, "\n") {
		s.skip(1)
	}
}

// tag reads from an opener to the end of its closer, and returns the closer's sign.
func (s *scanner) tag(opener string) (sign string) {
	if opener == "{#" {
		at := closers[opener].FindStringSubmatchIndex(s.rest)
		if at == nil {
			failf("line %d: a comment is not closed", s.line)
		}
		sign = s.rest[at[2]:at[3]]
		s.skip(at[1])
		return sign
	}
	if raw := rawPattern.FindStringSubmatch(s.rest); opener == "{%" && raw != nil {
		s.addText(raw[1], opener, raw[2])
		s.skip(len(raw[0]))
		return raw[3]
	}
	tag := segment{opener: opener, line: s.line}
	for braces := 0; len(tag.tokens) <= mostTokensInTag; {
		s.skipSpace()
		if closer := closers[opener].FindStringSubmatch(s.rest); closer != nil && braces == 0 {
			s.segments = append(s.segments, tag)
			s.skip(len(closer[0]))
			return closer[1]
		}
		token := s.token()
		switch token {
		case "{":
			braces++
		case "}":
			braces--
		}
		tag.tokens = append(tag.tokens, token)
	}
	failf("line %d: a tag has more than %d words and signs", tag.line, mostTokensInTag)
	return ""
}

func (s *scanner) token() string {
	token := tokenPattern.FindString(s.rest)
	if s.rest == "" {
		failf("line %d: a tag is not closed", s.line)
	}
	if token == "" || strings.HasPrefix(token, reserved) {
		failf("line %d: unexpected %.12q", s.line, s.rest)
	}
	s.skip(len(token))
	if token[0] == '\'' || token[0] == '"' {
		return quote(unescape(token[1 : len(token)-1]))
	}
	return token
}

// unescape reads a string literal as Python does, where an escape that is not known keeps its backslash.
func unescape(literal string) string {
	var text strings.Builder
	for {
		before, after, found := strings.Cut(literal, `\`)
		text.WriteString(before)
		if !found {
			return text.String()
		}
		char, _, rest, err := strconv.UnquoteChar(literal[len(before):], after[0])
		switch {
		case after[0] == '\n':
			literal = after[1:]
		case after[0] == '\\':
			text.WriteByte('\\')
			literal = after[1:]
		case err != nil:
			text.WriteByte('\\')
			literal = after
		default:
			text.WriteRune(char)
			literal = rest
		}
	}
}
