package builtin_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/devicex"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/internal/tiletest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/opx/internal/modeltest"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

func dynamicAttrs(axis, size int) onnx.Attributes {
	return onnx.Attributes{"axes": []int{axis}, "sizes": []int{size}}
}

func dynamicStart(start uint32) *tensor.Tensor { return tensor.Vector(start) }

var _ = addFamily(func() (cases []opxtest.Case) {
	x, slice := o.F32(o.Dims(5), 0, 10, 20, 30, 40), o.F32(o.Dims(2), 7, 8)
	for _, c := range []struct {
		op       string
		operand  []tensor.Value
		at1, at4 []float64
	}{
		{"Slice", o.Values(slice), []float64{10, 20}, []float64{40, 0}},
		{"Update", o.Values(slice), []float64{0, 7, 8, 30, 40}, []float64{8, 10, 20, 30, 7}},
		{"Add", o.Values(slice), []float64{0, 17, 28, 30, 40}, []float64{8, 10, 20, 30, 47}},
		{"Zero", nil, []float64{0, 0, 0, 30, 40}, []float64{0, 10, 20, 30, 0}},
	} {
		for _, form := range []string{"", "Inplace"} {
			at := func(start uint32, want []float64, err string) opxtest.Case {
				return opxtest.Case{
					Op: "ai.graphcore.Dynamic" + c.op + form, Name: fmt.Sprint("at ", start), Attrs: dynamicAttrs(0, 2), Err: err,
					In: append(o.Values(x, dynamicStart(start)), c.operand...), Want: o.Values(o.F32(o.Dims(len(want)), want...)),
				}
			}
			cases = append(cases, at(1, c.at1, ""), at(4, c.at4, ""), at(5, nil, "index 5 is out of range for axis 0 of size 5"))
		}
	}
	return cases
})

var _ = addFamily(func() []opxtest.Case {
	const slice, update, add, zero = "ai.graphcore.DynamicSlice", "ai.graphcore.DynamicUpdate", "ai.graphcore.DynamicAdd", "ai.graphcore.DynamicZero"
	x, one := o.Ramp(tensor.Float32, 2, 3), dynamicStart(1)
	hinted := func(hints ...int) onnx.Attributes {
		return onnx.Attributes{"axes": []int{0}, "sizes": []int{1}, "noOverlap": 1, "__layout_from": hints}
	}
	row, updated := o.Values(x, one, o.F32(o.Dims(3), 7, 8, 9)), o.Values(o.F32(o.Dims(2, 3), 0, 1, 2, 7, 8, 9))
	return []opxtest.Case{
		{Op: slice, Name: "two axes", Attrs: onnx.Attributes{"axes": []int{1, 0}, "sizes": []int{2, 1}},
			In: o.Values(x, o.Shaped[int8](o.Dims(2, 1), 2, 1)), Want: o.Values(o.F32(o.Dims(1, 2), 5, 3))},
		{Op: slice, Name: "buffer of one rank less", Attrs: dynamicAttrs(1, 1), In: o.Values(x, one, o.F32(o.Dims(2), 9, 9)), Want: o.Values(o.F32(o.Dims(2), 1, 4))},
		{Op: slice, Name: "size 0", Attrs: dynamicAttrs(1, 0), In: o.Values(x, one), Want: o.Values(o.F32(o.Dims(2, 0)))},
		{Op: slice, Name: "strings", Attrs: dynamicAttrs(0, 2), In: o.Values(tensor.Vector("a", "b"), one), Want: o.Values(tensor.Vector("b", "a"))},
		{Op: update, Name: "column of one rank less", Attrs: dynamicAttrs(1, 1), In: o.Values(x, one, o.F32(o.Dims(2), 8, 9)), Want: o.Values(o.F32(o.Dims(2, 3), 0, 8, 2, 3, 9, 5))},
		{Op: add, Name: "column of one rank less", Attrs: dynamicAttrs(1, 1), In: o.Values(x, one, o.F32(o.Dims(2), 8, 9)), Want: o.Values(o.F32(o.Dims(2, 3), 0, 9, 2, 3, 13, 5))},
		{Op: update, Name: "no hint", Attrs: hinted([]int{}...), In: row, Want: updated},
		{Op: update, Name: "slice from target", Attrs: hinted(2, 0), In: row, Want: updated},
		{Op: update, Name: "both hints", Attrs: hinted(0, 2, 2, 0), In: row, Want: updated},
		{Op: update, Name: "size 0", Attrs: dynamicAttrs(0, 0), In: o.Values(x, one, o.F32(o.Dims(0, 3))), Want: o.Values(x)},
		{Op: zero, Name: "negative index", Attrs: dynamicAttrs(0, 1), In: o.Values(x, o.I64(-1)), Err: "index -1 is out of range for axis 0 of size 2"},
		{Op: zero, Name: "size too large", Attrs: dynamicAttrs(0, 3), In: o.Values(x, one), Err: "size 3 exceeds axis 0"},
		{Op: zero, Name: "negative axis", Attrs: dynamicAttrs(-1, 1), In: o.Values(x, one), Err: "cannot be negative"},
		{Op: zero, Name: "float index", Attrs: dynamicAttrs(0, 1), In: o.Values(x, o.F32(o.Dims(1), 0)), Err: "must hold an integer"},
		{Op: update, Name: "misshapen slice", Attrs: dynamicAttrs(0, 1), In: o.Values(x, one, o.F32(o.Dims(2), 8, 9)), Err: "the slice has shape"},
	}
})

var _ = addFamily(func() []opxtest.Case {
	cache, update := o.Ramp(tensor.Float32, 2, 1, 3, 1), o.F32(o.Dims(2, 1, 2, 1), 6, 7, 8, 9)
	want := func(values ...float64) []tensor.Value { return o.Values(o.F32(cache.Shape(), values...)) }
	return []opxtest.Case{
		{Op: "TensorScatter", Name: "prefill", In: o.Values(cache, update), Want: want(6, 7, 2, 8, 9, 5)},
		{Op: "TensorScatter", Name: "linear", In: o.Values(cache, update, o.I64(1, 0)), Want: want(0, 6, 7, 8, 9, 5)},
		{Op: "TensorScatter", Name: "circular", Attrs: onnx.Attributes{"mode": "circular", "axis": 2}, In: o.Values(cache, update, o.I64(2, 7)), Want: want(7, 1, 6, 3, 8, 9)},
		{Op: "TensorScatter", Name: "past the end", In: o.Values(cache, update, o.I64(0, 2)), Err: "write index 2 is out of range for 2 positions on an axis of size 3"},
		{Op: "TensorScatter", Name: "batch axis", Attrs: onnx.Attributes{"axis": 0}, In: o.Values(cache, cache), Err: "is the batch axis"},
	}
})

func TestDynamicCreatorTable(t *testing.T) {
	const none, unwind, create = opx.Deadend, opx.CanUnwind, opx.CanCreateOrUnwind
	for _, c := range []struct {
		kinds []ops.DynamicKind
		hints map[int]int
		want  [3]opx.CreatorType
		needs [3][][]int
	}{
		{hints: map[int]int{}, want: [3]opx.CreatorType{unwind, none, unwind}},
		{hints: nil, want: [3]opx.CreatorType{create, none, none}, needs: [3][][]int{0: {{2}}}},
		{hints: map[int]int{0: 2}, want: [3]opx.CreatorType{create, none, none}, needs: [3][][]int{0: {{2}}}},
		{hints: map[int]int{2: 0}, want: [3]opx.CreatorType{none, none, create}, needs: [3][][]int{2: {{0}}}},
		{hints: map[int]int{0: 2, 2: 0}, want: [3]opx.CreatorType{create, none, create}, needs: [3][][]int{0: {{2}}, 2: {{0}}}},
		{kinds: []ops.DynamicKind{ops.DynamicSlice}, want: [3]opx.CreatorType{create, none, create}, needs: [3][][]int{2: {{0}}}},
		{kinds: []ops.DynamicKind{ops.DynamicZero}, want: [3]opx.CreatorType{unwind, none, none}},
	} {
		if c.kinds == nil {
			c.kinds = []ops.DynamicKind{ops.DynamicUpdate, ops.DynamicAdd}
		}
		for _, kind := range c.kinds {
			for _, inPlace := range []bool{false, true} {
				context := &opx.Context{Node: &ir.Node{Op: &ops.Dynamic{Kind: kind, InPlace: inPlace}, LayoutFrom: c.hints}}
				x, err := opx.For(context.Node.Op)
				require.NoError(t, err)
				for input, want := range c.want {
					require.Equal(t, want, x.CreatorType(context, input), "input %d of %s with hints %v", input, kind, c.hints)
					require.Equal(t, c.needs[input], x.MustExistBeforeCreate(context, input))
				}
			}
		}
	}
}

func TestDynamicWritesUnwindToTheirFirstWindow(t *testing.T) {
	target, slice := ir.TensorInfo(tensor.Float32, ir.Dims(4, 3)), ir.TensorInfo(tensor.Float32, ir.Dims(4))
	layout := tile.RowMajor(tensor.Float32, 3, 4).Transpose(1, 0)
	for _, op := range []*ops.Dynamic{{Kind: ops.DynamicUpdate}, {Kind: ops.DynamicUpdate, InPlace: true}, {Kind: ops.DynamicAdd}} {
		op.Axes, op.Sizes = []int{1}, []int{1}
		x, err := opx.For(op)
		require.NoError(t, err)
		context := &opx.Context{InInfo: []*ir.Info{target, nil, slice}}
		for input, want := range map[int]*tile.Tensor{0: layout, 2: layout.Index(1, 0)} {
			got, ok := x.Unwind(context, 0, layout, input)
			require.True(t, ok && got.Equal(want), "input %d of %v", input, op.Type())
		}
	}
}

func TestDynamicUpdateExchangesNoMoreForALargerTarget(t *testing.T) {
	exchanged := func(rows, columns int) int64 {
		b := onnx.NewBuilder()
		x, index, slice := b.Input("x", tensor.Float32, rows, columns), b.Input("index", tensor.Uint32, 1), b.Input("slice", tensor.Float32, 1, columns)
		b.OutputOf(b.Node("ai.graphcore.DynamicUpdate", dynamicAttrs(0, 1), x, index, slice), nil)
		d, err := modeltest.Open(t, b, devicex.Options{Target: tile.IPU2()})
		require.NoError(t, err)
		target, err := tensor.Zeros(tensor.Float32, rows, columns)
		require.NoError(t, err)
		profile := &devicex.Profile{}
		_, err = d.Run(t.Context(), o.Values(target, dynamicStart(3), o.Ramp(tensor.Float32, 1, columns)), devicex.RunOptions{Profile: profile})
		require.NoError(t, err)
		_, bytes := tiletest.Cost(&profile.Profile)
		require.Positive(t, bytes)
		return bytes
	}
	for _, shape := range [][2]int{{20_000, 8}, {640, 256}, {4, 40_000}} {
		require.Equal(t, exchanged(shape[0], shape[1]), exchanged(16*shape[0], shape[1]), "%v", shape)
	}
}
