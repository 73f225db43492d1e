package onnx

// RewriteWithin lets tests pass the limit on a file's size with a small model.
var RewriteWithin = (*Model).rewrite
