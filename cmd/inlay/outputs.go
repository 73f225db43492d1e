package main

import (
	"bytes"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/cmd/inlay/internal/datafile"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

// mostShown is the length up to which a tensor is printed whole.
const mostShown = 10

func summarise(v tensor.Value) string {
	t, ok := v.(*tensor.Tensor)
	if !ok {
		return v.String()
	}
	if texts, err := tensor.Data[string](t); err == nil {
		if len(texts) > mostShown {
			return fmt.Sprintf("%v %q and %d more", t, texts[:mostShown], len(texts)-mostShown)
		}
		return fmt.Sprintf("%v %q", t, texts)
	}
	values := t.Float64s()
	switch {
	case len(values) == 0:
		return t.String()
	case len(values) > mostShown:
		sum, largest := 0.0, slices.Max(values)
		for _, x := range values {
			sum += x
		}
		return fmt.Sprintf("%v min %.6g, mean %.6g, max %.6g at %d", t, slices.Min(values), sum/float64(len(values)), largest, slices.Index(values, largest))
	case t.DType().IsFloat():
		return fmt.Sprintf("%v %.6g", t, values)
	case t.DType() == tensor.Uint64:
		exact, _ := tensor.Data[uint64](t)
		return fmt.Sprintf("%v %d", t, exact)
	}
	return fmt.Sprintf("%v %d", t, t.Int64s())
}

// writeOutputs encodes everything first, so that a refusal leaves no files.
func writeOutputs(folder, format string, ports []inlay.Port, outputs inlay.Values) error {
	files := map[string][]byte{}
	for k, p := range ports {
		var err error
		if format == "pb" {
			files[fmt.Sprintf("output_%d.pb", k)], err = onnx.MarshalValue(p.Name, outputs[p.Name])
		} else {
			err = encodeNPY(files, fileName(p.Name), outputs[p.Name])
		}
		if err != nil {
			return errors.WithMessagef(err, "output %q", p.Name)
		}
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	for file, data := range files {
		if err := datafile.WriteFile(filepath.Join(folder, file), data); err != nil {
			return err
		}
	}
	return nil
}

// fileName percent-encodes whatever could lead out of the folder. Different names stay different.
func fileName(output string) string {
	return strings.ReplaceAll(url.PathEscape(output), ":", "%3A")
}

// encodeNPY gives a sequence a file for each item, as NAME[0].npy, and a map one for its keys and one for its values.
func encodeNPY(files map[string][]byte, stem string, v tensor.Value) error {
	switch v := v.(type) {
	case *tensor.Tensor:
		var data bytes.Buffer
		err := datafile.WriteNPY(&data, v)
		files[stem+".npy"] = data.Bytes()
		return err
	case tensor.Sequence:
		for i, item := range v {
			if err := encodeNPY(files, fmt.Sprintf("%s[%d]", stem, i), item); err != nil {
				return err
			}
		}
	case tensor.Map:
		if err := encodeNPY(files, stem+"[keys]", v.Keys); err != nil {
			return err
		}
		return encodeNPY(files, stem+"[values]", v.Values)
	case tensor.Optional:
		return encodeNPY(files, stem, v.Value)
	}
	return nil
}
