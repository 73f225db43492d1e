package generate

import (
	"cmp"
	"slices"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/exported"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

// promptChunk is the most tokens of one run. It bounds the activations and the scores of attention.
const promptChunk = 256

// A decoder is the Sessions that give the logits of the next token. Those that a layout does not need are nil.
type decoder struct {
	// step feeds up to chunk tokens to the caches, which are its state.
	step  *inlay.Session
	chunk int
	empty map[string]*tensor.Tensor
	// whole takes all the tokens so far, and no cache. If there is a step, it also returns the caches for that.
	whole *inlay.Session
	// cross makes the cross caches of step from the encoder's output.
	cross *inlay.Session
	// hasSource says that the decoder attends to the output of an encoder.
	hasSource bool
}

func openDecoder(f files, c *config, options []inlay.Option) (_ *decoder, err error) {
	l, err := readLayout(f.decoder)
	if err != nil {
		return nil, err
	}
	d := &decoder{chunk: promptChunk, hasSource: l.has(encoderStates) || len(l.crossCaches) > 0}
	if len(l.caches) == 0 {
		d.whole, err = l.open(options, inlay.WithOutputs(logitsOutput), inlay.WithLastPosition(logitsOutput))
		return d, err
	}
	if d.empty, err = l.emptyCaches(l.caches, c.headSize); err != nil {
		return nil, err
	}
	// The cached half of a pair or of a merged file may have been traced with one token, and so have no causal mask.
	hasTwoHalves := f.isHalfOfPair() || l.has(exported.UseCacheBranch)
	if hasTwoHalves || l.takesOneToken() {
		d.chunk = 1
	}
	switch {
	case len(l.crossCaches) > 0:
		// With no other output, only the projections of keys and values remain, and the other weights are held once.
		d.cross, err = openUncached(f, l, options, inlay.WithOutputs(presents(l.crossCaches)...))
	case hasTwoHalves:
		d.whole, err = openUncached(f, l, options, inlay.WithOutputs(logitsOutput), inlay.WithOutputs(presents(l.caches)...), inlay.WithLastPosition(logitsOutput))
	}
	if err != nil {
		return nil, err
	}
	if d.step, err = openCached(l, options); err != nil {
		_ = d.close() // The first error is the one to report.
		return nil, err
	}
	return d, nil
}

func openCached(l *layout, options []inlay.Option) (*inlay.Session, error) {
	own := []inlay.Option{inlay.WithOutputs(logitsOutput), inlay.WithOutputs(presents(l.caches)...), inlay.WithLastPosition(logitsOutput)}
	for _, p := range l.caches {
		own = append(own, inlay.WithState(p.Name, exported.PresentOf(p.Name)))
	}
	if l.has(exported.UseCacheBranch) {
		own = append(own, inlay.WithConstant(exported.UseCacheBranch, tensor.Vector(true)))
	}
	return l.open(options, own...)
}

// openUncached opens the half of a decoder that starts from nothing: the other branch of a merged file, or a file of its own.
func openUncached(f files, cached *layout, options []inlay.Option, own ...inlay.Option) (*inlay.Session, error) {
	if !cached.has(exported.UseCacheBranch) {
		path, err := f.beside(uncachedStem)
		if err != nil {
			return nil, err
		}
		l, err := readLayout(path)
		if err != nil {
			return nil, err
		}
		return l.open(options, own...)
	}
	unused, err := cached.emptyCaches(slices.Concat(cached.caches, cached.crossCaches), 0)
	if err != nil {
		return nil, err
	}
	for name, empty := range unused {
		own = append(own, inlay.WithConstant(name, empty))
	}
	return cached.open(options, append(own, inlay.WithConstant(exported.UseCacheBranch, tensor.Vector(false)))...)
}

func (l *layout) open(options []inlay.Option, own ...inlay.Option) (*inlay.Session, error) {
	if l.has(logitsToKeep) {
		own = append(own, inlay.WithConstant(logitsToKeep, tensor.Scalar[int64](1)))
	}
	return inlay.Open(l.path, slices.Concat(options, own)...)
}

func presents(caches []onnx.Port) []string {
	names := make([]string, len(caches))
	for i, p := range caches {
		names[i] = exported.PresentOf(p.Name)
	}
	return names
}

func (d *decoder) close() (err error) {
	for _, s := range []*inlay.Session{d.step, d.whole, d.cross} {
		if s != nil {
			err = cmp.Or(err, s.Close())
		}
	}
	return err
}
