package tokenizer

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pkg/errors"
)

// unigram cuts a word into the tokens whose scores have the highest sum.
type unigram struct {
	*vocabulary
	scores       []float64
	unknown      int64
	unknownScore float64
	fallback     fallbackIDs
}

// unknownPenalty is how far below the rarest token an unknown character scores.
const unknownPenalty = 10

func newUnigram(f *modelFile) (model, error) {
	var entries [][2]any
	list := json.NewDecoder(bytes.NewReader(f.Vocab))
	list.UseNumber()
	if err := list.Decode(&entries); err != nil {
		return nil, errors.WithMessage(err, "vocab")
	}
	if len(entries) == 0 {
		return nil, errors.New("its vocab is empty")
	}
	v := &vocabulary{ids: make(map[string]int64, len(entries)), tokens: make(map[int64]string, len(entries)), size: int64(len(entries))}
	m := &unigram{vocabulary: v, scores: make([]float64, len(entries)), unknown: noID}
	for id, entry := range entries {
		token, isText := entry[0].(string)
		score, isNumber := entry[1].(json.Number)
		if !isText || !isNumber {
			return nil, errors.Errorf("entry %d of its vocab is not a token and a score", id)
		}
		v.ids[token], v.tokens[int64(id)], m.scores[id] = int64(id), token, parseScore(score)
		v.longest = max(v.longest, len(token))
	}
	if f.UnknownID != nil {
		m.unknown = *f.UnknownID
		if m.unknown < 0 || m.unknown >= v.size {
			return nil, errors.Errorf("its unk_id, %d, is not in the vocabulary", m.unknown)
		}
	}
	m.unknownScore, m.fallback = slices.Min(m.scores)-unknownPenalty, v.fallback(f.ByteFallback)
	return m, checkLength("a token", v.longest, longestToken)
}

// parseScore rounds twice, as the library's JSON reader does: the digits, and then their scaling. The last
// bit decides between cuts that differ only in the order of their tokens, as those of "......." do.
func parseScore(number json.Number) float64 {
	mantissa, power, _ := strings.Cut(strings.ToLower(string(number)), "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	// The syntax is checked already, and what is out of range saturates.
	digits, _ := strconv.ParseFloat(whole+fraction, 64)
	exponent, _ := strconv.Atoi(power)
	if exponent < len(fraction) {
		return digits / math.Pow10(len(fraction)-exponent)
	}
	return digits * math.Pow10(exponent-len(fraction))
}

// A path is the best way to cut the start of a word, with its last token.
type path struct {
	score float64
	id    int64
	// length is the token's bytes, and 0 while no way is known.
	length int
}

// bestPaths returns a path for each length of the word's start. Of equal ones, that with the longest last token wins.
func (m *unigram) bestPaths(word string) []path {
	paths := make([]path, len(word)+1)
	offer := func(begin, end int, id int64, score float64) {
		score += paths[begin].score
		if best := &paths[end]; best.length == 0 || score > best.score {
			*best = path{score, id, end - begin}
		}
	}
	for begin, r := range word {
		next := begin + utf8.RuneLen(r)
		if _, known := m.ids[word[begin:next]]; !known {
			offer(begin, next, m.unknown, m.unknownScore)
		}
		for end := next; end <= min(len(word), begin+m.longest); end++ {
			if end < len(word) && !utf8.RuneStart(word[end]) {
				continue
			}
			if id, ok := m.ids[word[begin:end]]; ok {
				offer(begin, end, id, m.scores[id])
			}
		}
	}
	return paths
}

func (m *unigram) appendIDs(ids []int64, word string) []int64 {
	paths := m.bestPaths(word)
	var tokens []string
	for end := len(word); end > 0; {
		begin := end - paths[end].length
		// A run of unknown characters is one token.
		for paths[end].id == m.unknown && begin > 0 && paths[begin].id == m.unknown {
			begin -= paths[begin].length
		}
		tokens, end = append(tokens, word[begin:end]), begin
	}
	for _, token := range slices.Backward(tokens) {
		if id, ok := m.ids[token]; ok {
			ids = append(ids, id)
		} else if ids, ok = m.fallback.spell(ids, token); !ok {
			ids = append(ids, mustKnow(m.unknown))
		}
	}
	return ids
}
