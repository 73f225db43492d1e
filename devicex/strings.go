package devicex

import (
	"github.com/inlay/inlay/tensor"
)

// A stringTable numbers the distinct strings of a run, which is how tiles hold them.
type stringTable struct {
	texts   []string
	numbers map[string]int32
}

// encode returns t itself unless it holds strings.
func (s *stringTable) encode(t *tensor.Tensor) *tensor.Tensor {
	if t.DType() != tensor.String {
		return t
	}
	if s.numbers == nil {
		s.texts, s.numbers = []string{""}, map[string]int32{"": 0}
	}
	texts, _ := tensor.Data[string](t)
	numbers := make([]int32, len(texts))
	for i, text := range texts {
		n, seen := s.numbers[text]
		if !seen {
			n = int32(len(s.texts))
			s.texts, s.numbers[text] = append(s.texts, text), n
		}
		numbers[i] = n
	}
	encoded, _ := tensor.New(numbers, t.Shape()...)
	return encoded
}

func (s *stringTable) decode(t *tensor.Tensor) *tensor.Tensor {
	numbers, _ := tensor.Data[int32](t)
	texts := make([]string, len(numbers))
	for i, n := range numbers {
		if n != 0 {
			texts[i] = s.texts[n]
		}
	}
	decoded, _ := tensor.New(texts, t.Shape()...)
	return decoded
}
