package tile

import "slices"

// ComputeSet runs vertices, in any order or at once. None may write what
// another reads or writes.
type ComputeSet struct {
	Name  string
	Scope *Scope
	// Vertices lacks those of [ComputeSet.AddLater] until [Graph.Program] is called.
	Vertices []Vertex
	// Chip has the vertices' tiles.
	Chip int

	graph *Graph
	later []func(*ComputeSet)
	// grow, if not nil, is told the bytes of each vertex.
	grow func(bytes int)
}

// Compute appends a compute set, to which the caller then adds vertices.
func (g *Graph) Compute(name string) *ComputeSet {
	s := &ComputeSet{Name: name, Scope: g.scope, Chip: g.chip, graph: g, grow: g.grow}
	g.Add(s)
	return s
}

// Add adds a vertex on a tile.
func (s *ComputeSet) Add(tile int, codelet Codelet, connections ...Connection) {
	if s.grow != nil {
		s.grow((len(connections) + 1) * connectionBytes)
	}
	s.Vertices = append(s.Vertices, Vertex{tile, codelet, connections})
}

// AddLater has add give the set vertices whenever they are needed, so that a graph for thousands
// of tiles need not hold them all. add may be called any number of times, on any goroutine, and must
// add the same each time. It may not change the graph or a mapping. On the host it is called at once.
func (s *ComputeSet) AddLater(add func(set *ComputeSet)) {
	if s.graph == nil || s.graph.target.IsHost() {
		add(s)
		return
	}
	s.graph.grow(connectionBytes)
	if s.later == nil {
		s.graph.unfinished = append(s.graph.unfinished, s)
	}
	s.later = append(s.later, add)
}

// AllVertices returns Vertices and then those of [ComputeSet.AddLater], which the set does not keep.
// grow is told about how many bytes each of these takes, and may panic to end the work.
func (s *ComputeSet) AllVertices(grow func(bytes int)) []Vertex {
	if len(s.later) == 0 {
		return s.Vertices
	}
	whole := &ComputeSet{Name: s.Name, Scope: s.Scope, Chip: s.Chip, Vertices: slices.Clip(s.Vertices), grow: grow}
	for _, add := range s.later {
		add(whole)
	}
	return whole.Vertices
}

// Program returns the steps added so far.
func (g *Graph) Program() Sequence {
	for _, s := range g.unfinished {
		s.Vertices, s.later = s.AllVertices(g.grow), nil
	}
	g.unfinished = nil
	return g.program
}

// Outline is [Graph.Program] for those who read compute sets through [ComputeSet.AllVertices]. It makes no vertices.
func (g *Graph) Outline() Sequence { return g.program }
