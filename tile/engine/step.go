package engine

import (
	"time"
)

// A step is a compiled program.
type step interface {
	execute(r *Run) error
	// rehearse visits the leaves with how often each would run. It returns false
	// if that depends on the data.
	rehearse(times int, visit func(l *leaf, times int)) bool
}

// A leaf is a step that does work: a compute set, an exchange, a load or a store.
type leaf struct {
	// cost describes one execution.
	cost  Step
	tasks tasks
	// serial is set where the work is too small to repay waking a helper.
	serial bool
}

func (l *leaf) execute(r *Run) error {
	profile := r.options.Profile
	var began time.Time
	if profile != nil {
		began = time.Now()
	}
	if l.serial {
		for i := range l.tasks.count() {
			r.workers[0].perform(l.tasks, i)
		}
	} else {
		r.device.pool.run(r, l.tasks)
	}
	if profile != nil {
		profile.add(l, 1, time.Since(began))
	}
	failure := r.failure.Load()
	if failure == nil {
		return nil
	}
	if err := r.interrupted(); err != nil {
		return err
	}
	return &StepError{Scope: l.cost.Scope, Step: l.cost.Name, Err: *failure}
}

func (l *leaf) rehearse(times int, visit func(*leaf, int)) bool {
	visit(l, times)
	return true
}

type sequence []step

func (s sequence) execute(r *Run) error {
	for _, step := range s {
		if err := step.execute(r); err != nil {
			return err
		}
	}
	return r.interrupted()
}

func (s sequence) rehearse(times int, visit func(*leaf, int)) bool {
	for _, step := range s {
		if !step.rehearse(times, visit) {
			return false
		}
	}
	return true
}

type repeat struct {
	count int
	body  sequence
}

func (s *repeat) execute(r *Run) error {
	for range s.count {
		if err := s.body.execute(r); err != nil {
			return err
		}
	}
	return nil
}

func (s *repeat) rehearse(times int, visit func(*leaf, int)) bool {
	return s.count <= 0 || s.body.rehearse(times*s.count, visit)
}

// A condition is a bool that every tile must learn before the program can branch.
type condition struct {
	at address
	// broadcast stands for telling them. It is nil on the host.
	broadcast *leaf
}

func (c *condition) holds(r *Run) bool {
	if r.options.Profile != nil && c.broadcast != nil {
		r.options.Profile.add(c.broadcast, 1, 0)
	}
	return r.workers[0].bytes(c.at, 1)[0] != 0
}

func (*condition) rehearse(int, func(*leaf, int)) bool { return false }

type while struct {
	condition
	test, body sequence
}

func (s *while) execute(r *Run) error {
	for {
		if err := s.test.execute(r); err != nil || !s.holds(r) {
			return err
		}
		if err := s.body.execute(r); err != nil {
			return err
		}
	}
}

type branch struct {
	condition
	then, otherwise sequence
}

func (s *branch) execute(r *Run) error {
	if s.holds(r) {
		return s.then.execute(r)
	}
	return s.otherwise.execute(r)
}
