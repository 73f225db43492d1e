package generate

import (
	"math"
	"slices"

	"github.com/inlay/inlay/internal/kernel"
)

// timestamps are the last of Whisper's tokens. It puts one before and one after each stretch of speech in a window.
type timestamps struct {
	// zero is the first, for the window's start. The token before it asks for no timestamps.
	zero int64
	// latestStart is the last with which a window may begin.
	latestStart int64
	// eos is the first token that is not text.
	eos int64
}

func (t timestamps) is(id int64) bool { return id >= t.zero }

// restrict keeps the timestamps in pairs and in order.
func (t timestamps) restrict(logits []float32, generated []int64) {
	end, count := int64(len(logits)), len(generated)
	forbid(logits, t.zero-1)
	if count == 0 {
		forbidRange(logits, 0, t.zero)
		forbidRange(logits, t.latestStart+1, end)
		return
	}
	last := count - 1
	for !t.is(generated[last]) {
		last--
	}
	switch latest := generated[last]; {
	case last < count-1:
		// A stretch is open, and must have a length.
		forbidRange(logits, t.zero, latest+1)
	case count == 1 || t.is(generated[last-1]):
		// One has just been opened, and needs text.
		forbidRange(logits, t.zero, end)
	default:
		// One has just been closed. The window ends, or another opens.
		forbidRange(logits, 0, t.eos)
		forbidRange(logits, t.zero, latest)
	}
	if t.zero < end && logSumExp(logits[t.zero:]) > float64(kernel.MaxOf(logits[:t.zero])) {
		forbidRange(logits, 0, t.zero)
	}
}

func logSumExp(logits []float32) float64 {
	sum, highest := 0.0, float64(kernel.MaxOf(logits))
	if math.IsInf(highest, 0) {
		return highest
	}
	for _, logit := range logits {
		sum += math.Exp(float64(logit) - highest)
	}
	return highest + math.Log(sum)
}

// settle returns the tokens of a window that stand. If speech runs on past the window's end, those of
// the unfinished stretch are dropped, and resume counts the timestamps up to where it starts. Otherwise it is 0.
func (t timestamps) settle(tokens []int64) (kept []int64, resume int) {
	count := len(tokens)
	if count >= 2 && !t.is(tokens[count-2]) && t.is(tokens[count-1]) {
		return tokens, 0
	}
	for i, id := range slices.Backward(tokens) {
		if i > 0 && t.is(id) && t.is(tokens[i-1]) {
			return tokens[:i+1], int(tokens[i-1] - t.zero)
		}
	}
	return tokens, 0
}
