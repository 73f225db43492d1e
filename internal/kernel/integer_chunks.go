package kernel

import (
	"math/bits"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/raw"
)

// VPMADDUBSW adds the products of a pair of weights in 16 bits, and widening those costs as
// much again. So a lane of 16 bits takes the pairs of a chunk of steps before it is widened.
// That is exact for any left operand if the weights keep to two bounds.
const (
	// largestPair bounds the sum of a pair, whose products would otherwise saturate.
	largestPair = 128
	// largestLane bounds the magnitudes of a lane's weights in a chunk. The lane may wrap as it
	// adds, but its total for a left operand less 128 fits.
	largestLane = 255
)

// PanelSchedule says how a packed panel is summed. The few weights that would break the
// bounds of its chunks are zero in the panel, and are multiplied one at a time.
type PanelSchedule struct {
	chunk       int
	corrections []correction
}

// A correction is a weight that was taken out of a panel.
type correction struct {
	step            uint32
	element, column uint8
	weight          int8
}

const (
	correctionBytes = 8
	// shortestChunk is the fewest steps, but for one alone, that pay for a chunk's visit to memory.
	shortestChunk = 4
	// fewestChunkedRows repay the row of 128s.
	fewestChunkedRows = 12
)

// These are the cycles that a tile takes on Zen 3.
const plainStepCycles, chunkStepCycles, chunkCycles, correctionCycles = 12.4, 8, 13, 4

// mostCorrections is about where the widened method is as fast.
func (p *IntegerPacking) mostCorrections() int { return p.steps()*3/4 + 8 }

// ScheduleBytes bounds the memory of a panel's schedule.
func (p *IntegerPacking) ScheduleBytes() int { return (p.mostCorrections() + 4) * correctionBytes }

// schedule takes out of a panel's weights those that need corrections. It returns false if they are too many.
func (p *IntegerPacking) schedule(weights []byte) (s PanelSchedule, ok bool) {
	s.chunk = p.bestChunk(weights)
	for first := 0; first < p.steps(); first += s.chunk {
		chunk := p.chunkAt(weights, first, s.chunk)
		for word := range p.stepBytes() / 8 {
			lanes, pairs := p.largeLanes(chunk, word)
			for suspects := lanes | pairs; suspects != 0; suspects &= suspects - 1 {
				p.trim(&s, raw.As[int8](chunk), first, 4*word+bits.TrailingZeros64(suspects)/16)
			}
		}
		if len(s.corrections) > p.mostCorrections() {
			return s, false
		}
	}
	return s, true
}

func (p *IntegerPacking) chunkAt(weights []byte, first, steps int) []byte {
	return weights[first*p.stepBytes() : min(first+steps, p.steps())*p.stepBytes()]
}

// bestChunk returns the length of chunk that is fastest for a sample of a panel.
func (p *IntegerPacking) bestChunk(weights []byte) int {
	const sampledChunks = 24
	best, least := 1, plainStepCycles
	for _, steps := range [...]int{shortestChunk, 5, 6, 8} {
		seen, chunks, large := 0, 0, 0
		for first := 0; first < p.steps(); first += steps * intmath.CeilDiv(p.steps(), steps*sampledChunks) {
			chunk := p.chunkAt(weights, first, steps)
			for word := range p.stepBytes() / 8 {
				lanes, _ := p.largeLanes(chunk, word)
				large += bits.OnesCount64(lanes)
			}
			seen += len(chunk) / p.stepBytes()
			chunks++
		}
		if cycles := chunkStepCycles + float64(chunkCycles*chunks+correctionCycles*large)/float64(seen); cycles < least {
			best, least = steps, cycles
		} else if large > chunks {
			break
		}
	}
	return best
}

// largeLanes looks at the four lanes in a word of each step of a chunk. It sets the top bit
// of those that are too large, and of those in which a pair may be.
func (p *IntegerPacking) largeLanes(chunk []byte, word int) (lanes, pairs uint64) {
	const top = 1 << 15
	words, stride := raw.As[uint64](chunk), p.stepBytes()/8
	for ; word < len(words); word += stride {
		negative := words[word] >> 7 & everyByte
		magnitudes := sumPairs(words[word] ^ negative*0xff + negative)
		lanes += magnitudes
		pairs |= magnitudes + (top-1-largestPair)*everyPair
	}
	return (lanes + (top-1-largestLane)*everyPair) & (top * everyPair), pairs & (top * everyPair)
}

// trim brings a lane of a chunk, which starts at some step, within the bounds.
func (p *IntegerPacking) trim(s *PanelSchedule, chunk []int8, first, lane int) {
	magnitude := func(at int) int { return max(int(chunk[at]), -int(chunk[at])) }
	larger := func(a, b int) int {
		if magnitude(b) > magnitude(a) {
			return b
		}
		return a
	}
	remove := func(at int) {
		step, column := first+at/p.stepBytes(), lane/2
		element := p.groupOffset(column) + at%quad
		s.corrections = append(s.corrections, correction{uint32(step), uint8(element), uint8(column), chunk[at]})
		chunk[at] = 0
	}
	for {
		total, largest := 0, 2*lane
		for at := 2 * lane; at < len(chunk); at += p.stepBytes() {
			if pair := int(chunk[at]) + int(chunk[at+1]); max(pair, -pair) > largestPair {
				remove(larger(at, at+1))
			}
			total += magnitude(at) + magnitude(at+1)
			largest = larger(largest, larger(at, at+1))
		}
		if total <= largestLane {
			return
		}
		remove(largest)
	}
}
