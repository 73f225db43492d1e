package lowering

import (
	"math"
	"slices"

	"github.com/inlay/inlay/internal/intmath"
)

// This file chooses the size of the pieces for each node of a chain. Small pieces keep what passes
// between nodes in cache, but each piece reads the weights again, and each change of size goes through memory.

// A cacheModel counts costs in bytes read from the cache that the cores share.
type cacheModel struct {
	// coreBytes is what each core has to itself, and sharedBytes the part of the next level that a run can count on.
	coreBytes, sharedBytes float64
	// weightCost is for a byte of weights, and stepCost for each thread's part in one step.
	weightCost, stepCost float64
}

// hostCaches was fitted on Zen 3, to convolutional networks and transformers at batch 8.
var hostCaches = cacheModel{coreBytes: 512 << 10, sharedBytes: 8 << 20, weightCost: 3, stepCost: 32 << 10}

// choosePieces is a variable so that tests can cut batches that are too small to gain by it.
var choosePieces = hostCaches.choose

const (
	// memoryCost is what a byte costs more when it comes from beyond the caches.
	memoryCost = 2
	// leastGain keeps a batch whole where the model sees little difference.
	leastGain = 1.25
	// The last piece computes again no more than one item in mostOverlap.
	mostOverlap = 32
)

// A traffic is the bytes of one node at the whole batch.
type traffic struct {
	activations, weights float64
	// inherited is what it and later nodes read of what earlier ones compute.
	inherited float64
}

// computes is false for a view.
func (t traffic) computes() bool { return t.activations > 0 }

// planSweeps gives a sweep to each stretch of nodes that gains by one.
func (f *frame) planSweeps() {
	if !f.options.Target.IsHost() || f.options.WholeBatches || len(f.segment.States) > 0 || f.padded != nil {
		return
	}
	for c := range f.chains {
		nodes := c.measure()
		sizes := choosePieces(nodes, c.items, float64(f.options.Target.Threads))
		for begin, end := 0, 0; begin < len(sizes); begin = end {
			for end < len(sizes) && sizes[end] == sizes[begin] {
				end++
			}
			if sizes[begin] < c.items && passesOn(nodes[begin:end]) {
				f.planSweep(c.links[begin:end], c.items, sizes[begin])
			}
		}
	}
}

// passesOn reports whether more than one node computes, so that one can leave its result in cache for another.
func passesOn(nodes []traffic) bool {
	first := slices.IndexFunc(nodes, traffic.computes)
	return slices.ContainsFunc(nodes[first+1:], traffic.computes)
}

func (c *chain) measure() []traffic {
	nodes := make([]traffic, len(c.links))
	// lastRead has, for each value that the chain computes, the latest node so far that needs it.
	lastRead, change := map[int]int{}, make([]float64, len(c.links)+1)
	for k, l := range c.links {
		for i, id := range l.inputs {
			bytes := float64(bytesOf(l.context.InInfo[i]))
			if last, computed := lastRead[id]; computed {
				change[last+1] += bytes
				change[k+1] -= bytes
				lastRead[id] = k
			}
			switch {
			case id == omitted, isView(l.Op, i):
			case l.roles[i] == inPieces:
				nodes[k].activations += bytes
			case l.roles[i] == inWhole:
				nodes[k].weights += bytes
			}
		}
		for i, id := range l.outputs {
			if id == omitted {
				continue
			}
			lastRead[id] = k
			if nodes[k].computes() {
				nodes[k].activations += float64(bytesOf(l.context.OutInfo[i]))
			}
		}
	}
	inherited := 0.0
	for k := range nodes {
		inherited += change[k]
		nodes[k].inherited = inherited
	}
	return nodes
}

// pieceSizes lists some sizes from 1 to all the items, in order.
func pieceSizes(items int) []int {
	sizes := []int{items}
	for size := items / 2; size > 0; size = size * 2 / 3 {
		size = intmath.CeilDiv(items, intmath.CeilDiv(items, size))
		for intmath.RoundUp(items, size)-items > items/mostOverlap {
			size--
		}
		sizes = append(sizes, size)
	}
	slices.Reverse(sizes)
	return sizes
}

// missCost is the cost of a byte among so many that are used together.
func (m cacheModel) missCost(bytes, threads float64) float64 {
	beyond := func(cache float64) float64 { return max(1-cache/max(bytes, 1), 0) }
	return beyond(m.coreBytes*threads) + memoryCost*beyond(m.sharedBytes+m.coreBytes*threads)
}

func (m cacheModel) nodeCost(t traffic, pieces, threads float64) float64 {
	if !t.computes() {
		return 0
	}
	// The threads that split a product by rows each read the same weights.
	again := t.weights*m.weightCost*math.Sqrt(threads) + m.stepCost*threads
	cost := t.activations*m.missCost(t.activations/pieces, threads) + (pieces-1)*again
	if pieces > 1 {
		cost *= leastGain
	}
	return cost
}

// choose returns the items in a piece for each node, or nil if all fit the cache whole. It finds the cheapest way through the nodes and the sizes.
func (m cacheModel) choose(nodes []traffic, items int, threads float64) []int {
	if !slices.ContainsFunc(nodes, func(t traffic) bool { return t.activations > m.coreBytes*threads }) {
		return nil
	}
	sizes := pieceSizes(items)
	// costs has the least that the nodes so far cost if the last has each size, and from the size before on that way.
	costs, from := make([]float64, len(sizes)), make([][]int, len(nodes))
	cheapest := func() int { return slices.Index(costs, slices.Min(costs)) }
	for k, t := range nodes {
		best := cheapest()
		changing := costs[best] + 2*t.inherited*m.missCost(t.inherited, threads) + m.stepCost
		from[k] = make([]int, len(sizes))
		for s, size := range sizes {
			from[k][s] = s
			if changing < costs[s] {
				costs[s], from[k][s] = changing, best
			}
			costs[s] += m.nodeCost(t, float64(intmath.CeilDiv(items, size)), threads)
		}
	}
	chosen := make([]int, len(nodes))
	for k, s := len(nodes)-1, cheapest(); k >= 0; k-- {
		chosen[k], s = sizes[s], from[k][s]
	}
	return chosen
}
