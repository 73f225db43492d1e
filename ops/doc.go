// Package ops says what each built-in operator means: its attributes, its rule for
// types and shapes, and its aliasing. It knows only the newest form of each operator,
// to which package onnx upgrades older ones.
//
// An op is a pointer to one of the structs here. Give it to [ir.Graph.NewNode] to
// build a graph, or to opx.Context.Apply to use it within an operator of your own:
//
//	&ops.Elementwise{Name: "LeakyRelu", Alpha: 0.1}
//	&ops.Reduce{Name: "ReduceSum", KeepDims: true}
//	&ops.Dynamic{Kind: ops.DynamicUpdate, InPlace: true, Axes: []int{0}, Sizes: []int{1}}
//
// Inputs and outputs are in the order of the ONNX specification. Fields are the
// attributes, and ONNX's defaults are not filled in: a zero Alpha is 0, and a mode
// must be spelt out. An op must not change once it is in use.
//
// Apply takes only ops that need no cut of the program. That leaves out those on strings,
// sequences and maps, and those whose shapes depend on data: NonZero, Compress and Unique.
//
// The ops with bodies (If, Loop, Scan, SequenceMap, Call) and those with tables (the
// ai.onnx.ml models, TfIdfVectorizer) are made only by loading a model, which
// onnx.Builder can write.
package ops
