package conv

import (
	"math"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/internal/tilelib/epilogue"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// A chunk is the size of the small product that a vertex gathers in scratch
// memory: pixels by depth times depth by channels, with the taps expanded into
// the depth. This serves every type and window that the kernels do not.
type chunk struct{ rows, depth, columns int }

// within cuts a chunk down to a block.
func (c chunk) within(block *nest, depthwise bool) chunk {
	if depthwise {
		return chunk{1, 1, min(c.columns, block[groupLoop])}
	}
	return chunk{min(c.rows, block.pixels()), max(min(c.depth, block.depth()), 1), min(c.columns, block[outLoop])}
}

// elements counts the two operands, the sums and a spare row.
func (c chunk) elements() int { return c.rows*c.depth + (c.depth+c.rows+1)*c.columns }

type gatherer[T epilogue.Number] struct {
	*blockVertex
	operands    []tile.Operand
	in, weights tile.Operand
	// scale is what the metadata of float8 operands multiplies the sums by.
	scale             float64
	kernel            [fieldDims]int
	a, b, sums, spare []T
}

func runGathered[T epilogue.Number](v *blockVertex, o []tile.Operand) error {
	g := gatherer[T]{blockVertex: v, operands: o, in: o[inOperand], weights: o[weightsOperand], scale: 1}
	g.kernel = [fieldDims]int(g.weights.Shape)
	if isFloat8(g.in.DType) {
		if err := g.readMetadata(&g.in, &o[inMetadataOperand]); err != nil {
			return err
		}
		if err := g.readMetadata(&g.weights, &o[weightsMetadataOperand]); err != nil {
			return err
		}
	}
	c, rest := v.chunk, tile.Elements[T](&o[scratchOperand])
	if len(rest) == 0 {
		w := borrowWorkspace()
		defer w.release()
		rest = raw.As[T](w.bytes)
	}
	g.a, rest = rest[:c.rows*c.depth], rest[c.rows*c.depth:]
	g.b, rest = rest[:c.depth*c.columns], rest[c.depth*c.columns:]
	g.spare, g.sums = rest[:c.columns], rest[c.columns:]
	shape := o[epilogue.OutOperand].Shape
	if v.depthwise {
		g.filterChannels(shape)
		return nil
	}
	pixels := intmath.Product(shape[:groupLoop])
	for group := range shape[groupLoop] {
		for row := 0; row < pixels; row += c.rows {
			for column := 0; column < shape[outLoop]; column += c.columns {
				at := box{groupLoop: group, outLoop: column}
				unravel(at[:groupLoop], shape, row)
				g.multiply(at, shape, min(c.rows, pixels-row), min(c.columns, shape[outLoop]-column))
			}
		}
	}
	return nil
}

func (g *gatherer[T]) readMetadata(o, metadata *tile.Operand) error {
	if metadata.Data == nil {
		return nil
	}
	values := tile.Elements[int8](metadata)
	if o.DType = tensor.DType(values[0]); !isFloat8(o.DType) {
		return errors.Errorf("the metadata of an operand gives the format %d, which is no float8 type", values[0])
	}
	g.scale = math.Ldexp(g.scale, int(values[1]))
	return nil
}

// multiply computes a chunk of the output from an index on.
func (g *gatherer[T]) multiply(at box, shape []int, rows, columns int) {
	sums, inChannels := g.sums[:rows*columns], g.in.Shape[rank-1]
	clear(sums)
	depth := intmath.Product(g.kernel[:]) * inChannels
	for k := 0; k < depth; k += g.chunk.depth {
		n := min(g.chunk.depth, depth-k)
		for done := 0; done < n; {
			var tap [fieldDims]int
			unravel(tap[:], g.kernel[:], (k+done)/inChannels)
			channel := (k + done) % inChannels
			run := min(inChannels-channel, n-done)
			g.gatherInputs(g.a[done:], n, at, shape, rows, &tap, span{channel, channel + run})
			from := box{tap[0], tap[1], tap[2], channel, at[groupLoop], at[outLoop]}
			for i, offset := 0, dot(from[:], g.weights.Strides); i < run; i++ {
				widen(g.b[(done+i)*columns:][:columns], &g.weights, offset+i*g.weights.Strides[fieldDims])
			}
			done += run
		}
		g.addProduct(sums, rows, n, columns)
		g.round(sums)
		g.in.Tick(n * len(sums))
	}
	for row := range rows {
		g.storeRow(&at, sums[row*columns:][:columns])
		advance(at[:groupLoop], shape)
	}
}

// gatherInputs puts some channels under one tap of successive pixels in rows that are stride apart.
func (g *gatherer[T]) gatherInputs(dst []T, stride int, at box, shape []int, rows int, tap *[fieldDims]int, channels span) {
	for row := range rows {
		run := dst[row*stride:][:channels.size()]
		if offset := g.source(&at, tap); offset < 0 {
			clear(run)
		} else {
			widen(run, &g.in, offset+channels.begin)
		}
		advance(at[:groupLoop], shape)
	}
}

// source returns the offset of the group of inputs under a tap of an output, or -1 for zeros.
func (g *gatherer[T]) source(at *box, tap *[fieldDims]int) int {
	offset := at[batchLoop]*g.in.Strides[batchLoop] + at[groupLoop]*g.in.Strides[groupLoop]
	for d := range g.window {
		i := g.window[d].source(at[fieldLoop+d], tap[d])
		if i < 0 {
			return -1
		}
		offset += i * g.in.Strides[fieldLoop+d]
	}
	return offset
}

func (g *gatherer[T]) addProduct(sums []T, rows, depth, columns int) {
	if sumType(g.partials) == tensor.Float32 {
		a, b, c := epilogue.AsFloat32(g.a), epilogue.AsFloat32(g.b), epilogue.AsFloat32(sums)
		kernel.Gemm(&kernel.GemmArgs{
			M: rows, N: columns, K: depth, A: a, LDA: depth, B: b, LDB: columns, PanelStride: kernel.Panel,
			C: c, LDC: columns, Alpha: 1, Epilogue: kernel.Epilogue{Residual: c, ResidualStride: columns},
		})
		return
	}
	for row := range rows {
		line := sums[row*columns:][:columns]
		for k, x := range g.a[row*depth:][:depth] {
			for j, w := range g.b[k*columns:][:len(line)] {
				line[j] += x * w
			}
		}
	}
}

// filterChannels is the depthwise case, in which a chunk's columns are groups.
func (g *gatherer[T]) filterChannels(shape []int) {
	var at box
	for range intmath.Product(shape[:groupLoop]) {
		for at[groupLoop] = 0; at[groupLoop] < shape[groupLoop]; at[groupLoop] += g.chunk.columns {
			n := min(g.chunk.columns, shape[groupLoop]-at[groupLoop])
			sums, inputs, weights := g.sums[:n], g.spare[:n], g.b[:n]
			clear(sums)
			var tap [fieldDims]int
			for range intmath.Product(g.kernel[:]) {
				if offset := g.source(&at, &tap); offset >= 0 {
					widen(inputs, &g.in, offset)
					widen(weights, &g.weights, dot(tap[:], g.weights.Strides)+at[groupLoop])
					for i, x := range inputs {
						sums[i] += x * weights[i]
					}
				}
				g.in.Tick(n)
				advance(tap[:], g.kernel[:])
			}
			g.round(sums)
			g.storeRow(&at, sums)
		}
		advance(at[:groupLoop], shape)
	}
}

// round leaves alone sums that are yet to be scaled, which float16 may have no room for.
func (g *gatherer[T]) round(sums []T) {
	if g.partials == tensor.Float16 && g.scale == 1 {
		roundToFloat16(epilogue.AsFloat32(sums))
	}
}

// storeRow scales some sums, and takes them through the epilogue to the output.
func (g *gatherer[T]) storeRow(at *box, sums []T) {
	if g.scale != 1 {
		for i, x := range sums {
			sums[i] = T(float64(x) * g.scale)
		}
	}
	row := epilogue.Sums[T]{Data: sums, Rows: 1, Columns: len(sums), Stride: len(sums)}
	row.Apply(&g.epilogue, g.operands, at[:], g.spare)
}
