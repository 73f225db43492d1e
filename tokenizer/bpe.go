package tokenizer

import (
	"container/heap"
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/pkg/errors"
)

// bpe starts from a word's characters, and merges neighbours in the order of its list of merges.
type bpe struct {
	*vocabulary
	merges map[[2]int64]merge
	// prefix marks the characters that continue a word, and suffix the last.
	prefix, suffix string
	fallback       fallbackIDs
	unknown        int64
	// dropsUnknown is for a file that names no token for the unknown, and fusesUnknown gives a run of such characters one.
	dropsUnknown, fusesUnknown bool
	// prefersWhole skips the merges for a word that is a token.
	prefersWhole bool
}

type merge struct {
	rank   int
	result int64
}

// A mergeFile is two tokens, which older files write as one string with a space between.
type mergeFile []string

func (m *mergeFile) UnmarshalJSON(data []byte) error {
	if data[0] == '[' {
		return json.Unmarshal(data, (*[]string)(m))
	}
	var joined string
	err := json.Unmarshal(data, &joined)
	*m = strings.Split(joined, " ")
	return err
}

func newBPE(f *modelFile) (model, error) {
	if f.Dropout != 0 {
		return nil, errors.New("BPE with dropout, which is for training, is not supported")
	}
	v, err := readVocabulary(f.Vocab)
	if err != nil {
		return nil, err
	}
	m := &bpe{
		vocabulary: v, merges: make(map[[2]int64]merge, len(f.Merges)), prefix: f.Prefix, suffix: f.Suffix, fallback: v.fallback(f.ByteFallback),
		unknown: f.unknownIn(v), dropsUnknown: f.UnknownToken == nil, fusesUnknown: f.FuseUnknown, prefersWhole: f.IgnoreMerges,
	}
	for rank, pair := range f.Merges {
		if len(pair) > 0 && pair[0] == "#version:" {
			continue
		}
		if len(pair) != 2 {
			return nil, errors.Errorf("merge %d, %q, is not two tokens", rank, pair)
		}
		left, right := v.idOrNone(pair[0]), v.idOrNone(pair[1])
		result := v.idOrNone(pair[0] + strings.TrimPrefix(pair[1], f.Prefix))
		if min(left, right, result) == noID {
			return nil, errors.Errorf("merge %d, %q, needs a token that is not in the vocabulary", rank, pair)
		}
		m.merges[[2]int64{left, right}] = merge{rank, result}
	}
	return m, nil
}

func (m *bpe) appendIDs(ids []int64, word string) []int64 {
	if m.prefersWhole {
		if id, ok := m.ids[word]; ok {
			return append(ids, id)
		}
	}
	start := len(ids)
	ids = m.appendCharacters(ids, word)
	return ids[:start+m.mergeAll(ids[start:])]
}

func (m *bpe) appendCharacters(ids []int64, word string) []int64 {
	// As in the library, an unknown character is written late: after any that follow it and fall back to bytes.
	owesUnknown := false
	settle := func() {
		if owesUnknown {
			ids = append(ids, mustKnow(m.unknown))
		}
		owesUnknown = false
	}
	for at, r := range word {
		character := m.marked(word, at, at+utf8.RuneLen(r))
		if id, ok := m.ids[character]; ok {
			settle()
			ids = append(ids, id)
			continue
		}
		var spelt bool
		if ids, spelt = m.fallback.spell(ids, character); spelt || m.dropsUnknown {
			continue
		}
		if !m.fusesUnknown {
			settle()
		}
		owesUnknown = true
	}
	settle()
	return ids
}

// marked returns a character of a word as the vocabulary spells it there.
func (m *bpe) marked(word string, begin, end int) string {
	character := word[begin:end]
	if begin > 0 {
		character = m.prefix + character
	}
	if end == len(word) {
		character += m.suffix
	}
	return character
}

// mergeAll merges in place, and returns how many ids are left. A queue keeps that quick where a word is a whole document.
func (m *bpe) mergeAll(ids []int64) int {
	if len(ids) < 2 {
		return len(ids)
	}
	type link struct{ previous, next int }
	links := make([]link, len(ids))
	for i := range links {
		links[i] = link{i - 1, i + 1}
	}
	mergeAt := func(left int) (merge, bool) {
		if left < 0 || links[left].next == len(ids) {
			return merge{}, false
		}
		found, ok := m.merges[[2]int64{ids[left], ids[links[left].next]}]
		return found, ok
	}
	queue := make(mergeQueue, 0, len(ids))
	offer := func(left int) {
		if found, ok := mergeAt(left); ok {
			queue.add(candidate{found, left})
		}
	}
	for left := range ids {
		offer(left)
	}
	for len(queue) > 0 {
		best := queue.take()
		// A candidate is stale if either token has been merged since.
		if current, ok := mergeAt(best.left); !ok || current.result != best.result {
			continue
		}
		right := links[best.left].next
		ids[best.left], ids[right] = best.result, noID
		after := links[right].next
		links[best.left].next = after
		if after < len(ids) {
			links[after].previous = best.left
		}
		offer(links[best.left].previous)
		offer(best.left)
	}
	count := 0
	for i := 0; i < len(ids); i = links[i].next {
		ids[count] = ids[i]
		count++
	}
	return count
}

type candidate struct {
	merge
	left int
}

// A mergeQueue is a heap with the lowest rank first, and of those the leftmost.
type mergeQueue []candidate

func (q mergeQueue) Len() int      { return len(q) }
func (q mergeQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }

func (q mergeQueue) Less(i, j int) bool {
	return q[i].rank < q[j].rank || q[i].rank == q[j].rank && q[i].left < q[j].left
}

// Push and Pop pass no candidate, since boxing one would allocate.
func (q *mergeQueue) Push(any) {}
func (q *mergeQueue) Pop() any { return nil }

func (q *mergeQueue) add(c candidate) {
	*q = append(*q, c)
	heap.Push(q, nil)
}

func (q *mergeQueue) take() candidate {
	heap.Pop(q)
	last := len(*q) - 1
	best := (*q)[last]
	*q = (*q)[:last]
	return best
}
