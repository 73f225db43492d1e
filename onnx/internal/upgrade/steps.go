package upgrade

import (
	"github.com/inlay/inlay/internal/opdef"
	"github.com/inlay/inlay/ir"
)

// steps is applied in order. A version that only added types, inputs, or
// attributes whose defaults keep the old meaning needs no step.
var steps = []step{
	{6, standard(`Abs Add BatchNormalization Ceil Clip Div Dropout Elu Exp Floor HardSigmoid InstanceNormalization
		LeakyRelu Log Max Mean Min Mul Neg PRelu Reciprocal Relu Reshape Selu Sigmoid Sqrt Sub Sum Tanh`), drop("consumed_inputs")},

	{7, standard("Add And Div Equal Greater Less Mul Or Pow Sub Xor"), broadcastFromAxis},
	{7, standard("Gemm"), drop("broadcast")},
	{7, standard("PRelu"), slopePerChannel},
	{6, standard("Cast"), castByName},
	{6, standard("Selu"), defaults(attributes{"alpha": float32(1.6732), "gamma": float32(1.0507)})},
	{11, standard("Clip"), clipBounds},
	{13, standard("Softmax LogSoftmax Hardmax"), flattenFromAxis},
	{13, standard("ReduceSum"), intsToInputs("axes")},
	{18, standard(`ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd
		ReduceSumSquare`), intsToInputs("axes")},
	{10, standard("TopK"), topK},
	{11, standard("OneHot"), negativeIndicesAreOff},
	{20, standard("DFT"), dftAxis},

	{4, standard("Concat"), defaults(attributes{"axis": int64(1)})},
	{5, standard("Reshape"), intsToInputs("shape")},
	{10, standard("Slice"), intsToInputs("starts", "ends", "axes")},
	{13, standard("Squeeze"), squeezeAxes},
	{13, standard("Unsqueeze"), intsToInputs("axes")},
	{13, standard("Split"), splitSizes},
	{18, standard("Split"), splitEvenly},
	{2, standard("Pad"), rename("paddings", "pads")},
	{11, standard("Pad"), padInputs},
	{6, standard("Tile"), tileOneAxis},
	{removed, standard("Scatter"), renamed("ScatterElements")},

	{2, standard("LpPool GlobalLpPool"), integerNorm},
	{7, standard("GRU LSTM RNN"), drop("output_sequence")},
	{14, standard("BatchNormalization"), batchNormalization},
	{21, standard("GroupNormalization"), scalePerGroup},
	{12, standard("Dropout"), dropout},
	{9, standard("Scan"), batchedScan},
	{24, standard("Attention"), broadcastMaskOverKeys},

	{11, standard("Resize"), shrinkFirst},
	{11, standard("Resize"), asymmetricResize},
	{removed, standard("Upsample"), upsample},
	{16, standard("RoiAlign"), defaults(attributes{"coordinate_transformation_mode": "output_half_pixel"})},
	{20, standard("GridSample"), gridSampleMode},

	{removed, standard("Affine"), affine},
	{removed, standard("Scale"), scale},
	{removed, standard("ScaledTanh"), scaledTanh},
	{removed, standard("ParametricSoftplus"), parametricSoftplus},
	{removed, standard("ImageScaler"), imageScaler},
	{removed, standard("Crop"), crop},
	{removed, standard("DynamicSlice"), renamed("Slice")},
	{9, standard("MeanVarianceNormalization"), acrossChannels},

	{2, []ir.OpType{{Domain: opdef.ML, Name: "LabelEncoder"}}, labelClasses},

	{removed, microsoft("Gelu BiasGelu"), biasedGelu("none")},
	{removed, microsoft("FastGelu"), biasedGelu("tanh")},
	{removed, microsoft("QuickGelu"), quickGelu},
	{removed, standard("SimplifiedLayerNormalization"), simplifiedLayerNorm},
	{removed, microsoft("SkipLayerNormalization"), skipLayerNorm},
	{removed, microsoft("SkipSimplifiedLayerNormalization"), skipSimplifiedLayerNorm},
	{removed, microsoft("EmbedLayerNormalization"), embedLayerNorm},
	{removed, microsoft("FusedMatMul"), fusedMatMul},
	{removed, microsoft("FusedGemm"), fusedGemm},
	{removed, microsoft("FusedConv"), fusedConv},
	{removed, microsoft("Attention"), projectedAttention},
	{removed, microsoft("QAttention"), quantizedAttention},
}

func drop(name string) func(*rewrite) {
	return func(r *rewrite) { delete(r.Attributes, name) }
}

func rename(from, to string) func(*rewrite) {
	return func(r *rewrite) {
		if r.has(from) {
			r.set(to, take[any](r, from, nil))
		}
	}
}

func renamed(op string) func(*rewrite) {
	return func(r *rewrite) { r.become(op, r.Inputs...) }
}

// defaults spells out defaults that have changed since.
func defaults(values attributes) func(*rewrite) {
	return func(r *rewrite) {
		for name, value := range values {
			if !r.has(name) {
				r.Attributes[name] = value
			}
		}
	}
}

// intsToInputs moves lists of integers to the inputs after the first.
func intsToInputs(names ...string) func(*rewrite) {
	return func(r *rewrite) {
		r.atMost(1)
		for i, name := range names {
			if r.has(name) {
				r.setInput(1+i, r.ints(name, take[[]int64](r, name, nil)...))
			}
		}
	}
}
