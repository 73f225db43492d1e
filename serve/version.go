package serve

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/pkg/errors"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/embedding"
	"github.com/inlay/inlay/generate"
	pb "github.com/inlay/inlay/serve/internal/inferencepb"
	"github.com/inlay/inlay/serve/internal/queue"
	"github.com/inlay/inlay/serve/internal/repository"
)

// A version is one model's files, loaded.
type version struct {
	name   string
	number int64
	stamp  repository.Stamp
	loaded time.Time
	log    *slog.Logger

	// A model of language has only that. One for embeddings takes tensors too.
	tensors  *tensorModel
	embedder *embedding.Model
	language *generate.Model

	// batching is what is in force. config.pbtxt may give a model a batch without joining requests, and maxBatch is then that.
	batching   Batching
	maxBatch   int
	requests   *queue.Queue[inlay.Values, inlay.Values]
	texts      *queue.Queue[[]string, []embedding.Embedding]
	statistics statistics

	// users counts the requests that need it open.
	users sync.WaitGroup
}

func (v *version) label() string { return strconv.FormatInt(v.number, 10) }

// load opens and warms a version that is to replace another, which may be nil.
func (s *Server) load(ctx context.Context, files repository.Model, source repository.Version, stamp repository.Stamp, replaced *version) (*version, error) {
	if source.Err == nil && source.Kind == repository.Tensors && replaced != nil && replaced.servesText() {
		return nil, errors.Errorf("%s lacks the tokeniser or settings with which version %d serves %s", source.Path, replaced.number, replaced.serves())
	}
	began := time.Now()
	v := &version{name: files.Name, number: source.Number, stamp: stamp, log: s.options.Logger.With("model", files.Name, "version", source.Number)}
	err := v.open(source, append(slices.Clone(s.options.Session), inlay.WithContext(ctx)))
	if err == nil {
		v.chooseBatching(ctx, s.options.Batching, files.Config)
		err = v.warm(ctx, replaced)
	}
	if err == nil && source.Stamp() != stamp {
		err = errors.Errorf("%s changed while it was being read", source.Path)
	}
	if err = cmp.Or(err, ctx.Err()); err != nil {
		v.close()
		return nil, err
	}
	s.startQueues(v, files.Config)
	v.loaded = time.Now()
	s.metrics.loads.WithLabelValues(v.name, "loaded").Inc()
	v.log.Info("a version was loaded", "serves", v.serves(), "batch", max(v.batching.Rows, 1), "took", v.loaded.Sub(began).Round(time.Millisecond))
	return v, nil
}

func (v *version) open(source repository.Version, options []inlay.Option) (err error) {
	if source.Err != nil {
		return source.Err
	}
	var session *inlay.Session
	switch source.Kind {
	case repository.Language:
		v.language, err = generate.Open(source.Path, options...)
		return err
	case repository.Embedding:
		if v.embedder, err = embedding.Open(source.Path, options...); err != nil {
			return err
		}
		session = v.embedder.Session()
	default:
		if session, err = inlay.Open(source.Path, options...); err != nil {
			return err
		}
	}
	v.tensors = &tensorModel{session: session}
	return v.tensors.findPorts(v.log)
}

// close ignores errors, which come only from mapped files.
func (v *version) close() {
	switch {
	case v.language != nil:
		_ = v.language.Close()
	case v.embedder != nil:
		_ = v.embedder.Close()
	case v.tensors != nil:
		_ = v.tensors.session.Close()
	}
}

func (v *version) servesText() bool { return v.language != nil || v.embedder != nil }

func (v *version) serves() string {
	switch {
	case v.language != nil:
		return "chat"
	case v.embedder != nil:
		return "embeddings and tensors"
	}
	return "tensors"
}

func (s *Server) startQueues(v *version, config *pb.ModelConfig) {
	options := queue.Options{
		Length: cmp.Or(int(config.GetDynamicBatching().GetDefaultQueuePolicy().GetMaxQueueSize()), s.options.Queue),
		Rows:   v.batching.Rows, Delay: v.batching.Delay, Turns: s.runs,
		Ran: func(rows int, took time.Duration) {
			v.statistics.addRun(rows, took)
			s.metrics.batchRows.WithLabelValues(v.name).Observe(float64(rows))
			s.metrics.runSeconds.WithLabelValues(v.name).Add(took.Seconds())
		},
	}
	v.requests = queue.New(options, v.tensors.runBatch)
	v.texts = queue.New(options, v.embedBatch)
}
