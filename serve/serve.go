// Package serve serves models to standard clients: by the Open Inference Protocol of KServe and
// Triton, over REST and gRPC, and by OpenAI's routes for chat and embeddings.
//
// [Open] loads the models at a path. [Server.Serve] then answers on some listeners until it is told to
// drain. To use servers of your own instead, a Server is an [http.Handler], and has [Server.GRPC].
package serve

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/inlay/inlay/serve/internal/queue"
	"github.com/inlay/inlay/serve/internal/repository"
)

// Server holds models, and answers requests for them. It is safe for concurrent use.
type Server struct {
	options Options
	routes  http.Handler
	metrics *metrics

	// runs has a turn for each run under way, and streams for each chat that holds a cache.
	runs, streams *queue.Turns
	// inflating has one for each compressed gRPC message that is being read, which cannot be counted until it is whole.
	inflating *queue.Turns
	// held is the bytes of the requests that are being read or are waiting, and of the answers being written.
	held     atomic.Int64
	draining atomic.Bool

	repository *repository.Repository
	// renamed is the name in the repository of the model that is served as Options.Name.
	renamed string
	// reloading is held to change the models, and mutex to swap or read them.
	reloading sync.Mutex
	mutex     sync.RWMutex
	models    map[string]*model

	// life ends at Close, which waits for the background's polling and closing of old versions.
	life       context.Context
	endLife    context.CancelFunc
	background sync.WaitGroup
}

// Open loads and warms the models at a path: an ONNX file, a model's folder, a folder of those, or a
// Triton repository. It fails if there is none, or if one has no version that loads. The context bounds only that.
func Open(ctx context.Context, path string, options Options) (*Server, error) {
	if err := options.resolve(); err != nil {
		return nil, err
	}
	s := &Server{options: options, models: map[string]*model{}}
	s.runs, s.streams, s.inflating = queue.NewTurns(options.Runs), queue.NewTurns(options.Streams), queue.NewTurns(heldBodies)
	s.life, s.endLife = context.WithCancel(context.Background())
	s.metrics = newMetrics(s)
	s.routes = s.newRoutes()
	if err := s.loadFirst(ctx, path); err != nil {
		s.Close()
		return nil, err
	}
	if options.Poll > 0 {
		s.background.Go(s.poll)
	}
	return s, nil
}

// Close frees the models. Requests that are still under way are answered as unavailable.
func (s *Server) Close() {
	s.draining.Store(true)
	s.endLife()
	s.reloading.Lock()
	for _, name := range s.names() {
		s.swap(name, nil)
	}
	s.reloading.Unlock()
	s.background.Wait()
}
