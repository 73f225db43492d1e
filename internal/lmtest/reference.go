package lmtest

import (
	"fmt"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// The seeded transformer has one head, and two layers so that a missing causal mask changes the last position too.
const width, layers = 16, 2

var weights sync.Map

// weight returns the matrix that has this name in every layout.
func weight(name string, rows, columns int) *mat.Dense {
	if made, ok := weights.Load(name); ok {
		return made.(*mat.Dense)
	}
	seed := fnv.New64()
	seed.Write([]byte(name))
	random, values := rand.New(rand.NewPCG(seed.Sum64(), 0)), make([]float64, rows*columns)
	for i := range values {
		values[i] = float64(float32(random.NormFloat64() / 2))
	}
	made := mat.NewDense(rows, columns, values)
	weights.Store(name, made)
	return made
}

func projectionName(layer int, side, role string) string {
	return fmt.Sprintf("%d.%s.%s", layer, side, role)
}

func product(a, b mat.Matrix) *mat.Dense {
	var c mat.Dense
	c.Mul(a, b)
	return &c
}

func embed(tokens []int64) *mat.Dense {
	x := mat.NewDense(len(tokens), width, nil)
	for i, id := range tokens {
		floats.AddTo(x.RawRowView(i), weight("tokens", Vocabulary, width).RawRowView(int(id)), weight("positions", Context, width).RawRowView(i))
	}
	return x
}

// attend adds to x its attention over y, which is causal if y is x.
func attend(layer int, side string, x, y *mat.Dense) {
	project := func(x *mat.Dense, role string) *mat.Dense {
		return product(x, weight(projectionName(layer, side, role), width, width))
	}
	scores := product(project(x, "query"), project(y, "key").T())
	scores.Apply(func(i, j int, score float64) float64 {
		if x == y && j > i {
			return 0
		}
		return math.Exp(score / math.Sqrt(width))
	}, scores)
	for i := range scores.RawMatrix().Rows {
		floats.Scale(1/floats.Sum(scores.RawRowView(i)), scores.RawRowView(i))
	}
	x.Add(x, product(scores, project(y, "value")))
}

// Logits computes in plain Go, from scratch, what the seeded transformer gives after some tokens. A source is what its encoder read.
func Logits(source, tokens []int64) []float64 {
	x := embed(tokens)
	for layer := range layers {
		attend(layer, "decoder", x, x)
		if source != nil {
			attend(layer, "encoder", x, embed(source))
		}
		x.Apply(func(_, _ int, v float64) float64 { return math.Sin(v) }, x)
	}
	return product(x, weight("classifier", width, Vocabulary)).RawRowView(len(tokens) - 1)
}
