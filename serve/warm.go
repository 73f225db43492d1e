package serve

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/pkg/errors"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/embedding"
	"github.com/inlay/inlay/generate"
	"github.com/inlay/inlay/tensor"
)

// mostRecent bounds the shapes that a new version compiles for beforehand.
const mostRecent = 16

// recentShapes remembers the shapes, and nothing else, of a version's last runs.
type recentShapes struct {
	mutex sync.Mutex
	list  []shapes
}

func (r *recentShapes) add(inputs inlay.Values) {
	latest := shapes{}
	for name, value := range inputs {
		latest[name] = value.(*tensor.Tensor).Shape()
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.list = slices.DeleteFunc(r.list, func(other shapes) bool { return maps.EqualFunc(other, latest, slices.Equal) })
	r.list = append(r.list[max(len(r.list)+1-mostRecent, 0):], latest)
}

func (r *recentShapes) all() []shapes {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Clone(r.list)
}

// A trial runs a version on made-up inputs.
type trial func(*version) error

// warm packs the weights and compiles before any request has to wait for that. Made-up inputs may be
// wrong for a sound model, so a failure counts only if the replaced version passes the same trial.
func (v *version) warm(ctx context.Context, replaced *version) error {
	var first error
	for _, try := range v.trials(ctx, replaced) {
		err := try(v)
		isComparable := replaced != nil && replaced.serves() == v.serves() && !errors.As(err, new(*inlay.InputError))
		if err != nil && isComparable && try(replaced) == nil {
			return errors.WithMessagef(err, "it fails on made-up inputs on which version %d does not", replaced.number)
		}
		first = cmp.Or(first, err)
	}
	if first != nil && ctx.Err() == nil {
		v.log.Warn("it could not be warmed on made-up inputs", "reason", first.Error())
	}
	return nil
}

func (v *version) trials(ctx context.Context, replaced *version) []trial {
	const text = "a few words"
	if v.language != nil {
		return []trial{func(v *version) (err error) {
			for _, err = range v.language.Generate(ctx, generate.Request{Prompt: text, MaxTokens: 2, IgnoreEOS: true}) {
			}
			return err
		}}
	}
	trials := []trial{func(v *version) (err error) {
		for _, size := range trialSizes {
			if err = v.tensors.try(ctx, v.tensors.shapesFor(1, size)); err == nil {
				break
			}
		}
		return err
	}}
	if v.embedder != nil {
		trials = append(trials, func(v *version) error {
			_, err := v.embedder.Embed(ctx, []string{text}, embedding.Options{})
			return err
		})
	}
	if replaced != nil && replaced.tensors != nil {
		for _, recent := range replaced.tensors.recent.all() {
			trials = append(trials, func(v *version) error { return v.tensors.try(ctx, recent) })
		}
	}
	return trials
}

// try also fails for NaN, which is what the weights of a training that diverged give.
func (m *tensorModel) try(ctx context.Context, shapes shapes) error {
	inputs, err := m.madeUp(shapes, 0)
	if err != nil {
		return err
	}
	outputs, err := m.run(ctx, inputs)
	for name, value := range outputs {
		if t := value.(*tensor.Tensor); t.DType().IsFloat() && slices.ContainsFunc(t.Float64s(), math.IsNaN) {
			return errors.Errorf("output %q has NaN", name)
		}
	}
	return err
}
