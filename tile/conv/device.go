package conv

import (
	"github.com/inlay/inlay/internal/pointwise"
	"github.com/inlay/inlay/internal/tilelib/epilogue"
	"github.com/inlay/inlay/tile"
)

// A job is a tiling with its operands, in the tiling's order.
type job struct {
	*tiling
	operands
	// output is made by prepare unless it is set. terms is a stack of the partials that remain to be summed.
	output, terms *tile.Tensor
	// firstTerms is what terms was summed from, if that takes two stages.
	firstTerms *tile.Tensor
}

func (t *tiling) newJob(o operands) *job {
	if t.order == Swapped {
		o.in, o.weights, o.Residual = weightsAsInput(o.weights), inputAsWeights(o.in), swapEnds(o.Residual)
		o.BiasByRow = true
	}
	return &job{tiling: t, operands: o}
}

// callersOutput returns the output in the caller's order.
func (j *job) callersOutput() *tile.Tensor {
	if j.order == Swapped {
		return swapEnds(j.output)
	}
	return j.output
}

func (*tiling) multiply(m *MatMul, g *tile.Graph, o operands) *tile.Tensor { return m.convolve(g, o) }

func (t *tiling) convolve(_ *Plan, g *tile.Graph, o operands) *tile.Tensor {
	j := t.newJob(o)
	if t.steps > 1 {
		j.loop(g)
	} else {
		runTogether(g, j)
	}
	return j.callersOutput()
}

// A phase is a compute set that jobs may share.
type phase struct {
	name string
	// lay maps what the phase writes, and returns what adds its vertices, or nil.
	lay func(*job, *tile.Graph) func(*tile.ComputeSet)
	// views returns all that those use.
	views func(*job) []*tile.Tensor
}

var (
	convolutionPhase    = phase{"convolution", (*job).blocks, (*job).blockViews}
	firstReductionPhase = phase{"first reduction", (*job).clusters, (*job).reductionViews}
	reductionPhase      = phase{"reduction", (*job).reduction, (*job).reductionViews}
	tailPhase           = phase{"tail", (*job).reduction, (*job).reductionViews}
)

func (p *phase) add(g *tile.Graph, jobs ...*job) {
	var set *tile.ComputeSet
	for _, j := range jobs {
		add := p.lay(j, g)
		if add == nil {
			continue
		}
		if set == nil {
			set = g.Compute(p.name)
		}
		set.AddLater(add)
		if len(jobs) == 1 {
			j.describeSet(set, p.views(j))
		}
	}
}

// runTogether adds one step of each job, in compute sets that they share. Each
// tile convolves its blocks, and then those that share outputs sum their partials.
func runTogether(g *tile.Graph, jobs ...*job) {
	for _, j := range jobs {
		j.prepare(g)
	}
	convolutionPhase.add(g, jobs...)
	firstReductionPhase.add(g, jobs...)
	reductionPhase.add(g, jobs...)
}

// describeSet says what a set of the job's alone follows from.
func (j *job) describeSet(set *tile.ComputeSet, views []*tile.Tensor) {
	type key struct {
		tiling                 *tiling
		alpha                  float32
		accumulates, biasByRow bool
		activation             pointwise.Activation
	}
	set.Like(key{j.tiling, j.Alpha, j.Accumulates, j.BiasByRow, j.Activation}, views...)
}

func (j *job) blockViews() []*tile.Tensor {
	if j.counts.depth() > 1 {
		return []*tile.Tensor{j.operands.in, j.weights, j.terms}
	}
	return []*tile.Tensor{j.operands.in, j.weights, j.output, j.Bias, j.Residual}
}

func (j *job) reductionViews() []*tile.Tensor {
	return []*tile.Tensor{j.firstTerms, j.terms, j.output, j.Bias, j.Residual}
}

func (j *job) prepare(g *tile.Graph) {
	if j.steps == 1 {
		j.operands.in, j.weights = j.inputLayout().regroup(g, j.operands.in), j.weightsLayout().regroup(g, j.weights)
	}
	switch l := j.outputLayout(); {
	case j.output != nil:
	case j.mayOverwrite && l.holds(j.Residual.Unsqueeze(0)):
		j.output = j.OverwriteResidual()
	default:
		j.output = l.create(g, "output", j.out)
	}
}

// regroup rearranges an operand whose channels lie in runs shorter than a word
// of the exchange. Every reader would get it slowly, where one copy can.
func (l layout) regroup(g *tile.Graph, operand *tile.Tensor) *tile.Tensor {
	word := g.Target().ExchangeBytes / operand.DType().Size()
	if l.readers <= 2 || word <= 1 || operand.Len() == 0 || l.block[rank-1]%word != 0 {
		return operand
	}
	if run, err := operand.Box(make([]int, rank), l.piece[:]).InnermostGrouping(); err != nil || run >= min(word, l.piece[rank-1]) {
		return operand
	}
	return copied(g, l.create(g, "regrouped", operand.DType()), operand)
}

func copied(g *tile.Graph, dst, src *tile.Tensor) *tile.Tensor {
	g.Copy(dst, src)
	return dst.WithMetadata(src.Metadata())
}

// A slicer cuts boxes from a tensor, each only once, so that the vertices which read one share a multicast.
type slicer struct {
	whole *tile.Tensor
	views map[[2]box]*tile.Tensor
}

func newSlicer(t *tile.Tensor) slicer { return slicer{t, map[[2]box]*tile.Tensor{}} }

// box uses as many of the bounds as the tensor has dimensions. It returns nil if there is no tensor.
func (s slicer) box(begin, end box) *tile.Tensor {
	if s.whole == nil {
		return nil
	}
	view := s.views[[2]box{begin, end}]
	if view == nil {
		view = s.whole.Box(begin[:s.whole.Rank()], end[:s.whole.Rank()])
		s.views[[2]box{begin, end}] = view
	}
	return view
}

// connect returns the connections of a vertex that writes a box of the output. The slicer is that of the bias.
func (o *operands) connect(bias slicer, out *tile.Tensor, begin, end box, own ...tile.Connection) []tile.Connection {
	channels := outLoop
	if o.BiasByRow {
		channels = batchLoop
	}
	biases := bias.box(box{begin[groupLoop], begin[channels]}, box{end[groupLoop], end[channels]})
	return o.Connect(out, biases, epilogue.BoxOf(o.Residual, begin[:], end[:]), own...)
}

// deviceChunk keeps what a vertex gathers small beside a tile's memory.
var deviceChunk = chunk{rows: 24, depth: 64, columns: 32}

// createPartials returns an unmapped stack of outputs, in which each block of each is contiguous.
func (t *tiling) createPartials(g *tile.Graph, terms int) *tile.Tensor {
	return blocked(g, "partials", t.partials, append([]int{terms}, t.sizes[:rank]...), append([]int{1}, t.block[:rank]...))
}

// eachBlock visits each combination of blocks, with the term of the sum that it makes.
func (t *tiling) eachBlock(visit func(at, begin, end *nest, term int)) {
	term, terms := 0, t.counts.depth()
	var at, begin, end nest
	eachIndex(t.counts[:], func(index []int) {
		at = nest(index)
		for l, i := range at {
			s := t.span(l, i)
			begin[l], end[l] = s.begin, s.end
		}
		visit(&at, &begin, &end, term)
		term = (term + 1) % terms
	})
}

// blocks is the phase in which each tile convolves its blocks.
func (j *job) blocks(g *tile.Graph) func(*tile.ComputeSet) {
	if j.counts.depth() > 1 && j.terms == nil {
		j.terms = j.layPartials(g)
	}
	return (*j).addBlocks
}

// layPartials maps each block of each term to the tile that computes it.
func (t *tiling) layPartials(g *tile.Graph) *tile.Tensor {
	return g.Repeated("partials", t, func() *tile.Tensor {
		partials := t.createPartials(g, t.counts.depth())
		t.eachBlock(func(at, begin, end *nest, term int) {
			g.Map(stackBox(partials, span{term, term + 1}, begin.output(), end.output()), t.tileOf(at))
		})
		return partials
	})
}

// addBlocks takes a copy of the job, which the later phases change.
func (j job) addBlocks(set *tile.ComputeSet) {
	o, outputs := j.operands, []*tile.Tensor{j.output}
	if terms := j.counts.depth(); terms > 1 {
		o.Epilogue, outputs = epilogue.Identity, nil
		o.Accumulates = j.accumulates()
		for term := range terms {
			outputs = append(outputs, j.terms.Index(0, term))
		}
	}
	input, weights, bias := newSlicer(o.in), newSlicer(o.weights), newSlicer(o.Bias)
	j.eachBlock(func(at, begin, end *nest, term int) {
		var sizes nest
		for l := range sizes {
			sizes[l] = end[l] - begin[l]
		}
		out := outputs[term].Box(begin[:rank], end[:rank])
		v, from, to := j.newVertex(&o, &sizes), begin.input(), end.input()
		for d, a := range j.window {
			var inputs span
			v.window[d], inputs = a.part(j.span(fieldLoop+d, at[fieldLoop+d]), j.span(kernelLoop+d, at[kernelLoop+d]))
			from[fieldLoop+d], to[fieldLoop+d] = inputs.begin, inputs.end
		}
		connections := o.connect(bias, out, begin.output(), end.output(),
			tile.Scratch(j.scratchBytes(v, &sizes)), v.connectInput(input.box(from, to)), tile.In(weights.box(begin.weights(), end.weights())))
		set.Add(j.tileOf(at), v, o.withMetadata(connections)...)
	})
}

// scratchBytes leaves out a chunk that only the simulation needs: see [borrowWorkspace].
func (t *tiling) scratchBytes(v *blockVertex, block *nest) int {
	if v.chunk == (chunk{}) {
		return v.scratchBytes(block[inLoop])
	}
	return t.expansionBytes(block)
}

// expansionBytes is the memory into which a tile copies taps.
func (t *tiling) expansionBytes(block *nest) int {
	if t.method != ExpandedMatrixUnit {
		return 0
	}
	return deviceChunk.within(block, t.depthwise()).elements() * sumType(t.in).Size()
}

// connectInput spares a copy where the vertex reads only a part of what its tile holds.
func (v *blockVertex) connectInput(in *tile.Tensor) tile.Connection {
	if v.flat || v.depthwise && !hasRuns(in, groupLoop) {
		return tile.In(in)
	}
	return tile.In(in).Rows()
}

// newVertex returns the vertex for a block, all but its window.
func (t *tiling) newVertex(o *operands, block *nest) *blockVertex {
	v := &blockVertex{
		epilogue: o.Epilogue, partials: t.partials, depthwise: t.depthwise(), flat: t.window.pointwise(),
		cycles: t.expandCycles(block) + t.computeCycles(block), addsFreely: t.accumulates() && t.method != VectorUnit,
	}
	beyondKernels := o.BiasByRow && o.Bias != nil || o.Alpha != 1 && (!v.flat || v.depthwise)
	if beyondKernels || !t.direct() || t.out != t.in || t.method == ExpandedMatrixUnit {
		v.chunk = deviceChunk.within(block, v.depthwise)
	}
	return v
}
