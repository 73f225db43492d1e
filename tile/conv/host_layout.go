package conv

import (
	"slices"

	"github.com/inlay/inlay/internal/kernel"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
)

// directOnHost reports whether the host runs the problem straight through the kernels.
func (p *problem) directOnHost() bool { return p.direct() && p.out == tensor.Float32 }

func (host) describe(plan *Plan) string {
	switch p := &plan.problem; {
	case p.phasedOnHost():
		return "in phases"
	case !p.directOnHost():
		return "gathered in chunks"
	case p.depthwise():
		return "depthwise"
	case p.narrowOnHost():
		return "depthwise in groups"
	case p.winogradOnHost():
		return "Winograd F(4x4, 3x3)"
	case p.window.pointwise():
		return "matrix product"
	}
	return "direct"
}

// smallMatrix is the most elements for which a matrix is as good as its panels, since it stays in L1.
const smallMatrix = 4096

// createPanels returns matrices [..., rows, columns], each stored as whole
// panels, with the narrow last panels apart.
func createPanels(g *tile.Graph, name string, dtype tensor.DType, shape []int) *tile.Tensor {
	n := len(shape)
	batch, rows, columns := shape[:n-2], shape[n-2], shape[n-1]
	whole := columns / kernel.Panel * kernel.Panel
	if columns <= kernel.Panel || whole < columns && rows*columns <= smallMatrix {
		return g.Linear(name, dtype, shape...)
	}
	panels := g.Linear(name, dtype, slices.Concat(batch, []int{whole / kernel.Panel, rows, kernel.Panel})...)
	matrices := g.Reshape(panels.MoveDim(n-2, n-1), slices.Concat(batch, []int{rows, whole})...)
	if whole == columns {
		return matrices
	}
	return tile.Concat(n-1, matrices, g.Linear(name, dtype, slices.Concat(batch, []int{rows, columns - whole})...))
}

func (host) createLeft(m *MatMul, g *tile.Graph, name string) *tile.Tensor {
	return g.Linear(name, m.params.InputType, m.params.Left...)
}

func (host) createRight(m *MatMul, g *tile.Graph, name string) *tile.Tensor {
	dtype := m.plan.params.weightsType()
	if m.plan.problem.directOnHost() && len(m.params.Right) > 1 {
		return createPanels(g, name, dtype, m.params.Right)
	}
	return g.Linear(name, dtype, m.params.Right...)
}

func (host) createInput(p *Plan, g *tile.Graph, name string) *tile.Tensor {
	shape := p.problem.inputShape()
	return g.Linear(name, p.problem.in, shape[:]...)
}

func (host) createWeights(plan *Plan, g *tile.Graph, name string) *tile.Tensor {
	p := &plan.problem
	dtype, shape := plan.params.weightsType(), p.sizes.weights()
	if !p.directOnHost() || p.depthwise() || p.narrowOnHost() {
		return g.Linear(name, dtype, shape[:]...)
	}
	groups, columns := p.sizes[groupLoop], p.sizes[outLoop]
	var matrices *tile.Tensor
	if groups > 1 && columns%kernel.Panel != 0 {
		// Narrow panels would break the callers' view into parts, two for each group.
		matrices = g.Linear(name, dtype, groups, p.sizes.depth(), columns)
	} else {
		matrices = createPanels(g, name, dtype, []int{groups, p.sizes.depth(), columns})
	}
	return g.Reshape(matrices.MoveDim(0, 1), shape[:]...)
}

// hasRuns reports whether t is a strided array with neighbours side by side along a dimension.
func hasRuns(t *tile.Tensor, dim int) bool {
	view, plain := t.Strided()
	return plain && (view.Strides[dim] == 1 || t.Dim(dim) == 1)
}

// withRuns returns t, or else a row-major copy, so that hasRuns holds. It lets nil pass.
func withRuns(g *tile.Graph, t *tile.Tensor, dim int) *tile.Tensor {
	if t == nil || hasRuns(t, dim) {
		return t
	}
	return g.Contiguous(t)
}

// panels is matrices [..., rows, columns] in the form that the kernels read.
type panels struct {
	// whole is [..., panel, row, column], or nil. rest is [..., 1, row, column]
	// for the columns that follow, however many, or nil.
	whole, rest *tile.Tensor
	// split is the number of columns in whole.
	split int
}

// narrowMatrix is the most columns for which a matrix is packed as one panel.
const narrowMatrix = 256

// panelsOf views matrices as panels, and reports whether the kernels can read them where they lie.
func panelsOf(t *tile.Tensor) (p panels, inPlace bool) {
	last, shape := t.Rank()-1, t.Shape()
	if hasRuns(t, last) {
		return panels{rest: t.Unsqueeze(last - 1)}, true
	}
	p.split = shape[last] / kernel.Panel * kernel.Panel
	whole, ok := t.Slice(last, 0, p.split).Reshape(append(shape[:last:last], p.split/kernel.Panel, kernel.Panel)...)
	inPlace = ok && hasRuns(whole, last+1)
	if !ok || !inPlace && shape[last] <= narrowMatrix {
		return panels{rest: t.Unsqueeze(last - 1)}, false
	}
	p.whole = whole.MoveDim(last, last-1)
	if p.split < shape[last] {
		p.rest = t.Slice(last, p.split, shape[last]).Unsqueeze(last - 1)
		inPlace = inPlace && hasRuns(p.rest, last+1)
	}
	return p, inPlace
}

// packed copies matrices into panels.
func packed(g *tile.Graph, t *tile.Tensor) panels {
	matrices := createPanels(g, "packed", t.DType(), t.Shape())
	g.Copy(matrices, t)
	p, _ := panelsOf(matrices)
	return p
}

// each visits the one or two operands that hold some columns of a box of the
// batch. The columns start at the edge of a panel.
func (p *panels) each(begin, end []int, columns span, visit func(weights *tile.Tensor, columns span)) {
	n := len(begin)
	if s := (span{columns.begin, min(columns.end, p.split)}); s.size() > 0 {
		visit(p.whole.Box(append(begin[:n:n], s.begin/kernel.Panel), append(end[:n:n], s.end/kernel.Panel)), s)
	}
	if s := (span{max(columns.begin, p.split), columns.end}); s.size() > 0 {
		visit(p.rest.Box(append(begin[:n:n], 0, 0, s.begin-p.split), append(end[:n:n], 1, p.rest.Dim(-2), s.end-p.split)), s)
	}
}
