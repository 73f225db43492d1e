package builtin_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx/opxtest"
	"github.com/inlay/inlay/tensor"
)

var _ = addFamily(func() (cases []opxtest.Case) {
	const k, n, blockSize, blocks = 40, 18, 16, 3
	for _, c := range []struct {
		bits, rows int
		zeros      tensor.DType
		grouped    bool
	}{{4, 1, tensor.Undefined, false}, {4, 9, tensor.Uint8, false}, {2, 2, tensor.Uint8, false}, {8, 1, tensor.Float32, false}, {4, 2, tensor.Uint8, true}} {
		a, b := o.Random(1, tensor.Float32, 1, c.rows, k), anyCodes(2, tensor.Uint8, n, blocks, blockSize*c.bits/8)
		scales, bias := o.Random(3, tensor.Float32, n*blocks), o.Random(4, tensor.Float32, n)
		code := func(packed *tensor.Tensor, column, i int) float64 {
			return float64(int(packed.Bytes()[column*packed.Len()/n+i*c.bits/8]) >> (i * c.bits % 8) % (1 << c.bits))
		}
		in, zero := o.Values(a, b, scales, nil, nil, bias), func(_, _ int) float64 { return float64(int(1) << (c.bits - 1)) }
		if zeros := anyCodes(5, tensor.Uint8, n, (blocks*c.bits+7)/8); c.zeros == tensor.Uint8 {
			in[3], zero = zeros, func(j, block int) float64 { return code(zeros, j, block) }
		} else if c.zeros == tensor.Float32 {
			in[3], zero = o.Ramp(tensor.Float32, n, blocks), func(j, block int) float64 { return float64(j*blocks + block) }
		}
		blockOf := func(d int) int { return d / blockSize }
		if c.grouped {
			blockOf = func(d int) int { return d % blocks }
			in[4] = o.Tabulate(tensor.Int32, o.Dims(k), func(i []int) float64 { return float64(blockOf(i[0])) })
		}
		atA, atScale, atBias := o.Reader(a), o.Reader(scales), o.Reader(bias)
		want := o.Tabulate(tensor.Float32, o.Dims(1, c.rows, n), func(i []int) float64 {
			j := i[2]
			return atBias(j) + sumOver(k, func(d int) float64 {
				return atA(0, i[1], d) * (code(b, j, d) - zero(j, blockOf(d))) * atScale(j*blocks+blockOf(d))
			})
		})
		cases = append(cases, opxtest.Case{Op: "com.microsoft.MatMulNBits", Name: fmt.Sprint(c), Tolerance: 1e-4, In: in, Want: o.Values(want),
			Attrs: onnx.Attributes{"K": k, "N": n, "bits": c.bits, "block_size": blockSize}})
	}
	return cases
})

// profileOnTiles runs a model of one input on the host and on a target. It returns both results, and the target's profile.
func profileOnTiles(t *testing.T, b *onnx.Builder, x *tensor.Tensor, options ...inlay.Option) (want, got []float64, profile *inlay.Profile) {
	data, err := b.Bytes()
	require.NoError(t, err)
	run := func(options ...inlay.Option) (*inlay.Session, []float64) {
		s, err := inlay.OpenBytes(data, options...)
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, s.Close()) })
		out, err := s.Run(t.Context(), inlay.Values{"x": x})
		require.NoError(t, err)
		return s, out[s.Outputs()[0].Name].(*tensor.Tensor).Float64s()
	}
	_, want = run()
	s, got := run(options...)
	profile, err = s.Profile(t.Context(), inlay.Values{"x": x})
	require.NoError(t, err)
	return want, got, profile
}

// The matrix would take 1 MiB as float32, which is more than the tiles hold.
func TestCodesAreExpandedAPieceAtATime(t *testing.T) {
	const k, n, blockSize, blocks = 1056, 250, 32, 33
	codes, scales := anyCodes(1, tensor.Uint8, n, blocks, blockSize/2), o.Random(2, tensor.Float32, n*blocks)
	for name, add := range map[string]func(b *onnx.Builder, x string) string{
		"MatMulNBits": func(b *onnx.Builder, x string) string {
			zeros, bias := anyCodes(3, tensor.Uint8, n, (blocks+1)/2), o.Random(4, tensor.Float32, n)
			return b.Node("com.microsoft.MatMulNBits", onnx.Attributes{"K": k, "N": n, "block_size": blockSize},
				x, b.Initializer("codes", codes), b.Initializer("scales", scales), b.Initializer("zeros", zeros), "", b.Initializer("bias", bias))
		},
		"MatMulBnb4": func(b *onnx.Builder, x string) string {
			return b.Node("com.microsoft.MatMulBnb4", onnx.Attributes{"K": k, "N": n, "block_size": blockSize, "quant_type": 1},
				x, b.Initializer("codes", codes), b.Initializer("scales", scales))
		},
	} {
		for _, rows := range []int{1, 7, 24} {
			x, b := o.Random(5, tensor.Float32, rows, k), onnx.NewBuilder()
			b.OutputOf(add(b, b.InputOf("x", ir.InfoOf(x))), nil)
			small := []inlay.Option{inlay.WithTiles(16), inlay.WithTileBytes(40 << 10), inlay.WithMemoryProportion(0.2)}
			want, got, profile := profileOnTiles(t, b, x, small...)
			largest := slices.Max(want)
			require.InDeltaSlice(t, want, got, 1e-5*largest, name)
			require.Contains(t, profile.Ops[0].Plan[0], "expanded at a time")

			_, got, profile = profileOnTiles(t, b, x, append(small, inlay.WithFloat16(), inlay.WithPartials(tensor.Float16))...)
			require.InDeltaSlice(t, want, got, 5e-3*largest, name)
			require.Contains(t, profile.Ops[1].Plan[0], "float16 partials")
		}
	}
}

func TestCodedProductsOnTilesMatchTheHost(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for range 60 {
		k, n, rows := 1+r.IntN(oneOf(r, 40, 700)), 1+r.IntN(oneOf(r, 5, 150)), oneOf(r, 0, 1, 1, 2, 7, 33)
		bits, blockSize := oneOf(r, 2, 4, 8), oneOf(r, 16, 32, 128)
		blocks := (k + blockSize - 1) / blockSize
		x, b := o.Random(r.Uint64(), tensor.Float32, rows, k), onnx.NewBuilder()
		zeros, bias := "", ""
		if given := oneOf(r, nil, anyCodes(1, tensor.Uint8, n, (blocks*bits+7)/8), o.Random(2, tensor.Float32, n, blocks)); given != nil {
			zeros = b.Initializer("zeros", given)
		}
		if r.IntN(2) == 0 {
			bias = b.Initializer("bias", o.Random(3, tensor.Float32, n))
		}
		codes := b.Initializer("codes", anyCodes(4, tensor.Uint8, n, blocks, blockSize*bits/8))
		scales := b.Initializer("scales", o.Random(5, tensor.Float32, n*blocks))
		attributes := onnx.Attributes{"K": k, "N": n, "bits": bits, "block_size": blockSize}
		b.OutputOf(b.Node("com.microsoft.MatMulNBits", attributes, b.InputOf("x", ir.InfoOf(x)), codes, scales, zeros, "", bias), nil)

		tiles := oneOf(r, 1, 3, 7, 64, 1472)
		tileBytes := max(512<<10/tiles, 32<<10)
		want, got, _ := profileOnTiles(t, b, x, inlay.WithTiles(tiles), inlay.WithTileBytes(tileBytes), inlay.WithMemoryProportion(oneOf(r, 0, 0.1, 0.6)))
		require.Len(t, got, rows*n)
		// A term is at most 2^bits, and float32 keeps 24 bits of each sum.
		require.InDeltaSlice(t, want, got, float64(k<<bits)*0x1p-22, "%v, %d rows on %d tiles", attributes, rows, tiles)
	}
}
