package batch_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/batch"
	"github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// A rowCase adds nodes that read x, of shape [batch 4 4], and returns their result.
type rowCase func(m *model, x string) string

// flatGather reads a flattened x at stride*row + position, as exporters write x[arange(batch), position].
func flatGather(stride int64, position func(m *model, x string) string) rowCase {
	return func(m *model, x string) string {
		starts := m.op("Mul", m.reshape(m.rowNumbers(x), -1, 1), m.number(stride))
		return m.op("Gather", m.reshape(x, -1, rows), m.op("Add", starts, position(m, x)))
	}
}

func listing(positions ...int64) func(*model, string) string {
	return func(m *model, _ string) string { return m.ints(positions...) }
}

// coordinates has the number of each row in one of two columns, and any position in the other.
func coordinates(m *model, x string, column int) string {
	columns := []string{m.indices("batch", 1), m.indices("batch", 1)}
	columns[column] = m.reshape(m.rowNumbers(x), -1, 1)
	return m.along(-1, "Concat", columns...)
}

func recurrent(name string, gates, layout int) rowCase {
	return func(m *model, x string) string {
		state := m.input("batch", 1, 3)
		if layout == 0 {
			x, state = m.transpose(x, 1, 0, 2), m.transpose(state, 1, 0, 2)
		}
		lengths := m.with("Cast", attrs{"to": int(tensor.Int32)}, m.op("Add", m.indices("batch"), m.number(1)))
		out := m.several(2, name, attrs{"hidden_size": 3, "layout": layout}, x, m.weight(1, 3*gates, rows), m.weight(1, 3*gates, 3), "", lengths, state)
		m.output(out[1])
		return out[0]
	}
}

func branching(condition, then, otherwise rowCase) rowCase {
	return func(m *model, x string) string {
		branch := func(build rowCase) any {
			return m.body(func(b *model, _ []string) []string { return []string{build(b, x)} })
		}
		return m.with("If", attrs{"then_branch": branch(then), "else_branch": branch(otherwise)}, condition(m, x))
	}
}

func byInput(m *model, _ string) string { return m.feed(tensor.Scalar(true)) }

func softmaxAlong(axis int) rowCase {
	return func(m *model, x string) string { return m.along(axis, "Softmax", x) }
}

func transposed(m *model, x string) string { return m.transpose(x, 1, 0, 2) }

// looping applies a step to a state that starts as zeros, and also gives each state.
func looping(trips, step rowCase) rowCase {
	return func(m *model, x string) string {
		body := m.body(func(b *model, in []string) []string {
			next := step(b, b.op("Add", in[2], x))
			return []string{b.op("Identity", in[1]), next, b.op("Mul", next, b.float(in[0]))}
		}, tensor.Int64, tensor.Bool, tensor.Float32)
		out := m.several(2, "Loop", attrs{"body": body}, trips(m, x), "", m.op("ConstantOfShape", m.op("Shape", x)))
		m.output(out[1])
		return out[0]
	}
}

func thrice(m *model, _ string) string { return m.number(3) }

func scanning(axis int) rowCase {
	return func(m *model, x string) string {
		body := m.body(func(b *model, in []string) []string {
			return []string{b.op("Add", in[0], in[1]), b.op("Mul", in[0], in[1])}
		}, tensor.Float32, tensor.Float32)
		first := m.along(axis, "Gather", x, m.number(0))
		if axis == 0 {
			first = m.weight(rows, rows)
		}
		return m.several(2, "Scan", attrs{"body": body, "num_scan_inputs": 1, "scan_input_axes": []int{axis}}, first, x)[1]
	}
}

func einsum(equation string) rowCase {
	return func(m *model, x string) string {
		return m.with("Einsum", attrs{"equation": equation}, x, m.op("Sin", x))
	}
}

func heads(m *model) string { return m.input("batch", 2, rows, 2) }

var treatRowsApart = map[string]rowCase{
	"time first": func(m *model, x string) string { return m.op("MatMul", transposed(m, x), m.weight(rows, 3)) },
	"time and batch": func(m *model, x string) string {
		return m.op("Gemm", m.reshape(transposed(m, x), -1, rows), m.weight(rows, 3))
	},
	"batch last":          func(m *model, x string) string { return m.op("MatMul", m.weight(3, rows), m.transpose(x, 1, 2, 0)) },
	"batch as an input's": func(m *model, x string) string { return m.op("Add", transposed(m, x), m.input(rows, "batch", 1)) },
	"unnamed first axis":  func(m *model, x string) string { return m.op("Add", x, m.input("n", 1, rows)) },
	"first axis that has the batch's size by chance": func(m *model, x string) string {
		return m.with("Gemm", attrs{"transB": 1}, m.op("Flatten", x), m.input("n", rows*rows))
	},
	"length that has the batch's size": func(m *model, x string) string {
		return m.op("Add", m.input("batch", "length"), m.input("length"))
	},
	"shape as an output": func(m *model, x string) string { return m.op("Shape", x) },
	"no batch":           func(m *model, x string) string { return m.op("Relu", m.input(3)) },
	"class token": func(m *model, x string) string {
		shape := m.along(0, "Concat", m.reshape(m.size(x, 0), 1), m.ints(1, 1))
		return m.along(1, "Concat", m.op("Expand", m.weight(1, 1, rows), shape), x)
	},
	"table for each row's heads": func(m *model, x string) string {
		repeats := m.along(0, "Concat", m.reshape(m.size(x, 0), 1), m.ints(1))
		return m.op("Add", m.reshape(x, -1, rows), m.op("Tile", m.weight(rows, rows), repeats))
	},
	"two batches joined and parted": func(m *model, x string) string {
		both := m.op("MatMul", m.along(0, "Concat", x, m.op("Sin", x)), m.weight(rows, 3))
		return m.op("Sub", m.several(2, "Split", attrs{"num_outputs": 2}, both)...)
	},
	"second of two batches": func(m *model, x string) string {
		return m.op("Slice", m.along(0, "Concat", x, m.op("Sin", x)), m.reshape(m.size(x, 0), 1), m.ints(1<<40))
	},
	"empty past": func(m *model, x string) string { return m.along(1, "Concat", m.input("batch", 0, rows), x) },

	"mask from flat positions": flatGather(rows, listing(3, 0, 1)),
	"pooling at the greatest token": flatGather(rows, func(m *model, _ string) string {
		return m.along(1, "ArgMax", m.input("batch", rows))
	}),
	"GatherND by row":  func(m *model, x string) string { return m.op("GatherND", x, coordinates(m, x, 0)) },
	"GatherND, second": func(m *model, x string) string { return m.op("GatherND", transposed(m, x), coordinates(m, x, 1)) },
	"ScatterND by row": func(m *model, x string) string {
		return m.op("ScatterND", x, coordinates(m, x, 0), m.input("batch", rows))
	},
	"ScatterND of time": func(m *model, x string) string {
		return m.op("ScatterND", transposed(m, x), m.reshape(m.ints(2), 1, 1), m.input(1, "batch", rows))
	},
	"GatherND in batches": func(m *model, x string) string {
		return m.with("GatherND", attrs{"batch_dims": 1}, x, m.indices("batch", 2, 1))
	},
	"GatherND of a table": func(m *model, _ string) string { return m.op("GatherND", m.weight(rows, rows), m.indices("batch", 2)) },
	"GatherElements of a table": func(m *model, _ string) string {
		return m.op("GatherElements", m.weight(rows, rows), m.indices("batch", 2))
	},
	"ScatterElements": func(m *model, x string) string {
		return m.along(1, "ScatterElements", x, m.indices("batch", 1, rows), m.input("batch", 1, rows))
	},
	"OneHot": func(m *model, _ string) string {
		return m.along(0, "OneHot", m.indices("batch", 2), m.number(rows), m.weight(2))
	},
	"ReverseSequence": func(m *model, x string) string { return m.op("ReverseSequence", transposed(m, x), m.indices("batch")) },

	"LSTM":               recurrent("LSTM", 4, 0),
	"LSTM, batch first":  recurrent("LSTM", 4, 1),
	"GRU":                recurrent("GRU", 3, 0),
	"GRU, batch first":   recurrent("GRU", 3, 1),
	"Einsum":             einsum("bij,bkj->ikb"),
	"Einsum of ellipses": einsum("...ij,...jk->...ik"),
	"Det":                func(m *model, x string) string { return m.op("Det", x) },
	"Trilu":              func(m *model, x string) string { return m.op("Trilu", x) },
	"DFT":                func(m *model, x string) string { return m.op("DFT", m.reshape(x, -1, 16, 1)) },
	"STFT": func(m *model, x string) string {
		return m.op("STFT", m.reshape(x, -1, 16, 1), m.number(2), m.weight(rows))
	},
	"Dropout at rest": func(m *model, x string) string {
		return m.op("Dropout", x, m.constant(tensor.Scalar[float32](0.5)), m.constant(tensor.Scalar(false)))
	},
	"GridSample": func(m *model, _ string) string { return m.op("GridSample", heads(m), heads(m)) },
	"losses": func(m *model, x string) string {
		return m.with("SoftmaxCrossEntropyLoss", attrs{"reduction": "none"}, x, m.indices("batch", rows))
	},
	"Resize to sizes": func(m *model, x string) string {
		return m.op("Resize", x, "", "", m.along(0, "Concat", m.reshape(m.size(x, 0), 1), m.ints(rows, 7)))
	},
	"Attention with a past": func(m *model, _ string) string {
		out := m.several(3, "Attention", attrs{"is_causal": 1}, heads(m), heads(m), heads(m), "", heads(m), heads(m))
		m.output(out[1:]...)
		return out[0]
	},
	"MultiHeadAttention": func(m *model, x string) string {
		lengths := m.op("Add", m.indices("batch"), m.number(1))
		return m.with("com.microsoft.MultiHeadAttention", attrs{"num_heads": 2}, x, x, x, "", lengths)
	},
	"RotaryEmbedding": func(m *model, _ string) string {
		return m.op("RotaryEmbedding", heads(m), m.weight(rows, 1), m.weight(rows, 1), m.indices("batch", rows))
	},
	"rows as queries": func(m *model, x string) string {
		return m.op("MatMul", m.op("Softmax", m.op("MatMul", m.op("Flatten", x), m.input(16, 3))), m.input(3, 2))
	},
	"linear classifier": func(m *model, x string) string {
		weights, _ := tensor.Data[float32](tensortest.Random(1, tensor.Float32, 32))
		out := m.several(2, "ai.onnx.ml.LinearClassifier", attrs{"coefficients": weights, "classlabels_strings": []string{"no", "yes"}}, m.op("Flatten", x))
		m.output(out[0])
		return m.with("ai.onnx.ml.Normalizer", attrs{"norm": "L1"}, out[1])
	},
	"strings": func(m *model, _ string) string {
		words := m.feed(tensortest.Shaped([]int{2, rows}, "a", "b", "c", "d", "e", "f", "g", "h"), 2, "batch")
		return m.op("StringConcat", words, m.constant(tensor.Scalar("!")))
	},

	"If":   branching(byInput, softmaxAlong(1), softmaxAlong(2)),
	"Loop": looping(thrice, softmaxAlong(1)),
	"Scan": scanning(1),
	"Call": func(m *model, x string) string {
		callee := m.body(func(b *model, in []string) []string { return []string{transposed(b, in[0])} }, tensor.Float32)
		return m.with("ai.graphcore.Call", attrs{"callee": callee}, x)
	},
}

// A refusal has the operator that is to be blamed, and some of what is said of it.
type refusal struct {
	op, says string
	build    rowCase
}

const (
	mixes    = "mixes the rows of a batch"
	unproved = "is not known to treat the rows of a batch apart"
)

var refusals = map[string]refusal{
	"Softmax": {"Softmax", mixes, softmaxAlong(0)},
	"Softmax of time and batch": {"Softmax", mixes, func(m *model, x string) string {
		return m.op("Softmax", m.reshape(transposed(m, x), 2, -1))
	}},
	"CumSum":                   {"CumSum", mixes, func(m *model, x string) string { return m.op("CumSum", x, m.number(-3)) }},
	"mean":                     {"ReduceMean", mixes, func(m *model, x string) string { return m.op("Sub", x, m.op("ReduceMean", x, m.ints(0))) }},
	"one scale":                {"DynamicQuantizeLinear", mixes, func(m *model, x string) string { return m.several(3, "DynamicQuantizeLinear", nil, x)[0] }},
	"pairs":                    {"Einsum", mixes, einsum("aij,bij->ab")},
	"inner sum":                {"Einsum", mixes, einsum("bij,aij->bi")},
	"batch's size":             {"Cast", "size of the batch", func(m *model, x string) string { return m.op("Div", x, m.float(m.size(x, 0))) }},
	"row numbers":              {"Cast", "numbers of the rows", func(m *model, x string) string { return m.float(m.rowNumbers(x)) }},
	"row numbers as an output": {"Range", "numbers of the rows", (*model).rowNumbers},
	"table by row number": {"Gather", "numbers of the rows", func(m *model, x string) string {
		return m.op("Gather", m.weight(9, 2), m.rowNumbers(x))
	}},
	"start of a table": {"Slice", mixes, func(m *model, x string) string {
		return m.op("Slice", m.weight(9, 2), m.ints(0), m.reshape(m.size(x, 0), 1))
	}},
	"weight for each row": {"Add", unproved, func(m *model, x string) string { return m.op("Add", x, m.weight(rows, 1, 1)) }},
	"training": {"BatchNormalization", mixes, func(m *model, x string) string {
		w := m.weight(rows)
		return m.several(3, "BatchNormalization", attrs{"training_mode": 1}, x, w, w, w, w)[0]
	}},
	"noise": {"RandomNormalLike", "random", func(m *model, x string) string { return m.with("RandomNormalLike", attrs{"seed": 1.0}, x) }},
	"noise for all": {"RandomNormal", "random", func(m *model, x string) string {
		return m.op("Add", x, m.with("RandomNormal", attrs{"shape": []int{1}}))
	}},
	"Dropout": {"Dropout", "random", func(m *model, x string) string {
		return m.op("Dropout", x, m.constant(tensor.Scalar[float32](0.5)), m.constant(tensor.Scalar(true)))
	}},
	"reversed": {"Slice", mixes, func(m *model, x string) string {
		return m.op("Slice", x, m.ints(-1), m.ints(-100), m.ints(0), m.ints(-1))
	}},
	"rolled": {"Slice", mixes, func(m *model, x string) string {
		return m.along(0, "Concat", m.op("Slice", x, m.ints(1), m.ints(100)), m.op("Slice", x, m.ints(0), m.ints(1)))
	}},
	"shifted":     {"Pad", mixes, func(m *model, x string) string { return m.op("Pad", x, m.ints(1, 0, 0, -1, 0, 0)) }},
	"dealt out":   {"Reshape", mixes, func(m *model, x string) string { return m.reshape(x, rows, -1) }},
	"fixed shape": {"Reshape", unproved, func(m *model, x string) string { return m.reshape(x, rows, 16) }},
	"two orders": {"Add", mixes, func(m *model, x string) string {
		return m.op("Add", m.reshape(x, -1, rows), m.reshape(transposed(m, x), -1, rows))
	}},
	"pooling's positions": {"MaxPool", mixes, func(m *model, x string) string {
		return m.several(2, "MaxPool", attrs{"kernel_shape": []int{2}}, x)[1]
	}},
	"size from data": {"inlay.Positions", mixes, func(m *model, x string) string { return m.op("NonZero", x) }},

	"position in the next row": {"Gather", mixes, flatGather(rows, func(m *model, _ string) string {
		return m.along(1, "ArgMax", m.input("batch", rows+1))
	})},
	"position in the previous row": {"Gather", mixes, flatGather(rows, listing(-1, 2))},
	"another stride":               {"Gather", mixes, flatGather(3, listing(0, 1))},
	"position from data":           {"Add", mixes, flatGather(rows, func(m *model, _ string) string { return m.inputOf(tensor.Int64, "batch", 1) })},
	"GatherND by the wrong column": {"GatherND", mixes, func(m *model, x string) string { return m.op("GatherND", x, coordinates(m, x, 1)) }},
	"rows by data":                 {"Gather", mixes, func(m *model, x string) string { return m.op("Gather", x, m.indices("batch")) }},

	"branch that mixes":    {"Softmax", mixes, branching(byInput, softmaxAlong(1), softmaxAlong(0))},
	"branches that differ": {"If", unproved, branching(byInput, softmaxAlong(1), transposed)},
	"branch by size": {"If", unproved, branching(func(m *model, x string) string {
		return m.op("Less", m.size(x, 0), m.number(3))
	}, softmaxAlong(1), softmaxAlong(2))},
	"loop that mixes":  {"Softmax", mixes, looping(thrice, softmaxAlong(0))},
	"loop over rows":   {"Loop", unproved, looping(func(m *model, x string) string { return m.size(x, 0) }, softmaxAlong(1))},
	"loop that moves":  {"Loop", unproved, looping(thrice, transposed)},
	"scan of the rows": {"Scan", unproved, scanning(0)},
}

func modelOf(build rowCase) *model {
	m := newModel()
	m.output(build(m, m.input("batch", rows, rows)))
	return m
}

func TestGraphsThatTreatRowsApartGiveTheSameInPieces(t *testing.T) {
	for name, build := range treatRowsApart {
		t.Run(name, func(t *testing.T) {
			for _, disabled := range [][]string{nil, {"fuse", "shapes"}} {
				r := modelOf(build).open(t, disabled...)
				for pieces := 1; pieces <= rows+1; pieces++ {
					r.requireAccepted(pieces)
				}
			}
		})
	}
}

func TestGraphsThatMixRowsAreRefusedAtTheNode(t *testing.T) {
	for name, want := range refusals {
		t.Run(name, func(t *testing.T) {
			r := modelOf(want.build).open(t, "fuse")
			_, err := r.plan(2)
			var blamed *ir.NodeError
			require.ErrorAs(t, err, &blamed)
			require.Equal(t, want.op, blamed.Type.String(), err)
			require.ErrorContains(t, err, want.says)

			_, err = modelOf(want.build).open(t).plan(rows)
			require.ErrorAs(t, err, &blamed, "in pieces of one row")
			_, err = r.plan(1)
			require.NoError(t, err, "one piece needs no proof")
		})
	}
}

func TestConvolutionsThatADeviceGroupsAreAccepted(t *testing.T) {
	m := newModel()
	x := m.input("batch", rows, 8, 8)
	m.output(m.op("Conv", x, m.weight(2, rows, 1, 1)), m.op("Conv", x, m.weight(2, rows, 3, 3)))
	target, err := tile.TargetNamed("ipu2")
	require.NoError(t, err)
	g := m.graph(t)
	require.NoError(t, devicex.Rewrite(t.Context(), g, devicex.Options{Target: target}))
	require.Len(t, g.Nodes, 1)

	s, err := batch.Plan(t.Context(), g, infosOf(m.feeds), 3)
	require.NoError(t, err)
	m.open(t).requireSame(s, 3)
}
