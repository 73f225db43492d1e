package forest

import (
	"math"
	"slices"
	"unsafe"
)

// A node leads to nodes[children+1] if sign*row[feature] >= threshold, and else, as for NaN, to nodes[children].
// Every test is made of such nodes, so a step needs no jump. A leaf leads to itself.
type node[T Feature] struct {
	threshold, sign   T
	feature, children uint32
}

// A tree is how to walk from one root.
type tree struct {
	root uint32
	// depth is the most steps to a leaf, and usual the number to take before looking for walks that have ended.
	depth, usual int32
	// leaves counts the ways to a leaf, as far as one more than mostLeaves.
	leaves int32
}

// Table is a forest in the form that scores rows of one type.
type Table[T Feature] struct {
	forest *Forest
	nodes  []node[T]
	trees  []tree
	// Where scores are sums and no leaf has two votes that count, a node that is a leaf has a weight and a
	// target, and targets is nil if all are the first. Otherwise leaves has its position among the forest's.
	weights         []float64
	targets, leaves []int32
	// stepsPerRow is about the number of nodes that a row visits.
	stepsPerRow int
	// sweep is nil unless the rows are float32 and the forest suits one.
	sweep *sweep
}

// mostNodes bounds the length of a table.
func (f *Forest) mostNodes() int64 {
	forks := int64(len(f.Branches))
	for i := range f.Branches {
		switch f.Branches[i].Test {
		case Equal, Unequal:
			forks += 2
		case Member:
			forks += 2 * int64(len(f.Sets[Ref(i)]))
		}
	}
	return 2*forks + int64(len(f.Roots))
}

// CompileBytes bounds what [Compile] allocates, for any type.
func (f *Forest) CompileBytes() int {
	const bytesPerNode = unsafe.Sizeof(node[float64]{}) + unsafe.Sizeof(float64(0)) + unsafe.Sizeof(int32(0)) + unsafe.Sizeof(subtree[float64]{})
	nodes, votes := f.mostNodes(), int64(len(f.Leaves))*int64(unsafe.Sizeof(Vote{}))
	return int(min(nodes*int64(bytesPerNode)+votes+mostSweepBytes(nodes, int64(len(f.Roots))), math.MaxInt))
}

// A subtree is a node that is yet to be placed under its parents, each of which gets a copy.
type subtree[T Feature] struct {
	node[T]
	depth int32
	// paths counts the ways to a leaf. Where depth is 0, leaf is the position of the one that this is.
	paths float32
	leaf  int32
}

type compiler[T Feature] struct {
	*Table[T]
	branches    []subtree[T]
	singleVotes []Vote
	// free is the first node that is not in use.
	free uint32
}

// Compile returns the table of a forest that has passed Check. It tells tick of its steps as it goes.
func Compile[T Feature](f *Forest, tick func(steps int)) *Table[T] {
	const stepsPerInterval = 16
	t := &Table[T]{forest: f, nodes: make([]node[T], f.mostNodes()), trees: make([]tree, len(f.Roots))}
	c := compiler[T]{Table: t, branches: make([]subtree[T], len(f.Branches)), singleVotes: f.singleVotes(), free: uint32(len(f.Roots))}
	if c.singleVotes == nil {
		t.leaves = make([]int32, len(t.nodes))
	} else {
		t.weights = make([]float64, len(t.nodes))
	}
	if slices.ContainsFunc(c.singleVotes, func(v Vote) bool { return v.Target > 0 }) {
		t.targets = make([]int32, len(t.nodes))
	}
	var list intervals[T]
	for _, ref := range slices.Backward(f.parentsFirst()) {
		b := &f.Branches[ref]
		list = intervalsOf(list, b, f.Sets[ref])
		tick(stepsPerInterval * len(list))
		c.branches[ref] = c.test(uint32(b.Feature), list)
	}
	for i, ref := range f.Roots {
		root := c.subtree(ref)
		c.place(uint32(i), root)
		t.trees[i] = tree{uint32(i), root.depth, root.usualSteps(), int32(min(root.paths, mostLeaves+1))}
		t.stepsPerRow = min(t.stepsPerRow+int(t.trees[i].usual)+1, math.MaxInt32/2)
	}
	t.nodes = t.nodes[:c.free]
	if narrow, ok := any(t).(*Table[float32]); ok {
		t.sweep = newSweep(narrow, tick)
	}
	return t
}

// singleVotes returns the one vote of each leaf, if scores are sums and any others are of 0, as in a classifier's pure leaves.
func (f *Forest) singleVotes() []Vote {
	if f.takesExtreme() || f.Targets > math.MaxInt32-1 {
		return nil
	}
	single := make([]Vote, len(f.Leaves))
	for i, votes := range f.Leaves {
		for _, v := range votes {
			switch {
			case v.Weight == 0:
			case single[i].Weight != 0:
				return nil
			default:
				single[i] = v
			}
		}
	}
	return single
}

// usualSteps is the depth that a balanced tree of as many leaves has, or the whole depth if that is little more.
func (s subtree[T]) usualSteps() int32 {
	const mostBalanced = 24
	balanced := int32(min(math.Ceil(math.Log2(float64(s.paths))), mostBalanced))
	if s.depth <= balanced+laterSteps {
		return s.depth
	}
	return balanced
}

func (c *compiler[T]) subtree(ref Ref) subtree[T] {
	if ref >= 0 {
		return c.branches[ref]
	}
	return subtree[T]{node: node[T]{threshold: 1}, paths: 1, leaf: int32(^ref)}
}

// search returns a binary search among intervals.
func (c *compiler[T]) search(feature uint32, list intervals[T]) subtree[T] {
	if len(list) == 1 {
		return c.subtree(list[0].child)
	}
	half := len(list) / 2
	return c.fork(node[T]{threshold: list[half].start, sign: 1, feature: feature}, c.search(feature, list[:half]), c.search(feature, list[half:]))
}

// test returns the nodes for the intervals of a branch.
func (c *compiler[T]) test(feature uint32, list intervals[T]) subtree[T] {
	if !list.isUpperBound() {
		return c.search(feature, list)
	}
	// x < start where -x > -start.
	mirrored := node[T]{threshold: after(-list[2].start), sign: -1, feature: feature}
	return c.fork(mirrored, c.subtree(list[2].child), c.subtree(list[1].child))
}

// fork places the children of a node.
func (c *compiler[T]) fork(n node[T], ifFalse, ifTrue subtree[T]) subtree[T] {
	n.children = c.free
	c.free += 2
	c.place(n.children, ifFalse)
	c.place(n.children+1, ifTrue)
	return subtree[T]{node: n, depth: max(ifFalse.depth, ifTrue.depth) + 1, paths: ifFalse.paths + ifTrue.paths}
}

//go:noinline
func (c *compiler[T]) place(at uint32, s subtree[T]) {
	c.nodes[at] = s.node
	if s.depth > 0 {
		return
	}
	c.nodes[at].children = at
	if c.weights == nil {
		c.leaves[at] = s.leaf
		return
	}
	vote := c.singleVotes[s.leaf]
	c.weights[at] = vote.Weight
	if c.targets != nil {
		c.targets[at] = int32(vote.Target)
	}
}

// Bytes returns the memory that the table holds, beside its forest's.
func (t *Table[T]) Bytes() int {
	total := cap(t.nodes)*int(unsafe.Sizeof(node[T]{})) + len(t.trees)*int(unsafe.Sizeof(tree{})) + 8*len(t.weights) + 4*len(t.targets) + 4*len(t.leaves)
	if t.sweep != nil {
		total += t.sweep.bytes()
	}
	return total
}
