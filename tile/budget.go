package tile

import "context"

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

// CheckMemory panics with the budget's error unless so many bytes may be allocated,
// as for a table that is to become a constant.
func (g *Graph) CheckMemory(bytes int) { must(g.budget.Check(bytes)) }

func must(err error) {
	if err != nil {
		panic(err)
	}
}
