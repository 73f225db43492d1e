package serve

import (
	"cmp"
	"crypto/tls"
	"log/slog"
	"math"
	"runtime"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/pkg/errors"

	"github.com/inlay/inlay"
)

const (
	defaultQueue         = 256
	defaultRunMemory     = min(4<<30, math.MaxInt)
	defaultBodyBytes     = 64 << 20
	defaultClientTimeout = 30 * time.Second
	defaultDrainTimeout  = 30 * time.Second
	streamsForEachRun    = 4

	// Requests and answers may hold so many of the largest bodies, or of the default's if that is more.
	heldBodies = 4
)

// Options adjusts a Server. A field left zero keeps its default.
type Options struct {
	// Name replaces the name of the model, where the path has only one.
	Name string
	// Session has the options for each model, but for its Limits. Files are always read, not mapped.
	Session []inlay.Option
	// Limits applies to each model. Its Memory, which bounds a run or a chat's cache, is 4 GiB by default.
	Limits inlay.Limits
	// Poll is how often to [Server.Reload]. The default is never.
	Poll time.Duration

	// Batching joins requests for the models that it names, whatever their config.pbtxt says. The name "" stands for those that have no such file.
	Batching map[string]Batching
	// Queue is the most requests that wait for one model. Further ones are refused as unavailable. The default is 256.
	Queue int
	// Runs is the most that are under way, over all models. The default is GOMAXPROCS.
	Runs int
	// Streams is the most chats that are being answered. They share the runs, token by token. The default is four for each run.
	Streams int
	// Memory bounds the bytes of all runs together, and likewise of all chats' caches. It lowers
	// Runs and Streams to the number of times that it holds Limits.Memory. The default is no bound.
	Memory int

	// BodyBytes is the most that a request may have, once it is decompressed. The default is 64 MiB.
	BodyBytes int
	// ClientTimeout is how long a client has to send its request, and to take an answer or a piece of one. The default is 30 s.
	ClientTimeout time.Duration
	// Token is a bearer token that all requests must have, but those for the server's health.
	Token string
	// TLS applies to both listeners of [Server.Serve].
	TLS *tls.Config
	// DrainDelay is how long Serve goes on taking requests once it says that it is not ready, so that a balancer can notice.
	// DrainTimeout is how long it then waits for those under way. The defaults are 0 and 30 s.
	DrainDelay, DrainTimeout time.Duration
	// Logger is told of models and of faults, and at debug level of each request. It is never told what a request holds.
	Logger *slog.Logger
}

// Batching says how a model's requests are joined along the first axis of their tensors.
type Batching struct {
	// Rows is the most in a batch, or for embeddings the most texts. Below 2, requests run alone.
	Rows int
	// Delay is how long a request may wait for others while the server is idle.
	Delay time.Duration
}

// resolve checks the options, and fills in the defaults.
func (o *Options) resolve() error {
	if min(o.Queue, o.Runs, o.Streams, o.Memory, o.BodyBytes, o.Limits.Memory) < 0 || min(o.Poll, o.ClientTimeout, o.DrainDelay, o.DrainTimeout) < 0 {
		return errors.New("no count, size or time among the server's options may be negative")
	}
	if !utf8.ValidString(o.Name) {
		return errors.Errorf("the name %q is not UTF-8", o.Name)
	}
	for name, b := range o.Batching {
		if b.Rows < 0 || b.Delay < 0 {
			return errors.Errorf("the batching of %q cannot have %d rows and a delay of %v", name, b.Rows, b.Delay)
		}
	}
	o.Queue = cmp.Or(o.Queue, defaultQueue)
	o.Runs = cmp.Or(o.Runs, runtime.GOMAXPROCS(0))
	o.Streams = cmp.Or(o.Streams, streamsForEachRun*o.Runs)
	o.Limits.Memory = cmp.Or(o.Limits.Memory, defaultRunMemory)
	if o.Memory > 0 {
		o.Limits.Memory = min(o.Limits.Memory, o.Memory)
		o.Runs = min(o.Runs, o.Memory/o.Limits.Memory)
		o.Streams = min(o.Streams, o.Memory/o.Limits.Memory)
	}
	o.BodyBytes = min(cmp.Or(o.BodyBytes, defaultBodyBytes), math.MaxInt32)
	o.ClientTimeout = cmp.Or(o.ClientTimeout, defaultClientTimeout)
	o.DrainTimeout = cmp.Or(o.DrainTimeout, defaultDrainTimeout)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.Session = append(slices.Clone(o.Session), inlay.WithoutMapping(), inlay.WithLimits(o.Limits))
	return nil
}

func (o *Options) mostHeld() int64 { return heldBodies * int64(max(o.BodyBytes, defaultBodyBytes)) }
