package inlay

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/onnx"
)

// A variant is a way to compile a model. The zero value is the usual one.
type variant struct {
	// distinctSymbols is for files that use one name for sizes that differ. The rewrites take such sizes to be equal.
	distinctSymbols bool
	// overridden names the defaulted inputs that are given, in the model's order.
	overridden []string
}

func (v variant) isUsual() bool { return !v.distinctSymbols && len(v.overridden) == 0 }

func (v variant) key() string { return fmt.Sprintf("%v%q", v.distinctSymbols, v.overridden) }

// mostVariants bounds the unusual ones that are kept, since each packs its own weights.
const mostVariants = 4

// resources is what a Session must give back.
type resources struct {
	// model is nil for a graph that a program built.
	model *onnx.Model
	usual *devicex.Devicex

	// life is held shared by each run, and alone by close.
	life    sync.RWMutex
	closed  atomic.Bool
	closing chan struct{}

	// compiling is a lock that can be waited for under a context.
	compiling chan struct{}
	mutex     sync.Mutex
	// variants has the least recently used first.
	variants []*compiledVariant
}

type compiledVariant struct {
	*devicex.Devicex
	key   string
	users int
}

func newResources() *resources {
	return &resources{closing: make(chan struct{}), compiling: make(chan struct{}, 1)}
}

// wait takes a place in a channel that serves as a lock.
func (r *resources) wait(ctx context.Context, lock chan struct{}) error {
	select {
	case lock <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-r.closing:
		return ErrClosed
	}
}

// borrow returns a variant, which it compiles on first use. The caller must give it back.
func (s *Session) borrow(ctx context.Context, v variant) (*compiledVariant, error) {
	key := v.key()
	if found := s.find(key); found != nil {
		return found, nil
	}
	if err := s.wait(ctx, s.compiling); err != nil {
		return nil, err
	}
	defer func() { <-s.compiling }()
	if found := s.find(key); found != nil {
		return found, nil
	}
	device, err := s.compile(ctx, v)
	if err != nil {
		return nil, err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.closed.Load() {
		device.Close()
		return nil, ErrClosed
	}
	compiled := &compiledVariant{device, key, 1}
	s.variants = append(s.variants, compiled)
	return compiled, nil
}

func (r *resources) find(key string) *compiledVariant {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	i := slices.IndexFunc(r.variants, func(v *compiledVariant) bool { return v.key == key })
	if i < 0 {
		return nil
	}
	found := r.variants[i]
	found.users++
	r.variants = append(slices.Delete(r.variants, i, i+1), found)
	return found
}

func (r *resources) giveBack(v *compiledVariant) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	v.users--
	idle := slices.IndexFunc(r.variants, func(v *compiledVariant) bool { return v.users == 0 })
	if len(r.variants) > mostVariants && idle >= 0 {
		r.variants[idle].Close()
		r.variants = slices.Delete(r.variants, idle, idle+1)
	}
}

func (r *resources) close() error {
	r.mutex.Lock()
	if !r.closed.Swap(true) {
		close(r.closing)
		r.usual.Close()
		for _, v := range r.variants {
			v.Close()
		}
	}
	r.mutex.Unlock()

	r.life.Lock()
	defer r.life.Unlock()
	if r.usual == nil {
		return nil
	}
	r.usual, r.variants = nil, nil
	if r.model == nil {
		return nil
	}
	return r.model.Close()
}
