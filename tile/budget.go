package tile

import (
	"context"

	"github.com/inlay/inlay/internal/intmath"
)

// Budget is the time and memory that building and compiling a graph may take.
type Budget interface {
	// Context ends the work once it is done.
	Context() context.Context
	// Check fails if so many more bytes may not be held.
	Check(bytes int) error
	// Charge is Check, for bytes that the program then keeps.
	Charge(bytes int) error
}

type unlimited struct{}

func (unlimited) Context() context.Context { return context.Background() }
func (unlimited) Check(int) error          { return nil }
func (unlimited) Charge(int) error         { return nil }

// SetBudget holds g to a budget, to which its constants are charged. Past it, the
// methods of g panic with the error, which the caller must recover. A new graph has no limits.
func (g *Graph) SetBudget(b Budget) { g.budget = b }

// Budget returns the graph's budget.
func (g *Graph) Budget() Budget { return g.budget }

// Tick counts steps of work in building g, of about one simple operation each.
// It panics with the context's error soon after that is done.
func (g *Graph) Tick(steps int) { g.ticker.Tick(g.budget.Context(), steps) }

// CheckMemory panics with the budget's error unless so many bytes may be allocated beside
// g's own steps, vertices and mappings, as for a table that is to become a constant.
func (g *Graph) CheckMemory(bytes int) { must(g.budget.Check(intmath.SaturatingAdd(g.size, bytes))) }

// These are about what the parts of a graph take, a step or a connection with its views.
const (
	rangeBytes      = 32
	connectionBytes = 256
	stepBytes       = 512
)

// bytesPerCheck makes the budget cheap to keep to.
const bytesPerCheck = 64 << 10

// grow counts bytes that g has gained, and the work of making them. They are checked
// and not charged, since a compiled program does not keep its graph.
func (g *Graph) grow(bytes int) {
	g.Tick(bytes)
	before := g.size
	g.size = intmath.SaturatingAdd(g.size, bytes)
	if g.size/bytesPerCheck != before/bytesPerCheck {
		g.CheckMemory(0)
	}
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
