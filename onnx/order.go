package onnx

import (
	"github.com/pkg/errors"

	"github.com/inlay/inlay/onnx/internal/wire"
)

// given stands for the producer of an input or initializer.
const given = -1

// An arranger checks the names in one graph and sorts its nodes.
type arranger struct {
	graph     *wire.GraphProto
	outer     *arranger
	producers map[string]int
	current   int      // the node whose bodies are being arranged
	free      []string // the names read from outer scopes
}

// arrangeClosed sorts the nodes of g and of its bodies so that each follows
// what it reads. All that g reads must be defined in it.
func arrangeClosed(g *wire.GraphProto) error {
	free, err := arrange(g, nil)
	if err == nil && len(free) > 0 {
		return errors.Errorf("value %q is read, but never defined", free[0])
	}
	return err
}

func arrange(g *wire.GraphProto, outer *arranger) (free []string, err error) {
	a := &arranger{graph: g, outer: outer, producers: map[string]int{}}
	if err := a.defineAll(); err != nil {
		return nil, err
	}
	needs := make([][]int, len(g.Node))
	for i, n := range g.Node {
		a.current = i
		a.read(n.Input, &needs[i])
		for _, attribute := range n.Attribute {
			if attribute.G == nil {
				continue
			}
			captured, err := arrange(attribute.G, a)
			if err != nil {
				return nil, errors.WithMessagef(err, "%s of node %q", attribute.GetName(), nodeName(n, i))
			}
			a.read(captured, &needs[i])
		}
	}
	for _, output := range g.Output {
		if _, ok := a.producers[output.GetName()]; !ok {
			a.free = append(a.free, output.GetName())
		}
	}
	return a.free, a.sort(needs)
}

func (a *arranger) defineAll() error {
	dropRepeatedInitializers(a.graph)
	names := initializerNames(a.graph)
	for _, input := range fedInputs(a.graph) {
		names = append(names, input.GetName())
	}
	err := a.define(names, given)
	for i := 0; err == nil && i < len(a.graph.Node); i++ {
		err = a.define(a.graph.Node[i].Output, i)
	}
	return err
}

func (a *arranger) define(names []string, producer int) error {
	for _, name := range names {
		if _, taken := a.producers[name]; taken {
			return errors.Errorf("value %q is defined twice", name)
		}
		if name != "" {
			a.producers[name] = producer
		} else if producer == given {
			return errors.New("an input or initializer has no name")
		}
	}
	return nil
}

// read notes what the current node waits for. A name that is read before it is
// shadowed still means the outer value.
func (a *arranger) read(names []string, needs *[]int) {
	for _, name := range names {
		switch producer, ok := a.producers[name]; {
		case name == "":
		case !ok, producer >= a.current && a.outer.hasDefined(name):
			a.free = append(a.free, name)
		case producer != given:
			*needs = append(*needs, producer)
		}
	}
}

func (a *arranger) hasDefined(name string) bool {
	for ; a != nil; a = a.outer {
		if producer, ok := a.producers[name]; ok && producer < a.current {
			return true
		}
	}
	return false
}

// sort searches depth first, which leaves a sorted graph as it is.
func (a *arranger) sort(needs [][]int) error {
	nodes := a.graph.Node
	sorted := make([]*wire.NodeProto, 0, len(nodes))
	entered, placed := make([]bool, len(nodes)), make([]bool, len(nodes))
	var stack []int
	for root := range nodes {
		for stack = append(stack, root); len(stack) > 0; {
			i := stack[len(stack)-1]
			entered[i] = true
			if len(needs[i]) == 0 {
				stack = stack[:len(stack)-1]
				if !placed[i] {
					sorted, placed[i] = append(sorted, nodes[i]), true
				}
				continue
			}
			next := needs[i][0]
			if entered[next] && !placed[next] {
				return errors.Errorf("the graph has a cycle through node %q", nodeName(nodes[next], next))
			}
			stack, needs[i] = append(stack, next), needs[i][1:]
		}
	}
	a.graph.Node = sorted
	return nil
}
