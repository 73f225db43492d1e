package kernel

import "math"

// The functions here normalise one row. All their slices have the same length, and dst may be src.

// Softmax computes e^x over the sum of e^x. As by that formula, a row that is all -Inf, or
// that holds +Inf or NaN, gives NaN throughout.
func Softmax(dst, src []float32) {
	mustMatch("dst", len(dst), len(src))
	total := expAndSum(dst, src, maxOf(src))
	binary(opMul, dst, dst, []float32{float32(1 / total)})
}

// SoftmaxGradient turns the gradient g of the result y of a Softmax into that of its input.
func SoftmaxGradient(g, y []float32) {
	binary(opSub, g, g, []float32{Dot(g, y)})
	binary(opMul, g, g, y)
}

// LogSoftmax computes the logarithm of Softmax, without its underflow.
func LogSoftmax(dst, src []float32) {
	mustMatch("dst", len(dst), len(src))
	binary(opSub, dst, src, []float32{maxOf(src)})
	var discarded [256]float32
	total := 0.0
	for i := 0; i < len(dst); i += len(discarded) {
		n := min(len(discarded), len(dst)-i)
		total += expAndSum(discarded[:n], dst[i:i+n], 0)
	}
	binary(opSub, dst, dst, []float32{float32(math.Log(total))})
}

// LayerNorm computes (x-mean)*invStd*scale + bias, where invStd is 1/√(variance+epsilon).
// The bias may be nil. A constant row gives exactly the bias.
func LayerNorm(dst, src, scale, bias []float32, epsilon float32) (mean, invStd float32) {
	mustMatch("dst", len(dst), len(src))
	mustMatch("scale", len(scale), len(src))
	if bias != nil {
		mustMatch("bias", len(bias), len(src))
	}
	if len(src) == 0 {
		return float32(math.NaN()), float32(math.NaN())
	}
	mean = meanOf(src)
	invStd = inverseDeviation(src, mean, epsilon)
	normalize(dst, src, scale, bias, mean, invStd)
	return mean, invStd
}

// meanOf sums differences from an element, which makes the mean of a constant row exact.
func meanOf(x []float32) float32 { return float32(float64(x[0]) + sum(x, x[0])/float64(len(x))) }

// NormGradient takes the gradient g of the result of a LayerNorm, or if it is not centered of an RMSNorm, back to x.
// It sets dx to the gradient of x, and dscale to that of the scale. The row is not empty, and no slices overlap.
func NormGradient(dx, dscale, g, x, scale []float32, epsilon float32, centered bool) {
	unclipped, zero := Clip{float32(math.Inf(-1)), float32(math.Inf(1))}, []float32{0}
	var mean, meanGradient float32
	Mul(dx, g, scale)
	if centered {
		mean, meanGradient = meanOf(x), Sum(dx)/float32(len(x))
	}
	standard, invStd := dscale, []float32{inverseDeviation(x, mean, epsilon)}
	Standardize(standard, x, []float32{mean}, invStd, zero, unclipped)
	Axpy(dx, standard, -Dot(dx, standard)/float32(len(x)))
	Standardize(dx, dx, []float32{meanGradient}, invStd, zero, unclipped)
	Mul(dscale, standard, g)
}

// Deviations adds up the differences of x from center, and their squares.
func Deviations(x []float32, center float32) (total, squares float64) {
	return sum(x, center), sumSquares(x, center)
}

// Standardize computes (x-center)*factor + shift, and clips it. Those three all have the length of dst, or all one element.
func Standardize(dst, src, center, factor, shift []float32, bounds Clip) {
	mustMatch("dst", len(dst), len(src))
	if len(center) != 1 {
		mustMatch("center", len(center), len(dst))
	}
	mustMatch("factor", len(factor), len(center))
	mustMatch("shift", len(shift), len(center))
	standardize(dst, src, center, factor, shift, bounds)
}

// RMSNorm computes x*scale/√(mean of x² + epsilon).
func RMSNorm(dst, src, scale []float32, epsilon float32) {
	mustMatch("dst", len(dst), len(src))
	mustMatch("scale", len(scale), len(src))
	normalize(dst, src, scale, nil, 0, inverseDeviation(src, 0, epsilon))
}

func inverseDeviation(x []float32, center, epsilon float32) float32 {
	return inverseRoot(sumSquares(x, center)/float64(len(x)), epsilon)
}

func inverseRoot(variance float64, epsilon float32) float32 {
	return float32(1 / math.Sqrt(variance+float64(epsilon)))
}

// expAndSumPlain sets dst to e^(src-largest), where no element is above largest, and adds it up.
func expAndSumPlain(dst, src []float32, largest float32) (total float64) {
	for i, x := range src {
		e := math.Exp(float64(x - largest))
		dst[i] = float32(e)
		total += e
	}
	return total
}

func normalizePlain(dst, src, scale, bias []float32, center, factor float32) {
	for i, x := range src {
		y := (x - center) * factor * scale[i]
		if bias != nil {
			y += bias[i]
		}
		dst[i] = y
	}
}

func standardizePlain(dst, src, center, factor, shift []float32, bounds Clip) {
	step := operandStep(center)
	for i, x := range src {
		dst[i] = (x-center[i*step])*factor[i*step] + shift[i*step]
	}
	clipPlain(dst, dst, bounds.Min, bounds.Max)
}
