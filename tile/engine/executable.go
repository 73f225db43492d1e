package engine

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// Executable is a compiled graph. It may run on any number of
// goroutines at once.
type Executable struct {
	target   tile.Target
	previous *Executable
	program  sequence
	// assembly is nil on the host, where the compiler leaves nothing undone.
	assembly *assembly

	inputs, outputs []stream
	// windows counts those of the sweeps.
	windows int
	// regions has the memory of the constants. A run fills in the others.
	regions        []region
	persistent     []*home
	arenaBytes     []int
	scratchBytes   int
	workspaceBytes int
	// work is the sum of that of the leaves.
	work float64

	// kept has the temporary variables that outlive the program.
	kept map[*tile.Variable]*home
	// keptOutside has those of the runs around a nested one: see [body.over].
	keptOutside []reservation
	// residents are the constant and persistent variables that no earlier segment
	// uses. allResidents has those of the earlier segments too.
	residents    []*home
	allResidents *residentSet
	// memory counts all residents, but lists only the executable's own.
	memory Memory
	code   listing
	misfit error
	// runsAnyway says that the program is on one chip, and fits but for its code.
	runsAnyway bool
	// atPeaks has the shares of the arena that are live when their tile is fullest.
	atPeaks []reservation
}

// A stream is the type of an input or output.
type stream struct {
	dtype tensor.DType
	shape []int
	// partial is that of the variable, and inPlace says that this lives in the caller's tensor.
	partial, inPlace bool
	// pieces is the first size of one that is cut among micro-batches and replicas, or 0.
	pieces int
}

// stream returns an input, or past those an output.
func (e *Executable) stream(number int) *stream {
	if number < len(e.inputs) {
		return &e.inputs[number]
	}
	return &e.outputs[number-len(e.inputs)]
}

func (s stream) describes(t *tensor.Tensor) bool {
	return t.DType() == s.dtype && (slices.Equal(t.Shape(), s.shape) || s.partial && t.Len() <= s.shape[0])
}

// Compile inserts the exchanges of a graph and places its variables in memory.
// A graph too large for its target compiles, so that it can be profiled: see [Executable.Fits].
// On a simulated target, the steps' tables and the constants are not made until the first run,
// so until then its compute sets and mappings must stay as they are.
// The executable's tables are charged to the graph's budget, whose errors are returned as they are.
func Compile(ctx context.Context, g *tile.Graph) (*Executable, error) { return compile(ctx, g, nil) }

// Continue compiles a graph that runs straight after e, in the same [Run], and
// may use what e's graph passed to Keep.
func (e *Executable) Continue(ctx context.Context, g *tile.Graph) (*Executable, error) {
	return compile(ctx, g, e)
}

// Fits returns an *[OutOfMemoryError] if some tile is too small for the program.
func (e *Executable) Fits() error { return e.misfit }

// WorkspaceBytes returns the memory that a run takes, apart from constants and
// state. An absurd total stops at half the largest int, and does not wrap.
func (e *Executable) WorkspaceBytes() int { return e.workspaceBytes }

func (e *Executable) measureWorkspace() int {
	total := float64(e.scratchBytes) * float64(e.target.Threads)
	for _, n := range e.arenaBytes {
		total += float64(n) * float64(e.target.ReplicaCount())
	}
	for _, s := range e.outputs {
		n := float64(s.dtype.Size())
		for _, size := range s.shape {
			n *= float64(size)
		}
		total += n
	}
	return int(min(total, math.MaxInt/2))
}

// OutOfMemoryError names the fullest tile of a program that does not fit.
type OutOfMemoryError struct {
	Target           string
	Tile, Need, Have int
	// Chip has the tile, and is one of so many Chips.
	Chip, Chips int
}

func (e *OutOfMemoryError) Error() string {
	if e.Chips > 1 {
		return fmt.Sprintf("the program does not fit on %d chips of %s: tile %d of chip %d needs %d bytes of %d", e.Chips, e.Target, e.Tile, e.Chip, e.Need, e.Have)
	}
	return fmt.Sprintf("the program does not fit on %s: tile %d needs %d bytes of %d", e.Target, e.Tile, e.Need, e.Have)
}
