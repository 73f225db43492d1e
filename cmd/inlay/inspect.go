package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/inlay/inlay/cmd/inlay/internal/report"
	"github.com/inlay/inlay/devicex"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/passes"
	"github.com/inlay/inlay/tile"
)

// description is what inspect prints.
type description struct {
	Version     int               `json:"version"`
	IRVersion   int               `json:"ir_version"`
	Producer    string            `json:"producer"`
	Opsets      map[string]int    `json:"opsets"`
	Metadata    map[string]string `json:"metadata"`
	Inputs      []portDescription `json:"inputs"`
	Outputs     []portDescription `json:"outputs"`
	Operators   map[string]int    `json:"operators"`
	Unsupported []string          `json:"unsupported"`
	// Problem is whatever else keeps the model from opening.
	Problem string `json:"problem,omitempty"`
}

type portDescription struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// DType and Shape are those of a tensor. A size is a number, a name or null.
	DType string `json:"dtype,omitempty"`
	Shape []any  `json:"shape,omitzero"`
}

// asImported names the graph before any pass.
const asImported = "import"

func inspectCommand() *cobra.Command {
	var asJSON, asDot bool
	var after string
	var disable []string
	cmd := &cobra.Command{
		Use:   "inspect MODEL",
		Short: "Describe a model, or print or draw its graph",
		Example: `  inlay inspect model.onnx
  inlay inspect model.onnx --after fuse
  inlay inspect model.onnx --dot | dot -Tsvg > graph.svg`,
		Args: cobra.ExactArgs(1),
		RunE: work(func(cmd *cobra.Command, args []string) error {
			model, err := onnx.Open(args[0], onnx.Limits{})
			if err != nil {
				return err
			}
			defer model.Close()
			switch {
			case asDot || cmd.Flags().Changed("after"):
				return printGraph(cmd, model, after, disable, asDot)
			case asJSON:
				return json.NewEncoder(cmd.OutOrStdout()).Encode(describe(cmd, model))
			}
			return describe(cmd, model).print(cmd.OutOrStdout())
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	cmd.Flags().BoolVar(&asDot, "dot", false, "draw the graph for Graphviz")
	cmd.Flags().StringVar(&after, "after", "layout", "print the graph as it is after a `PASS`, or after \"import\"")
	cmd.Flags().StringSliceVar(&disable, "disable", nil, "`passes` to leave out")
	cmd.MarkFlagsMutuallyExclusive("json", "dot")
	cmd.MarkFlagsMutuallyExclusive("json", "after")
	complete(cmd, "after", append(passes.Names(), asImported)...)
	return cmd
}

func printGraph(cmd *cobra.Command, model *onnx.Model, after string, disable []string, asDot bool) error {
	named := disable
	if after != asImported {
		named = append(named, after)
	}
	if err := checkPasses(named...); err != nil {
		return err
	}
	g, err := model.Graph(cmd.Context(), onnx.GraphOptions{})
	if err != nil {
		return err
	}
	if after != asImported {
		options := devicex.Options{Target: tile.Host(0), Passes: ir.PassOptions{Disable: disable, Last: after}}
		if err := devicex.Rewrite(cmd.Context(), g, options); err != nil {
			return err
		}
	}
	if asDot {
		return report.WriteDot(cmd.OutOrStdout(), g)
	}
	_, err = fmt.Fprint(cmd.OutOrStdout(), g)
	return err
}

func describe(cmd *cobra.Command, model *onnx.Model) description {
	d := description{
		Version: 1, IRVersion: model.IRVersion, Producer: model.Producer, Metadata: map[string]string{}, Opsets: map[string]int{},
		Inputs: describePorts(model.Inputs), Outputs: describePorts(model.Outputs), Operators: map[string]int{}, Unsupported: []string{},
	}
	if model.ProducerVersion != "" {
		d.Producer += " " + model.ProducerVersion
	}
	maps.Copy(d.Metadata, model.Metadata)
	for domain, version := range model.Opsets {
		if domain == "" {
			domain = "ai.onnx"
		}
		d.Opsets[domain] = version
	}
	for t, n := range model.Operators {
		d.Operators[t.String()] = n
	}
	for _, t := range model.Unsupported() {
		d.Unsupported = append(d.Unsupported, t.String())
	}
	if _, err := model.Graph(cmd.Context(), onnx.GraphOptions{}); err != nil && len(d.Unsupported) == 0 {
		d.Problem = err.Error()
	}
	return d
}

func describePorts(ports []onnx.Port) []portDescription {
	descriptions := []portDescription{}
	for _, p := range ports {
		d := portDescription{Name: p.Name, Type: p.Info.String()}
		if p.Info.Kind == ir.KindTensor {
			d.DType = p.Info.DType.String()
		}
		if p.Info.Ranked {
			d.Shape = make([]any, p.Info.Rank())
		}
		for axis, size := range p.Info.Shape {
			if n, fixed := size.Int(); fixed {
				d.Shape[axis] = n
			} else if symbol, named := size.Symbol(); named {
				d.Shape[axis] = symbol
			}
		}
		descriptions = append(descriptions, d)
	}
	return descriptions
}

func (d description) print(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	row := func(heading, key string, value any) {
		fmt.Fprintf(table, "%s\t%s\t%s\n", heading, name(key), name(fmt.Sprint(value)))
	}
	row("format", "IR version", d.IRVersion)
	row("format", "producer", d.Producer)
	for _, domain := range slices.Sorted(maps.Keys(d.Opsets)) {
		row("opset", domain, d.Opsets[domain])
	}
	for _, key := range slices.Sorted(maps.Keys(d.Metadata)) {
		row("metadata", key, fmt.Sprintf("%.100s", d.Metadata[key]))
	}
	for _, p := range d.Inputs {
		row("input", p.Name, p.Type)
	}
	for _, p := range d.Outputs {
		row("output", p.Name, p.Type)
	}
	for _, op := range slices.Sorted(maps.Keys(d.Operators)) {
		if !slices.Contains(d.Unsupported, op) {
			row("operator", op, d.Operators[op])
		}
	}
	for _, op := range d.Unsupported {
		row("unsupported", op, d.Operators[op])
	}
	if d.Problem != "" {
		fmt.Fprintln(table, "It cannot be opened:", name(d.Problem))
	}
	return table.Flush()
}
