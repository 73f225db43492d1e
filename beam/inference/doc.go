// Package inference has Apache Beam transforms that run models with Inlay: [Embed] for texts, and [Run] for any ONNX file.
//
// Both take keyed records, and give two collections with the same keys: the results, and the
// error of each record that has none. An output keeps its record's window, pane and timestamp.
// Records wait for a batch no longer than their bundle lasts.
//
// A worker opens a model once, from a path on its own file system. A model that cannot be opened fails the pipeline.
package inference
