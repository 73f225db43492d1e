package ops

import (
	"math"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

func TestCoreInference(t *testing.T) {
	type in = []*ir.Info
	floats := func(sizes ...int) *ir.Info { return ir.TensorInfo(tensor.Float32, ir.Dims(sizes...)) }
	ints := func(values ...int64) *ir.Info { return ir.ConstInfo(tensor.Vector(values...)) }
	named := func(name string) ir.Op { return &Elementwise{Name: name} }
	sizes := ir.WithElements(tensor.Int64, ir.Dims(2), []ir.Dim{ir.Symbol("n"), ir.Int(-1)})
	for _, c := range []struct {
		op   ir.Op
		in   in
		want string // the output and its elements, or part of the error
	}{
		{named("Div"), in{ints(-7, 7, 7, 1), ints(2, -2, 2, 0)}, "int64[4][-3 -3 3 ?]"},
		{named("Mod"), in{ints(-7, 7), ints(3, -3)}, "int64[2][2 -2]"},
		{&Elementwise{Name: "Mod", Fmod: true}, in{ints(-7, 7), ints(3, -3)}, "int64[2][-1 1]"},
		{named("Equal"), in{sizes, ints(-1)}, "bool[2][0 1]"},
		{named("Add"), in{floats(2), floats(3)}, "shapes [2] and [3] do not broadcast"},
		{named("Add"), in{floats(1), ints(3)}, "have float32 and int64"},
		{&Cast{To: tensor.Int32}, in{ints(1<<32 + 5)}, map[int]string{64: "int32[1][5]", 32: "int32[1]"}[strconv.IntSize]},
		{&Reshape{}, in{floats(2, 3, 4), ints(0, -1)}, "float32[2 12]"},
		{&Reshape{}, in{floats(2, 3), ints(4, -1)}, "cannot reshape"},
		{&Unsqueeze{}, in{sizes, ints(-1, 0)}, "int64[1 2 1][n -1]"},
		{&Slice{}, in{ints(1, 2, 3, 4, 5), ints(-1), ints(math.MinInt64), ints(0), ints(-2)}, "int64[3][5 3 1]"},
		{&Slice{}, in{floats(0), ints(-1), ints(math.MinInt64), ints(0), ints(-1)}, "float32[0]"},
		{&Gather{}, in{sizes, ints(-2)}, "int64[1][n]"},
		{&Gather{}, in{sizes, ints(2)}, "index 2 is out of range"},
		{&GatherND{BatchDims: 1}, in{floats(2, 3, 4), ir.TensorInfo(tensor.Int64, ir.Dims(2, 5, 1))}, "float32[2 5 4]"},
		{&Range{}, in{ints(10), ints(4), ints(-2)}, "int64[3][10 8 6]"},
		{&Range{}, in{ints(math.MinInt64), ints(math.MaxInt64), ints(1)}, "too many elements"},
		{&Conv{Group: 2, Window: Window{Strides: []int{2}}}, in{floats(1, 4, 9), floats(6, 2, 3)}, "float32[1 6 4]"},
		{&MaxPool{Window: Window{KernelShape: []int{1}, Strides: []int{2}, CeilMode: true}}, in{floats(1, 1, 2)}, "float32[1 1 1]"},
		{&MatMul{}, in{floats(3), floats(5, 3, 2)}, "float32[5 2]"},
		{&NonZero{}, in{floats(2, 3)}, "int64[2 ?]"},
		{&Unique{Axis: -1}, in{floats(2, 3)}, "float32[2 ?]"},
		{&Compress{Flatten: true}, in{floats(2, 3), floats(2)}, "the condition has type float32"},
		{&Reduce{Name: "ReduceProd"}, in{sizes}, "int64[][-n]"},
	} {
		out, _, err := ir.Infer(c.op, c.in, 1)
		if err != nil {
			require.ErrorContains(t, err, c.want)
			continue
		}
		got := out[0].String()
		if elems, ok := out[0].Elements(); ok {
			got += ir.Shape(elems).String()
		}
		require.Equal(t, c.want, got, c.op.Type())
	}
}

func TestSymbolicSliceAgreesWithConcrete(t *testing.T) {
	positions := ir.Dims(math.MinInt, -9, -3, -1, 0, 1, 3, 9, math.MaxInt)
	for _, step := range ir.Dims(-2, -1, 1, 3) {
		for _, start := range positions {
			for _, end := range positions {
				count := sliceAxis(ir.Symbol("n"), start, end, step).count
				for _, size := range ir.Dims(0, 1, 2, 5) {
					got := count.Substitute(func(string) ir.Dim { return size })
					require.Equal(t, sliceAxis(size, start, end, step).count, got, "%v:%v:%v of %v", start, end, step, size)
				}
			}
		}
	}
}

// Wherever a Reshape is valid, its symbolic shape must give the concrete one, although a size of 0 means "copy".
func TestSymbolicReshapeAgreesWithConcrete(t *testing.T) {
	a, b := ir.Symbol("a"), ir.Symbol("b")
	sizes := ir.Shape{a, b, a.Mul(b), a.Add(b), ir.Int(1), ir.Int(2)}
	pairs := func(sizes ir.Shape) (shapes []ir.Shape) {
		for _, first := range sizes {
			for _, second := range sizes {
				shapes = append(shapes, ir.Shape{first, second})
			}
		}
		return shapes
	}
	op := &Reshape{}
	for _, from := range pairs(sizes) {
		for _, asked := range pairs(append(ir.Dims(-1, 0), sizes...)) {
			symbolic, refusal := op.resolve(from, asked)
			for _, given := range pairs(ir.Dims(0, 1, 2)) {
				at := func(shape ir.Shape) (concrete ir.Shape) {
					for _, d := range shape {
						concrete = append(concrete, d.Substitute(func(name string) ir.Dim { return given[name[0]-'a'] }))
					}
					return concrete
				}
				if want, err := op.resolve(at(from), at(asked)); err == nil {
					require.NoError(t, refusal)
					require.Equal(t, want, at(symbolic), "%v to %v is %v, at %v", from, asked, symbolic, given)
				}
			}
		}
	}
}

func TestReshapeKeepsPlainSymbolsWhereItCan(t *testing.T) {
	batch, length, width := ir.Symbol("batch"), ir.Symbol("length"), ir.Int(8)
	for _, c := range []struct{ from, asked ir.Shape }{
		{ir.Shape{batch, length, width}, ir.Shape{batch, length, ir.Int(2), ir.Int(4)}},
		{ir.Shape{batch, length, width}, ir.Shape{batch.Mul(length), width}},
		{ir.Shape{length, width}, ir.Shape{ir.Int(1), length, width}},
		{ir.Shape{batch.Mul(length)}, ir.Shape{batch, length}},
	} {
		got, err := (&Reshape{}).resolve(c.from, c.asked)
		require.NoError(t, err)
		require.Equal(t, c.asked.String(), got.String())
	}
}

func TestOverflowingElementsAreNotFollowed(t *testing.T) {
	most, least := ir.Int(math.MaxInt), ir.Int(math.MinInt)
	for _, d := range []ir.Dim{most.Add(ir.Int(1)), least.Sub(ir.Int(1)), most.Mul(ir.Int(2)), negateDim(least), least.FloorDiv(ir.Int(-1))} {
		require.True(t, d.IsUnknown(), "%v", d)
	}
	require.True(t, most.Add(least).Is(-1))
}
