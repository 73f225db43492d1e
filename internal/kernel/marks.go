package kernel

import "github.com/inlay/inlay/internal/intmath"

// MarksPerWord is how many elements a word of marks stands for, from its lowest bit up.
const MarksPerWord = 64

// MarkOutside sets a bit for each element of x that is NaN, or not within [low, high].
// It returns as many words of room as that takes.
func MarkOutside(room []uint64, x []float32, low, high float32) []uint64 {
	marks := room[:intmath.CeilDiv(len(x), MarksPerWord):len(room)]
	clear(marks)
	markOutside(marks, x, low, high)
	return marks
}

// markOutsidePlain marks the elements from the first on.
func markOutsidePlain(marks []uint64, x []float32, first int, low, high float32) {
	for i := uint(first); i < uint(len(x)); i++ {
		if !(low <= x[i] && x[i] <= high) {
			marks[i/MarksPerWord] |= 1 << (i % MarksPerWord)
		}
	}
}
