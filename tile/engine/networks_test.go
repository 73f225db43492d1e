package engine_test

import (
	"fmt"

	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

// This file builds the layers of typical networks at their real sizes. They are compiled but not run.

type attrs = onnx.Attributes

type network struct {
	*onnx.Builder
	names int
}

func (n *network) name() string {
	n.names++
	return fmt.Sprint("value", n.names)
}

func (n *network) op(name string, inputs ...string) string { return n.Node(name, nil, inputs...) }

func (n *network) input(sizes ...any) string { return n.Input(n.name(), tensor.Float32, sizes...) }

func (n *network) ints(values ...int64) string {
	return n.Initializer(n.name(), tensor.Vector(values...))
}

// weight differs from all others, so that no two nodes are merged.
func (n *network) weight(shape ...int) string {
	t, _ := tensor.Zeros(tensor.Float32, shape...)
	data, _ := tensor.Data[float32](t)
	data[0] = float32(n.names)
	return n.Initializer(n.name(), t)
}

func (n *network) conv(x string, in, out, side, stride, groups int) string {
	pad := side / 2
	attributes := attrs{"strides": []int{stride, stride}, "pads": []int{pad, pad, pad, pad}, "group": groups}
	return n.op("Relu", n.Node("Conv", attributes, x, n.weight(out, in/groups, side, side), n.weight(out)))
}

func (n *network) linear(x string, in, out int) string {
	return n.op("Add", n.op("MatMul", x, n.weight(in, out)), n.weight(out))
}

func (n *network) transpose(x string, order ...int) string {
	return n.Node("Transpose", attrs{"perm": order}, x)
}

func (n *network) convolutional(batch, side int) {
	x := n.conv(n.input(batch, 3, side, side), 3, 64, 7, 2, 1)
	x = n.Node("MaxPool", attrs{"kernel_shape": []int{3, 3}, "strides": []int{2, 2}, "pads": []int{1, 1, 1, 1}}, x)
	for channels := 64; channels < 512; channels *= 2 {
		x = n.op("Add", n.conv(x, channels, channels, 3, 1, 1), x)
		n.OutputOf(x, nil)
		wide := n.conv(x, channels, 6*channels, 1, 1, 1)
		wide = n.conv(wide, 6*channels, 6*channels, 3, 2, 6*channels)
		x = n.Node("Concat", attrs{"axis": 1}, n.conv(wide, 6*channels, channels, 1, 1, 1), n.conv(x, channels, channels, 3, 2, 1))
	}
	n.OutputOf(n.conv(n.conv(n.conv(x, 512, 960, 1, 1, 1), 960, 960, 3, 2, 960), 960, 160, 1, 1, 1), nil)
	x = n.op("Flatten", n.op("GlobalAveragePool", x))
	n.OutputOf(n.op("Softmax", n.linear(x, 512, 1000)), nil)
}

const width, heads, vocabulary = 384, 12, 8000

// transformer has a cache of keys and values if past is positive.
func (n *network) transformer(batch, length, past int) string {
	x := n.op("Gather", n.weight(vocabulary, width), n.Input(n.name(), tensor.Int64, batch, length))
	x = n.op("Add", x, n.weight(length, width))
	byHeads := func() string {
		return n.transpose(n.op("Reshape", n.linear(x, width, width), n.ints(0, 0, heads, -1)), 0, 2, 1, 3)
	}
	cached := func() string {
		if past == 0 {
			return byHeads()
		}
		present := n.Node("Concat", attrs{"axis": 2}, n.input(batch, heads, past, width/heads), byHeads())
		n.OutputOf(present, nil)
		return present
	}
	norm := func(y string) string {
		return n.op("LayerNormalization", n.op("Add", y, x), n.weight(width), n.weight(width))
	}
	scores := n.op("MatMul", byHeads(), n.transpose(cached(), 0, 1, 3, 2))
	scores = n.op("Add", scores, n.input(batch, 1, 1, past+length))
	mixed := n.transpose(n.op("MatMul", n.op("Softmax", scores), cached()), 0, 2, 1, 3)
	x = norm(n.linear(n.op("Reshape", mixed, n.ints(0, 0, -1)), width, width))
	return norm(n.linear(n.op("Gelu", n.linear(x, width, 4*width)), 4*width, width))
}

func (n *network) encoder(batch, length int) { n.OutputOf(n.transformer(batch, length, 0), nil) }

func (n *network) decoderStep(batch, past int) {
	n.OutputOf(n.linear(n.transformer(batch, 1, past), width, vocabulary), nil)
}

// preprocessing has no product, and few rows in its outer dimensions.
func (n *network) preprocessing(batch, side int) {
	x := n.Node("Cast", attrs{"to": int(tensor.Float32)}, n.Input(n.name(), tensor.Uint8, batch, side, side, 3))
	x = n.op("Mul", n.transpose(x, 0, 3, 1, 2), n.weight(3, 1, 1))
	n.OutputOf(n.op("Pad", x, n.ints(0, 0, 1, 1, 0, 0, 1, 1)), nil)
	n.OutputOf(n.op("Sub", n.input(batch, 3, side, side), n.weight(3, 1, 1)), nil)
}

// resampling has outer dimensions that many threads do not divide.
func (n *network) resampling(batch, side int) {
	x := n.input(batch, 3, side, side)
	n.OutputOf(n.Node("Resize", attrs{"mode": "cubic"}, x, "", "", n.ints(int64(batch), 3, 900, 900)), nil)
	n.OutputOf(n.Node("AveragePool", attrs{"kernel_shape": []int{5, 5}}, x), nil)
	n.OutputOf(n.op("GridSample", x, n.input(batch, side, side, 2)), nil)
	n.OutputOf(n.op("Col2Im", n.input(batch, 9, side*side), n.ints(int64(side+2), int64(side+2)), n.ints(3, 3)), nil)
}
