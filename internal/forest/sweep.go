package forest

import (
	"slices"

	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/internal/raw"
)

// A sweep is a second form of a forest of small trees that each vote for one target, as boosting makes them.
// Features are reduced to bytes, so that one instruction tests many rows. It is then cheaper to
// take a block of rows past every fork than to walk each row down its own path.
type sweep struct {
	columns []column
	forks   []kernel.Fork
	// weights has those of each tree's leaves, and enough zeros at the end for any tree to have mostLeaves.
	weights []float64
	groups  []group
	// cyclesPerRow is the cost of a row's bins and votes.
	cyclesPerRow int
}

// A group is trees that vote for one target, in their order. Empty ones fill it out.
type group struct {
	target int
	trees  [groupTrees]sweptTree
}

// A sweptTree is a range of forks, and the position of its first leaf's weight.
type sweptTree struct{ begin, end, weights int32 }

const (
	groupTrees = 4
	mostLeaves = 256
	// mostForks bounds the sorting of thresholds, which cannot be interrupted.
	mostForks = 1 << 21
)

// mostSweepBytes bounds what newSweep allocates for a table of so many nodes. At worst each fork has a column.
func mostSweepBytes(nodes, trees int64) int64 {
	const bytesPerFork, bytesPerTree = 192, 160
	return min(nodes/2, trees*mostLeaves, mostForks)*bytesPerFork + trees*bytesPerTree + 8*mostLeaves
}

// newSweep returns nil for a forest of another kind.
func newSweep(t *Table[float32], tick func(steps int)) *sweep {
	if t.weights == nil {
		return nil
	}
	forks := 0
	for _, tree := range t.trees {
		forks += int(tree.leaves) - 1
		// Trees that share nodes would each need a copy.
		if tree.leaves > mostLeaves || forks > min(len(t.nodes)/2, mostForks) {
			return nil
		}
	}
	s := &sweep{forks: make([]kernel.Fork, 0, forks), weights: make([]float64, 0, forks+len(t.trees)+mostLeaves)}
	b := sweepBuilder{sweep: s, table: t, tests: make([]node[float32], 0, forks), byTarget: map[int32][]sweptTree{}}
	for _, tree := range t.trees {
		tick(int(tree.leaves))
		if !b.addTree(tree.root) {
			return nil
		}
	}
	b.addGroups()
	s.columns = columnsFor(b.tests, s.forks, tick)
	const cyclesPerColumn, cyclesPerLevel, cyclesPerGroup = 6, 3, 6
	s.cyclesPerRow = cyclesPerGroup * len(s.groups)
	for i := range s.columns {
		s.cyclesPerRow += cyclesPerColumn + cyclesPerLevel*s.columns[i].levels()
	}
	return s
}

type sweepBuilder struct {
	*sweep
	table *Table[float32]
	// tests has the node of each fork.
	tests    []node[float32]
	byTarget map[int32][]sweptTree
	// targets lists the keys of byTarget.
	targets []int32
	// votedFor has the target of each of the current tree's weights that is not 0.
	votedFor []int32
}

// addTree reports whether the tree has one target.
func (b *sweepBuilder) addTree(root uint32) bool {
	tree := sweptTree{begin: int32(len(b.forks)), weights: int32(len(b.weights))}
	b.votedFor = b.votedFor[:0]
	b.addNode(root, len(b.weights))
	tree.end = int32(len(b.forks))
	targets := slices.Compact(b.votedFor)
	for _, target := range targets {
		if b.byTarget[target] == nil {
			b.targets = append(b.targets, target)
		}
		b.byTarget[target] = append(b.byTarget[target], tree)
	}
	return len(targets) <= 1
}

// addNode adds a node and all below it to the tree whose weights start at first.
func (b *sweepBuilder) addNode(at uint32, first int) {
	t := b.table
	n := t.nodes[at]
	if n.children == at {
		b.weights = append(b.weights, t.weights[at])
		switch {
		case t.weights[at] == 0:
		case t.targets == nil:
			b.votedFor = append(b.votedFor, 0)
		default:
			b.votedFor = append(b.votedFor, t.targets[at])
		}
		return
	}
	fork := len(b.forks)
	b.forks, b.tests = append(b.forks, kernel.Fork{Left: uint8(len(b.weights) - first)}), append(b.tests, n)
	b.addNode(n.children, first)
	b.forks[fork].Right = uint8(len(b.weights) - first)
	b.addNode(n.children+1, first)
}

func (b *sweepBuilder) addGroups() {
	empty := sweptTree{weights: int32(len(b.weights))}
	b.weights = append(b.weights, make([]float64, mostLeaves)...)
	for _, target := range b.targets {
		for trees := range slices.Chunk(b.byTarget[target], groupTrees) {
			g := group{int(target), [groupTrees]sweptTree{empty, empty, empty, empty}}
			copy(g.trees[:], trees)
			b.groups = append(b.groups, g)
		}
	}
}

// cycles estimates a block of up to [kernel.ForkRows] rows.
func (s *sweep) cycles(rows int) float64 {
	return float64(len(s.forks))*float64(kernel.ForkCycles()) + float64(rows)*float64(s.cyclesPerRow)
}

func (s *sweep) scratchBytes() int { return len(s.columns) * kernel.ForkRows }

func (s *sweep) bytes() int {
	const bytesPerFork, bytesPerGroup, bytesPerColumn = 8, 56, 32
	total := bytesPerFork*len(s.forks) + 8*len(s.weights) + bytesPerGroup*cap(s.groups) + bytesPerColumn*cap(s.columns)
	for _, c := range s.columns {
		total += 4 * len(c.thresholds)
	}
	return total
}

// count adds the votes for a block of rows to their scores.
func (s *sweep) count(scores []float64, targets int, x []float32, features int, scratch []byte, tick func(steps int)) {
	rows, bins := len(scores)/targets, raw.As[[kernel.ForkRows]int8](scratch)[:len(s.columns)]
	for i := range s.columns {
		c := &s.columns[i]
		tick(rows * c.levels())
		c.fill(bins[i][:rows], x, features)
	}
	var leaves [groupTrees][kernel.ForkRows]uint8
	var weights [groupTrees]*[mostLeaves]float64
	for _, g := range s.groups {
		steps := rows
		for i, tree := range g.trees {
			kernel.ChooseLeaves(&leaves[i], bins, s.forks[tree.begin:tree.end])
			weights[i] = (*[mostLeaves]float64)(s.weights[tree.weights:])
			steps += int(tree.end - tree.begin)
		}
		tick(steps)
		addGroupVotes(scores[g.target:], targets, rows, &leaves, &weights)
	}
}

//go:noinline
func addGroupVotes(scores []float64, stride, rows int, leaves *[groupTrees][kernel.ForkRows]uint8, weights *[groupTrees]*[mostLeaves]float64) {
	a, b, c, d := weights[0][:], weights[1][:], weights[2][:], weights[3][:]
	at := 0
	for row, leaf := range leaves[0][:rows] {
		scores[at] = scores[at] + a[leaf] + b[leaves[1][row]] + c[leaves[2][row]] + d[leaves[3][row]]
		at += stride
	}
}
