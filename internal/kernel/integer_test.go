package kernel

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/raw"
)

func byteValue(b byte, signed bool) int32 {
	if signed {
		return int32(int8(b))
	}
	return int32(b)
}

// anyBytes favours the extremes.
func anyBytes(r *rand.Rand, n int) []byte {
	return drawn(n, func() byte { return []byte{0, 127, 128, 255, byte(r.Uint32())}[r.IntN(5)] })
}

// normalWeights returns signed bytes with some deviation, to a bound.
func normalWeights(r *rand.Rand, n int, deviation, bound float64) []byte {
	return drawn(n, func() byte { return byte(int8(min(max(r.NormFloat64()*deviation, -bound), bound, 127))) })
}

// packedProduct packs a row-major matrix.
func packedProduct(packing IntegerPacking, b []byte, n int) *IntegerGemmArgs {
	p := &IntegerGemmArgs{N: n, IntegerPacking: packing, B: raw.Aligned(intmath.CeilDiv(n, packing.Width) * packing.PanelBytes())}
	depths := make([]int, len(b)/n)
	for k := range depths {
		depths[k] = k * n
	}
	for j := 0; j < n; j += p.Width {
		schedule, ok := p.Pack(p.panel(j / p.Width)[:p.PanelBytes()], b[j:], depths, min(p.Width, n-j), 1)
		if !ok {
			return packedProduct(packing.Widened(), b, n)
		}
		p.Schedules = append(p.Schedules, schedule)
	}
	return p
}

// someWindows returns windows whose runs have some length, and the codes that they lie in.
func someWindows(r *rand.Rand, runs, run, overread int) Windows {
	w := Windows{Sizes: []int{1 + r.IntN(3), 1 + r.IntN(9)}, Strides: []int{r.IntN(50), 1 + r.IntN(run)}}
	if r.IntN(8) == 0 {
		w.Sizes[0] = 20
	}
	for i := range runs {
		w.Runs = append(w.Runs, i*(run+3))
	}
	w.First = r.IntN(w.Sizes[1])
	w.Count = w.Sizes[0]*w.Sizes[1] - w.First
	w.Data = anyBytes(r, (w.Sizes[0]-1)*w.Strides[0]+(w.Sizes[1]-1)*w.Strides[1]+w.Runs[runs-1]+run+overread)
	return w
}

func (w *Windows) codeAt(window, run, i int) byte {
	window += w.First
	return w.Data[window/w.Sizes[1]*w.Strides[0]+window%w.Sizes[1]*w.Strides[1]+w.Runs[run]+i]
}

func (w Windows) inForm(t *testing.T, form ByteForm, signed bool) Windows {
	scaled := func(list []int) (bytes []int) {
		for _, n := range list {
			bytes = append(bytes, n*form.Size())
		}
		return bytes
	}
	data := guarded[byte](t, len(w.Data)*form.Size(), true)
	form.Convert(data, w.Data, signed)
	w.Data, w.Strides, w.Runs = data, scaled(w.Strides), scaled(w.Runs)
	return w
}

func wantedCode(x float32, c Coding) byte {
	least := -float64(signFlip(c.Signed))
	return byte(int(min(max(math.RoundToEven(float64(x))+float64(byteValue(c.Zero, c.Signed)), least), least+255)))
}

// checkResults has a kernel give some sums as each kind of result.
func checkResults(t *testing.T, r *rand.Rand, result *IntegerResult, run func(), sums []int32, n int) {
	offset := drawn([]int{0, 1, n}[r.IntN(3)], func() int32 { return r.Int32N(1000) })
	largest := float32(1)
	for at := range sums {
		sums[at] += entry(offset, at%n)
		largest = max(largest, float32(sums[at]), -float32(sums[at]))
	}
	*result = IntegerResult{Offset: offset, C: guarded[byte](t, 4*len(sums), true), LDC: n}
	run()
	require.Equal(t, sums, raw.As[int32](result.C))

	floats, want := raw.As[float32](result.C), make([]float32, len(sums))
	copy(floats, drawn(len(sums), r.Float32))
	result.Alpha, result.Scale = 2, drawn([]int{1, n}[r.IntN(2)], func() float32 { return r.Float32() * 200 / largest })
	result.Epilogue = Epilogue{Bias: drawn(n, r.Float32), Residual: floats, ResidualStride: n, Activation: Clip{Min: -70.5, Max: 99.5}}
	for at, sum := range sums {
		want[at] = min(max(float32(float32(sum)*(2*entry(result.Scale, at%n)))+result.Bias[at%n]+floats[at], -70.5), 99.5)
	}
	run()
	require.Equal(t, want, floats)

	// A gap between the rows shows what is written beyond one.
	codes := make([]byte, len(sums)/n*(n+1)-1)
	result.Quantizes, result.Coding, result.Residual = true, Coding{r.IntN(2) == 0, anyBytes(r, 1)[0]}, nil
	result.C, result.LDC = atGuard(t, codes), n+1
	result.Scale[0] *= []float32{1, 1, 1e20}[r.IntN(3)]
	if r.IntN(2) == 0 {
		result.Activation = nil
	}
	for at, sum := range sums {
		x := multiplyAdd(float32(sum), 2*entry(result.Scale, at%n), result.Bias[at%n])
		if result.Activation != nil {
			x = min(max(x, -70.5), 99.5)
		}
		codes[at+at/n] = wantedCode(x, result.Coding)
	}
	run()
	require.Equal(t, codes, result.C)
}

func TestIntegerGemm(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for trial := range 60 {
		n, runs, run, unsigned, signed := 1+r.IntN(100), 1+r.IntN(3), 1+r.IntN(40), r.IntN(2) == 0, r.IntN(2) == 0
		packing := NewIntegerPacking(runs, run, unsigned)
		if trial%3 == 0 {
			n, packing = []int{8, 16, 16}[r.IntN(3)], packing.ForGroups(8)
		}
		b := normalWeights(r, runs*run*n, []float64{8, 15, 25, 35, 1000}[trial%5], 128)
		flipBytesPlain(b, b, signFlip(unsigned))
		p := packedProduct(packing, b, n)
		channel := func(column int) int {
			if p.TwoGroups {
				return column / 8 * run
			}
			return 0
		}
		a := someWindows(r, runs, run, channel(n-1)+p.Overread())
		p.A, p.B, p.Scratch = a.inForm(t, p.LeftForm(), signed), atGuard(t, p.B), guarded[byte](t, p.IntegerGemmScratch(a.Count), true)
		p.ASigned, p.AZero, p.BZero = signed, anyBytes(r, 1)[0], anyBytes(r, []int{0, 1, n}[r.IntN(3)])
		sums := make([]int32, a.Count*n)
		for at := range sums {
			for k := range runs * run {
				left := byteValue(a.codeAt(at/n, k/run, channel(at%n)+k%run), signed) - byteValue(p.AZero, signed)
				sums[at] += left * (byteValue(b[k*n+at%n], !unsigned) - byteValue(entry(p.BZero, at%n), !unsigned))
			}
		}
		checkResults(t, r, &p.IntegerResult, func() { IntegerGemm(p) }, sums, n)
	}
}

func matrixWindows(data []byte, rows, stride int) Windows {
	return Windows{Data: data, Sizes: []int{rows}, Strides: []int{stride}, Runs: []int{0}, Count: rows}
}

// Each column meets the two rows that take its sums of 16 bits furthest.
func TestIntegerGemmAtTheBoundsOfChunks(t *testing.T) {
	const k, n = 96, 12
	r := rand.New(rand.NewPCG(7, 8))
	edges := [][]int8{{64, 64, 0, 0, 64, 63}, {-64, -64, 0, 0, -64, -64}, {-128, 0, 0, 0, 0, 127}, {65, 64}, {-128, -1}, {127, -128, 1, 1, 1}}
	for _, deviation := range []float64{0, 14, 22, 30, 36} {
		b, a := normalWeights(r, k*n, deviation, 128), make([]byte, 2*n*k)
		for j, edge := range edges {
			for d, weight := range edge {
				b[d*n+j] = byte(weight)
			}
		}
		for at := range a {
			if row := at / k; (int8(b[at%k*n+row/2]) > 0) == (row%2 == 0) {
				a[at] = 255
			}
		}
		p := packedProduct(NewIntegerPacking(1, k, false), b, n)
		require.Equal(t, fastestIntegerMethod(), p.method)
		p.A, p.Scratch = matrixWindows(a, 2*n, k).inForm(t, p.LeftForm(), false), raw.Aligned(p.IntegerGemmScratch(2*n))
		sums := make([]int32, 2*n*n)
		for at := range sums {
			for d := range k {
				sums[at] += int32(a[at/n*k+d]) * int32(int8(b[d*n+at%n]))
			}
		}
		checkResults(t, r, &p.IntegerResult, func() { IntegerGemm(p) }, sums, n)
	}
}

func TestIntegerDepthwise(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for trial := range 24 {
		channels, taps, coding := 1+r.IntN(140), 1+r.IntN(10), Coding{r.IntN(2) == 0, anyBytes(r, 1)[0]}
		image := someWindows(r, taps, channels, ChannelOverread(channels))
		p := &IntegerDepthwiseArgs{
			Input: image.inForm(t, ByteForm{}, coding.Signed), InputCoding: coding, Channels: channels, Weights: DepthwiseWeights{Taps: taps},
			WeightSums: []int32{int32(taps)}, Scratch: guarded[byte](t, IntegerDepthwiseScratch(image.Count, taps), true),
		}
		weights := drawn(channels*taps, func() int16 { return 1 })
		if trial%4 > 0 {
			p.Weights.Data, p.WeightSums = guarded[int16](t, DepthwiseWeightsLen(channels, taps), true), make([]int32, channels)
			for i := range weights {
				weights[i] = int16(r.IntN(511) - 255)
				p.Weights.Set(i/taps, i%taps, weights[i])
				p.WeightSums[i/taps] += int32(weights[i])
			}
		}
		sums := make([]int32, image.Count*channels)
		for at := range sums {
			for tap, weight := range weights[at%channels*taps:][:taps] {
				sums[at] += (byteValue(image.codeAt(at/channels, tap, at%channels), coding.Signed) - byteValue(coding.Zero, coding.Signed)) * int32(weight)
			}
		}
		checkResults(t, r, &p.IntegerResult, func() { IntegerDepthwise(p) }, sums, channels)
	}
}

func TestIntegerMaxima(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for _, channels := range []int{1, 3, 16, 31, 32, 33, 64, 100} {
		taps, signed := 1+r.IntN(4), channels%2 == 1
		image := someWindows(r, taps, channels, ChannelOverread(channels))
		want := make([]byte, image.Count*channels)
		for at := range want {
			largest := int32(math.MinInt8)
			for tap := range taps {
				largest = max(largest, byteValue(image.codeAt(at/channels, tap, at%channels), signed))
			}
			want[at] = byte(largest)
		}
		got, unsigned := guarded[byte](t, len(want), true), image.inForm(t, ByteForm{}, signed)
		MaxCodes(got, &unsigned, channels, signed, raw.Aligned(MaxCodesScratch), nil)
		require.Equal(t, want, got, "%d channels", channels)
	}
}

func TestIntegerOperatorsAndTables(t *testing.T) {
	r := rand.New(rand.NewPCG(9, 10))
	for _, n := range []int{0, 1, 63, 64, 65, 300, 777} {
		a, b, got, want := atGuard(t, anyBytes(r, n)), atGuard(t, anyBytes(r, n)), guarded[byte](t, n, true), make([]byte, n)
		signed, zeros := n%2 == 0, anyBytes(r, 3)
		result := Coding{signed, zeros[2]}
		NewCodeSum(Coding{signed, zeros[0]}, Coding{signed, zeros[1]}, result, 0.75+1.0/1024, 0.5, Clip{Min: -100, Max: 90}).Apply(got, a, b)
		for i := range want {
			x := float32(byteValue(a[i], signed)-byteValue(zeros[0], signed))*(0.75+1.0/1024) + float32(byteValue(b[i], signed)-byteValue(zeros[1], signed))/2
			want[i] = wantedCode(min(max(x, -100), 90), result)
		}
		require.Equal(t, want, append([]byte{}, got...), "%d sums", n)

		NewCodeProduct(Coding{signed, zeros[0]}, Coding{signed, zeros[1]}, result, 3.0/256, Clip{Min: -100, Max: 90}).Apply(got, a, b)
		for i := range want {
			x := float32((byteValue(a[i], signed)-byteValue(zeros[0], signed))*(byteValue(b[i], signed)-byteValue(zeros[1], signed))) * 3 / 256
			want[i] = wantedCode(min(max(x, -100), 90), result)
		}
		require.Equal(t, want, append([]byte{}, got...), "%d products", n)

		table := (*[256]byte)(drawn(256, func() byte { return byte(r.Uint32()) }))
		for i := range a {
			a[i] = byte(i * 7)
			want[i] = table[a[i]]
		}
		LookUpCodes(got, a, table)
		require.Equal(t, want, append([]byte{}, got...), "%d entries", n)
	}
}

func TestIntegerOperatorsRoundTiesBeforeTheZeroPoint(t *testing.T) {
	const repeats = 40
	odd, ones, got := bytes.Repeat([]byte{1, 3, 5, 7}, repeats), bytes.Repeat([]byte{1}, 4*repeats), make([]byte, 4*repeats)
	for _, result := range []Coding{{false, 10}, {false, 11}, {true, 10}, {true, 11}} {
		plain, zero := Coding{Signed: result.Signed}, result.Zero
		want := bytes.Repeat([]byte{zero, zero + 2, zero + 2, zero + 4}, repeats)
		NewCodeSum(plain, plain, result, 0.5, 0, unbounded).Apply(got, odd, ones)
		require.Equal(t, want, got, "sums for %v", result)
		NewCodeProduct(plain, plain, result, 0.5, unbounded).Apply(got, odd, ones)
		require.Equal(t, want, got, "products for %v", result)
	}
}

func TestIntegerQuantize(t *testing.T) {
	inf := float32(math.Inf(1))
	values := []float32{1.5, 4.5, -1.5, -7.5, 0, 100, -100, 380, 500, -500, 1e10, -1e10, inf, -inf, float32(math.NaN())}
	for _, coding := range []Coding{{false, 0}, {false, 131}, {true, 128}, {true, 3}} {
		const n = 150
		src, want, got := guarded[float32](t, n, true), make([]byte, n), guarded[byte](t, n, true)
		for i := range src {
			src[i] = values[i%len(values)]
			want[i] = wantedCode(src[i]/3, coding)
			if math.IsNaN(float64(src[i])) {
				want[i] = signFlip(coding.Signed)
			}
		}
		coding.Quantize(got, src, 3)
		require.Equal(t, want, got, "%v", coding)
	}
}

func BenchmarkIntegerGemm(b *testing.B) {
	const m, n, k = 128, 1536, 384
	for _, weights := range [][2]float64{{14, 64}, {23, 64}, {40, 64}, {30, 128}, {60, 128}} {
		b.Run(fmt.Sprintf("deviation %v to %v", weights[0], weights[1]), func(b *testing.B) {
			p := packedProduct(NewIntegerPacking(1, k, false), normalWeights(rand.New(rand.NewPCG(1, 2)), k*n, weights[0], weights[1]), n)
			stride := k * p.LeftForm().Size()
			p.A, p.Scratch = matrixWindows(raw.Aligned(m*stride), m, stride), raw.Aligned(p.IntegerGemmScratch(m))
			p.IntegerResult = IntegerResult{Scale: []float32{1}, Alpha: 1, C: raw.Aligned(4 * m * n), LDC: n}
			for b.Loop() {
				IntegerGemm(p)
			}
			b.ReportMetric(2*m*n*k*float64(b.N)/float64(b.Elapsed().Nanoseconds()), "GOP/s")
		})
	}
}

func TestPlainTwinsOfIntegerKernels(t *testing.T) {
	WithoutAssembly(func() {
		TestIntegerGemmAtTheBoundsOfChunks(t)
		TestIntegerDepthwise(t)
		TestIntegerMaxima(t)
		TestIntegerOperatorsAndTables(t)
	})
}
