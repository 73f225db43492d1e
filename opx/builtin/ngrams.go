package builtin

import (
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
)

func init() { register(newNgramCounter) }

// An ngramEdge leads from a prefix, of which 0 is the empty one, by a token, which is a position in the pool.
type ngramEdge struct{ prefix, token int }

// An ngramCounter holds the pool as a trie.
type ngramCounter struct {
	op    *ops.TfIdfVectorizer
	edges map[ngramEdge]int
	// grams lists, for each prefix, the n-grams of the pool that it spells whole.
	grams [][]int
}

func newNgramCounter(op *ops.TfIdfVectorizer) opx.Opx {
	c := &ngramCounter{op: op, edges: map[ngramEdge]int{}, grams: [][]int{nil}}
	tokens, gram := keyPositions(op.Pool), 0
	for length := 1; length < len(op.Starts); length++ {
		for start := op.Starts[length-1]; start < op.Starts[length]; start += length {
			if length >= op.MinLength && length <= op.MaxLength {
				c.add(tokens[start:start+length], gram)
			}
			gram++
		}
	}
	return meteredFallback(c.run)
}

func (c *ngramCounter) add(tokens []int, gram int) {
	prefix := 0
	for _, token := range tokens {
		edge := ngramEdge{prefix, token}
		if prefix = c.edges[edge]; prefix == 0 {
			prefix = len(c.grams)
			c.edges[edge], c.grams = prefix, append(c.grams, nil)
		}
	}
	c.grams[prefix] = append(c.grams[prefix], gram)
}

func (c *ngramCounter) run(m *meter) error {
	x, op := m.input(0), c.op
	rows, length := hostRows(x)
	out, result := newMetered[float32](m, []int{rows, op.Width}[2-len(x.Shape()):]...)
	tokens, counts := findInVocabulary(m, op.Pool, x), makeMetered[int](m, len(op.Columns))
	for row := range rows {
		m.Tick(len(counts))
		clear(counts)
		for skip := 0; skip <= op.MaxSkip && skip < length; skip++ {
			c.count(m, counts, tokens[row*length:][:length], skip)
		}
		for gram, count := range counts {
			if count > 0 {
				out[row*op.Width+op.Columns[gram]] += c.weigh(gram, count)
			}
		}
	}
	m.Out[0] = result
	return nil
}

func (c *ngramCounter) count(m *meter, counts, tokens []int, skip int) {
	const stepsPerEdge = 8
	for start := range tokens {
		prefix := 0
		for i := start; i < len(tokens); i += skip + 1 {
			prefix = c.edges[ngramEdge{prefix, tokens[i]}]
			m.Tick(stepsPerEdge + len(c.grams[prefix]))
			if prefix == 0 {
				break
			}
			// A single token is the same whatever the skip, and counts once.
			if i > start || skip == 0 {
				for _, gram := range c.grams[prefix] {
					counts[gram]++
				}
			}
		}
	}
}

func (c *ngramCounter) weigh(gram, count int) float32 {
	if c.op.Mode == "IDF" {
		count = 1
	}
	if c.op.Mode == "TF" || len(c.op.Weights) == 0 {
		return float32(count)
	}
	return float32(count) * c.op.Weights[gram]
}
