package onnx

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx/internal/upgrade"
	"github.com/inlay/inlay/onnx/internal/wire"
	"github.com/inlay/inlay/tensor"
)

// Builder makes a model, or a subgraph of one. Values are known by their names,
// and "" is an omitted one. The first error is kept for Bytes and Save to return.
// Tensors are not copied, and must not change before then.
type Builder struct {
	graph *wire.GraphProto
	model *draft
}

// A draft is what the graphs of one model share.
type draft struct {
	main   *wire.GraphProto
	opsets map[string]int
	names  map[string]bool
	serial int
	err    error
}

// NewBuilder starts an empty model.
func NewBuilder() *Builder {
	b := &Builder{&wire.GraphProto{Name: new("main")}, &draft{opsets: map[string]int{}, names: map[string]bool{}}}
	b.model.main = b.graph
	b.use("")
	return b
}

// Subgraph starts a body for a node such as If or Loop. It may read the values
// of the graphs around it, and must be complete when it is given as an attribute.
func (b *Builder) Subgraph() *Builder {
	return &Builder{&wire.GraphProto{Name: new(b.newName("body"))}, b.model}
}

// Opset sets the version of a domain, "" for ONNX's own, throughout the model.
// The default is the newest for ONNX's domains, and 1 for any other.
func (b *Builder) Opset(domain string, version int) { b.model.opsets[domain] = version }

func (b *Builder) use(domain string) {
	if _, ok := b.model.opsets[domain]; !ok {
		newest, _ := upgrade.Newest(domain)
		b.Opset(domain, max(newest, 1))
	}
}

func (b *Builder) check(err error, role, name string) {
	if b.model.err == nil {
		b.model.err = errors.WithMessagef(err, "%s %q", role, name)
	}
}

func (b *Builder) newName(stem string) string {
	for {
		b.model.serial++
		if name := stem + "_" + strconv.Itoa(b.model.serial); !b.model.names[name] {
			return name
		}
	}
}

// Input adds an input that is a tensor, and returns its name. Each size is an
// int, a string that names it, or nil if it is unknown.
func (b *Builder) Input(name string, dtype tensor.DType, sizes ...any) string {
	shape, err := shapeOf(sizes)
	b.check(err, "input", name)
	return b.InputOf(name, ir.TensorInfo(dtype, shape))
}

// InputOf is Input for a value of any kind. A nil info leaves the type
// undeclared, which ONNX allows in a subgraph and Inlay allows anywhere.
func (b *Builder) InputOf(name string, info *ir.Info) string {
	b.graph.Input = append(b.graph.Input, &wire.ValueInfoProto{Name: &name, Type: typeProto(info)})
	b.model.names[name] = true
	return name
}

// Output makes a tensor the next output of the graph. Sizes are as for Input.
func (b *Builder) Output(name string, dtype tensor.DType, sizes ...any) {
	shape, err := shapeOf(sizes)
	b.check(err, "output", name)
	b.OutputOf(name, ir.TensorInfo(dtype, shape))
}

// OutputOf is Output for a value of any kind. A nil info is as for InputOf.
func (b *Builder) OutputOf(name string, info *ir.Info) {
	b.graph.Output = append(b.graph.Output, &wire.ValueInfoProto{Name: &name, Type: typeProto(info)})
}

// Initializer adds a constant, and returns its name.
func (b *Builder) Initializer(name string, t *tensor.Tensor) string {
	x, err := wire.FromTensor(name, t)
	b.check(err, "initializer", name)
	b.graph.Initializer = append(b.graph.Initializer, x)
	b.model.names[name] = true
	return name
}

// SparseInitializer is Initializer, but stores only the elements of t that are not zero.
func (b *Builder) SparseInitializer(name string, t *tensor.Tensor) string {
	x, err := sparseProto(name, t)
	b.check(err, "initializer", name)
	b.graph.SparseInitializer = append(b.graph.SparseInitializer, x)
	b.model.names[name] = true
	return name
}

// Node adds a node with one output, and returns the name made up for it. An
// operator outside ONNX's own domain is written as "ai.graphcore.DynamicSlice".
func (b *Builder) Node(op string, attributes Attributes, inputs ...string) string {
	output := b.newName(op[strings.LastIndex(op, ".")+1:])
	b.NodeTo([]string{output}, op, attributes, inputs...)
	return output
}

// NodeTo adds a node with the given outputs. It is named after the first that is not omitted.
func (b *Builder) NodeTo(outputs []string, op string, attributes Attributes, inputs ...string) {
	dot := strings.LastIndex(op, ".")
	n := &wire.NodeProto{
		Domain: new(op[:max(dot, 0)]), OpType: new(op[dot+1:]),
		Input: slices.Clone(inputs), Output: slices.Clone(outputs),
	}
	b.use(n.GetDomain())
	for _, name := range outputs {
		b.model.names[name] = true
		if n.GetName() == "" {
			n.Name = &name
		}
	}
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		x, err := b.attributeProto(name, attributes[name])
		b.check(err, op+" attribute", name)
		n.Attribute = append(n.Attribute, x)
	}
	b.graph.Node = append(b.graph.Node, n)
}

// Bytes returns the model's file.
func (b *Builder) Bytes() ([]byte, error) {
	if b.model.err != nil {
		return nil, b.model.err
	}
	x := &wire.ModelProto{IrVersion: new(int64(wire.IRVersion)), ProducerName: new("inlay"), Graph: b.model.main}
	for _, domain := range slices.Sorted(maps.Keys(b.model.opsets)) {
		x.OpsetImport = append(x.OpsetImport, &wire.OperatorSetIdProto{Domain: &domain, Version: new(int64(b.model.opsets[domain]))})
	}
	return wire.Encode(x), nil
}

// Save writes the model's file.
func (b *Builder) Save(path string) error {
	data, err := b.Bytes()
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o666)
}
