package devicex

import (
	"encoding/binary"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/lowering"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile/engine"
)

// first returns the graph's first segment. A state's input is described by its stream.
func (r *run) first(inputs []tensor.Value, streams []stream) (*specialisation, error) {
	key := binary.AppendVarint(r.key[:0], int64(-r.graphNumber))
	for _, v := range inputs {
		if v != nil {
			key = appendType(key, v)
		}
	}
	for _, s := range streams {
		key = appendInts(appendInts(append(key, byte(s.dtype)), s.shape), s.capacity)
	}
	if s := r.cache.get(key); s != nil {
		return s, nil
	}
	return r.specialise(key, nil, func() (*lowering.Segment, error) {
		infos := describe(inputs)
		states := r.describeStreams(streams, infos)
		return r.preparedForRun().Lower(r.ctx, r.graph, infos, states...)
	})
}

func (r *run) preparedForRun() *lowering.Prepared {
	if r.prepared == nil {
		return r.prepare()
	}
	return r.prepared
}

// next returns the segment that follows one, given what its fallback operator produced.
func (r *run) next(s *specialisation, produced []tensor.Value) (*specialisation, error) {
	key := binary.AppendVarint(r.key[:0], int64(s.id))
	for _, source := range s.Needs {
		key = appendContents(key, r.fetch(source).(*tensor.Tensor))
	}
	for _, v := range produced {
		key = appendType(key, v)
	}
	if next := r.cache.get(key); next != nil {
		return next, nil
	}
	return r.specialise(key, s, func() (*lowering.Segment, error) {
		learnt := describe(produced)
		for _, source := range s.Needs {
			learnt = append(learnt, ir.ConstInfo(r.fetch(source).(*tensor.Tensor).Clone()))
		}
		return s.Next(r.ctx, learnt)
	})
}

func describe(values []tensor.Value) []*ir.Info {
	infos := make([]*ir.Info, len(values))
	for i, v := range values {
		infos[i] = ir.InfoOf(v)
	}
	return infos
}

// specialise compiles and caches the segment that follows previous, or the first if that is nil.
func (r *run) specialise(key []byte, previous *specialisation, lower func() (*lowering.Segment, error)) (*specialisation, error) {
	return r.cache.fill(r.ctx, string(key), r.graphNumber, func() (*specialisation, error) { return r.compile(previous, lower) })
}

func (r *run) compile(previous *specialisation, lower func() (*lowering.Segment, error)) (*specialisation, error) {
	s, compile := &specialisation{}, engine.Compile
	if previous != nil {
		s.depth, compile = previous.depth+1, previous.executable.Continue
	}
	var err error
	if s.Segment, err = lower(); err != nil {
		return nil, err
	}
	if s.executable, err = compile(r.ctx, s.Graph); err != nil {
		return nil, blameNode(err)
	}
	for _, t := range s.Graph.Outputs() {
		s.storedBytes = intmath.SaturatingAdd(s.storedBytes, t.Len()*t.DType().Size())
	}
	s.Graph, s.handsOver = nil, firstUses(s.Results)
	r.rememberStorage(s.States)
	return s, nil
}
