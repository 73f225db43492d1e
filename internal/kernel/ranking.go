package kernel

import "math"

// The limits of a Ranking.
const (
	RankedColumns = 8
	MostRanked    = 64
	// MostRankSteps bounds the rows times the places, and so the length of a call.
	MostRankSteps = 1 << 15
)

// A Place is the element of each column that has one position in its order.
type Place struct {
	// keys are integers in the order of the elements.
	keys [RankedColumns]int32
	Rows [RankedColumns]int32
}

// A Ranking is room to find the first elements of the columns of a matrix.
type Ranking [MostRanked]Place

// First returns the first k places of a row-major matrix with RankedColumns columns and at least k rows.
// NaN is greater than every number, and equal elements keep their order.
func (r *Ranking) First(x []float32, k int, descending bool) []Place {
	places, rows := r[:k], len(x)/RankedColumns
	if k < 1 || k > rows || rows > MostRankSteps/k {
		panic("kernel: a ranking has too few or too many places for its rows")
	}
	for i := range places {
		places[i].keys = unranked
	}
	flip := int32(0)
	if descending {
		flip = -1
	}
	rank(places, x, flip)
	return places
}

// nanKey follows the bits of infinity.
const nanKey = 0xff<<23 + 1

// unranked has keys that every element beats.
var unranked = [RankedColumns]int32{math.MaxInt32, math.MaxInt32, math.MaxInt32, math.MaxInt32, math.MaxInt32, math.MaxInt32, math.MaxInt32, math.MaxInt32}

// rankPlain inserts each element among the places of its column. Keys are inverted in the bits of flip.
func rankPlain(places []Place, x []float32, flip int32) {
	for i, element := range x[:len(x)-len(x)%RankedColumns] {
		bits, column := int32(math.Float32bits(element)), i%RankedColumns
		sign := bits >> 31
		key := (bits&math.MaxInt32 ^ sign) - sign
		if bits&math.MaxInt32 >= nanKey {
			key = nanKey
		}
		key ^= flip
		for at := len(places) - 1; at >= 0 && key < places[at].keys[column]; at-- {
			place := &places[at]
			if at+1 < len(places) {
				places[at+1].keys[column], places[at+1].Rows[column] = place.keys[column], place.Rows[column]
			}
			place.keys[column], place.Rows[column] = key, int32(i/RankedColumns)
		}
	}
}
