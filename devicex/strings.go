package devicex

import "github.com/inlay/inlay/tensor"

// A stringTable numbers the distinct strings of a run, which is how tiles hold them.
type stringTable struct {
	texts   []string
	numbers map[string]int32
}

// bytesPerNumberedString is about what an entry of the map takes.
const bytesPerNumberedString = 48

// encode returns t itself unless it holds strings.
func (r *run) encode(t *tensor.Tensor) (*tensor.Tensor, error) {
	if t.DType() != tensor.String {
		return t, nil
	}
	texts, _ := tensor.Data[string](t)
	numberBytes := len(texts) * tensor.Int32.Size()
	if err := r.checkRoom(numberBytes); err != nil {
		return nil, err
	}
	s := &r.strings
	if s.numbers == nil {
		s.texts, s.numbers = []string{""}, map[string]int32{"": 0}
	}
	numbers := make([]int32, len(texts))
	for i, text := range texts {
		r.ticker.Tick(r.ctx, itemBytes+len(text))
		n, seen := s.numbers[text]
		if !seen {
			n = int32(len(s.texts))
			s.texts, s.numbers[text] = append(s.texts, text), n
			r.bytes += itemBytes + bytesPerNumberedString
			if err := r.checkRoom(numberBytes); err != nil {
				return nil, err
			}
		}
		numbers[i] = n
	}
	return tensor.New(numbers, t.Shape()...)
}

func (r *run) decode(t *tensor.Tensor) (*tensor.Tensor, error) {
	if err := r.checkRoom(t.Len() * itemBytes); err != nil {
		return nil, err
	}
	r.bytes += t.Len() * itemBytes
	numbers, _ := tensor.Data[int32](t)
	texts := make([]string, len(numbers))
	for i, n := range numbers {
		if n != 0 {
			texts[i] = r.strings.texts[n]
		}
	}
	return tensor.New(texts, t.Shape()...)
}
