package tokenizer

import "github.com/pkg/errors"

// These limits keep a file from making text grow without bound, or each character dear. Real files are far within them.
const (
	// mostParts is for a Sequence, with those within it, and for a template.
	mostParts = 256
	// mostRewriters is for the pre-tokenisers that add characters, each of which can double a text.
	mostRewriters = 4
	// longestInsertion is the bytes that a component puts in at one place.
	longestInsertion = 64
	// longestToken is the bytes of a token that is searched for at every position.
	longestToken   = 1024
	longestPattern = 16 << 10
	// mostGrowth is how many times longer a Sequence may make a text.
	mostGrowth = 64
)

func checkLength(what string, length, limit int) error {
	if length > limit {
		return errors.Errorf("%s has %d bytes, and at most %d are supported", what, length, limit)
	}
	return nil
}

// boundedInTurn chains functions, and fails the call once they have grown its value too much.
func boundedInTurn[F ~func(T) T, T any](steps []F, size func(T) int) F {
	return func(value T) T {
		limit := mostGrowth * (int64(size(value)) + longestInsertion)
		for _, step := range steps {
			value = step(value)
			if int64(size(value)) > limit {
				panic(failure{errors.Errorf("the tokeniser makes the text more than %d times as long", mostGrowth)})
			}
		}
		return value
	}
}
