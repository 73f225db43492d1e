package devicex

import (
	"fmt"
	"unsafe"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// LimitError says that a run needs more memory than it is allowed.
type LimitError struct {
	Need, Limit int
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("the run needs %d bytes of memory, but the limit is %d", e.Need, e.Limit)
}

func (d *Devicex) checkMemory(need int) error {
	if limit := d.options.MemoryLimit; need > limit {
		return &LimitError{need, limit}
	}
	return nil
}

// holdings is the memory of one run of the main graph or of a body.
//
// Values share memory freely, and a sequence takes long to add up. So bytes is only a bound,
// which grows with each new value, and the values are measured when that would pass the limit.
type holdings struct {
	// values is the list that a lowering.Source refers to.
	values []tensor.Value
	// results are those of the last body that the running fallback operator ran. A loop carries them on.
	results []tensor.Value
	strings stringTable
	bytes   int
	// workspace is the most that a segment has needed, its outputs aside.
	workspace int
	// declared is what the running fallback operator has asked for.
	declared int
}

// checkRoom fails if the run may not take more bytes, beyond those that it and the runs around it hold.
func (r *run) checkRoom(bytes int) error {
	if r.held(bytes) <= r.options.MemoryLimit {
		return nil
	}
	r.measure(&meter{run: r, seen: map[*byte]bool{}})
	return r.checkMemory(r.held(bytes))
}

// A journalBudget counts the record from which a run's changes to a State are undone.
type journalBudget struct{ run *run }

func (b journalBudget) Check(bytes int) error { return b.run.checkRoom(bytes) }

func (r *run) held(more int) int {
	for ; r != nil; r = r.parent {
		more = intmath.SaturatingAdd(r.bytes+r.workspace+r.declared, more)
	}
	return more
}

// measure makes the bounds exact, counting shared memory once and that of the caller's inputs not at all.
func (r *run) measure(m *meter) {
	values := r.values
	if r.parent != nil {
		r.parent.measure(m)
	} else {
		m.size(tensor.Sequence(r.inputs))
		values = values[len(r.inputs):]
	}
	r.bytes = m.size(tensor.Sequence(values)) + m.size(tensor.Sequence(r.results))
	r.bytes += m.textBytes(r.strings.texts) + len(r.strings.texts)*bytesPerNumberedString
}

// A meter adds up the memory of values.
type meter struct {
	run *run
	// seen has the blocks that were counted. If it is nil, shared ones count each time.
	seen map[*byte]bool
}

// About what the headers take.
const (
	tensorBytes = 96
	itemBytes   = 16
)

func (m *meter) size(v tensor.Value) int {
	m.run.ticker.Tick(m.run.ctx, itemBytes)
	switch v := v.(type) {
	case *tensor.Tensor:
		if v.DType() == tensor.String {
			texts, _ := tensor.Data[string](v)
			return tensorBytes + m.textBytes(texts)
		}
		return tensorBytes + m.block(unsafe.SliceData(v.Bytes()), len(v.Bytes()))
	case tensor.Sequence:
		total := len(v) * itemBytes
		for _, item := range v {
			total = intmath.SaturatingAdd(total, m.size(item))
		}
		return total
	case tensor.Map:
		return m.size(v.Keys) + m.size(v.Values)
	case tensor.Optional:
		return m.size(v.Value)
	}
	return 0
}

func (m *meter) textBytes(texts []string) int {
	total := m.block((*byte)(unsafe.Pointer(unsafe.SliceData(texts))), len(texts)*itemBytes)
	if total == 0 {
		return 0
	}
	for _, text := range texts {
		m.run.ticker.Tick(m.run.ctx, 1)
		total = intmath.SaturatingAdd(total, m.block(unsafe.StringData(text), len(text)))
	}
	return total
}

// block returns the bytes of a block, unless it was counted or is a weight.
func (m *meter) block(start *byte, bytes int) int {
	// To remember a smaller one would take more than it does.
	const leastShared = 64
	if m.seen == nil || bytes < leastShared {
		return bytes
	}
	if m.seen[start] || m.run.weights[start] {
		return 0
	}
	m.seen[start] = true
	return bytes
}

// findWeights notes where the constants of a graph and of its bodies lie, and returns their bytes.
func findWeights(g *ir.Graph, weights map[*byte]bool) (bytes int) {
	note := func(values []*ir.Value) {
		for _, v := range values {
			if v == nil || !v.IsConstant() {
				continue
			}
			if data := v.Info.Const.Bytes(); !weights[unsafe.SliceData(data)] {
				weights[unsafe.SliceData(data)] = true
				bytes += len(data)
			}
		}
	}
	note(g.Outputs)
	for _, n := range g.Nodes {
		note(n.Inputs)
		if op, nests := n.Op.(ir.Nester); nests {
			for _, body := range op.Bodies() {
				bytes += findWeights(body, weights)
			}
		}
	}
	return bytes
}
