package quantized

import (
	"math"
	"sync/atomic"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/parallel"
	"github.com/inlay/inlay/internal/raw"
	"github.com/inlay/inlay/internal/split"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Weights is the constant 8-bit operand of a product or convolution, packed for the host. It serves any number of graphs.
type Weights struct {
	packing kernel.IntegerPacking
	// Each group has so many columns, in panels of its own, unless the packing puts two groups in one.
	groups, columns int
	// panels has a row of bytes for each panel.
	panels    *tile.Tensor
	schedules []kernel.PanelSchedule

	// planar has a convolution take its input's channels as one more axis of the field.
	planar, joinsTaps bool
}

// A source says where weights lie: element k of column j is codes[depths[k]+j*stride].
type source struct {
	codes  *tensor.Tensor
	depths []int
	stride int
}

// newSource takes a depth that is made of taps, each of which has some channels.
func newSource(g *tile.Graph, codes *tensor.Tensor, taps, channels, channelStride, columnStride int) source {
	g.CheckMemory(min(taps*channels, math.MaxInt/8) * 8)
	depths := make([]int, 0, taps*channels)
	for tap := range taps {
		g.Tick(channels)
		for c := range channels {
			depths = append(depths, tap+c*channelStride)
		}
	}
	return source{codes, depths, columnStride}
}

// PackMatrix packs a matrix that is not empty, or its transpose.
func PackMatrix(g *tile.Graph, matrix *tensor.Tensor, transposed bool) (*Weights, error) {
	depth, columns := matrix.Shape()[0], matrix.Shape()[1]
	depthStride, columnStride := columns, 1
	if transposed {
		depth, columns, depthStride, columnStride = columns, depth, 1, columns
	}
	w := &Weights{groups: 1, columns: columns}
	return w, w.pack(g, newSource(g, matrix, 1, depth, depthStride, columnStride), depth)
}

// PackFilters packs the weights of a convolution, which are not empty, to suit an input like x.
func PackFilters(g *tile.Graph, filters *tensor.Tensor, x *tile.Tensor, window Window) (*Weights, error) {
	// With fewer channels than this, an input that has them first is not worth transposing.
	const fewChannels = 4
	shape, last := filters.Shape(), len(window.Kernel)-1
	channels, taps, groups := shape[1], intmath.Product(shape[2:]), x.Dim(1)/shape[1]
	w := &Weights{groups: groups, columns: shape[0] / groups, joinsTaps: groups == 1 && last >= 0 && window.Dilations[last] == 1}
	w.planar = w.joinsTaps && channels < fewChannels && window.Kernel[last] > 2 && x.IsContiguous()
	if w.planar {
		channels, taps = 1, channels*taps
	}
	run := channels
	if w.joinsTaps {
		run *= window.Kernel[last]
	}
	return w, w.pack(g, newSource(g, filters, taps, channels, taps, channels*taps), run)
}

// span returns the columns that one product of the kernel may take. Only the last has fewer.
func (w *Weights) span() int {
	if w.packing.TwoGroups {
		return 2 * w.columns
	}
	return w.columns
}

func (w *Weights) panelsPerSpan() int { return intmath.CeilDiv(w.span(), w.packing.Width) }

func (w *Weights) panelOf(column int) int {
	return column/w.span()*w.panelsPerSpan() + column%w.span()/w.packing.Width
}

// pack takes the length of the runs that the depth is in.
func (w *Weights) pack(g *tile.Graph, from source, run int) error {
	w.packing = kernel.NewIntegerPacking(len(from.depths)/run, run, from.codes.DType() == tensor.Uint8)
	if w.groups > 1 {
		w.packing = w.packing.ForGroups(w.columns)
	}
	return w.packPanels(g, from)
}

func (w *Weights) packPanels(g *tile.Graph, from source) error {
	panels, size := w.panelOf(w.groups*w.columns-1)+1, w.packing.PanelBytes()
	g.CheckMemory(int(min(float64(panels)*float64(size+w.packing.ScheduleBytes()), math.MaxInt/2)))
	data := raw.Aligned(panels * size)
	w.schedules = make([]kernel.PanelSchedule, panels)
	if !w.fillPanels(g, data, from) {
		twoGroups := w.packing.TwoGroups
		w.packing = w.packing.Widened()
		if twoGroups {
			return w.packPanels(g, from) // they now need more
		}
		w.fillPanels(g, data, from)
	}
	if err := g.Budget().Context().Err(); err != nil {
		return err
	}
	packed, err := tensor.New(data, panels, size)
	if err != nil {
		return err
	}
	w.panels = g.Constant("packed", packed)
	return nil
}

// fillPanels returns false if the packing refuses one.
func (w *Weights) fillPanels(g *tile.Graph, data []byte, from source) bool {
	const bytesWorthAThread = 64 << 10
	var refused atomic.Bool
	size, ctx := w.packing.PanelBytes(), g.Budget().Context()
	threads := min(g.Target().Threads, 1+len(data)/bytesWorthAThread)
	parallel.For(threads, func(thread int) {
		begin, end := split.Even.Bounds(len(w.schedules), threads, thread)
		for i := begin; i < end && ctx.Err() == nil && !refused.Load(); i++ {
			first, within := i/w.panelsPerSpan()*w.span(), i%w.panelsPerSpan()*w.packing.Width
			columns := min(w.packing.Width, w.span()-within, w.groups*w.columns-first)
			src := from.codes.Bytes()[(first+within)*from.stride:]
			schedule, ok := w.packing.Pack(data[i*size:][:size], src, from.depths, columns, from.stride)
			if !ok {
				refused.Store(true)
			}
			w.schedules[i] = schedule
		}
	})
	return !refused.Load()
}
