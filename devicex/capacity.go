package devicex

import (
	"encoding/binary"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/lengths"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/lowering"
	"github.com/inlay/inlay/tensor"
)

// This file runs a decoder's step on a program that is compiled for the capacity of its caches, and takes their length as an operand.

func findDecoder(g *ir.Graph, options Options) *lengths.Decoder {
	// A cache that is passed by hand changes its size off the device, and only the host's transfers can follow that.
	if slices.Contains(options.Passes.Disable, "capacity") || len(options.Ties) == 0 && !options.Target.IsHost() {
		return nil
	}
	ties := map[int]int{}
	for _, tie := range options.Ties {
		ties[tie.Input] = tie.Output
	}
	return lengths.FindDecoder(g, ties)
}

const (
	// A cache starts with room for leastEntries, if that takes no more than leastBytes. A simulated
	// target starts with a quarter of that, since it works through the padding too.
	leastEntries = 256
	leastBytes   = 1 << 20
	// longestPadded keeps a capacity within an int32.
	longestPadded = 1 << 30
	// mostSpans bounds the programs for one capacity. A model needs several where its arithmetic changes with the length.
	mostSpans = 4
	// paddedKey starts no other key.
	paddedKey = "\x00\xff"
)

// A paddedStep is one run at some capacity.
type paddedStep struct {
	lengths.Step
	*run
	// streams have the capacities that the step needs.
	streams  []stream
	capacity int
}

// atCapacity returns the padded program for a run, or nil if the run needs one for its exact shapes.
func (r *run) atCapacity(streams []stream) (*specialisation, error) {
	if r.decoder == nil || r.isExact {
		return nil, nil
	}
	step, grows := r.decoder.Measure(func(input int) []int { return r.shapeOf(input, streams) })
	// A prompt that is given no cache is seldom followed by a step of its own size.
	if !grows || max(step.Length, step.Buffer) > longestPadded || streams == nil && step.Buffer == 0 && step.X == 0 {
		return nil, nil
	}
	p := paddedStep{Step: step, run: r, streams: streams}
	p.makeRoom()
	key := p.appendKey(append(r.key[:0], paddedKey...))
	for span := range byte(mostSpans) {
		s := r.cache.get(append(key, span))
		if s == nil {
			var err error
			if s, err = p.specialise(string(append(key, span))); err != nil {
				return nil, err
			}
		}
		if !s.padded.Includes(p.X) {
			continue
		}
		if s.executable == nil || s.passedLimit.Load() {
			break
		}
		r.padded, r.x = s, p.X
		r.inputs = append(slices.Clip(r.inputs), tensor.Scalar(int32(p.X)))
		return s, nil
	}
	return nil, nil
}

// failedForPadding reports whether a run that has failed might fit the limit on memory without its padding.
// Later runs then do without that program.
func (r *run) failedForPadding(err error) bool {
	if r.padded == nil || !errors.As(err, new(*LimitError)) {
		return false
	}
	r.padded.passedLimit.Store(true)
	return true
}

func (r *run) shapeOf(input int, streams []stream) []int {
	if tie := r.tieOfInput[input]; tie >= 0 {
		return streams[tie].shape
	}
	if t, ok := r.inputs[input].(*tensor.Tensor); ok {
		return t.Shape()
	}
	return nil
}

func (p *paddedStep) axisOf(input int) int { return p.Axis(input, p.shapeOf(input, p.streams)) }

// top is x in the last step of this size that the capacity has room for.
func (p *paddedStep) top() int { return p.capacity - p.Length + p.X }

// makeRoom gives every cache one capacity. It never shrinks, so a cache that is truncated stays where it is.
func (p *paddedStep) makeRoom() {
	if p.capacity = p.Buffer; p.Buffer > 0 {
		return
	}
	least, allEntryBytes := leastEntries, 0
	if !p.options.Target.IsHost() {
		least /= 4
	}
	for input, tie := range p.tieOfInput {
		axis := p.axisOf(input)
		if axis < 0 {
			continue
		}
		entry := max(p.entryBytes(input, axis), 1)
		least, allEntryBytes = min(least, leastBytes/entry), intmath.SaturatingAdd(allEntryBytes, entry)
		if tie >= 0 {
			p.capacity = max(p.capacity, p.streams[tie].capacity[axis])
		}
	}
	// Rounding up may double what is reserved, and the run needs memory besides.
	reserved := min(p.reserved, longestPadded, p.options.MemoryLimit/4/max(allEntryBytes, 1))
	if !p.options.Target.IsHost() {
		reserved = 0 // every step would work through the room, and the tiles may not hold it
	}
	if needed := max(p.Length, reserved); p.capacity < needed {
		p.capacity = roomFor(max(needed, least))
	}
	shared := true
	for tie, v := range p.streams {
		if axis := p.axisOf(p.options.Ties[tie].Input); axis >= 0 && v.capacity[axis] != p.capacity {
			if shared {
				p.streams, shared = slices.Clone(p.streams), false
			}
			p.streams[tie].capacity = slices.Clone(v.capacity)
			p.streams[tie].capacity[axis] = p.capacity
		}
	}
}

// entryBytes is what one position along an axis of an input takes.
func (p *paddedStep) entryBytes(input, axis int) int {
	var dtype tensor.DType
	if tie := p.tieOfInput[input]; tie >= 0 {
		dtype = p.streams[tie].dtype
	} else {
		dtype = p.inputs[input].(*tensor.Tensor).DType()
	}
	shape := p.shapeOf(input, p.streams)
	return intmath.Product(shape[:axis]) * intmath.Product(shape[axis+1:]) * dtype.Size()
}

// appendKey describes the run but for x.
func (p *paddedStep) appendKey(key []byte) []byte {
	key = binary.AppendUvarint(key, uint64(p.top()))
	for i, v := range p.inputs {
		shape, axis := p.shapeOf(i, p.streams), p.axisOf(i)
		if tie := p.tieOfInput[i]; tie >= 0 {
			key = appendInts(append(key, byte(p.streams[tie].dtype)), p.streams[tie].capacity)
		} else if t, ok := v.(*tensor.Tensor); ok {
			key = append(key, byte(ir.KindTensor), byte(t.DType()))
		} else {
			key = appendType(key, v)
		}
		key = binary.AppendUvarint(binary.AppendVarint(key, int64(axis)), uint64(len(shape)))
		for d, size := range shape {
			if d == axis {
				size -= p.X
			}
			key = binary.AppendUvarint(key, uint64(size))
		}
	}
	return key
}

// specialise compiles the program. If there is none, it caches that fact, for the span that it holds for.
func (p paddedStep) specialise(key string) (*specialisation, error) {
	return p.run.specialise(key, func() (*specialisation, error) {
		infos := describe(p.inputs)
		states := p.describeStreams(p.streams, infos)
		for i, info := range infos {
			if axis := p.axisOf(i); axis >= 0 {
				info.Shape[axis] = info.Shape[axis].Add(lengths.X).Sub(ir.Int(p.X))
			}
		}
		var program lengths.Program
		s, err := p.compileFirst(infos, func(prepared *lowering.Prepared) (segment *lowering.Segment, err error) {
			segment, program, err = prepared.LowerPadded(p.ctx, p.graph, infos, p.X, p.top(), states...)
			return segment, err
		})
		if err != nil && p.ctx.Err() != nil {
			return nil, p.ctx.Err()
		}
		if err != nil || s.executable.Fits() != nil {
			s = &specialisation{}
		}
		s.padded = &program
		return s, nil
	})
}

// storedBytes is what a segment stores in this run.
func (r *run) storedBytes(s *specialisation) (bytes int) {
	if s.padded == nil {
		return s.storedBytes
	}
	var shape []int
	for i, lines := range s.padded.Stores {
		shape = lengths.ShapeAt(shape[:0], lines, r.x)
		bytes = intmath.SaturatingAdd(bytes, bytesOf(s.Stores[i].DType, shape))
	}
	return bytes
}

// makeStores makes the tensors for the values that a padded program stores, where into has none. The engine knows only their padded sizes.
func (r *run) makeStores(s *specialisation, into []*tensor.Tensor) (err error) {
	for i := range s.padded.Stores {
		if dtype := s.Stores[i].DType; into[i] == nil && dtype != tensor.String {
			if into[i], err = tensor.Zeros(dtype, r.storedShape(s, i)...); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) storedShape(s *specialisation, store int) []int {
	if s.padded == nil {
		shape, _ := s.Stores[store].Shape.Ints()
		return shape
	}
	lines := s.padded.Stores[store]
	return lengths.ShapeAt(make([]int, 0, len(lines)), lines, r.x)
}
