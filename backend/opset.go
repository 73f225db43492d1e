package backend

import (
	"math"
	"slices"
	"strings"
)

// defaultOpset is the newest in onnx-go's own test suite.
const defaultOpset = 10

// A change is a difference in form that tells the operations before an opset from those since.
type change struct {
	opset int
	// operators is "" for all.
	operators string
	// removed and added list attributes.
	removed, added string
	// inputs, if not 0, is the most that there were before.
	inputs int
	// introduced says that the operators were not there before.
	introduced bool
}

var changes = []change{
	{opset: 2, operators: "Pad", removed: "paddings"},
	{opset: 5, operators: "Reshape", removed: "shape", inputs: 1},
	{opset: 6, removed: "consumed_inputs"},
	{opset: 7, operators: "Add And Div Equal Gemm Greater Less Mul Or Pow Sub Xor", removed: "broadcast"},
	{opset: 7, operators: "BatchNormalization Dropout", removed: "is_test"},
	{opset: 7, operators: "GRU LSTM RNN", removed: "output_sequence"},
	{opset: 7, operators: "Upsample", removed: "height_scale width_scale"},
	{opset: 9, operators: "BatchNormalization", removed: "spatial"},
	{opset: 9, operators: "MeanVarianceNormalization", removed: "across_channels normalize_variance"},
	{opset: 9, operators: "Upsample", removed: "scales", inputs: 1},
	{opset: 10, operators: "Slice", removed: "starts", inputs: 1},
	{opset: 10, operators: "TopK", removed: "k", inputs: 1},
	{opset: 11, operators: "Clip", removed: "min max", inputs: 1},
	{opset: 11, operators: "Pad", removed: "pads", inputs: 1},
	{opset: 11, operators: "Resize", inputs: 2},
	{opset: 12, operators: "Dropout", removed: "ratio", added: "seed", inputs: 1},
	{opset: 13, operators: "ReduceSum Squeeze Unsqueeze", removed: "axes", added: "noop_with_empty_axes", inputs: 1},
	{opset: 13, operators: "Split", removed: "split", inputs: 1},
	{opset: 14, operators: "BatchNormalization Reshape", added: "training_mode allowzero"},
	{opset: 14, operators: "HardSwish Trilu", introduced: true},
	{opset: 15, operators: "Bernoulli CastLike", introduced: true},
	{opset: 15, operators: "Shape", added: "start end"},
	{opset: 16, operators: "GridSample", introduced: true},
	{opset: 16, operators: "RoiAlign", added: "coordinate_transformation_mode"},
	{opset: 17, operators: "BlackmanWindow DFT HammingWindow HannWindow LayerNormalization MelWeightMatrix STFT", introduced: true},
	{opset: 18, operators: "CenterCropPad Col2Im GroupNormalization Mish", introduced: true},
	{opset: 18, operators: "Split", added: "num_outputs"},
	{opset: 18, operators: `ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd
		ReduceSumSquare`, removed: "axes", added: "noop_with_empty_axes", inputs: 1},
	{opset: 20, operators: "AffineGrid Gelu", introduced: true},
	{opset: 20, operators: "DFT", removed: "axis", inputs: 2},
	{opset: 23, operators: "Attention RMSNormalization RotaryEmbedding", introduced: true},
	{opset: 24, operators: "Attention", inputs: 6},
}

// likelyOpset returns the opset nearest to the default that allows the form of every operation.
func likelyOpset(operations []operation) int {
	oldest, newest := 1, math.MaxInt
	for _, c := range changes {
		operators := strings.Fields(c.operators)
		for _, op := range operations {
			switch {
			case len(operators) > 0 && !slices.Contains(operators, op.Name):
			case op.hasAny(c.removed):
				newest = min(newest, c.opset-1)
			case c.introduced || op.hasAny(c.added) || c.inputs > 0 && len(op.inputs) > c.inputs:
				oldest = max(oldest, c.opset)
			}
		}
	}
	return min(max(defaultOpset, oldest), newest)
}

func (op operation) hasAny(attributes string) bool {
	return slices.ContainsFunc(strings.Fields(attributes), func(name string) bool { return op.Attributes[name] != nil })
}
