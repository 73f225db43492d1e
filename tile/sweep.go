package tile

import (
	"fmt"
	"slices"
)

// Sweep runs its body on one piece of a batch after another, on the host. Where the piece
// does not divide the batch, the last one overlaps the one before.
type Sweep struct {
	// Items is the size of the batch, and PieceItems that of a piece.
	Items, PieceItems int
	Windows           []Window
	Body              Sequence
}

// Window is a variable without memory of its own. It lies in another, at the piece under way.
type Window struct {
	Piece, Whole *Variable
	// The piece that begins with item i starts at element Offset + i*Stride of Whole.
	Offset, Stride int
	Access         Access
}

func (*Sweep) isProgram() {}

// Sweep appends a [Sweep]. The first dimension of each input is cut into equal items. body is
// given a piece of each input, and returns a piece of each result. It may read other tensors
// too, but must write only its own. Neither kind of piece is copied if its layout allows.
func (g *Graph) Sweep(items, pieceItems int, inputs []*Tensor, body func(pieces []*Tensor) []*Tensor) []*Tensor {
	if !g.target.IsHost() || pieceItems < 1 || pieceItems > items {
		panic(fmt.Sprintf("tile: %s cannot sweep %d items in pieces of %d", g.target.Name, items, pieceItems))
	}
	s, pieces := &Sweep{Items: items, PieceItems: pieceItems}, make([]*Tensor, len(inputs))
	for i, t := range inputs {
		pieces[i] = s.pieceOf(g.withEvenRows(t, items))
	}
	var results []*Tensor
	s.Body = g.Record(func() {
		outputs := body(pieces)
		unclaimed := map[*Variable]bool{}
		findWritten(g.program, unclaimed)
		if slices.ContainsFunc(s.Windows, func(w Window) bool { return unclaimed[w.Piece] }) {
			panic("tile: the body of a sweep writes its input")
		}
		for _, t := range outputs {
			results = append(results, s.wholeOf(g.claimRows(g.withEvenRows(t, pieceItems), unclaimed)))
		}
	})
	g.grow(len(s.Windows) * connectionBytes)
	g.Add(s)
	return results
}

// withEvenRows returns t, or else a copy, so that each part has every index of the first dimension at one stride.
func (g *Graph) withEvenRows(t *Tensor, items int) *Tensor {
	if t.Rank() == 0 || t.Len() == 0 || t.shape[0]%items != 0 {
		panic(fmt.Sprintf("tile: cannot cut %v into %d items", t, items))
	}
	if slices.ContainsFunc(t.parts, func(p part) bool { return p.size(0) != t.shape[0] || len(p.along(0)) > 1 }) {
		return g.Contiguous(t)
	}
	return t
}

// rowStride is the stride of the first dimension, which has one factor at most.
func (p *part) rowStride() int {
	if rows := p.along(0); len(rows) > 0 {
		return rows[0].stride
	}
	return reach(p.factors) + 1
}

// withinRow returns the factors of all dimensions but the first.
func (p *part) withinRow() []factor { return p.factors[len(p.along(0)):] }

// unbroadcast returns p without the factors that repeat elements within a row.
func (p part) unbroadcast() part {
	all := p.factors
	p.factors = nil
	for _, f := range all {
		if f.dim == 0 || f.stride != 0 {
			p.factors = appendFactor(p.factors, f)
		}
	}
	return p
}

// withRows returns factors with a first dimension added.
func withRows(rows, stride int, withinRow []factor) []factor {
	return append(appendFactor(nil, factor{0, rows, stride}), withinRow...)
}

// likeRows returns a view without parts, of t's shape but for the first dimension.
//
//go:noinline
func (t *Tensor) likeRows(rows int) *Tensor {
	view, _ := t.derive(t.shape)
	view.shape[0] = rows
	return view
}

func (s *Sweep) pieceOf(whole *Tensor) *Tensor {
	itemRows := whole.shape[0] / s.Items
	piece := whole.likeRows(itemRows * s.PieceItems)
	for _, p := range whole.parts {
		factors := withRows(piece.shape[0], p.rowStride(), p.withinRow())
		v := newVariable(p.variable.name, reach(factors)+1, p.variable.elemSize)
		piece.parts = append(piece.parts, part{v, 0, p.origin, factors})
		s.Windows = append(s.Windows, Window{v, p.variable, p.offset, itemRows * p.rowStride(), Read})
	}
	return piece
}

// wholeOf takes what claimRows returns.
func (s *Sweep) wholeOf(piece *Tensor) *Tensor {
	itemRows := piece.shape[0] / s.PieceItems
	whole := piece.likeRows(itemRows * s.Items)
	for _, p := range piece.parts {
		v := newVariable(p.variable.name, whole.shape[0]*p.rowStride(), p.variable.elemSize)
		whole.parts = append(whole.parts, part{v, 0, p.origin, withRows(whole.shape[0], p.rowStride(), p.withinRow())})
		s.Windows = append(s.Windows, Window{p.variable, v, 0, itemRows * p.rowStride(), Write})
	}
	return whole
}

// claimRows returns t with each part in a variable that can be a window: one that the body writes,
// that no other result has, and that holds the part's rows one after another. It copies the other parts.
// What is broadcast within a row stays so.
func (g *Graph) claimRows(t *Tensor, unclaimed map[*Variable]bool) *Tensor {
	claimed := t.likeRows(t.shape[0])
	for _, p := range t.parts {
		stored := p.unbroadcast()
		fills := volume(stored.factors) == p.variable.size && !stored.repeats()
		if unclaimed[p.variable] && fills && p.rowStride() == volume(stored.withinRow()) {
			delete(unclaimed, p.variable)
		} else {
			p = g.compactRows(p)
			g.Copy(t.viewOf(p.unbroadcast()), t.viewOf(stored))
		}
		claimed.parts = append(claimed.parts, p)
	}
	return claimed
}

// compactRows returns a part like p in a new variable, which has its rows one after another.
func (g *Graph) compactRows(p part) part {
	row := part{factors: p.withinRow()}
	compact := slices.Clone(row.factors)
	for i, f := range compact {
		if f.stride != 0 {
			compact[i].stride = row.compactStride(i)
		}
	}
	rows, rowLen := p.size(0), reach(compact)+1
	v := newVariable(g.variableName("piece"), rows*rowLen, p.variable.elemSize)
	return part{v, 0, p.origin, withRows(rows, rowLen, compact)}
}

// viewOf returns a part of a tensor like t as a tensor of its own.
func (t *Tensor) viewOf(p part) *Tensor {
	view, _ := t.derive(t.shape)
	for d := range view.shape {
		view.shape[d] = p.size(d)
	}
	p.origin = nil
	view.parts = append(view.parts, p)
	return view
}

// findWritten marks the variables that some steps write, outside any loop or branch.
func findWritten(programs Sequence, written map[*Variable]bool) {
	mark := func(t *Tensor) {
		for v := range t.Variables {
			written[v] = true
		}
	}
	for _, p := range programs {
		switch p := p.(type) {
		case Sequence:
			findWritten(p, written)
		case *Copy:
			mark(p.Dst)
		case *ComputeSet:
			for _, vertex := range p.Vertices {
				for _, c := range vertex.Connections {
					if c.Tensor != nil && c.Access&Write != 0 {
						mark(c.Tensor)
					}
				}
			}
		}
	}
}
