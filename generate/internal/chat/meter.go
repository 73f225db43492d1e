package chat

import (
	"context"
	"strings"

	"github.com/ardanlabs/jinja"
	"github.com/dustin/go-humanize"
)

const (
	// A value, or the prompt, may have baseRoom bytes and roomPerByte for each byte of the messages.
	baseRoom    = 2 << 20
	roomPerByte = 4
	// roomsInBudget bounds all that a rendering allocates.
	roomsInBudget = 128
	// printCost allows for the spare capacity and the copies of a growing output.
	printCost = 16
	// slotBytes is what an element of a list counts as. An operation counts as more, so that about a million end a rendering.
	slotBytes      = 48
	operationBytes = 256
	// deepestCalls is for macros, and deepestValue for lists and dictionaries. A namespace can hold itself.
	deepestCalls = 32
	deepestValue = 64
)

// A meter watches one rendering. It checks an operation's operands before the library walks them, and
// the size of any result that can be much larger than they are before that is made.
type meter struct {
	ctx          context.Context
	room, budget float64
	// running has the operations that have begun. Only the call of a macro has others within it.
	running  []function
	operands jinja.Value
}

func newMeter(ctx context.Context, messages []Message) *meter {
	m := &meter{ctx: ctx, room: baseRoom, operands: jinja.NewList(nil)}
	for _, message := range messages {
		m.room += roomPerByte * float64(len(message.Role)+len(message.Content)+3*slotBytes)
	}
	m.budget = roomsInBudget * m.room
	return m
}

// variables returns what the rewritten source refers to.
func (m *meter) variables() map[string]jinja.Value {
	callable := func(body func(args []jinja.Value) jinja.Value) jinja.Value {
		return jinja.NewCallable(reserved, func(args []jinja.Value, _ map[string]jinja.Value) (jinja.Value, error) { return body(args), nil })
	}
	return map[string]jinja.Value{
		"__operands": m.operands, "__begin": callable(m.begin), "__compute": callable(m.compute), "__end": callable(m.end),
		"__fail": callable(func(args []jinja.Value) jinja.Value { panic(args[0].AsString()) }),
	}
}

func (m *meter) begin(args []jinja.Value) jinja.Value {
	if m.ctx.Err() != nil {
		panic(context.Cause(m.ctx))
	}
	f, operands := functions[args[0].AsString()], args[1:]
	m.running = append(m.running, f)
	if len(m.running) > deepestCalls {
		failf("its macros call each other more than %d deep", deepestCalls)
	}
	m.spend(operationBytes)
	var walked extent
	for i, operand := range operands {
		if i > 0 || !f.shallow {
			m.measure(operand, &walked, 0)
		}
	}
	if f.prepare != nil {
		f.prepare(m, operands)
	}
	m.operands.AsList().Items = operands
	return jinja.None()
}

func (m *meter) compute([]jinja.Value) jinja.Value {
	return m.running[len(m.running)-1].compute(m, m.operands.AsList().Items)
}

func (m *meter) end(args []jinja.Value) jinja.Value {
	result, last := args[0], len(m.running)-1
	f := m.running[last]
	m.running = m.running[:last]
	switch {
	case f.borrows:
	case result.IsString():
		m.spend(m.extentOf(result).text)
	default:
		// The strings in a new list are shared with its operands.
		m.spend(m.extentOf(result).slots * slotBytes)
	}
	return result
}

func (m *meter) spend(bytes float64) {
	m.budget -= bytes
	if m.budget < 0 {
		failf("it does too much work, as an endless loop would")
	}
}

func (m *meter) fit(bytes float64) {
	if bytes > m.room {
		failf("it makes a text or a list of more than %s", humanize.IBytes(uint64(m.room)))
	}
}

// An extent counts a value's elements and the bytes of its strings, at every depth. Floats cannot overflow.
type extent struct{ slots, text float64 }

func (m *meter) extentOf(v jinja.Value) (e extent) {
	m.measure(v, &e, 0)
	return e
}

func (m *meter) measure(v jinja.Value, e *extent, depth int) {
	if depth > deepestValue {
		failf("it nests lists or dictionaries more than %d deep", deepestValue)
	}
	e.slots++
	switch {
	case v.IsString():
		e.text += float64(len(v.AsString()))
	case v.IsList():
		for _, item := range v.AsList().Items {
			m.measure(item, e, depth+1)
		}
	case v.IsDict():
		for key, item := range v.AsDict().Data {
			e.text += float64(len(key))
			m.measure(item, e, depth+1)
		}
	case v.IsCallable():
		// Called later, a method would escape the checks that go with its name.
		if name := v.AsCallable().Name; strings.Contains(name, ".") && name != "loop.cycle" {
			failf("using the method %s as a value is not supported", name)
		}
	}
	m.fit(e.text + e.slots*slotBytes)
}
