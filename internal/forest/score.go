package forest

import (
	"math"
	"slices"
	"unsafe"

	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/raw"
)

// A walk is one row on its way down one tree.
type walk struct {
	// at is the node that it has reached, and row the offset of its features.
	at, row uint32
}

const (
	// batchWalks is how many walks take each step together. They are independent, so the processor
	// overlaps their loads. They are many rows in one tree, or a few rows in many trees.
	batchWalks = 256
	// laterSteps is how many steps a walk that goes deep takes between looks at whether it has ended.
	laterSteps = 2
)

// blockRows returns how many rows go through all the trees before the next begin.
func (t *Table[T]) blockRows(features int) int {
	// A block stays in the first cache, unless the trees cost more to fetch than it does.
	const cacheBytes, leastRows = 16 << 10, 32
	treeBytes := len(t.nodes) / max(len(t.trees), 1) * int(unsafe.Sizeof(node[T]{}))
	features = max(features, 1)
	rows := max(cacheBytes, treeBytes) / int(unsafe.Sizeof(T(0))) / features
	return max(min(max(rows, leastRows), batchWalks, math.MaxInt32/features), 1)
}

// walkCycles estimates the walks of some rows.
func (t *Table[T]) walkCycles(rows int) float64 {
	const cyclesPerStep = 5
	return cyclesPerStep * float64(t.stepsPerRow) * float64(rows)
}

// sweeps reports whether a sweep is the cheaper way to score the first block of some rows.
func (t *Table[T]) sweeps(rows int) bool {
	rows = min(rows, kernel.ForkRows)
	return t.sweep != nil && t.sweep.cycles(rows) < t.walkCycles(rows)
}

// Cost returns about what each of so many rows takes to score, and the scratch memory that they or fewer need.
func (t *Table[T]) Cost(rows int) (cyclesPerRow float64, scratchBytes int) {
	if !t.sweeps(rows) {
		return t.walkCycles(1), 0
	}
	rows = min(rows, kernel.ForkRows)
	return t.sweep.cycles(rows) / float64(rows), t.sweep.scratchBytes()
}

// Score fills scores, which has Targets for each row of x. It tells tick of its steps as it goes.
// Votes are counted in the order of the trees, so a row's scores do not depend on what rows come with it.
func (t *Table[T]) Score(scores []float64, x []T, features int, scratch []byte, tick func(steps int)) {
	f := t.forest
	for len(scores) > 0 {
		rows := len(scores) / f.Targets
		sweeps := t.sweeps(rows)
		if sweeps {
			rows = min(rows, kernel.ForkRows)
		} else {
			rows = min(rows, t.blockRows(features))
		}
		block := scores[:rows*f.Targets]
		tick(len(block))
		f.begin(block)
		if sweeps {
			t.sweep.count(block, f.Targets, raw.As[float32](raw.Bytes(x)), features, scratch, tick)
		} else {
			t.walk(block, x, features, tick)
		}
		f.finish(block)
		scores, x = scores[len(block):], x[rows*features:]
	}
}

// walk adds the votes for a block of rows to their scores.
func (t *Table[T]) walk(scores []float64, x []T, features int, tick func(steps int)) {
	var room [batchWalks]walk
	rows := len(scores) / t.forest.Targets
	for trees := range slices.Chunk(t.trees, batchWalks/rows) {
		walks := room[:len(trees)*rows]
		t.descend(walks, trees, x, features, tick)
		t.count(scores, walks, tick)
	}
}

// descend walks as many rows down each of some trees.
func (t *Table[T]) descend(walks []walk, trees []tree, x []T, features int, tick func(steps int)) {
	rows, depth, usual := len(walks)/len(trees), 0, 0
	for i, tree := range trees {
		depth, usual = max(depth, int(tree.depth)), usual+int(tree.usual)
		start(walks[i*rows:][:rows], tree.root, uint32(features))
	}
	steps := (usual + len(trees) - 1) / len(trees)
	tick(len(walks) * (steps + 1))
	for range steps {
		step(walks, t.nodes, x)
	}
	if steps < depth {
		t.finishWalks(walks, x, tick)
	}
}

func start(walks []walk, root, features uint32) {
	w := walk{at: root}
	for i := range walks {
		walks[i] = w
		w.row += features
	}
}

// step moves each walk down a level.
//
//go:noinline
func step[T Feature](walks []walk, nodes []node[T], x []T) {
	for i := range walks {
		w := &walks[i]
		n := &nodes[w.at]
		w.at = n.children + oneIf(n.sign*x[w.row+n.feature] >= n.threshold)
	}
}

// oneIf compiles to no jump.
func oneIf(condition bool) uint32 {
	if condition {
		return 1
	}
	return 0
}

// finishWalks takes the walks that are not yet at a leaf there.
func (t *Table[T]) finishWalks(walks []walk, x []T, tick func(steps int)) {
	var going [batchWalks]walk
	var positions [batchWalks]uint16
	n := copy(going[:], walks)
	for i := range n {
		positions[i] = uint16(i)
	}
	for {
		n = t.retire(walks, going[:n], positions[:n])
		if n == 0 {
			return
		}
		tick(n * (laterSteps + 1))
		for range laterSteps {
			step(going[:n], t.nodes, x)
		}
	}
}

// retire copies walks back to their positions in a batch. It moves those that are not at a leaf to the front, and counts them.
func (t *Table[T]) retire(batch, going []walk, positions []uint16) (left int) {
	nodes := t.nodes
	positions = positions[:len(going)]
	for i, w := range going {
		position := positions[i]
		batch[position].at = w.at
		going[left], positions[left] = w, position
		left += int(oneIf(nodes[w.at].children != w.at))
	}
	return left
}

// count adds the votes of walks that have ended to the scores of their rows.
func (t *Table[T]) count(scores []float64, walks []walk, tick func(steps int)) {
	f, at := t.forest, 0
	if t.weights != nil {
		addSingleVotes(scores, f.Targets, walks, t.weights, t.targets)
		return
	}
	// Finding all the leaves first overlaps their cache misses.
	var found [batchWalks][]Vote
	for i, w := range walks {
		found[i] = f.Leaves[t.leaves[w.at]]
	}
	for _, votes := range found[:len(walks)] {
		const manyVotes = 64
		if len(votes) > manyVotes {
			tick(len(votes))
		}
		if f.takesExtreme() {
			f.keepExtremes(scores[at:], votes)
		} else {
			for _, v := range votes {
				scores[at+v.Target] += v.Weight
			}
		}
		at += f.Targets
		if at == len(scores) {
			at = 0
		}
	}
}

func addSingleVotes(scores []float64, perRow int, walks []walk, weights []float64, targets []int32) {
	row := 0
	for _, w := range walks {
		at := row
		if targets != nil {
			at += int(targets[w.at])
		}
		scores[at] += weights[w.at]
		row += perRow
		if row == len(scores) {
			row = 0
		}
	}
}

func (f *Forest) takesExtreme() bool { return f.Aggregate == Min || f.Aggregate == Max }

func (f *Forest) keepExtremes(scores []float64, votes []Vote) {
	for _, v := range votes {
		score := &scores[v.Target]
		if math.IsNaN(*score) || (v.Weight < *score) == (f.Aggregate == Min) {
			*score = v.Weight
		}
	}
}

// begin sets scores to stand for no votes.
func (f *Forest) begin(scores []float64) {
	none := 0.0
	if f.takesExtreme() {
		none = math.NaN()
	}
	for i := range scores {
		scores[i] = none
	}
}

func (f *Forest) finish(scores []float64) {
	for i, score := range scores {
		if f.takesExtreme() && math.IsNaN(score) {
			scores[i] = 0
		} else if f.Aggregate == Average {
			scores[i] /= float64(max(len(f.Roots), 1))
		}
	}
}
