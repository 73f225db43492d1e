package lmtest

import (
	"cmp"
	"fmt"
	"math"

	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

// A variant is one of the files that exporters make of the seeded transformer.
type variant struct {
	// takesPast and givesPresent say which ends of the cache the file has.
	takesPast, givesPresent bool
	// oneToken leaves out the causal mask, as a trace with one token does.
	oneToken bool
	// fused has GroupQueryAttention, and leaves the head size open, as onnxruntime-genai's builder does.
	fused      bool
	hasEncoder bool
	// float is the type of the caches and the logits. The default is float32.
	float tensor.DType
}

// A graph builds a variant, as a file or as a branch of one.
type graph struct {
	*onnx.Builder
	variant
	// prefix keeps the names of two branches apart.
	prefix    string
	constants map[string]bool
}

func newGraph(b *onnx.Builder, v variant, prefix string) graph {
	v.float = cmp.Or(v.float, tensor.Float32)
	return graph{b, v, prefix, map[string]bool{}}
}

func (g graph) constant(name string, t *tensor.Tensor) string {
	if !g.constants[name] {
		g.constants[name] = true
		g.Initializer(g.prefix+name, t)
	}
	return g.prefix + name
}

func (g graph) weight(name string, rows, columns int) string {
	return g.constant(name, must(tensor.FromFloat64s(tensor.Float32, weight(name, rows, columns).RawMatrix().Data, rows, columns)))
}

func (g graph) number(n int64) string { return g.constant(fmt.Sprint(n), tensor.Scalar(n)) }

func (g graph) axis(n int64) string { return g.constant(fmt.Sprint("axis", n), tensor.Vector(n)) }

func (g graph) cast(x string, to tensor.DType) string {
	return g.Node("Cast", onnx.Attributes{"to": to}, x)
}

// length is the size of axis 1, as a scalar.
func (g graph) length(x string) string {
	return g.Node("Gather", nil, g.Node("Shape", nil, x), g.number(1))
}

func (g graph) upTo(end string) string { return g.Node("Range", nil, g.number(0), end, g.number(1)) }

func (g graph) embed(ids, positions string) string {
	tokens := g.Node("Gather", nil, g.weight("tokens", Vocabulary, width), ids)
	return g.Node("Add", nil, tokens, g.Node("Gather", nil, g.weight("positions", Context, width), positions))
}

func (g graph) sides() []string {
	if g.hasEncoder {
		return []string{"decoder", "encoder"}
	}
	return []string{"decoder"}
}

// cacheName follows "past_key_values." or "present.".
func (g graph) cacheName(layer int, side, role string) string {
	if g.hasEncoder {
		return projectionName(layer, side, role)
	}
	return fmt.Sprintf("%d.%s", layer, role)
}

func (g graph) eachCache(visit func(name, side string)) {
	for layer := range layers {
		for _, side := range g.sides() {
			visit(g.cacheName(layer, side, "key"), side)
			visit(g.cacheName(layer, side, "value"), side)
		}
	}
}

func (g graph) declareInputs() {
	g.Input("input_ids", tensor.Int64, "batch", "count")
	switch {
	case g.hasEncoder:
		g.Input("encoder_hidden_states", tensor.Float32, "batch", "encoder_length", width)
		g.Input("encoder_attention_mask", tensor.Int64, "batch", "encoder_length")
		g.Input("cache_position", tensor.Int64, "count")
	case g.fused:
		g.Input("attention_mask", tensor.Int64, "batch", "total")
	default:
		g.Input("attention_mask", tensor.Int64, "batch", "total")
		g.Input("position_ids", tensor.Int32, "batch", "count")
	}
	var headSize any = width
	if g.fused {
		headSize = "kv_cache_dim"
	}
	if g.takesPast {
		g.eachCache(func(name, side string) {
			g.Input("past_key_values."+name, g.float, "batch", 1, side+"_length", headSize)
		})
	}
}

// declareOutputs returns their names.
func (g graph) declareOutputs() []string {
	names := []string{g.prefix + "logits"}
	g.Output(names[0], g.float, "batch", "count", Vocabulary)
	if g.givesPresent {
		g.eachCache(func(name, _ string) {
			names = append(names, g.prefix+"present."+name)
			g.Output(g.prefix+"present."+name, g.float, "batch", 1, nil, nil)
		})
	}
	return names
}

func (g graph) positions() string {
	switch {
	case g.hasEncoder:
		return "cache_position"
	case g.fused:
		total := g.length("attention_mask")
		return g.Node("Range", nil, g.Node("Sub", nil, total, g.length("input_ids")), total, g.number(1))
	}
	return g.Node("Squeeze", nil, g.cast("position_ids", tensor.Int64), g.axis(0))
}

func (g graph) decode() {
	positions := g.positions()
	x := g.embed("input_ids", positions)
	for layer := range layers {
		for _, side := range g.sides() {
			x = g.Node("Add", nil, x, g.attend(layer, side, x, positions))
		}
		x = g.Node("Sin", nil, x)
	}
	logits := g.Node("MatMul", nil, x, g.weight("classifier", width, Vocabulary))
	g.NodeTo([]string{g.prefix + "logits"}, "Cast", onnx.Attributes{"to": g.float}, logits)
}

func (g graph) project(x string, layer int, side, role string) string {
	return g.Node("MatMul", nil, x, g.weight(projectionName(layer, side, role), width, width))
}

func (g graph) attend(layer int, side, x, positions string) string {
	if g.fused {
		return g.attendFused(layer, x)
	}
	keys, values := g.cache(layer, side, "key", x), g.cache(layer, side, "value", x)
	scores := g.Node("MatMul", nil, g.project(x, layer, side, "query"), g.Node("Transpose", onnx.Attributes{"perm": []int{0, 2, 1}}, keys))
	scores = g.Node("Div", nil, scores, g.constant("root", tensor.Scalar(float32(math.Sqrt(width)))))
	hidden := g.constant("hidden", tensor.Scalar(float32(math.Inf(-1))))
	switch {
	case side == "encoder":
		scores = g.Node("Where", nil, g.cast("encoder_attention_mask", tensor.Bool), scores, hidden)
	case !g.hasEncoder:
		scores = g.Node("Where", nil, g.cast("attention_mask", tensor.Bool), scores, hidden)
	}
	if side == "decoder" && !g.oneToken {
		isEarlier := g.Node("LessOrEqual", nil, g.upTo(g.length(keys)), g.Node("Unsqueeze", nil, positions, g.axis(1)))
		scores = g.Node("Where", nil, isEarlier, scores, hidden)
	}
	return g.Node("MatMul", nil, g.Node("Softmax", nil, scores), values)
}

// cache makes a present value, and returns all the keys or values as [batch, length, width].
func (g graph) cache(layer int, side, role, x string) string {
	name := g.cacheName(layer, side, role)
	past, present := "past_key_values."+name, []string{g.prefix + "present." + name}
	if side == "encoder" {
		x = "encoder_hidden_states"
	}
	all := present[0]
	fresh := g.cast(g.Node("Unsqueeze", nil, g.project(x, layer, side, role), g.axis(1)), g.float)
	switch {
	case !g.takesPast:
		g.NodeTo(present, "Identity", nil, fresh)
	case side == "decoder":
		g.NodeTo(present, "Concat", onnx.Attributes{"axis": 2}, past, fresh)
	default:
		all = past
		g.NodeTo(present, "Identity", nil, g.constant("placeholder", must(tensor.Zeros(g.float, 0, 1, 1, width))))
	}
	return g.Node("Squeeze", nil, g.cast(all, tensor.Float32), g.axis(1))
}

func (g graph) attendFused(layer int, x string) string {
	key, value := g.cacheName(layer, "decoder", "key"), g.cacheName(layer, "decoder", "value")
	sums := g.Node("ReduceSum", onnx.Attributes{"keepdims": 0}, "attention_mask", g.axis(1))
	last, total := g.cast(g.Node("Sub", nil, sums, g.number(1)), tensor.Int32), g.cast(g.length("attention_mask"), tensor.Int32)
	mixed := fmt.Sprint("mixed", layer)
	g.NodeTo([]string{mixed, "present." + key, "present." + value}, "com.microsoft.GroupQueryAttention", onnx.Attributes{"num_heads": 1, "kv_num_heads": 1},
		g.project(x, layer, "decoder", "query"), g.project(x, layer, "decoder", "key"), g.project(x, layer, "decoder", "value"),
		"past_key_values."+key, "past_key_values."+value, last, total)
	return mixed
}
