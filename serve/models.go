package serve

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/pkg/errors"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inlay/inlay/internal/suggest"
	"github.com/inlay/inlay/serve/internal/repository"
)

// A model is the versions that are served under one name. It is replaced, never changed.
type model struct {
	// versions is newest first.
	versions []*version
	// failures has the versions that did not load, so that they are not tried again until their files change.
	failures []failure
}

type failure struct {
	// number is 0 if the fault is in the model as a whole.
	number int64
	stamp  repository.Stamp
	err    error
}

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
	} else if s.options.Name != "" {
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
	for _, files := range found {
		if files.Name == s.renamed {
			files.Name = s.options.Name
		}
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
				stamp = repository.Stamp{} // The files are not at fault, and will be tried again.
			}
			if err != nil {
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

func (m *model) numbered(number int64) *version {
	if i := slices.IndexFunc(m.versions, func(v *version) bool { return v.number == number }); i >= 0 {
		return m.versions[i]
	}
	return nil
}

func (m *model) newest() *version {
	if len(m.versions) == 0 {
		return nil
	}
	return m.versions[0]
}

// snapshot returns the models as they are now.
func (s *Server) snapshot() map[string]*model {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	return maps.Clone(s.models)
}

func (s *Server) names() []string { return slices.Sorted(maps.Keys(s.snapshot())) }

// serving lists all versions, by their models' names and then newest first.
func (s *Server) serving() (versions []*version) {
	models := s.snapshot()
	for _, name := range slices.Sorted(maps.Keys(models)) {
		versions = append(versions, models[name].versions...)
	}
	return versions
}

// use finds a version, or the newest for "", and keeps it open until its users.Done. It also returns the version's model.
// A name is only ever a key, so it cannot lead to a file.
func (s *Server) use(name, number string) (*model, *version, error) {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	m := s.models[name]
	switch {
	case s.life.Err() != nil:
		return nil, nil, errClosed
	case m == nil:
		name = name[:min(len(name), longestEcho)]
		return nil, nil, status.Errorf(codes.NotFound, "there is no model %q%s", name, suggest.Among(name, slices.Sorted(maps.Keys(s.models))))
	case len(m.versions) == 0:
		return nil, nil, status.Errorf(codes.Unavailable, "model %q did not load: %v", name, m.failures[0].err)
	}
	for _, v := range m.versions {
		if number == "" || number == v.label() {
			v.users.Add(1)
			return m, v, nil
		}
	}
	return nil, nil, status.Errorf(codes.NotFound, "model %q is not serving version %.40q; its newest is %d", name, number, m.newest().number)
}
