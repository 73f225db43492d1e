package main

import (
	"context"
	"maps"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/exported"
	"github.com/inlay/inlay/tensor"
)

// An openModel is a Session with what it takes to open another like it.
type openModel struct {
	*inlay.Session
	flags *sessionFlags
	path  string
}

// A workload is a model with its inputs, to be run again and again. The caches of a decoder's step stay on the device, as in generation.
type workload struct {
	*inlay.Session
	values inlay.Values
	// state is nil without caches. filled has the values that it starts with, which are past tokens long.
	state  *inlay.State
	filled map[string]*tensor.Tensor
	past   int
}

// openWorkload opens a model with the given caches as state.
func (f *sessionFlags) openWorkload(cmd *cobra.Command, path string, values inlay.Values, caches []inlay.Port, options ...inlay.Option) (_ *workload, err error) {
	w := &workload{values: maps.Clone(values), filled: map[string]*tensor.Tensor{}}
	for _, p := range caches {
		options = append(options, inlay.WithState(p.Name, exported.PresentOf(p.Name)))
		cache, ok := values[p.Name].(*tensor.Tensor)
		if !ok || len(cache.Shape()) != p.Type.Rank() {
			return nil, &inlay.InputError{Input: p.Name, Err: errors.Errorf("it is %v, but the model wants %v", values[p.Name], p.Type)}
		}
		w.filled[p.Name], w.past = cache, cache.Shape()[p.Type.Rank()-2]
		delete(w.values, p.Name)
	}
	if branch, ok := values[exported.UseCacheBranch].(*tensor.Tensor); ok && caches != nil {
		options = append(options, inlay.WithConstant(exported.UseCacheBranch, branch))
		delete(w.values, exported.UseCacheBranch)
	}
	if w.Session, err = f.open(cmd, path, options...); err != nil || caches == nil {
		return w, err
	}
	if w.state, err = w.NewState(); err == nil {
		err = w.refill(cmd.Context())
	}
	if err != nil {
		w.Close()
	}
	return w, err
}

func (w *workload) refill(ctx context.Context) error {
	for name, value := range w.filled {
		if err := w.state.Set(ctx, name, value); err != nil {
			return err
		}
	}
	return nil
}

// rewind undoes a run.
func (w *workload) rewind(ctx context.Context) error {
	if w.state == nil || w.state.Truncate(ctx, w.past) == nil {
		return nil
	}
	return w.refill(ctx)
}

func (w *workload) run(ctx context.Context) (inlay.Values, error) {
	if w.state != nil {
		return w.state.Run(ctx, w.values)
	}
	return w.Run(ctx, w.values)
}

func (w *workload) profile(ctx context.Context) (*inlay.Profile, error) {
	if w.state != nil {
		return w.state.Profile(ctx, w.values)
	}
	return w.Profile(ctx, w.values)
}

// workload reads and makes up the inputs. For a decoder it opens the model again, and the caller must close that Session too.
func (m openModel) workload(cmd *cobra.Command, inputs *inputFlags, folder string) (*workload, error) {
	values, caches, err := inputs.read(cmd, m, folder, true)
	if err != nil || caches == nil {
		return &workload{Session: m.Session, values: values}, err
	}
	return m.flags.openWorkload(cmd, m.path, values, caches)
}

// soleWorkload is for a command that has one. Closing it closes all that was opened.
func soleWorkload(cmd *cobra.Command, path string, session *sessionFlags, inputs *inputFlags) (*workload, error) {
	model, folder, err := prepare(cmd, path, session, inputs)
	if err != nil {
		return nil, err
	}
	w, err := model.workload(cmd, inputs, folder)
	if err != nil || w.Session != model.Session {
		model.Close()
	}
	return w, err
}
