package collective

import (
	"cmp"
	"slices"

	"github.com/inlay/inlay/internal/expr"
	"github.com/inlay/inlay/internal/tilelib/elementwise"
	"github.com/inlay/inlay/tensor"
	"github.com/inlay/inlay/tile"
	"github.com/inlay/inlay/tile/dynamic"
)

// A ring passes fragments between neighbouring replicas. All run one program, so each finds its fragments by its own number.
type ring struct {
	g        *tile.Graph
	replicas int
	replica  *tile.Tensor
	// fragments has a row for each replica.
	fragments *tile.Tensor
	lanes     []*lane
	// err is the first that a slice or update gave.
	err error
}

// A lane takes the elements [begin, end) of each fragment so many hops in one direction, which is 1 or -1.
type lane struct {
	begin, end, direction, hops int
	// carried is what it sends next.
	carried *tile.Tensor
}

func newRing(g *tile.Graph, dtype tensor.DType, length int) (*ring, error) {
	r := &ring{g: g, replicas: g.Target().ReplicaCount(), replica: g.ReplicaIndex()}
	r.lanes = slices.DeleteFunc(planLanes(g.Target(), length, dtype.Size()), func(l *lane) bool { return l.hops == 0 || l.begin == l.end })
	var err error
	r.fragments, err = dynamic.CreateSliceable(g, "fragments", dtype, []int{r.replicas, length}, []int{0})
	return r, err
}

// planLanes uses both directions. Either each takes half of every fragment all the way round, or they take
// whole fragments and meet in the middle, which sends more at a time but pays for half as many exchanges.
func planLanes(target *tile.Target, length, elementBytes int) []*lane {
	replicas := target.ReplicaCount()
	others, halfway := replicas-1, replicas/2
	sending := float64(length*elementBytes) / target.RailRate
	if replicas <= 2 || float64(halfway)*(target.LinkSeconds+sending) <= float64(others)*(target.LinkSeconds+sending/2) {
		return []*lane{{end: length, direction: 1, hops: halfway}, {end: length, direction: -1, hops: others - halfway}}
	}
	return []*lane{{end: length / 2, direction: 1, hops: others}, {begin: length / 2, end: length, direction: -1, hops: others}}
}

// whole stands for all the elements of a fragment.
func (r *ring) whole() *lane { return &lane{end: r.fragments.Dim(1)} }

// fill cuts a vector into the fragments, and pads it with zeros.
func (r *ring) fill(vector *tile.Tensor) {
	zero, _ := tensor.Zeros(vector.DType()) // the type is one that tiles hold
	padding := r.g.Constant("padding", zero).Broadcast(r.fragments.Len() - vector.Len())
	padded, length := tile.Concat(0, vector, padding), r.fragments.Dim(1)
	moves := make([]tile.Move, r.replicas)
	for i := range moves {
		moves[i] = tile.Move{Dst: r.fragments.Index(0, i), Src: padded.Slice(0, i*length, (i+1)*length)}
	}
	r.g.Exchange(moves...)
}

// turn has every lane make its hops, all lanes in one exchange. After each, it hands over what arrived.
func (r *ring) turn(arrived func(l *lane, hop int, received *tile.Tensor)) {
	for hop := 1; ; hop++ {
		moving := slices.DeleteFunc(slices.Clone(r.lanes), func(l *lane) bool { return l.hops < hop })
		if len(moving) == 0 {
			return
		}
		moves := make([]tile.Move, len(moving))
		for i, l := range moving {
			moves[i] = tile.Move{Dst: r.g.Clone("received", l.carried.DType(), l.carried), Src: l.carried, Shift: l.direction}
		}
		r.g.Exchange(moves...)
		for i, l := range moving {
			arrived(l, hop, moves[i].Dst)
		}
	}
}

// index returns the number of the replica that is so many hops further along a lane.
func (r *ring) index(l *lane, hops int) *tile.Tensor {
	further := expr.Arg(0).Add(expr.Const(float64(l.direction * hops)))
	return elementwise.Map(r.g, further.Apply(expr.Mod, expr.Const(float64(r.replicas))), r.replica)
}

// slice returns a lane's part of the fragment of the replica that is so many hops further along it.
func (r *ring) slice(l *lane, hops int) *tile.Tensor {
	part := r.fragments.Slice(1, l.begin, l.end)
	row := r.g.Clone("fragment", part.DType(), part.Slice(0, 0, 1))
	r.err = cmp.Or(r.err, dynamic.SliceInto(r.g, row, part, r.index(l, hops), []int{0}))
	return row.Squeeze(0)
}

// update sets what slice returns.
func (r *ring) update(l *lane, hops int, value *tile.Tensor) {
	r.err = cmp.Or(r.err, dynamic.Update(r.g, r.fragments.Slice(1, l.begin, l.end), r.index(l, hops), value.Unsqueeze(0), []int{0}))
}
