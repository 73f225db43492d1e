package builtin_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/internal/compare"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/ops"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/opx/internal/modeltest"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

var _ = addFamily(func() []opxtest.Case {
	type list = tensor.Sequence
	a, b, c, at := o.I64(1), o.I64(2, 3), o.I64(4, 5), tensor.Scalar[int64]
	yes, no := tensor.Scalar(true), tensor.Scalar(false)
	x, column := o.Ramp(tensor.Float32, 2, 3), func(top float64) *tensor.Tensor { return o.F32(o.Dims(2, 1), top, top+3) }
	left, across := o.F32(o.Dims(2, 2), 0, 1, 3, 4), onnx.Attributes{"axis": -1}
	return []opxtest.Case{
		{Op: "SequenceEmpty", Want: o.Values(list{})},
		{Op: "SequenceConstruct", In: o.Values(a, b), Want: o.Values(list{a, b})},
		{Op: "SequenceConstruct", Name: "types differ", In: o.Values(a, x), Err: "same type"},
		{Op: "SequenceInsert", In: o.Values(list{a, b}, c), Want: o.Values(list{a, b, c})},
		{Op: "SequenceInsert", Name: "from the end", In: o.Values(list{a, b}, c, at(-1)), Want: o.Values(list{a, c, b})},
		{Op: "SequenceInsert", Name: "past the end", In: o.Values(list{a, b}, c, at(3)), Err: "position 3 is out of range"},
		{Op: "SequenceInsert", Name: "types differ", In: o.Values(list{a}, x), Err: "cannot join"},
		{Op: "SequenceErase", In: o.Values(list{a, b}), Want: o.Values(list{a})},
		{Op: "SequenceErase", Name: "first", In: o.Values(list{a, b}, tensor.Scalar[int32](-2)), Want: o.Values(list{b})},
		{Op: "SequenceErase", Name: "empty", In: o.Values(list{}), Err: "out of range"},
		{Op: "SequenceAt", In: o.Values(list{a, b, c}, at(-2)), Want: o.Values(b)},
		{Op: "SequenceAt", Name: "past the end", In: o.Values(list{a}, at(1)), Err: "out of range"},
		{Op: "SequenceAt", Name: "a tensor", In: o.Values(b, at(1)), Err: "must be a sequence"},
		{Op: "SequenceLength", In: o.Values(list{a, b}), Want: o.Values(at(2))},
		{Op: "SplitToSequence", Attrs: across, In: o.Values(x), Want: o.Values(list{column(0), column(1), column(2)})},
		{Op: "SplitToSequence", Name: "strings", Attrs: onnx.Attributes{"keepdims": 0}, In: o.Values(tensor.Vector("p", "q")),
			Want: o.Values(list{tensor.Scalar("p"), tensor.Scalar("q")})},
		{Op: "SplitToSequence", Name: "unbinds", Attrs: onnx.Attributes{"keepdims": 0}, In: o.Values(left, at(1)), Want: o.Values(list{vector(0, 1), vector(3, 4)})},
		{Op: "SplitToSequence", Name: "a list keeps the axis", Attrs: onnx.Attributes{"keepdims": 0}, In: o.Values(a, a), Want: o.Values(list{a})},
		{Op: "ConcatFromSequence", Name: "empty misfits", Attrs: across, In: o.Values(list{ramp(0), ramp(5, 0), x, ramp(0, 0)}), Want: o.Values(x)},
		{Op: "SplitToSequence", Name: "one size", Attrs: across, In: o.Values(x, at(2)), Want: o.Values(list{left, column(2)})},
		{Op: "SplitToSequence", Name: "sizes", Attrs: across, In: o.Values(x, o.I64(2, 0, 1)), Want: o.Values(list{left, o.F32(o.Dims(2, 0)), column(2)})},
		{Op: "SplitToSequence", Name: "too little", In: o.Values(x, a), Err: "leave out 1"},
		{Op: "SplitToSequence", Name: "too much", In: o.Values(x, b), Err: "does not fit"},
		{Op: "SplitToSequence", Name: "size 0", In: o.Values(x, at(0)), Err: "must be positive"},
		{Op: "ConcatFromSequence", Attrs: across, In: o.Values(list{left, o.F32(o.Dims(2, 0)), column(2)}), Want: o.Values(x)},
		{Op: "ConcatFromSequence", Name: "new axis", Attrs: onnx.Attributes{"axis": -1, "new_axis": 1}, In: o.Values(list{b, c}),
			Want: o.Values(o.Of(tensor.Int64, o.Dims(2, 2), 2, 4, 3, 5))},
		{Op: "ConcatFromSequence", Name: "misfit", Attrs: onnx.Attributes{"axis": 0}, In: o.Values(list{left, x}), Err: "cannot be joined"},
		{Op: "ConcatFromSequence", Name: "empty", Attrs: across, In: o.Values(list{}), Err: "is empty"},
		{Op: "Optional", In: o.Values(x), Want: o.Values(tensor.Optional{Value: x})},
		{Op: "Optional", Name: "empty", Attrs: onnx.Attributes{"type": ir.InfoOf(x)}, Want: o.Values(tensor.Optional{})},
		{Op: "OptionalHasElement", In: o.Values(tensor.Optional{Value: list{}}), Want: o.Values(yes)},
		{Op: "OptionalHasElement", Name: "a tensor", In: o.Values(x), Want: o.Values(yes)},
		{Op: "OptionalHasElement", Name: "empty", In: o.Values(tensor.Optional{}), Want: o.Values(no)},
		{Op: "OptionalHasElement", Name: "no input", Want: o.Values(no)},
		{Op: "OptionalGetElement", In: o.Values(tensor.Optional{Value: x}), Want: o.Values(x)},
		{Op: "OptionalGetElement", Name: "empty", In: o.Values(tensor.Optional{}), Err: "is empty"},
	}
})

var _ = addFamily(onDeviceAndViaFallback(func(viaFallback bool) []opxtest.Case {
	body := bodyMaker(viaFallback)
	pair := o.Ramp(tensor.Float32, 3, 2)
	return []opxtest.Case{
		{Op: "SequenceMap", In: o.Values(tensor.Sequence{vector(1), vector(2, 3)}, vector(10)), Want: o.Values(tensor.Sequence{vector(11), vector(12, 13)}),
			Bodies: body("body", 2, func(b *onnx.Builder, in []string) []string { return []string{b.Node("Add", nil, in...)} })},
		{Op: "SequenceMap", Name: "lengths differ", In: o.Values(tensor.Sequence{pair}, tensor.Sequence{}), Err: "has 0 items",
			Bodies: body("body", 2, func(_ *onnx.Builder, in []string) []string { return in })},
	}
}))

func TestDeclaredItemShapesAreNotTrusted(t *testing.T) {
	x, item := ramp(3, 4), ir.InfoOf(ramp(2))
	b := onnx.NewBuilder()
	list, optional := b.InputOf("list", &ir.Info{Kind: ir.KindSequence, Item: item}), b.InputOf("optional", &ir.Info{Kind: ir.KindOptional, Item: item})
	b.OutputOf(b.Node("Shape", nil, b.Node("SequenceAt", nil, list, b.Initializer("first", tensor.Scalar[int64](0)))), nil)
	b.OutputOf(b.Node("Shape", nil, b.Node("OptionalGetElement", nil, optional)), nil)
	got, err := modeltest.Run(t, b, devicex.Options{Target: tile.Host(1)}, tensor.Sequence{x}, tensor.Optional{Value: x})
	require.NoError(t, err)
	require.NoError(t, compare.Values(tensor.Sequence(got), tensor.Sequence{o.I64(3, 4), o.I64(3, 4)}, compare.Tolerance{}))
}

func TestSequencesThatShareAnArrayStayApart(t *testing.T) {
	one, two, three := vector(1), vector(2), vector(3)
	b := onnx.NewBuilder()
	plus := func(list string, item *tensor.Tensor) string {
		return b.Node("SequenceInsert", nil, list, b.Initializer(fmt.Sprint("after ", list, item.Float64s()), item))
	}
	start := plus(b.InputOf("given", &ir.Info{Kind: ir.KindSequence}), one)
	longer := plus(start, two)
	shorter := b.Node("SequenceErase", nil, longer)
	for _, list := range []string{longer, plus(start, three), plus(shorter, one), plus(longer, three)} {
		b.OutputOf(list, nil)
	}
	// The sequence is long enough for erasing to share its array, and the caller's has room to spare.
	array := slices.Repeat(tensor.Sequence{three}, 30)
	given := array[:20]
	got, err := modeltest.Run(t, b, devicex.Options{Target: tile.Host(1)}, given)
	require.NoError(t, err)
	for i, added := range []tensor.Sequence{{one, two}, {one, three}, {one, one}, {one, two, three}} {
		require.NoError(t, compare.Values(got[i], slices.Concat(given, added), compare.Tolerance{}))
	}
	require.Same(t, three, array[20])
}

func TestJoinsAndSplitsKeepToLimits(t *testing.T) {
	large := ramp(1<<12, 1<<8)
	calls := map[ir.Op]tensor.Value{&ops.SplitToSequence{}: large, &ops.ConcatFromSequence{}: tensor.Sequence{large, large}}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for op, input := range calls {
		x, err := opx.For(op)
		require.NoError(t, err)
		asked, refusal := 0, errors.New("no room")
		call := &opx.HostCall{Context: cancelled, In: o.Values(input), Out: make([]tensor.Value, 1), CheckMemory: func(bytes int) error {
			asked = bytes
			return refusal
		}}
		require.ErrorIs(t, x.(opx.HostOpx).RunOnHost(call), refusal)
		require.Greater(t, asked, len(large.Bytes()))
		call.CheckMemory = func(int) error { return nil }
		require.PanicsWithError(t, context.Canceled.Error(), func() { _ = x.(opx.HostOpx).RunOnHost(call) })
	}
}

func TestAnEndlessSequenceMeetsTheMemoryLimit(t *testing.T) {
	b := onnx.NewBuilder()
	x := b.Input("x", tensor.Float32, 100)
	b.OutputOf(addLoop(b, "", b.Node("SequenceEmpty", nil), func(b *onnx.Builder, list string) string {
		return b.Node("SequenceInsert", nil, list, b.Node("Neg", nil, x))
	}), nil)
	_, err := modeltest.Run(t, b, devicex.Options{Target: tile.Host(1), MemoryLimit: 1 << 18}, ramp(100))
	var limit *devicex.LimitError
	require.ErrorAs(t, err, &limit)
}

func BenchmarkSequenceInsert(b *testing.B) {
	empty := func(b *onnx.Builder) string { return b.Node("SequenceEmpty", nil) }
	benchmarkIterations(b, loopOverRows(empty, func(b *onnx.Builder, _, list string) []string {
		return []string{b.Node("SequenceInsert", nil, list, oneRow(b))}
	}), 5000, tile.Host(1), tile.IPU2())
}

func BenchmarkSequenceErase(b *testing.B) {
	rows := func(b *onnx.Builder) string { return b.Node("SplitToSequence", nil, "x") }
	benchmarkIterations(b, loopOverRows(rows, func(b *onnx.Builder, _, list string) []string {
		return []string{b.Node("SequenceErase", nil, list)}
	}), 5000, tile.Host(1), tile.IPU2())
}
