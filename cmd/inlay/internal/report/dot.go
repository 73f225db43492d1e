package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/inlay/inlay/ir"
)

// WriteDot draws a graph for Graphviz, with each body in a box of its own.
func WriteDot(w io.Writer, g *ir.Graph) error {
	d := drawing{ids: map[any]int{}}
	d.text.WriteString("digraph {\nnode [shape=box, style=rounded, fontname=Helvetica, fontsize=11]\nedge [fontname=Helvetica, fontsize=9]\n")
	d.graph(g)
	_, err := io.WriteString(w, d.text.String()+"}\n")
	return err
}

type drawing struct {
	text strings.Builder
	ids  map[any]int
}

func (d *drawing) id(thing any) int {
	if d.ids[thing] == 0 {
		d.ids[thing] = len(d.ids) + 1
	}
	return d.ids[thing]
}

// Graphviz reads backslashes and HTML entities even in a quoted label.
var dotEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")

func label(lines ...string) string {
	for i, line := range lines {
		lines[i] = dotEscapes.Replace(Printable(line))
	}
	return `label="` + strings.Join(lines, `\n`) + `"`
}

func (d *drawing) graph(g *ir.Graph) {
	for _, v := range g.Inputs {
		fmt.Fprintf(&d.text, "%d [shape=ellipse, %s]\n", d.id(v), label(v.Name))
	}
	for _, n := range g.Nodes {
		d.node(n)
	}
	for i, v := range g.Outputs {
		fmt.Fprintf(&d.text, "%d [shape=ellipse, peripheries=2, %s]\n", d.id(&g.Outputs[i]), label(v.Name))
		d.edge(v, &g.Outputs[i])
	}
}

// node lists constant inputs in its own box, which keeps the drawing narrow.
func (d *drawing) node(n *ir.Node) {
	lines := []string{n.Op.Type().String(), n.Name}
	for _, v := range n.Inputs {
		if v != nil && v.IsConstant() {
			lines = append(lines, v.Info.String())
		}
	}
	fmt.Fprintf(&d.text, "%d [%s]\n", d.id(n), label(lines...))
	for _, v := range n.Inputs {
		if v != nil {
			d.edge(v, n)
		}
	}
	if nester, ok := n.Op.(ir.Nester); ok {
		for i, body := range nester.Bodies() {
			fmt.Fprintf(&d.text, "subgraph cluster_%d {\n%s\n", d.id(body), label(fmt.Sprintf("body %d of %s", i, n.Name)))
			d.graph(body)
			d.text.WriteString("}\n")
		}
	}
}

func (d *drawing) edge(v *ir.Value, to any) {
	var from any = v
	if v.Producer != nil {
		from = v.Producer
	}
	if !v.IsConstant() {
		fmt.Fprintf(&d.text, "%d -> %d [%s]\n", d.id(from), d.id(to), label(v.Info.String()))
	}
}
