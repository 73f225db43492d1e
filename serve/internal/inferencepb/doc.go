// Package inferencepb has the messages of the Open Inference Protocol. tools/generate_inferencepb.py writes it from inference.proto.
package inferencepb
