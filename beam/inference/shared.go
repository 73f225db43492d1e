package inference

import (
	"context"
	"io"
	"runtime"
	"strings"
	"sync"

	"google.golang.org/grpc/metadata"
)

type modelKey struct {
	// worker tells apart the jobs that one process runs in loopback mode. The files may change between them.
	worker string
	// settings spells all that the model is opened with.
	settings string
}

type sharedModel struct {
	opening sync.Once
	model   io.Closer
	err     error
	// users is guarded by the mutex of sharedModels.
	users int
}

var sharedModels = struct {
	sync.Mutex
	byKey map[modelKey]*sharedModel
}{byKey: map[modelKey]*sharedModel{}}

// A lease is one DoFn's hold on a model. The last to be released closes it.
type lease struct {
	release func() error
}

// acquire returns the worker's model for some settings, and calls open if there is none.
func acquire[M io.Closer](ctx context.Context, settings string, open func() (M, error)) (model M, _ *lease, _ error) {
	key := modelKey{workerOf(ctx), settings}
	shared := addUser(key)
	shared.opening.Do(func() {
		opened, err := open()
		if err != nil {
			shared.err = err
			return
		}
		shared.model = opened
		modelsOpened.Inc(ctx, 1)
	})
	release := sync.OnceValue(func() error { return removeUser(key) })
	if shared.err != nil {
		_ = release() // There is nothing to close.
		return model, nil, shared.err
	}
	held := &lease{release}
	// The Go SDK's workers drop a DoFn without calling Teardown.
	runtime.AddCleanup(held, func(release func() error) { _ = release() }, release)
	return shared.model.(M), held, nil
}

func addUser(key modelKey) *sharedModel {
	sharedModels.Lock()
	defer sharedModels.Unlock()
	shared := sharedModels.byKey[key]
	if shared == nil {
		shared = new(sharedModel)
		sharedModels.byKey[key] = shared
	}
	shared.users++
	return shared
}

func removeUser(key modelKey) error {
	sharedModels.Lock()
	defer sharedModels.Unlock()
	shared := sharedModels.byKey[key]
	shared.users--
	if shared.users > 0 {
		return nil
	}
	delete(sharedModels.byKey, key)
	if shared.model == nil {
		return nil
	}
	return shared.model.Close()
}

// workerOf returns the id that a worker sends with each call to its runner, or "" outside a worker.
func workerOf(ctx context.Context) string {
	headers, _ := metadata.FromOutgoingContext(ctx)
	return strings.Join(headers.Get("worker_id"), " ")
}
