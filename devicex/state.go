package devicex

import (
	"context"
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/lengths"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/lowering"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/engine"
)

// State holds the value of each tie between runs. It is not safe for concurrent use.
// Its methods take a tie by its position in [Options.Ties], and panic for one that is not there.
type State struct {
	owner   *Devicex
	memory  engine.State
	streams []stream
	// reserved is how many entries the caches are expected to reach.
	reserved int
}

// A stream is the value of one tie. It is off the device until a run needs it, and if it is nowhere it is zeros.
type stream struct {
	dtype           tensor.DType
	shape, capacity []int
	offDevice       *tensor.Tensor
	storage         *tile.Tensor
}

func bytesOf(dtype tensor.DType, shape []int) int {
	n := float64(dtype.Size())
	for _, size := range shape {
		n *= float64(size)
	}
	return int(min(n, math.MaxInt/2))
}

// NewState returns a state whose values are not yet set.
func (d *Devicex) NewState() *State {
	return &State{owner: d, streams: make([]stream, len(d.options.Ties))}
}

// suits reports whether a state can serve a Devicex, which need not be its owner. The owner moves its values.
func (s *State) suits(d *Devicex) bool {
	return s.owner == d || s.owner != nil && s.owner.options.Target == d.options.Target && slices.Equal(s.owner.options.Ties, d.options.Ties)
}

// Set replaces the value of a tie. The state keeps the tensor, which cannot be nil, and does not change it.
func (s *State) Set(tie int, value *tensor.Tensor) {
	s.evict(tie, value)
	s.streams[tie] = stream{dtype: value.DType(), shape: value.Shape(), capacity: value.Shape(), offDevice: value}
}

func (s *State) evict(tie int, value *tensor.Tensor) {
	v := &s.streams[tie]
	if v.storage != nil {
		s.memory.Drop(v.storage)
	}
	v.offDevice, v.storage = value, nil
}

// SetZeros is Set for zeros, which take no memory until a run needs them.
func (s *State) SetZeros(tie int, dtype tensor.DType, shape []int) {
	s.evict(tie, nil)
	s.streams[tie] = stream{dtype: dtype, shape: shape, capacity: shape}
}

// Unset forgets the value of a tie, and gives back its memory.
func (s *State) Unset(tie int) {
	s.evict(tie, nil)
	s.streams[tie] = stream{}
}

// Truncate shortens the value of a tie along an axis. It panics if that is shorter already.
func (s *State) Truncate(tie, axis, length int) {
	v := &s.streams[tie]
	if length < 0 || length > v.shape[axis] {
		panic(errors.Errorf("devicex: shape %v has no %d entries along axis %d", v.shape, length, axis))
	}
	shape := slices.Clone(v.shape)
	shape[axis] = length
	if v.offDevice != nil {
		kept, _ := tensor.Zeros(v.dtype, shape...) // it is no larger than a tensor that exists
		rows := intmath.Product(shape[:axis])
		entry := intmath.Product(shape[axis+1:]) * v.dtype.Size()
		for row := range rows {
			copy(kept.Bytes()[row*length*entry:][:length*entry], v.offDevice.Bytes()[row*v.shape[axis]*entry:])
		}
		v.offDevice = kept
	}
	v.shape = shape
}

// Reserve has the next run on the host make room in every cache for so many entries, as far as the limit on memory allows.
func (s *State) Reserve(length int) { s.reserved = length }

// Shape returns the shape of the value of a tie, if that is set.
func (s *State) Shape(tie int) ([]int, bool) {
	return s.streams[tie].shape, s.streams[tie].dtype != tensor.Undefined
}

// Get returns a copy of the value of a tie.
func (s *State) Get(ctx context.Context, tie int) (*tensor.Tensor, error) {
	v := &s.streams[tie]
	switch {
	case v.dtype == tensor.Undefined:
		return nil, errors.New("it has no value yet")
	case v.offDevice != nil:
		return v.offDevice.Clone(), nil
	case v.storage == nil:
		if err := s.owner.checkMemory(bytesOf(v.dtype, v.shape)); err != nil {
			return nil, err
		}
		return tensor.Zeros(v.dtype, v.shape...)
	}
	g := tile.NewGraph(s.owner.options.Target)
	g.Store(lengths.Corner(v.storage, v.shape))
	out, err := s.transfer(ctx, g)
	if err != nil {
		return nil, err
	}
	return out[0], nil
}

func (s *State) transfer(ctx context.Context, g *tile.Graph, inputs ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	executable, err := engine.Compile(ctx, g)
	if err != nil {
		return nil, err
	}
	// Under a profile it goes ahead on tiles that are too small. That is for the model's own program to report.
	r := s.owner.device.Begin(ctx, engine.RunOptions{State: &s.memory, Profile: &engine.Profile{}})
	outputs, err := r.Execute(executable, inputs)
	r.End(err == nil)
	return outputs, err
}

// moveTo puts the value of a tie in the storage that a program expects it in.
func (s *State) moveTo(ctx context.Context, tie int, storage *tile.Tensor) error {
	v := &s.streams[tie]
	if v.storage == storage {
		return nil
	}
	if err := s.owner.checkMemory(bytesOf(v.dtype, storage.Shape())); err != nil {
		return err
	}
	g := tile.NewGraph(s.owner.options.Target)
	var err error
	if v.storage != nil {
		g.OnChip(storage.Chip(), func() { copyUnjournaled(g, lengths.Corner(storage, v.shape), lengths.Corner(v.storage, v.shape)) })
		_, err = s.transfer(ctx, g)
	} else if v.offDevice != nil {
		g.Load(lengths.Corner(storage, v.shape))
		_, err = s.transfer(ctx, g, v.offDevice)
	}
	if err != nil {
		s.memory.Drop(storage)
		return err
	}
	s.evict(tie, nil)
	v.storage = storage
	return nil
}

// copyUnjournaled is for a destination that is dropped if the copy fails. Saving it first would take longer than the copy.
func copyUnjournaled(g *tile.Graph, dst, src *tile.Tensor) {
	g.Pointwise(tile.Work{Name: "move state", CyclesPerItem: 1, Run: func(o []tile.Operand) error {
		kernel.CopyStrided(o[0].Data, o[1].Data, o[0].DType.Size(), o[0].Shape, o[0].Strides, o[1].Strides)
		return nil
	}}, tile.Out(dst).Journaled(), tile.In(src))
}

// try runs with the capacities of the wanted streams.
func (s *State) try(r *run, wanted []stream) ([]tensor.Value, error) {
	r.reserved = s.reserved
	first, err := r.begin(wanted)
	if err != nil {
		return nil, err
	}
	for tie, state := range first.States {
		if err := s.moveTo(r.ctx, tie, state.Storage); err != nil {
			return nil, err
		}
	}
	outputs, last, err := r.whole(first, &s.memory)
	if err == nil && r.profile == nil {
		s.advance(last, r.x)
	}
	return outputs, err
}

// advance takes the shapes that a run has left.
func (s *State) advance(last *specialisation, x int) {
	ranks := 0
	for tie, state := range last.States {
		s.streams[tie].shape, s.streams[tie].capacity = state.Shape, state.Capacity
		ranks += len(state.Shape)
	}
	if last.padded == nil {
		return
	}
	// The true shapes share one allocation.
	room := make([]int, ranks)
	for tie, lines := range last.padded.States {
		s.streams[tie].shape = lengths.ShapeAt(room[:0:len(lines)], lines, x)
		room = room[len(lines):]
	}
}

// withRoom at least doubles the axes that a value has outgrown, so that each
// element is moved a constant number of times on average.
func withRoom(streams []stream, full *lowering.CapacityError) []stream {
	streams = slices.Clone(streams)
	for tie, shape := range full.Shapes {
		v := &streams[tie]
		v.capacity = slices.Clone(v.capacity)
		for axis, size := range shape {
			if size > v.capacity[axis] {
				v.capacity[axis] = roomFor(size)
			}
		}
	}
	return streams
}

// roomFor gives powers of two, so that streams share their programs.
func roomFor(size int) int {
	room := 1
	for room < size {
		room *= 2
	}
	return room
}

// describeStreams sets the infos of the tied inputs, and returns what lowering needs to know of the ties.
func (d *Devicex) describeStreams(streams []stream, infos []*ir.Info) []lowering.State {
	d.storagesMutex.Lock()
	defer d.storagesMutex.Unlock()
	states := make([]lowering.State, len(streams))
	for i, v := range streams {
		tie := d.options.Ties[i]
		infos[tie.Input] = ir.TensorInfo(v.dtype, ir.Dims(v.shape...))
		states[i] = lowering.State{Input: tie.Input, Output: tie.Output, DType: v.dtype, Capacity: v.capacity, Storage: d.storages[storageKey(i, v.dtype, v.capacity)]}
	}
	return states
}

func storageKey(tie int, dtype tensor.DType, capacity []int) string {
	return string(appendInts(appendInts([]byte{byte(dtype)}, []int{tie}), capacity))
}

// storagesPerTie bounds the layouts that are remembered. Forgetting one costs its streams a move.
const storagesPerTie = 64

// rememberStorage lets programs for other shapes use the same variables.
func (d *Devicex) rememberStorage(states []lowering.State) {
	d.storagesMutex.Lock()
	defer d.storagesMutex.Unlock()
	if len(states) > 0 && len(d.storages) > storagesPerTie*len(states) {
		clear(d.storages)
	}
	for tie, s := range states {
		d.storages[storageKey(tie, s.Storage.DType(), s.Capacity)] = s.Storage
	}
}
