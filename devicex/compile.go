package devicex

import (
	"context"
	"fmt"

	"github.com/inlay/inlay/lowering"
	"github.com/inlay/inlay/tile/engine"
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

// specialise compiles and caches the segment that follows previous, or the first if that is nil.
func (d *Devicex) specialise(ctx context.Context, key []byte, graph int, previous *specialisation, lower func() (*lowering.Segment, error)) (*specialisation, error) {
	select {
	case d.compiling <- struct{}{}:
		defer func() { <-d.compiling }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if s := d.cache.get(key); s != nil {
		return s, nil
	}
	s, compile := &specialisation{}, engine.Compile
	if previous != nil {
		s.depth, compile = previous.depth+1, previous.executable.Continue
	}
	var err error
	if s.Segment, err = lower(); err != nil {
		return nil, err
	}
	if s.executable, err = compile(ctx, s.Graph); err != nil {
		return nil, blameNode(err)
	}
	s.Graph = nil
	d.rememberStorage(s.States)
	d.cache.put(key, graph, s)
	return s, nil
}
