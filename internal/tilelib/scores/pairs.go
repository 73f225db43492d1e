package scores

import (
	"math"

	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// eachPair visits the pairs of classes in the order that their columns have: (0,1), (0,2), ..., (1,2), ...
func eachPair(classes int, visit func(pair, i, j int)) {
	pair := 0
	for i := range classes {
		for j := i + 1; j < classes; j++ {
			visit(pair, i, j)
			pair++
		}
	}
}

// Contest holds the one-against-one contests of a support vector machine.
// shares is float64 [rows, classes, classes-1]: what the vectors of each class
// add to its contest with each other class. It returns the margin of each pair,
// which is positive for the first of the two, and the number of each class's wins.
func Contest(g *tile.Graph, shares, offsets *tile.Tensor) (margins, wins *tile.Tensor) {
	classes, pairs := shares.Dim(1), offsets.Len()
	margins = g.Variable("margins", tensor.Float64, shares.Dim(0), pairs)
	wins = g.Variable("wins", tensor.Int32, shares.Dim(0), classes)
	g.Spread(tile.Work{Name: "contest", CyclesPerItem: 8 * float64(pairs), Run: func(o []tile.Operand) error {
		offsets := tile.Elements[float64](&o[1])
		clear(o[3].Data)
		for row := range o[0].Shape[0] {
			o[0].Tick(pairs)
			shares := tile.Elements[float64](&o[0])[row*2*pairs:]
			margins, wins := tile.Elements[float64](&o[2])[row*pairs:], tile.Elements[int32](&o[3])[row*classes:]
			eachPair(classes, func(pair, i, j int) {
				margins[pair] = shares[i*(classes-1)+j-1] + shares[j*(classes-1)+i] + offsets[pair]
				if margins[pair] > 0 {
					wins[i]++
				} else {
					wins[j]++
				}
			})
		}
		return nil
	}}, 1, tile.In(shares), tile.In(offsets).Whole(), tile.Out(margins), tile.Out(wins))
	return margins, wins
}

// Couple returns each class's probability, from the float64 log-odds that the second class of each pair wins.
func Couple(g *tile.Graph, odds *tile.Tensor, classes int) *tile.Tensor {
	rows, pairs := odds.Dim(0), odds.Dim(1)
	probabilities := g.Variable("probabilities", tensor.Float64, rows, classes)
	forms := g.Variable("quadratic forms", tensor.Float64, rows, classes, classes)
	g.Spread(tile.Work{Name: "couple", CyclesPerItem: 40 * float64(classes*classes), Run: func(o []tile.Operand) error {
		for row := range o[0].Shape[0] {
			form := tile.Elements[float64](&o[2])[row*classes*classes:][:classes*classes]
			disagreement(form, tile.Elements[float64](&o[0])[row*pairs:], classes)
			minimise(tile.Elements[float64](&o[1])[row*classes:][:classes], form, o[0].Tick)
		}
		return nil
	}}, 1, tile.In(odds), tile.Out(probabilities), tile.Out(forms))
	return probabilities
}

// disagreement makes the quadratic form that measures how far probabilities are from the pairwise odds.
// This is the second method of Wu, Lin and Weng, "Probability Estimates for Multi-class Classification by Pairwise Coupling".
func disagreement(form, odds []float64, classes int) {
	const least = 1e-7
	clear(form)
	eachPair(classes, func(pair, i, j int) {
		second := min(max(logistic(odds[pair]), least), 1-least)
		first := 1 - second
		form[i*classes+i] += second * second
		form[j*classes+j] += first * first
		form[i*classes+j], form[j*classes+i] = -first*second, -first*second
	})
}

// minimise finds the distribution p that makes the form least, a coordinate at
// a time. It stops as early as LIBSVM does, since that shows in the third digit.
func minimise(p, form []float64, tick func(steps int)) {
	n := len(p)
	sweeps := max(n, 100)
	gradient := func(i int) (sum float64) {
		tick(n)
		for j, q := range form[i*n:][:n] {
			sum += q * p[j]
		}
		return sum
	}
	for i := range p {
		p[i] = 1 / float64(n)
	}
	for range sweeps {
		value, lowest, highest := 0.0, math.Inf(1), math.Inf(-1)
		for i := range p {
			g := gradient(i)
			value, lowest, highest = value+p[i]*g, min(lowest, g), max(highest, g)
		}
		if max(highest-value, value-lowest) < 0.005/float64(n) {
			return
		}
		for i := range p {
			g, curvature := gradient(i), form[i*n+i]
			step := (value - g) / curvature
			total := 1 + step
			p[i], value = p[i]+step, (value+2*step*g+step*step*curvature)/(total*total)
			for j := range p {
				p[j] /= total
			}
		}
	}
}
