package serve

import (
	"maps"
	"slices"
	"sync"
	"time"

	pb "github.com/inlay/inlay/serve/internal/inferencepb"
	"github.com/inlay/inlay/serve/internal/queue"
)

// mostBatchSizes bounds those that are counted apart, since a client may send any.
const mostBatchSizes = 256

// statistics are a version's totals, for Triton's extension of that name.
type statistics struct {
	mutex                     sync.Mutex
	success, fail, queue, run tally
	rows, runs                uint64
	batches                   map[int]tally
	last                      time.Time
}

type tally struct {
	count uint64
	total time.Duration
}

func (t tally) with(d time.Duration) tally { return tally{t.count + 1, t.total + d} }

func (t tally) message() *pb.Statistics_Duration {
	return &pb.Statistics_Duration{Count: t.count, Ns: uint64(t.total)}
}

// untimed stands for a stage that Triton times apart, and that is here part of the run.
func (t tally) untimed() *pb.Statistics_Duration { return &pb.Statistics_Duration{Count: t.count} }

func (s *statistics) addRequest(succeeded bool, took time.Duration, times queue.Times) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.last = time.Now()
	if !succeeded {
		s.fail = s.fail.with(took)
		return
	}
	s.success = s.success.with(took)
	s.queue = s.queue.with(times.Waited)
	s.run = s.run.with(times.Ran)
}

func (s *statistics) addRun(rows int, took time.Duration) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.rows += uint64(rows)
	s.runs++
	if s.batches == nil {
		s.batches = map[int]tally{}
	}
	if before, known := s.batches[rows]; known || len(s.batches) < mostBatchSizes {
		s.batches[rows] = before.with(took)
	}
}

func (v *version) statisticsMessage() *pb.Statistics_Model {
	s := &v.statistics
	s.mutex.Lock()
	defer s.mutex.Unlock()
	message := &pb.Statistics_Model{
		Name: v.name, Version: v.label(), LastInference: uint64(max(s.last.UnixMilli(), 0)), InferenceCount: s.rows, ExecutionCount: s.runs,
		InferenceStats: &pb.Statistics_Requests{
			Success: s.success.message(), Fail: s.fail.message(), Queue: s.queue.message(),
			ComputeInput: s.run.untimed(), ComputeInfer: s.run.message(), ComputeOutput: s.run.untimed(),
			CacheHit: tally{}.message(), CacheMiss: tally{}.message(),
		},
	}
	for _, rows := range slices.Sorted(maps.Keys(s.batches)) {
		t := s.batches[rows]
		message.BatchStats = append(message.BatchStats, &pb.Statistics_Batches{BatchSize: uint64(rows), ComputeInput: t.untimed(), ComputeInfer: t.message(), ComputeOutput: t.untimed()})
	}
	return message
}

// modelStatistics covers all models if none is named, and likewise all versions.
func (c *visit) modelStatistics(r *pb.ModelRequest) (*pb.Statistics, error) {
	versions := c.serving()
	if r.Name != "" {
		if err := c.find(r.Name, r.Version); err != nil {
			return nil, err
		}
		versions = c.model.versions
		if r.Version != "" {
			versions = []*version{c.version}
		}
	}
	all := new(pb.Statistics)
	for _, v := range versions {
		all.ModelStats = append(all.ModelStats, v.statisticsMessage())
	}
	return all, nil
}
