package serve

import (
	"maps"
	"slices"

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
