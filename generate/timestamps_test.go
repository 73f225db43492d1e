package generate

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhichTokensTimestampsAllow(t *testing.T) {
	// Text is 0 and 1, the end is 2, and the timestamps are 4 to 8.
	rules := timestamps{zero: 4, latestStart: 5, eos: 2}
	for _, c := range []struct {
		generated []int64
		// text is the logit of the tokens before the timestamps, whose own are 0.
		text    float32
		allowed []int
	}{
		{nil, 9, []int{4, 5}},
		{[]int64{5}, -9, []int{0, 1, 2}},
		{[]int64{5, 0}, 9, []int{0, 1, 2, 6, 7, 8}},
		{[]int64{5, 0, 7}, 9, []int{2, 7, 8}},
		{[]int64{5, 0, 7, 7}, 9, []int{0, 1, 2}},
		{[]int64{5, 0, 7, 8, 1}, -9, []int{0, 1, 2}},
		// Three timestamps together outweigh a token that is e times as likely as each.
		{[]int64{5, 0}, 1, []int{6, 7, 8}},
	} {
		logits := append(slices.Repeat([]float32{c.text}, 4), 0, 0, 0, 0, 0)
		rules.restrict(logits, c.generated)
		var allowed []int
		for id, logit := range logits {
			if logit != never {
				allowed = append(allowed, id)
			}
		}
		assert.Equal(t, c.allowed, allowed, "after %v", c.generated)
	}
}
