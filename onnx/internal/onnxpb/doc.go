// Package onnxpb is the whole schema of ONNX, for the protobuf runtime. Only tests import it:
// they write models as text with it, and check package wire against it.
//
// tools/generate_onnxpb.py writes the .pb.go files from the schema of ONNX,
// which is copyright the ONNX Project Contributors, under the Apache License 2.0.
package onnxpb
