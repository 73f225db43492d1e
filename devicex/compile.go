package devicex

import (
	"encoding/binary"
	"slices"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/lowering"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile/engine"
)

// first returns the graph's first segment. A state's input is described by its stream.
func (r *run) first(inputs []tensor.Value, streams []stream) (*specialisation, error) {
	key := binary.AppendVarint(r.key[:0], int64(-r.graphNumber))
	key = binary.AppendUvarint(key, uint64(r.chip))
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
	return r.specialise(string(key), func() (*specialisation, error) {
		infos := describe(inputs)
		if r.split != nil {
			infos = slices.Clone(r.split.Inputs)
		}
		states := r.describeStreams(streams, infos)
		return r.compileFirst(infos, func(p *lowering.Prepared) (*lowering.Segment, error) {
			return p.Lower(r.ctx, r.graph, infos, states...)
		})
	})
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
	return r.specialise(string(key), func() (*specialisation, error) {
		learnt := describe(produced)
		for _, source := range s.Needs {
			learnt = append(learnt, ir.ConstInfo(r.fetch(source).(*tensor.Tensor).Clone()))
		}
		return r.compile(s, func() (*lowering.Segment, error) { return s.Next(r.ctx, learnt) })
	})
}

func describe(values []tensor.Value) []*ir.Info {
	infos := make([]*ir.Info, len(values))
	for i, v := range values {
		infos[i] = ir.InfoOf(v)
	}
	return infos
}

// specialise caches what compile returns.
func (r *run) specialise(key string, compile func() (*specialisation, error)) (*specialisation, error) {
	return r.cache.fill(r.ctx, key, r.graphNumber, func() (*specialisation, error) {
		s, err := compile()
		if err == nil && s.Segment != nil {
			r.rememberStorage(s.States)
		}
		return s, err
	})
}

// compile compiles the segment that follows previous, or the first if that is nil.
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
		s.storedBytes = intmath.SaturatingAdd(s.storedBytes, t.Len()*t.DType().Size()*r.options.pieces())
	}
	s.Graph, s.handsOver = nil, firstUses(s.Results)
	return s, nil
}
