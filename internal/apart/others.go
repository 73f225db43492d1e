package apart

import (
	"slices"

	"github.com/inlay/inlay/internal/forms"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/ops"
)

// other has the ops that [query.layer] lacks, and the rarer cases of some that it has.
func (q query) other(op ir.Op) []int {
	switch op := op.(type) {
	case *ops.StringConcat:
		return q.broadcast()
	case *ops.BitCast, *ops.Binarizer, *ops.Encoder, *ops.MurmurHash3, *ops.RegexFullMatch, *ops.CastLike:
		return q.first()
	case *ops.Dropout:
		return knownIf(op.Ratio(q.in) == 0, q.first())
	case *ops.ConstantOfShape:
		return []int{Shape}
	case *ops.Tile:
		return q.unless(!q.in[0].Shape[q.axis].Equal(q.out[q.axis]), q.first())

	case *ops.Scaler, *ops.Imputer, *ops.OneHotEncoder, *ops.ArrayFeatureExtractor, *ops.MatMulBnb4:
		return knownIf(q.fromEnd() > 1, q.first())
	case *ops.Trees, *ops.LinearClassifier, *ops.LinearRegressor, *ops.SVMClassifier, *ops.SVMRegressor, *ops.Normalizer, *ops.TfIdfVectorizer:
		// A vector is one row of features.
		return knownIf(q.in[0].Rank() == 2, q.bySample(0))
	case *ops.FeatureVectorizer:
		hasVector := slices.ContainsFunc(q.in, func(info *ir.Info) bool { return info.Rank() < 2 })
		return knownIf(q.axis == 0 && !hasVector, q.all())

	case *ops.Hardmax:
		return q.across(op.Axis, q.first())
	case *ops.Cumulative:
		return q.cumulative()
	case *ops.MeanVarianceNormalization:
		mixes := slices.ContainsFunc(op.Axes, func(axis int) bool { return q.resolve(axis) == q.axis })
		return q.unless(mixes || len(op.Axes) == 0, q.first())
	case *ops.DFT:
		along, err := op.Axis(q.in)
		return knownIf(err == nil && q.fromEnd() > 1, q.across(along, q.first()))
	case *ops.Trilu:
		return knownIf(q.fromEnd() > 2, q.first())
	case *ops.Det:
		return q.first()
	case *ops.Einsum:
		return q.einsum(op)
	case *ops.Loss:
		return knownIf(op.Reduction == "none", q.bySample(0, 0))

	case *ops.MultiConv, *forms.MultiConv:
		members := intmath.CeilDiv(len(q.in), ops.MemberInputs)
		return knownIf(q.axis == 0, slices.Repeat([]int{0, Whole, Whole}, members))
	case *ops.STFT, *ops.Col2Im:
		return q.bySample(0)
	case *ops.GridSample:
		return q.bySample(0, 0)
	case *ops.AffineGrid:
		return q.bySample(0, Shape)
	case *ops.DeformConv:
		return q.bySample(0, Whole, 0, Whole, 0)
	case *ops.CausalConvWithState:
		return q.bySample(0, Whole, Whole, 0)
	case *ops.Recurrent:
		return q.recurrent(op)
	case *ops.ReverseSequence:
		return knownIf(q.axis == op.BatchAxis, []int{q.axis, 0})

	case *forms.Attention:
		return q.byQuery()
	case *ops.Attention:
		return q.bySample(0, 0, 0, q.aligned(3, 4), 0, 0, 0)
	case *ops.MultiHeadAttention:
		// A mask may list two numbers for each sample, one list after the other.
		return knownIf(q.omits(4) || q.in[4].Shape[0].Equal(q.out[0]), q.bySample(0, 0, 0, Whole, 0, q.aligned(5, 4), 0, 0))
	case *ops.GroupQueryAttention:
		return q.bySample(0, 0, 0, 0, 0, 0, Whole, Whole, Whole, q.aligned(ops.PositionsInput, 2), q.aligned(ops.ScoreBiasInput, 4))
	case *ops.LinearAttention:
		return knownIf(q.axis == 0, q.all())
	case *ops.RotaryEmbedding:
		return q.bySample(0, q.aligned(1, 3), q.aligned(2, 3), q.aligned(3, 2))
	case *ops.MicrosoftRotaryEmbedding:
		return q.bySample(0, q.aligned(1, 2))

	case *forms.PackedGather, *forms.PanelGather:
		return knownIf(q.fromEnd() > 1, q.taking(Table, q.axis))
	case *ops.GatherBlockQuantized:
		axes := q.gather(q.resolve(op.GatherAxis))
		return knownIf(axes[0] == Table, axes)
	case *ops.GatherElements:
		return knownIf(q.resolve(op.Axis) == q.axis, []int{Table, q.axis})
	case *ops.GatherND:
		return q.gatherND(op)
	case *ops.ScatterElements:
		return knownIf(q.in[1].Shape[q.axis].Equal(q.out[q.axis]), q.across(op.Axis, q.all()))
	case *ops.ScatterND:
		return q.scatterND()
	case *ops.TensorScatter:
		return q.bySample(0, 0, 0)
	case *ops.OneHot:
		return q.oneHot(op)
	}
	return nil
}

func (q query) cumulative() []int {
	along := q.in[1].Const
	if along == nil {
		return nil
	}
	return q.across(int(along.Int64s()[0]), q.first())
}

func (q query) einsum(op *ops.Einsum) []int {
	inputs, output, err := op.Labels(q.in)
	if err != nil {
		return nil
	}
	axes := q.taking()
	for i, labels := range inputs {
		for axis, label := range labels {
			if label != output[q.axis] || q.in[i].Shape[axis].Is(1) {
				continue
			}
			if axes[i] != Whole {
				return nil
			}
			axes[i] = axis
		}
	}
	return axes
}

// recurrent has the output [time, direction, sample, unit], unless samples come first everywhere.
func (q query) recurrent(op *ops.Recurrent) []int {
	if op.BatchFirst {
		return q.bySample(0, Whole, Whole, Whole, 0, 0, 0)
	}
	return q.unless(q.axis != 2, q.taking(1, Whole, Whole, Whole, 0, 1, 1))
}

// byQuery cuts attention's queries, all of which see every key.
func (q query) byQuery() []int {
	axes := q.broadcast()
	axes[1], axes[2] = Whole, Whole
	return knownIf(q.fromEnd() == 2 && q.hasMatrices(), axes)
}

func (q query) gatherND(op *ops.GatherND) []int {
	switch {
	case q.axis < op.BatchDims:
		return knownIf(q.in[0].Shape[q.axis].Equal(q.out[q.axis]), q.all())
	case q.axis < q.in[1].Rank()-1:
		return []int{Table, q.axis}
	}
	return q.taking(q.in[0].Rank() - q.fromEnd())
}

// scatterND knows the axes that lie within each slice.
func (q query) scatterND() []int {
	indices := q.in[1].Shape
	isWithin := indices[len(indices)-1].AtMost(ir.Int(q.axis))
	return knownIf(isWithin, []int{q.axis, Whole, q.in[2].Rank() - q.fromEnd()})
}

func (q query) oneHot(op *ops.OneHot) []int {
	added := (op.Axis + len(q.out)) % len(q.out)
	if q.axis > added {
		return q.taking(q.axis - 1)
	}
	return knownIf(q.axis < added, q.first())
}
