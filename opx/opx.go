// Package opx lowers ops to tile programs. Each op has an Opx, made by a creator
// in the registry, which grows the op's steps and may also choose the layout of
// its inputs.
//
// The built-in operators get their creators from package opx/builtin, which inlay,
// devicex and lowering import. Without any of those, the registry starts empty.
package opx

import (
	"context"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/limit"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Opx lowers one node. Embed [Base] for the methods that do not apply.
//
// On the host one Opx serves every shape that its node meets, one call at a
// time. So it settles whatever takes a search, and makes any constant of its
// own, on first use, and keeps that in its fields; later calls only fill in
// sizes. The layout that it creates for a weight is kept for all shapes too.
type Opx interface {
	// Grow adds the op's steps and sets its outputs. The inputs may come in any
	// layout. It is not called if all the outputs are empty or known. An output
	// may be a view of an input. Unless the op is an [ir.Viewer] of that, this
	// costs a copy where a later node overwrites either.
	Grow(c *Context) error

	// CreatorType says what the Opx can do towards the layout of an input.
	CreatorType(c *Context, input int) CreatorType
	// CreatePriority ranks the creators of a tensor. Higher is first.
	CreatePriority(c *Context, input int) float64
	// MustExistBeforeCreate lists alternative sets of the node's other inputs. All
	// those of one set must have their layout before CreateInput is called.
	MustExistBeforeCreate(c *Context, input int) [][]int
	// CreateInput returns new, mapped variables in the input's shape, and adds no step.
	CreateInput(c *Context, input int) (*tile.Tensor, error)
	// Unwind returns the layout for an input that would give an output the layout
	// passed, which may be of any element type. The region of the input that has no
	// bearing on it is a [tile.Placeholder]. It returns false if there is no such layout.
	Unwind(c *Context, output int, layout *tile.Tensor, input int) (*tile.Tensor, bool)
}

// CreatorType tells the search for a tensor's layout what to do at one input of a node.
type CreatorType uint8

const (
	// Deadend stops the search.
	Deadend CreatorType = 0
	// CanCreate makes the Opx a candidate.
	CanCreate CreatorType = 1
	// CanUnwind continues the search from the outputs.
	CanUnwind CreatorType = 2
	// CanDelegate continues the search in the bodies of a [Delegator].
	CanDelegate CreatorType = 4

	// CanCreateOrUnwind does both.
	CanCreateOrUnwind = CanCreate | CanUnwind
	// CanDelegateOrUnwind does both.
	CanDelegateOrUnwind = CanDelegate | CanUnwind
)

// Base is an Opx, all but Grow, that has no say in layouts.
type Base struct{}

// CreatorType is Deadend.
func (Base) CreatorType(*Context, int) CreatorType { return Deadend }

// CreatePriority is 0.
func (Base) CreatePriority(*Context, int) float64 { return 0 }

// MustExistBeforeCreate needs nothing.
func (Base) MustExistBeforeCreate(*Context, int) [][]int { return nil }

// CreateInput fails.
//
//go:noinline
func (Base) CreateInput(_ *Context, input int) (*tile.Tensor, error) {
	return nil, errors.Errorf("its Opx cannot create input %d", input)
}

// Unwind passes the layout on unchanged, if the shapes are equal.
//
//go:noinline
func (Base) Unwind(c *Context, output int, layout *tile.Tensor, input int) (*tile.Tensor, bool) {
	return layout, c.InInfo[input].Shape.Equal(c.OutInfo[output].Shape)
}

// Delegator is the Opx of an op with bodies. See [Context.GrowBody].
type Delegator interface {
	Opx
	// BodyInputs describes what a body is given. It returns nil for a body that will not be grown.
	BodyInputs(c *Context, body int) []*ir.Info
	// BodyInput returns the input of a body that an input of the node becomes whole, or -1.
	BodyInput(c *Context, body, input int) int
	// NodeOutput returns the output of the node that an output of a body becomes whole, or -1.
	NodeOutput(c *Context, body, output int) int
}

// HostOpx is an Opx that may be a fallback operator: one that runs as plain Go between
// segments of the program, on values of any kind, whatever the target.
type HostOpx interface {
	Opx
	// OnHost decides for RunOnHost over Grow. The outputs may be less than
	// concrete. A [Delegator] that chooses Grow settles them, in c.OutInfo, from its bodies.
	OnHost(c *Context) bool
	// RunOnHost sets call.Out. Many runs may call it at once.
	RunOnHost(call *HostCall) error
}

// HostCall is one execution of a fallback operator.
type HostCall struct {
	Context context.Context
	// In has nil for an omitted input. The values must not be changed, but may be passed on.
	In []tensor.Value
	// Out has an entry for each output that the node lists.
	Out []tensor.Value
	// RunBody runs one of the op's bodies on the device.
	RunBody func(body int, inputs []tensor.Value) ([]tensor.Value, error)
	// CheckMemory fails if the run may not hold so many more bytes than it did when the call
	// began. Call it with the total so far, before allocating anything whose size Infer does not give.
	CheckMemory func(bytes int) error

	ticker limit.Ticker
}

// Tick counts steps of the call's work, of about one simple operation each. Once the
// Context is done it soon panics, and the run returns the Context's error.
func (c *HostCall) Tick(steps int) { c.ticker.Tick(c.Context, steps) }

// Options are a user's choices that bear on lowering.
type Options struct {
	// Partials is the type in which float16 products are summed. Undefined means Float32.
	Partials tensor.DType
	// MemoryProportion is the share of a tile that a plan may take for temporaries.
	// Nil leaves it to the planner.
	MemoryProportion *float64
	// Sparse lets weights that are stored dense, but are mostly zeros, be multiplied as sparse.
	Sparse bool
}
