package inference

import (
	"context"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime/exec"
)

// An origin is what a record's output inherits from it.
type origin struct {
	key       beam.X
	window    beam.Window
	pane      beam.PaneInfo
	timestamp beam.EventTime
}

// An emitter outputs a value for an earlier record. Its first argument is that record's origin,
// declared as the key so that Beam infers the output's type.
//
// Beam's own emitters use the window of the element in hand, and in FinishBundle the global
// window. Either is wrong for a record that has waited for its batch.
type emitter[V any] func(beam.X, V)

// registerEmitter uses the hook of Beam's generated code. The type is private, so no other DoFn is affected.
func registerEmitter[V any]() {
	exec.RegisterEmitter(reflect.TypeFor[emitter[V]](), func(next exec.ElementProcessor) exec.ReusableEmitter {
		return &originEmitter[V]{next: next}
	})
}

type originEmitter[V any] struct {
	next exec.ElementProcessor
	ctx  context.Context
}

func (e *originEmitter[V]) Init(ctx context.Context, _ beam.PaneInfo, _ []beam.Window, _ beam.EventTime) error {
	e.ctx = ctx
	return nil
}

func (e *originEmitter[V]) Value() any { return emitter[V](e.emit) }

func (e *originEmitter[V]) emit(from beam.X, value V) {
	o := from.(origin)
	element := &exec.FullValue{Elm: o.key, Elm2: value, Windows: []beam.Window{o.window}, Pane: o.pane, Timestamp: o.timestamp}
	if err := e.next.ProcessElement(e.ctx, element); err != nil {
		// As in Beam's emitters: the SDK recovers, and fails the bundle.
		panic(err)
	}
}
