// Package random draws numbers that depend only on a key and on their position,
// so tiles need share no state, and every target draws the same.
package random

import (
	"math"
	"math/rand/v2"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Key returns the key of a seed. Without one, it is drawn anew each time that its step runs.
func Key(g *tile.Graph, seed *float64) *tile.Tensor {
	if seed != nil {
		return g.Constant("key", tensor.Scalar(mix(math.Float64bits(*seed)+gamma)))
	}
	key := g.Variable("key", tensor.Uint64)
	g.Spread(tile.Work{Name: "draw key", CyclesPerItem: cyclesPerWord, Run: func(o []tile.Operand) error {
		tile.Elements[uint64](&o[0])[0] = rand.Uint64()
		return nil
	}}, 0, tile.Out(key))
	return key
}

// Uniform returns float64 multiples of 2^-precision in [0, 1). The precision is at most 53.
func Uniform(g *tile.Graph, key *tile.Tensor, precision int, shape []int) *tile.Tensor {
	return draw(g, key, shape, cyclesPerWord, func(key, i uint64) float64 { return fraction(key, i, precision) })
}

// Normal returns float64 numbers of mean 0 and variance 1.
func Normal(g *tile.Graph, key *tile.Tensor, shape []int) *tile.Tensor {
	const cyclesPerTransform = 40
	return draw(g, key, shape, 2*cyclesPerWord+cyclesPerTransform, func(key, i uint64) float64 {
		// The Box-Muller transform.
		return math.Sqrt(-2*math.Log(1-fraction(key, 2*i, 53))) * math.Cos(2*math.Pi*fraction(key, 2*i+1, 53))
	})
}

// Keep returns bools of which about a ratio are false. They depend on a uint64 seed and on the number of a stream.
func Keep(g *tile.Graph, seed *tile.Tensor, stream int, ratio float64, shape []int) *tile.Tensor {
	kept, least := g.Variable("mask", tensor.Bool, intmath.Product(shape)), uint64(math.Ldexp(ratio, 64))
	g.Spread(tile.Work{Name: "draw mask", CyclesPerItem: cyclesPerWord, Run: func(o []tile.Operand) error {
		key := mix(mix(tile.Elements[uint64](&o[1])[0]+gamma) + uint64(stream)*gamma)
		out := tile.Elements[bool](&o[0])
		for i := range out {
			out[i] = mix(key+uint64(o[0].Origin[0]+i)*gamma) >= least
		}
		return nil
	}}, 1, tile.Out(kept), tile.In(seed).Whole())
	return g.Reshape(kept, shape...)
}

func draw(g *tile.Graph, key *tile.Tensor, shape []int, cycles float64, at func(key, i uint64) float64) *tile.Tensor {
	numbers := g.Variable("random", tensor.Float64, intmath.Product(shape))
	g.Spread(tile.Work{Name: "draw", CyclesPerItem: cycles, Run: func(o []tile.Operand) error {
		out, key := tile.Elements[float64](&o[0]), tile.Elements[uint64](&o[1])[0]
		const block = 1 << 10
		for i := range out {
			if i%block == 0 {
				o[0].Tick(block * int(cycles))
			}
			out[i] = at(key, uint64(o[0].Origin[0]+i))
		}
		return nil
	}}, 1, tile.Out(numbers), tile.In(key).Whole())
	return g.Reshape(numbers, shape...)
}

const (
	cyclesPerWord = 12
	// gamma and the constants of mix are those of SplitMix64.
	gamma = 0x9e3779b97f4a7c15
)

func fraction(key, i uint64, precision int) float64 {
	return float64(mix(key+i*gamma)>>(64-precision)) / float64(uint64(1)<<precision)
}

func mix(z uint64) uint64 {
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}
