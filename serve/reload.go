package serve

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/suggest"
	"github.com/inlay/inlay/serve/internal/repository"
)

func (s *Server) loadFirst(ctx context.Context, path string) (err error) {
	if s.repository, err = repository.Open(path); err != nil {
		return err
	}
	found, err := s.repository.Scan()
	if err != nil {
		return err
	}
	if len(found) == 1 && s.options.Name != "" {
		s.renamed = found[0].Name
	} else if len(found) > 1 && s.options.Name != "" {
		s.options.Logger.Warn("the name is not used, since there are several models", "name", s.options.Name)
	}
	// A model may serve in spite of a failure, by an older version.
	failed := s.Reload(ctx)
	if err := ctx.Err(); err != nil {
		return err
	}
	for _, name := range s.names() {
		if m := s.models[name]; len(m.versions) == 0 && !errors.Is(m.failures[0].err, repository.ErrForeign) {
			return errors.WithMessagef(m.failures[0].err, "model %q", name)
		}
	}
	if len(s.serving()) == 0 {
		return cmp.Or(failed, errors.Errorf("%s has no models: give an .onnx file, a model's folder, a folder of those, or a Triton repository", path))
	}
	for name := range s.options.Batching {
		if name != "" && s.models[name] == nil {
			return errors.Errorf("there is no model %q to batch%s", name, suggest.Among(name, s.names()))
		}
	}
	return nil
}

func (s *Server) poll() {
	ticker := time.NewTicker(s.options.Poll)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			_ = s.Reload(s.life) // It logs each failure once.
		case <-s.life.Done():
			return
		}
	}
}

// Reload brings the models up to date with their files. A new version is loaded and warmed beside the old, which
// then finishes its requests. One that fails leaves the old serving, and is reported until its files change or go.
func (s *Server) Reload(ctx context.Context) error {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	if s.life.Err() != nil {
		return errClosed
	}
	found, err := s.repository.Scan()
	if err != nil {
		// The path may be in the middle of being replaced.
		s.options.Logger.Debug("the models cannot be listed", "error", err.Error())
		return err
	}
	gone := s.names()
	for _, files := range s.rename(found) {
		gone = slices.DeleteFunc(gone, func(name string) bool { return name == files.Name })
		next := s.update(ctx, files, cmp.Or(s.models[files.Name], new(model)))
		s.swap(files.Name, next)
		if len(next.failures) > 0 {
			err = cmp.Or(err, errors.WithMessagef(next.failures[0].err, "model %q", files.Name))
		}
	}
	for _, name := range gone {
		s.swap(name, nil)
	}
	return cmp.Or(ctx.Err(), err)
}

// rename gives a model Options.Name, which hides any other that has since appeared under that name.
func (s *Server) rename(found []repository.Model) []repository.Model {
	i := slices.IndexFunc(found, func(m repository.Model) bool { return m.Name == s.renamed })
	if i < 0 || s.renamed == s.options.Name {
		return found
	}
	renamed := found[i]
	renamed.Name = s.options.Name
	others := slices.DeleteFunc(found, func(m repository.Model) bool { return m.Name == s.renamed || m.Name == renamed.Name })
	return append(others, renamed)
}

// update returns what should take the place of a model.
func (s *Server) update(ctx context.Context, files repository.Model, old *model) *model {
	if files.Err != nil {
		if len(old.failures) == 0 || old.failures[0].err.Error() != files.Err.Error() {
			s.reportFailure(files.Name, 0, files.Err)
		}
		return &model{versions: old.versions, failures: []failure{{err: files.Err}}}
	}
	next := new(model)
	for _, source := range files.Versions {
		if len(next.versions) == files.Wanted {
			break
		}
		stamp, present := source.Stamp(), old.numbered(source.Number)
		if known := slices.IndexFunc(old.failures, func(f failure) bool { return f.stamp == stamp }); known >= 0 {
			next.failures = append(next.failures, old.failures[known])
		} else if present == nil || present.stamp != stamp {
			loaded, err := s.load(ctx, files, source, stamp, cmp.Or(present, old.newest()))
			if err != nil && ctx.Err() != nil {
				// The files are not at fault. Without a stamp they will be tried again.
				next.failures = append(next.failures, failure{number: source.Number, err: err})
			} else if err != nil {
				s.reportFailure(files.Name, source.Number, err)
				next.failures = append(next.failures, failure{source.Number, stamp, err})
			}
			present = cmp.Or(loaded, present)
		}
		if present != nil {
			next.versions = append(next.versions, present)
		}
	}
	if len(next.versions) == 0 {
		next.versions = old.versions
	}
	return next
}

func (s *Server) reportFailure(name string, number int64, err error) {
	s.metrics.loads.WithLabelValues(name, "failed").Inc()
	s.options.Logger.Error("a model did not load", "model", name, "version", number, "error", err.Error())
}

// swap serves next, or nothing if it is nil, and retires the versions that it lacks.
func (s *Server) swap(name string, next *model) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, v := range cmp.Or(s.models[name], new(model)).versions {
		if next == nil || !slices.Contains(next.versions, v) {
			s.background.Go(func() { s.retire(v) })
		}
	}
	if next == nil {
		delete(s.models, name)
	} else {
		s.models[name] = next
	}
}

// retire closes a version once its requests have ended, or the server has.
func (s *Server) retire(v *version) {
	unused := make(chan struct{})
	go func() {
		v.users.Wait()
		close(unused)
	}()
	select {
	case <-unused:
	case <-s.life.Done():
	}
	v.close()
	v.log.Info("a version was unloaded")
}
