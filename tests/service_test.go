package tests

import (
	"bytes"
	"context"
	"maps"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/inlay/inlay"
	o "github.com/inlay/inlay/internal/tensortest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/opx"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// everyKindOfOutput has outputs that are computed, repeated, an input, a weight, strings and a sequence.
func everyKindOfOutput() *onnx.Builder {
	b := onnx.NewBuilder()
	x := b.Input("x", tensor.Float32, "n")
	y := b.Node("Pad", nil, b.Node("Neg", nil, x), b.Initializer("pads", o.I64(1, 1)))
	output(b, "computed", y)
	output(b, "again", y)
	output(b, "input", x)
	output(b, "weight", b.Initializer("w", o.I64(4, 5)))
	output(b, "text", b.Node("Tile", nil, b.Node("Cast", onnx.Attributes{"to": tensor.String}, x), b.Initializer("twice", o.I64(2))))
	output(b, "items", b.Node("SequenceConstruct", nil, x))
	return b
}

func TestRunIntoWritesTheCallersTensors(t *testing.T) {
	eachTarget(t, func(t *testing.T, target inlay.Option) {
		s, outputs := open(t, everyKindOfOutput(), target), inlay.Values{}
		require.NoError(t, s.RunInto(t.Context(), inlay.Values{"x": o.F32(o.Dims(2), 1, 2)}, outputs))
		given := maps.Clone(outputs)
		for _, v := range given {
			if buffer, ok := v.(*tensor.Tensor); ok {
				copy(buffer.Bytes(), bytes.Repeat([]byte{0xFF}, len(buffer.Bytes())))
			}
		}
		inputs := inlay.Values{"x": o.F32(o.Dims(2), 3, 4)}
		require.NoError(t, s.RunInto(t.Context(), inputs, outputs))
		for name, want := range run(t, s, inputs) {
			requireClose(t, want, outputs[name], name)
			if name != "items" {
				require.Same(t, given[name], outputs[name], name)
			}
		}
	})
}

func TestRunIntoRefusesTensorsThatCannotServe(t *testing.T) {
	s, memory := open(t, everyKindOfOutput()), make([]float32, 8)
	inputs := inlay.Values{"x": tensor.Vector(memory[:2]...)}
	for want, outputs := range map[string]inlay.Values{
		`"computed" is float32[4], but the tensor given for it is float32[3]`: {"computed": tensor.Vector(memory[2:5]...)},
		`"weight" is int64[2], but the tensor given for it is float32[2]`:     {"weight": tensor.Vector(memory[2:4]...)},
		`"computed" shares memory`: {"computed": tensor.Vector(memory[1:5]...)},
		`"again" shares memory`:    {"computed": tensor.Vector(memory[2:6]...), "again": tensor.Vector(memory[4:8]...)},
		`no output "comptued"`:     {"comptued": tensor.Vector(memory[2:6]...)},
		"is nil":                   nil,
	} {
		require.ErrorContains(t, s.RunInto(t.Context(), inputs, outputs), want)
	}
}

func TestRunIntoRefusesAnOutputThatIsTiedToState(t *testing.T) {
	b := onnx.NewBuilder()
	output(b, "next", b.Node("Neg", nil, b.Input("last", tensor.Float32, 2)))
	state, err := open(t, b, inlay.WithState("last", "next")).NewState()
	require.NoError(t, err)
	require.ErrorContains(t, state.RunInto(t.Context(), nil, inlay.Values{"next": tensor.Vector[float32](9, 9)}), "tied to state")
}

func TestRunIntoAllocatesNoOutput(t *testing.T) {
	b, _ := oneOperator()
	s, inputs, outputs := open(t, b), inlay.Values{"x": o.Ramp(tensor.Float32, 1<<20)}, inlay.Values{}
	require.NoError(t, s.RunInto(t.Context(), inputs, outputs))
	require.Less(t, bytesAllocatedBy(func() { require.NoError(t, s.RunInto(t.Context(), inputs, outputs)) }), uint64(1<<16))
}

// A gate is an operator that passes its input on. It calls holdRun as it runs, and holdGrow as it is grown for an input of 3 elements.
type gate struct {
	opx.Base
}

var holdRun, holdGrow func()

func (gate) Type() ir.OpType { return ir.OpType{Domain: "test", Name: "Gate"} }

func (gate) Infer(c *ir.Inference) error {
	c.Set(0, c.In[0].Type())
	return nil
}

func (gate) Grow(c *opx.Context) error {
	if c.In(0).Len() == 3 {
		holdGrow()
	}
	c.Graph.Spread(tile.Work{Name: "gate", Run: func(operands []tile.Operand) error {
		holdRun()
		copy(operands[0].Data, operands[1].Data)
		return nil
	}}, 0, tile.Out(c.NewOut(0)), tile.In(c.In(0)))
	return nil
}

var registerGate = sync.OnceValue(func() error {
	return inlay.Register(inlay.Operator{
		Type: gate{}.Type(), MinInputs: 1, MaxInputs: 1, MaxOutputs: 1,
		Parse:  func(*inlay.Attributes) (ir.Op, error) { return gate{}, nil },
		NewOpx: func(ir.Op) opx.Opx { return gate{} },
	})
})

func gated(t *testing.T, options ...inlay.Option) *inlay.Session {
	require.NoError(t, registerGate())
	holdRun, holdGrow = func() {}, func() {}
	b := onnx.NewBuilder()
	output(b, "y", b.Node("test.Gate", nil, b.Input("x", tensor.Float32, "n")))
	return open(t, b, options...)
}

func TestRunsBeyondTheBoundWait(t *testing.T) {
	s, inputs := gated(t, inlay.WithConcurrentRuns(2)), inlay.Values{"x": o.Ramp(tensor.Float32, 1)}
	entered, release := make(chan struct{}, 3), make(chan struct{})
	holdRun = func() {
		entered <- struct{}{}
		<-release
	}
	var group sync.WaitGroup
	for range 2 {
		group.Go(func() {
			_, err := s.Run(t.Context(), inputs)
			assert.NoError(t, err)
		})
		<-entered
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	// A third that did not wait would be held at the gate until this.
	defer time.AfterFunc(time.Minute, func() { close(release) }).Stop()
	_, err := s.Run(ctx, inputs)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.Empty(t, entered)
	close(release)
	group.Wait()
	run(t, s, inputs)
}

func TestOneShapesCompileDoesNotHoldUpAnother(t *testing.T) {
	s := gated(t, inlay.WithTiles(7))
	entered, release, done := make(chan struct{}), make(chan struct{}), make(chan error)
	holdGrow = func() {
		close(entered)
		<-release
	}
	go func() {
		_, err := s.Run(t.Context(), inlay.Values{"x": o.Ramp(tensor.Float32, 3)})
		done <- err
	}()
	<-entered
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err := s.Run(ctx, inlay.Values{"x": o.Ramp(tensor.Float32, 4)})
	close(release)
	require.NoError(t, err)
	require.NoError(t, <-done)
}

func TestAForgottenSessionIsClosed(t *testing.T) {
	data, err := encoder(1).Bytes()
	require.NoError(t, err)
	before := runtime.NumGoroutine()
	for range 5 {
		s, err := inlay.OpenBytes(data, inlay.WithThreads(2))
		require.NoError(t, err)
		// A request's context often leads to the Session, by way of the server.
		type sessionKey struct{}
		_, err = s.Run(context.WithValue(t.Context(), sessionKey{}, s), encoderInputs(8, 128))
		require.NoError(t, err)
	}
	for patience := time.Now().Add(time.Minute); runtime.NumGoroutine() > before; time.Sleep(time.Millisecond) {
		require.True(t, time.Now().Before(patience), "the Sessions' threads still run")
		runtime.GC()
	}
}
