package conv

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/tensor"
)

// A search is a branch and bound over transforms, methods and sizes of blocks.
type search struct {
	*request
	ctx   context.Context
	trial tiling
	// pinned is the request's, in the loops of the trial.
	pinned nest
	best   *tiling
	score  score
	// unbounded is the best score that any trial would have had with memory to spare.
	unbounded score
	// reaches has those that are known, by the axis and its blocks of the field and the kernel.
	reaches map[[3]int]reach
	// leastHeld is the bytes of the operands on a tile, if they were spread evenly.
	leastHeld int
	// obstacle is the last reason for which the constraints ruled something out.
	obstacle string
}

// mostSteps bounds the serial splits that are tried unasked.
const mostSteps = 64

func (r request) search(ctx context.Context) (*tiling, error) {
	s := search{request: &r, ctx: ctx, reaches: map[[3]int]reach{}, leastHeld: r.problem.leastHeld(r.tiles)}
	s.transforms(false)
	// A loop only adds to the cycles, so it is of no use unless memory is short.
	if !r.joint && (s.best == nil || r.objective == fewestBytes || s.unbounded != s.score) {
		s.transforms(true)
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case s.best == nil:
		return nil, errors.Errorf("no plan meets the constraints: %s", s.obstacle)
	case r.objective == fewestTiles && s.best.estimate.Cycles > r.cycleLimit:
		return nil, errors.Errorf("no plan meets the cycle limit of %d: the fastest takes %d", r.cycleLimit, s.best.estimate.Cycles)
	}
	return s.best, nil
}

func (s *search) refuse(format string, args ...any) {
	if s.best == nil {
		s.obstacle = fmt.Sprintf(format, args...)
	}
}

// swapped exchanges the batch and the output channels.
func (n nest) swapped() nest {
	n[batchLoop], n[outLoop] = n[outLoop], n[batchLoop]
	return n
}

// transforms tries each order of the operands, with a loop or without.
func (s *search) transforms(looped bool) {
	canSwap := s.problem.window == unitWindow && !s.joint
	if s.order == Swapped && !canSwap {
		s.refuse("only the operands of a product without a field can be swapped")
	}
	for _, order := range [...]Order{AsGiven, Swapped} {
		if s.order != 0 && s.order != order || order == Swapped && !canSwap {
			continue
		}
		whole, serial := s.problem, s.pinnedSerially
		s.pinned = s.request.pinned
		if order == Swapped {
			whole.sizes, s.pinned, serial = whole.sizes.swapped(), s.pinned.swapped(), serial.swapped()
		}
		s.trial = tiling{target: &s.target, problem: whole, result: whole.out, order: order, steps: 1, start: s.start, byteLimit: s.byteLimit}
		if !s.joint {
			s.trial.evenTiles = s.tiles
		}
		switch {
		case serial[batchLoop] > 1:
			if s.obstacle == "" {
				s.refuse("a serial split of the batch needs swapped operands, and one of the output channels does not allow them")
			}
		case looped:
			s.loops(&whole, outLoop, serial[outLoop], serial[inLoop])
			s.loops(&whole, inLoop, serial[inLoop], serial[outLoop])
		case max(s.steps, serial[inLoop], serial[outLoop]) <= 1:
			s.methods()
		}
	}
}

// loops tries the serial splits of one of the channel counts.
func (s *search) loops(whole *problem, loop, pinned, otherPinned int) {
	if otherPinned > 1 || pinned == 1 || s.steps == 1 {
		return
	}
	first, last := 2, mostSteps
	if wanted := max(pinned, s.steps); wanted > 1 {
		first, last = wanted, wanted
		if pinned > 1 && s.steps > 1 && pinned != s.steps {
			s.refuse("they ask for %d steps, but the reference has %d", pinned, s.steps)
			return
		}
		if whole.sizes[loop]%wanted != 0 || whole.sizes.volume() == 0 {
			s.refuse("%d %s cannot be split into %d equal steps", whole.sizes[loop], s.trial.loopName(loop), wanted)
		}
	}
	for steps := first; steps <= last && whole.sizes.volume() > 0; steps++ {
		if whole.sizes[loop]%steps == 0 {
			t := &s.trial
			t.problem, t.serialLoop, t.steps = *whole, loop, steps
			t.sizes[loop] /= steps
			if loop == inLoop {
				t.out = t.partials
			}
			s.methods()
		}
	}
}

func (s *search) methods() {
	t := &s.trial
	for _, t.method = range [...]Method{MatrixUnit, ExpandedMatrixUnit, VectorUnit} {
		switch {
		case s.method != 0 && s.method != t.method:
		case t.method != VectorUnit && sumType(t.in) != tensor.Float32:
			s.refuse("the matrix unit cannot multiply %v", t.in)
		case t.method != VectorUnit && t.depthwise():
			s.refuse("the matrix unit cannot do a depthwise convolution")
		case t.method == ExpandedMatrixUnit && t.sizes.taps() <= 1:
			s.refuse("a kernel of one tap cannot be expanded")
		default:
			for loop := range loops {
				t.leaveWhole(loop)
			}
			s.cut(0, s.tiles, float64(t.sizes.volume()))
		}
	}
}

func (t *tiling) leaveWhole(loop int) { t.block[loop], t.counts[loop] = max(t.sizes[loop], 1), 1 }

// lastAxisLevel is the level of searchOrder from which all reaches are known.
const lastAxisLevel = 2*fieldDims - 1

// searchOrder settles each axis first, so that its reach is worked out seldom.
var searchOrder = [loops]int{
	fieldLoop, kernelLoop, fieldLoop + 1, kernelLoop + 1, fieldLoop + 2, kernelLoop + 2, batchLoop, groupLoop, outLoop, inLoop,
}

// cut tries each size of block for the loops from a level on, which have so many
// tiles for the multiplications that the earlier ones leave to a block.
func (s *search) cut(level, tiles int, macs float64) {
	t := &s.trial
	if level == loops {
		s.consider()
		return
	}
	loop := searchOrder[level]
	size, grain := max(t.sizes[loop], 1), s.grain(loop)
	grains := intmath.CeilDiv(size, grain)
	least, most := 1, min(tiles, grains)
	if ways := s.pinned[loop]; ways > grains {
		s.refuse("%d %s make %d grains of %d, too few to split %d ways", t.sizes[loop], t.loopName(loop), grains, grain, ways)
		return
	} else if ways > 0 {
		least, most = intmath.CeilDiv(grains, intmath.CeilDiv(grains, ways)), min(ways, tiles)
	}
	for count := most; count >= least && s.ctx.Err() == nil; count-- {
		each := intmath.CeilDiv(grains, count)
		count = intmath.CeilDiv(grains, each)
		t.block[loop], t.counts[loop] = min(each*grain, size), count
		if t.steps > 1 && loop == t.serialLoop && size%t.block[loop] != 0 {
			if s.pinned[loop] > 0 {
				s.refuse("the %d %s of a step do not make %d equal blocks of whole grains", size, t.loopName(loop), count)
			}
			continue
		}
		share := macs * float64(t.block[loop]) / float64(size)
		if s.hopeless(level, tiles/count, share) {
			continue
		}
		if d := loop - kernelLoop; d >= 0 {
			t.reach[d] = s.reachOf(d)
		}
		// Nothing is learnt from a loop that cannot be cut, unless it is the last.
		isTelling := level == lastAxisLevel || level > lastAxisLevel && grains > 1 || level == loops-1
		if !isTelling || !s.loses(s.waysLeft(level, tiles/count)) {
			s.cut(level+1, tiles/count, share)
		}
	}
	t.leaveWhole(loop)
}

func (s *search) reachOf(d int) reach {
	key := [3]int{d, s.trial.block[fieldLoop+d], s.trial.block[kernelLoop+d]}
	r, isKnown := s.reaches[key]
	if !isKnown {
		r = s.trial.reachOf(d)
		s.reaches[key] = r
	}
	return r
}

// grain returns the multiple in which a loop is split.
func (s *search) grain(loop int) int {
	switch t := &s.trial; {
	case s.joint && loop != groupLoop:
		// Each loop is the output channels, or the input channels, of some pass.
		return matrixColumns
	case loop == outLoop && t.method != VectorUnit:
		return matrixColumns
	case loop == inLoop && t.method == MatrixUnit:
		return t.matrixRows()
	case loop == outLoop, loop == inLoop, loop == groupLoop && t.depthwise():
		return t.vectorLen()
	}
	return 1
}

// hopeless reports whether the trial would lose even if all the remaining tiles ran at their peak.
func (s *search) hopeless(level, tiles int, macs float64) bool {
	// A bound on cycles says nothing while the best plan lacks memory.
	if s.best == nil || s.objective == fewestCycles && s.best.overflow > 0 {
		return false
	}
	t, used := &s.trial, 1
	for _, loop := range searchOrder[:level+1] {
		used *= t.counts[loop]
	}
	compute := int(macs / float64(s.waysLeft(level, tiles)*t.peakMACs()))
	if s.objective == fewestCycles {
		return t.steps*compute > s.best.estimate.Cycles
	}
	bound := s.request.score(&Estimate{Tiles: used, Cycles: t.steps * compute, Step: StepCycles{Compute: compute}}, 0)
	return slices.Compare(bound[:], s.score[:]) >= 0
}

// waysLeft returns how many of the tiles the loops after a level can use.
func (s *search) waysLeft(level, tiles int) int {
	ways := 1
	for _, loop := range searchOrder[level+1:] {
		ways = min(ways*max(s.trial.sizes[loop], 1), tiles)
	}
	return ways
}

// loses is a sharper hopeless, for a trial whose axes are settled and that may yet be cut so many ways.
// It takes a fraction of the time of an estimate.
func (s *search) loses(ways int) bool {
	t := &s.trial
	if s.best == nil || s.joint || s.objective != fewestCycles || t.sizes.volume() == 0 {
		return false
	}
	cycles, bytes := t.leastCost(ways)
	// A trial without a loop may still show that memory is short.
	if t.steps == 1 && cycles <= s.unbounded[1] {
		return false
	}
	overflow := t.overflowOf(bytes, s.leastHeld)
	return cmp.Or(overflow-s.best.overflow, cycles-s.best.estimate.Cycles) > 0
}

func (s *search) consider() {
	t := &s.trial
	if s.joint {
		t.settleJointly()
	} else {
		t.settle()
	}
	own, unbounded := s.request.score(&t.estimate, t.overflow), s.request.score(&t.estimate, 0)
	if s.best == nil || slices.Compare(unbounded[:], s.unbounded[:]) < 0 {
		s.unbounded = unbounded
	}
	if s.best == nil || slices.Compare(own[:], s.score[:]) < 0 {
		s.best, s.score = new(*t), own
	}
}
