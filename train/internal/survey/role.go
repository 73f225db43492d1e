package survey

import (
	"bytes"
	"math"
	"regexp"
	"slices"

	"github.com/inlay/inlay/tensor"
)

// Names settle only what a tensor's place and contents leave open.
var (
	parameterName = regexp.MustCompile(`(?i)(^|[._/])(weight|bias|gamma|beta|kernel|logit_scale)(:0)?$`)
	embeddingName = regexp.MustCompile(`(?i)(token|embed)[a-z_]*$`)
	statisticName = regexp.MustCompile(`(running|moving)_(mean|var)`)
	// anonymous fits the names that PyTorch's exporters give to what they have folded.
	anonymous = regexp.MustCompile(`^(onnx::\w+_|val_)?\d+$`)
)

// guessRole returns "" for a tensor that is of no interest.
func (t *Tensor) guessRole() Role {
	dtype := t.Value.DType()
	switch {
	case t.use == unused || t.Value.Len() == 0:
		return ""
	case isQuantised(t.Value):
		return Quantised
	case !dtype.IsFloat() || dtype.Bits() <= 8:
		return ""
	case t.use == asStatistic:
		return Statistic
	case t.use == asWeight:
		return Weight
	case t.use == asAngle || isSinusoidal(t.Value):
		return Table
	case t.use == asRows:
		return t.roleOfRows()
	case t.use == asSetting && t.Value.Len() == 1:
		return Scalar
	case t.use == asSetting:
		return Constant
	}
	return t.roleOfOperand()
}

// roleOfRows looks at the start only, since embeddings are large.
func (t *Tensor) roleOfRows() Role {
	const sample = 1 << 16
	if slices.ContainsFunc(elements(t.Value, 0, min(t.Value.Len(), sample)), isMasking) {
		return Mask
	}
	return Weight
}

func (t *Tensor) roleOfOperand() Role {
	values := t.Value.Float64s()
	isUniform, isMatrix := isUniform(t.Value), longAxes(t.Value.Shape()) > 1
	isRound := !isUniform && !slices.ContainsFunc(values, func(x float64) bool { return 2*x != math.Trunc(2*x) })
	// GPT-2 calls its triangle of ones "bias".
	isBinary := isRound && !slices.ContainsFunc(values, func(x float64) bool { return x != 0 && x != 1 })
	switch {
	case len(values) > 1 && slices.ContainsFunc(values, isMasking), isBinary:
		return Mask
	case statisticName.MatchString(t.Name):
		return Normalisation
	case parameterName.MatchString(t.Name) && !isMasking(values[0]):
		return Weight
	case len(values) == 1:
		return Scalar
	case embeddingName.MatchString(t.Name):
		return Weight
	case t.use == asMask:
		return Mask
	case t.use == asScaling:
		return Normalisation
	case isRound:
		return Table
	case isUniform && (isMatrix || t.use == asFiller):
		return Constant
	}
	return Weight
}

// isMasking holds for what exporters add to a score in order to rule it out.
func isMasking(x float64) bool { return !(math.Abs(x) < 9984) } // 10,000 in bfloat16

func isUniform(t *tensor.Tensor) bool {
	data, size := t.Bytes(), t.DType().Size()
	return bytes.Equal(data[size:], data[:len(data)-size])
}

// isQuantised tells codes from masks, and from zero points, which are few or all alike.
func isQuantised(t *tensor.Tensor) bool {
	const leastVector = 1 << 14
	bits := t.DType().Bits()
	isLarge := longAxes(t.Shape()) > 1 || t.Len() >= leastVector
	return bits > 0 && bits <= 8 && isLarge && !isUniform(t) && slices.ContainsFunc(t.Bytes(), func(code byte) bool { return code > 1 })
}

func elements(t *tensor.Tensor, first, count int) []float64 {
	size := t.DType().Size()
	part, _ := tensor.FromBytes(t.DType(), t.Bytes()[first*size:][:count*size], count) // it lies within the tensor
	return part.Float64s()
}

// isSinusoidal reports whether each column is a wave over the rows, as in tables of positions and of rotations.
// It looks at the last rows, since the first may be for padding or a class token.
func isSinusoidal(t *tensor.Tensor) bool {
	const leastRows, mostRows = 4, 7
	shape := slices.DeleteFunc(slices.Clone(t.Shape()), func(size int) bool { return size == 1 })
	if len(shape) < 2 || shape[len(shape)-2] < leastRows {
		return false
	}
	rows, width := min(shape[len(shape)-2], mostRows), shape[len(shape)-1]
	values := elements(t, t.Len()-rows*width, rows*width)
	// Some rotary tables are scaled a little.
	if amplitude := max(slices.Max(values), -slices.Min(values)); !(amplitude > 0.5 && amplitude < 2) || slices.Equal(values[:width], values[width:2*width]) {
		return false
	}
	for column := range width {
		if !isWave(values[column:], rows, width) {
			return false
		}
	}
	return true
}

// isWave tests for x[p-1] + x[p+1] = c x[p], which holds for a sinusoid with c twice the cosine of its frequency.
func isWave(x []float64, count, stride int) bool {
	const tolerance = 0.02 // bfloat16 has 8 bits
	var across, along float64
	for p := stride; p < (count-1)*stride; p += stride {
		across += (x[p-stride] + x[p+stride]) * x[p]
		along += x[p] * x[p]
	}
	c := across / max(along, math.SmallestNonzeroFloat64)
	for p := stride; p < (count-1)*stride; p += stride {
		if math.Abs(x[p-stride]+x[p+stride]-c*x[p]) > tolerance {
			return false
		}
	}
	return true
}
