package tokenizer

import (
	"encoding/binary"
	"strings"
	"unicode/utf8"

	"github.com/pkg/errors"
	"github.com/rivo/uniseg"
)

// A characterMap is SentencePiece's compiled table of replacements. In the file it is the size
// of the trie in bytes, the trie, and the replacements, each of which ends with a zero byte.
type characterMap struct {
	trie         []trieUnit
	replacements string
}

// A trieUnit is a node of a double-array trie in the layout of Darts-clone, or a leaf's value.
type trieUnit uint32

const (
	leafFlag     = 1 << 31
	hasLeafFlag  = 1 << 8
	farChildFlag = 1 << 9
)

func (u trieUnit) isLabelled(b byte) bool { return u&(leafFlag|0xff) == trieUnit(b) }

// children is what the node's index is XORed with to give that of its child with the label 0.
func (u trieUnit) children() uint32 {
	if u&farChildFlag != 0 {
		return uint32(u) >> 10 << 8
	}
	return uint32(u) >> 10
}

type precompiledFile struct {
	Map []byte `json:"precompiled_charsmap"`
}

func newCharacterMap(settings precompiledFile) (pieceNormalizer, error) {
	const unitBytes = 4
	data := settings.Map
	if len(data) < unitBytes {
		return nil, errors.New("its precompiled_charsmap is empty")
	}
	size, data := binary.LittleEndian.Uint32(data), data[unitBytes:]
	if uint64(size) > uint64(len(data)) || !utf8.Valid(data[size:]) {
		return nil, errors.New("its precompiled_charsmap is damaged")
	}
	m := &characterMap{make([]trieUnit, size/unitBytes), string(data[size:])}
	for i := range m.trie {
		m.trie[i] = trieUnit(binary.LittleEndian.Uint32(data[i*unitBytes:]))
	}
	// In the library a piece still leads after the map has dropped its first characters.
	return func(p piece) piece { return piece{m.normalize(p.text), p.leads} }, nil
}

var errDamagedMap = errors.New("the tokeniser's precompiled_charsmap is damaged")

func (m *characterMap) unit(index uint32) trieUnit {
	if uint64(index) >= uint64(len(m.trie)) {
		panic(failure{errDamagedMap})
	}
	return m.trie[index]
}

// lookUp returns the replacement for the shortest start of key that has one.
func (m *characterMap) lookUp(key string) (replacement string, found bool) {
	index := m.unit(0).children()
	for i := 0; i < len(key) && key[i] != 0; i++ {
		index ^= uint32(key[i])
		node := m.unit(index)
		if !node.isLabelled(key[i]) {
			break
		}
		index ^= node.children()
		if node&hasLeafFlag != 0 {
			return m.replacementAt(int(m.unit(index) &^ leafFlag)), true
		}
	}
	return "", false
}

func (m *characterMap) replacementAt(offset int) string {
	if offset >= len(m.replacements) || !utf8.RuneStart(m.replacements[offset]) {
		panic(failure{errDamagedMap})
	}
	replacement, _, _ := strings.Cut(m.replacements[offset:], "\x00")
	if len(replacement) > longestToken {
		panic(failure{errDamagedMap})
	}
	return replacement
}

// normalize follows the library and not SentencePiece, which takes the longest match anywhere.
// A short grapheme is replaced as a whole, even if only its start matches, and any other a character at a time.
func (m *characterMap) normalize(text string) string {
	const longestWhole = 5
	var out strings.Builder
	for state := -1; text != ""; {
		var grapheme string
		grapheme, text, _, state = uniseg.FirstGraphemeClusterInString(text, state)
		if replacement, found := m.lookUp(grapheme); found && len(grapheme) <= longestWhole {
			out.WriteString(replacement)
			continue
		}
		for at, r := range grapheme {
			if replacement, found := m.lookUp(grapheme[at : at+utf8.RuneLen(r)]); found {
				out.WriteString(replacement)
			} else {
				out.WriteRune(r)
			}
		}
	}
	return out.String()
}
