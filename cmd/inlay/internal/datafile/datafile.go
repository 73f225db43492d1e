// Package datafile reads a model's inputs from the files that people keep them
// in, and writes its outputs.
package datafile

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/pkg/errors"

	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/onnx"
	"github.com/inlay/inlay/tensor"
)

// Want is the input that a value is read for.
type Want struct {
	Name string
	// Info is the input's declared type. It may be nil.
	Info *ir.Info
}

// Read reads a command-line argument: a literal such as 16000, true or [1,2,3],
// or the name of a file for [Decode]. The notes tell the user what was changed
// to make the value fit.
func Read(argument string, want Want, media Media) (value tensor.Value, notes []string, err error) {
	if isLiteral(argument) {
		return newReader(want, media).run((*reader).literal, "literal", []byte(argument))
	}
	data, err := os.ReadFile(argument)
	if errors.Is(err, fs.ErrNotExist) {
		if want.Info != nil && want.Info.DType == tensor.String {
			return nil, nil, errors.Errorf("file %q does not exist; to give text itself, put it in double quotes inside the argument", argument)
		}
		return nil, nil, errors.Errorf("file %q does not exist", argument)
	}
	if err != nil {
		return nil, nil, errors.WithStack(err)
	}
	return Decode(argument, data, want, media)
}

// Decode reads the contents of a file, whose name's extension gives the format.
// The value shares no memory with data.
func Decode(name string, data []byte, want Want, media Media) (value tensor.Value, notes []string, err error) {
	format := formats[strings.ToLower(filepath.Ext(name))]
	if IsPicture(name) {
		format = oneTensor((*reader).picture)
	}
	if format == nil {
		return nil, nil, errors.Errorf("%s: the name must end in one of .npy, .npz, .pb, .json, .csv, .tsv, .txt, .wav, %s", name, strings.Join(pictureExtensions, ", "))
	}
	return newReader(want, media).run(format, name, data)
}

type format func(r *reader, data []byte) (tensor.Value, error)

var formats = map[string]format{
	".npy":  oneTensor((*reader).npy),
	".npz":  oneTensor((*reader).npz),
	".pb":   (*reader).protobuf,
	".json": (*reader).json,
	".csv":  delimited(".csv"),
	".tsv":  delimited(".tsv"),
	".txt":  delimited(".txt"),
	".wav":  oneTensor((*reader).sound),
}

// reader holds what one call wants, and the notes that it gathers.
type reader struct {
	name  string
	info  *ir.Info
	media Media
	notes []string
}

func newReader(want Want, media Media) *reader {
	return &reader{name: want.Name, info: orUnknown(want.Info), media: media}
}

func orUnknown(info *ir.Info) *ir.Info {
	if info == nil {
		return &ir.Info{}
	}
	return info
}

func (r *reader) run(read format, source string, data []byte) (tensor.Value, []string, error) {
	value, err := read(r, data)
	if err != nil {
		return nil, nil, errors.Wrap(err, source)
	}
	for i, note := range r.notes {
		r.notes[i] = source + ": " + note
	}
	return value, r.notes, nil
}

func (r *reader) notef(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

// protobuf changes nothing, as the file was written for this very input.
func (r *reader) protobuf(data []byte) (tensor.Value, error) {
	_, value, err := onnx.UnmarshalValue(data, r.info.Kind)
	return value, err
}

// oneTensor adapts a format that can hold only a tensor.
func oneTensor(read func(r *reader, data []byte, info *ir.Info) (*tensor.Tensor, error)) format {
	return func(r *reader, data []byte) (tensor.Value, error) {
		info := r.info
		if info.Kind == ir.KindOptional {
			info = orUnknown(info.Item)
		}
		if info.Kind != ir.KindTensor && info.Kind != ir.KindUnknown {
			return nil, errors.Errorf("this format holds one tensor, but the model wants %v; give it as .json or .pb", r.info)
		}
		t, err := read(r, data, info)
		if err != nil {
			return nil, err
		}
		if r.info.Kind == ir.KindOptional {
			return tensor.Optional{Value: t}, nil
		}
		return t, nil
	}
}
