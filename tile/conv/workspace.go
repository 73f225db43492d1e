package conv

import (
	"sync"

	"github.com/inlay/inlay/internal/raw"
)

// A workspace is where a simulated vertex widens its operands to the type that this machine's kernels
// take. A tile multiplies and adds them as they are, so this is no part of its memory.
type workspace struct{ bytes []byte }

var workspaces = sync.Pool{New: func() any {
	const widest = 8
	return &workspace{raw.Aligned(max(deviceChunk.elements(), 2*reducedRun) * widest)}
}}

func borrowWorkspace() *workspace { return workspaces.Get().(*workspace) }

func (w *workspace) release() { workspaces.Put(w) }
