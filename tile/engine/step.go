package engine

import (
	"time"
)

// A step is a compiled program.
type step interface {
	execute(r *Run) error
	// rehearse visits the leaves with how often each would run. It returns false
	// if that depends on the data, and then visits those of every branch once.
	rehearse(times int, visit func(l *leaf, times int)) bool
}

// A leaf is a step that does work: a compute set, an exchange, a load or a store.
type leaf struct {
	// cost describes one execution.
	cost Step
	// tasks is nil on a simulated target until the executable has been assembled.
	tasks tasks
	// computing has the tiles that run a vertex.
	computing TileSet
	// work is the estimated cycles of this machine that helpers could share. It is 0 if they should not.
	work float64
}

func (c *compiler) newLeaf(cost Step, t tasks, work float64) *leaf {
	return c.addLeaf(leaf{cost: cost, tasks: t, work: sharedWork(t.count(), work)})
}

func sharedWork(tasks int, work float64) float64 {
	if tasks == 1 {
		return 0
	}
	return work
}

func (c *compiler) addLeaf(l leaf) *leaf {
	c.leaves = append(c.leaves, &l)
	return &l
}

// leastSharedWork is the cycles of a run from which it repays waking a helper. They
// take about as long as the spinTime that the helper then burns.
const leastSharedWork = 200_000

// wantsHelp counts a leaf's work. What has been done counts as well as what is
// foreseen, since loops and chains of small programs are long runs too.
func (r *Run) wantsHelp(l *leaf) bool {
	r.root.worked += l.work
	return l.work > 0 && max(r.last.work, r.root.worked) >= leastSharedWork
}

func (l *leaf) execute(r *Run) error {
	profile := r.profile()
	var began time.Time
	if profile != nil {
		began = time.Now()
	}
	// The first replica goes last, so that what all store to one place is its own.
	for replica := r.active.end - 1; replica >= r.active.first; replica-- {
		r.become(replica)
		if l.cost.Kind == HostTransfer {
			r.aimStreams()
		}
		if r.wantsHelp(l) {
			r.device.pool.run(r, l.tasks)
		} else {
			r.runAlone(l.tasks)
		}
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
	isFixed := true
	for _, step := range s {
		isFixed = step.rehearse(times, visit) && isFixed
	}
	return isFixed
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
	if profile := r.profile(); profile != nil && c.broadcast != nil {
		profile.add(c.broadcast, 1, 0)
	}
	return r.workers[0].bytes(c.at, 1)[0] != 0
}

type while struct {
	condition
	test, body sequence
}

func (s *while) rehearse(times int, visit func(*leaf, int)) bool {
	sequence{s.test, s.body}.rehearse(times, visit)
	return false
}

func (s *while) execute(r *Run) error { return r.apart(s.loop) }

func (s *while) loop(r *Run) error {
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

func (s *branch) rehearse(times int, visit func(*leaf, int)) bool {
	sequence{s.then, s.otherwise}.rehearse(times, visit)
	return false
}

func (s *branch) execute(r *Run) error { return r.apart(s.choose) }

func (s *branch) choose(r *Run) error {
	if s.holds(r) {
		return s.then.execute(r)
	}
	return s.otherwise.execute(r)
}
