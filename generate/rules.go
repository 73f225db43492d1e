package generate

import "slices"

// restrict rules out the tokens that the folder forbids after these. isFirst says that they are only the prompt.
func (c *tokenConfig) restrict(logits []float32, tokens []int64, isFirst bool) {
	for _, words := range c.BadWords {
		last := len(words) - 1
		if last < 0 || last > len(tokens) || last == 0 && slices.Contains(c.EOS, words[0]) {
			continue
		}
		if slices.Equal(tokens[len(tokens)-last:], words[:last]) {
			forbid(logits, words[last])
		}
	}
	if c.ForcedBOS != nil && len(tokens) == 1 {
		forbidRange(logits, 0, *c.ForcedBOS)
		forbidRange(logits, *c.ForcedBOS+1, int64(len(logits)))
	}
	forbid(logits, c.Suppress...)
	if isFirst {
		forbid(logits, c.BeginSuppress...)
	}
}

func forbid(logits []float32, ids ...int64) {
	for _, id := range ids {
		forbidRange(logits, id, id+1)
	}
}

// forbidRange passes over ids that are not in the vocabulary.
func forbidRange(logits []float32, begin, end int64) {
	for id := max(begin, 0); id < min(end, int64(len(logits))); id++ {
		logits[id] = never
	}
}
