package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

// This file reads data sets in ONNX's test layout.

var inputFile = regexp.MustCompile(`^input_(\d+)\.pb$`)

// readFolder adds every input_K.pb of a folder to the values, unless --input has given that input.
func readFolder(cmd *cobra.Command, folder string, ports inputPorts, values inlay.Values) error {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	files := map[string]string{}
	for _, entry := range entries {
		match := inputFile.FindStringSubmatch(entry.Name())
		if match == nil {
			continue
		}
		k, _ := strconv.Atoi(match[1]) // the largest int, if it is too long
		path := filepath.Join(folder, entry.Name())
		input, value, err := readInputFile(cmd, path, k, ports)
		switch {
		case err != nil:
			return err
		case files[input] != "":
			return &inlay.InputError{Input: input, Err: errors.Errorf("both %s and %s are for it", files[input], path)}
		case values[input] != nil:
			note(cmd, "input %q is taken from --input, and not from %s", input, path)
		default:
			values[input] = value
		}
		files[input] = path
	}
	for k, p := range ports.required {
		if values[p.Name] == nil {
			return &inlay.InputError{Input: p.Name, Err: errors.Errorf("%s has no file for it, such as input_%d.pb", folder, k)}
		}
	}
	return nil
}

// readInputFile returns the input that a file names, or else the kth required one, and its value.
func readInputFile(cmd *cobra.Command, path string, k int, ports inputPorts) (string, tensor.Value, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", nil, err
	}
	// A file does not say what kind of value it holds, and each kind has its name in another place.
	all, tried := ports.all(), map[ir.Kind]bool{}
	for _, p := range all {
		kind := max(p.Type.Kind, ir.KindTensor)
		if tried[kind] {
			continue
		}
		tried[kind] = true
		named, value, err := onnx.UnmarshalValue(data, kind)
		if err == nil && slices.ContainsFunc(all, func(p inlay.Port) bool { return p.Name == named && max(p.Type.Kind, ir.KindTensor) == kind }) {
			return named, value, nil
		}
	}
	if k >= len(ports.required) {
		return "", nil, errors.Errorf("%s names no input of the model, which has only %d to take by position", path, len(ports.required))
	}
	p := ports.required[k]
	named, value, err := onnx.UnmarshalValue(data, p.Type.Kind)
	if err != nil {
		return "", nil, &inlay.InputError{Input: p.Name, Err: errors.WithMessage(err, path)}
	}
	if named != "" {
		note(cmd, "%s is named %q, which is no input, and is taken for %q", path, named, p.Name)
	}
	return p.Name, value, nil
}

func readOutputFile(folder string, k int, kind ir.Kind) (tensor.Value, error) {
	path := filepath.Join(folder, fmt.Sprintf("output_%d.pb", k))
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	_, value, err := onnx.UnmarshalValue(data, kind)
	return value, errors.WithMessage(err, path)
}
