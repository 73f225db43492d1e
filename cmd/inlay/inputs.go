package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/cmd/inlay/internal/datafile"
	"github.com/inlay/inlay/internal/intmath"
	"github.com/inlay/inlay/internal/suggest"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

// inputFlags are the flags that say what to feed a model.
type inputFlags struct {
	named, folders, shapes []string
	past                   uint
	media                  mediaFlags
	table                  tableFlags
}

func (f *inputFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.named, "input", nil, "`NAME=FILE`: .npy, .npz, .pb, .json, .csv, .png, .jpg, .wav, or a literal such as 16000")
	flags.StringArrayVar(&f.folders, "inputs", nil, "`DIR` of input_K.pb, each for the input that it names, or else for the Kth")
	flags.StringArrayVar(&f.shapes, "shape", nil, "`NAME=1x3x224x224`: make up a seeded input of this shape")
	f.media.register(cmd)
	f.table.register(cmd)
}

// registerMadeUp is register for a command that makes up what is missing.
func (f *inputFlags) registerMadeUp(cmd *cobra.Command) {
	f.register(cmd)
	cmd.Flags().UintVar(&f.past, "past", madeUpTokens, "number of `tokens` in a decoder's cache, where that is made up")
}

// folder returns the one --inputs, for commands that run once.
func (f *inputFlags) folder() (string, error) {
	if len(f.folders) > 1 {
		return "", wrongCallf("--inputs is given %d times, but this command takes one", len(f.folders))
	}
	return strings.Join(f.folders, ""), nil
}

// inputPorts are the inputs that a run must be given, and those that have an initializer.
type inputPorts struct{ required, defaulted []inlay.Port }

func (p inputPorts) all() []inlay.Port { return slices.Concat(p.required, p.defaulted) }

// read gathers the inputs that the flags give. With makeUp, it invents the rest, and lists the caches if it invented any.
func (f *inputFlags) read(cmd *cobra.Command, s openModel, folder string, makeUp bool) (_ inlay.Values, caches []inlay.Port, err error) {
	ports := inputPorts{s.Inputs(), s.DefaultedInputs()}
	values, err := f.readNamed(cmd, ports, s.path)
	if err != nil {
		return nil, nil, err
	}
	if folder != "" {
		if err := readFolder(cmd, folder, ports, values); err != nil {
			return nil, nil, err
		}
	}
	shapes := map[string][]int{}
	for _, argument := range f.shapes {
		p, text, err := assignment("--shape", argument, ports)
		if err != nil {
			return nil, nil, err
		}
		if shapes[p.Name], err = parseShape("--shape", text); err != nil {
			return nil, nil, err
		}
	}
	if makeUp {
		if caches, err = f.makeUpStep(cmd, s, values, shapes); err != nil {
			return nil, nil, err
		}
	}
	if err := makeUpInputs(cmd, values, ports, shapes, makeUp); err != nil || !makeUp {
		return values, caches, err
	}
	return values, caches, s.flags.fillPieces(cmd, ports.required, values)
}

func (f *inputFlags) readNamed(cmd *cobra.Command, ports inputPorts, model string) (inlay.Values, error) {
	media, err := f.media.options(model)
	if err != nil {
		return nil, err
	}
	if media.Table, err = f.table.options(); err != nil {
		return nil, err
	}
	values := inlay.Values{}
	for _, argument := range f.named {
		p, source, err := assignment("--input", argument, ports)
		if err != nil {
			return nil, err
		}
		if values[p.Name] != nil {
			return nil, wrongCallf("--input gives %q twice", p.Name)
		}
		value, notes, err := datafile.Read(source, datafile.Want{Name: p.Name, Info: p.Type}, media)
		if err != nil {
			return nil, &inlay.InputError{Input: p.Name, Err: err}
		}
		for _, text := range notes {
			note(cmd, "input %q: %s", p.Name, text)
		}
		values[p.Name] = value
	}
	return values, nil
}

func note(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), "note:", name(fmt.Sprintf(format, args...)))
}

// assignment splits NAME=VALUE. A model with one input needs no name.
func assignment(flag, argument string, ports inputPorts) (inlay.Port, string, error) {
	for _, p := range ports.all() {
		if value, ok := strings.CutPrefix(argument, p.Name+"="); ok {
			return p, value, nil
		}
	}
	var names []string
	for _, p := range ports.required {
		names = append(names, p.Name)
	}
	given, _, named := strings.Cut(argument, "=")
	switch {
	case named:
		return inlay.Port{}, "", &inlay.InputError{Input: given, Err: errors.New("the model has no such input" + suggest.Among(given, names))}
	case len(ports.required) != 1:
		return inlay.Port{}, "", wrongCallf("%s %q must start with the name of an input and \"=\"; the model has %q", flag, argument, names)
	}
	return ports.required[0], argument, nil
}

func parseShape(flag, text string) ([]int, error) {
	shape := []int{}
	if text == "" {
		return shape, nil
	}
	for field := range strings.SplitSeq(text, "x") {
		size, err := strconv.Atoi(field)
		if err != nil || size < 0 {
			return nil, wrongCallf("%s needs sizes such as 1x3x224x224, not %q", flag, text)
		}
		shape = append(shape, size)
	}
	return shape, nil
}

// makeUpInputs invents the inputs that have a shape, or with all, every missing one.
// An open size is what another input gives the same name, or else 1.
func makeUpInputs(cmd *cobra.Command, values inlay.Values, ports inputPorts, shapes map[string][]int, all bool) error {
	sizes := map[string]int{}
	for _, p := range ports.all() {
		shape := shapes[p.Name]
		if t, ok := values[p.Name].(*tensor.Tensor); ok {
			shape = t.Shape()
		}
		for axis, d := range p.Type.Shape {
			if symbol, named := d.Symbol(); named && axis < len(shape) {
				sizes[symbol] = shape[axis]
			}
		}
	}
	for k, p := range ports.all() {
		shape, given := shapes[p.Name]
		if values[p.Name] != nil || !given && (!all || k >= len(ports.required)) {
			continue
		}
		if p.Type.Kind != ir.KindTensor || !given && !p.Type.Ranked {
			return &inlay.InputError{Input: p.Name, Err: errors.Errorf("no value can be made up for %v; give it with --input or --shape", p.Type)}
		}
		if !given {
			shape = guessShape(cmd, p, sizes)
		}
		var err error
		if values[p.Name], err = seeded(uint64(k), p, shape); err != nil {
			return &inlay.InputError{Input: p.Name, Err: err}
		}
	}
	return nil
}

func guessShape(cmd *cobra.Command, p inlay.Port, sizes map[string]int) []int {
	shape, guessed := make([]int, p.Type.Rank()), false
	for axis, d := range p.Type.Shape {
		size, known := d.Int()
		if symbol, named := d.Symbol(); named {
			size, known = sizes[symbol]
		}
		shape[axis] = size
		if !known {
			shape[axis], guessed = 1, true
		}
	}
	if guessed {
		note(cmd, "input %q is %v, and is taken to be %v; see --shape", p.Name, p.Type, shape)
	}
	return shape
}

// largestMadeUp is in elements.
const largestMadeUp = 1 << 30

func checkMadeUp(shape []int) error {
	elements := 1.0
	for _, size := range shape {
		elements *= float64(size)
	}
	if elements > largestMadeUp {
		return errors.Errorf("shape %v is too large to make up: the limit is %d elements", shape, largestMadeUp)
	}
	return nil
}

// seeded gives floats in [-1, 1). Integers are 0, the one index that every table
// has, except that a mask is all ones.
func seeded(seed uint64, p inlay.Port, shape []int) (*tensor.Tensor, error) {
	if err := checkMadeUp(shape); err != nil {
		return nil, err
	}
	dtype, elements := p.Type.DType, intmath.Product(shape)
	switch {
	case strings.Contains(strings.ToLower(p.Name), "mask") && dtype != tensor.String:
		return tensor.FromInt64s(dtype, slices.Repeat([]int64{1}, elements), shape...)
	case !dtype.IsFloat():
		return tensor.Zeros(dtype, shape...)
	}
	random, values := rand.New(rand.NewPCG(seed, 0)), make([]float64, elements)
	for i := range values {
		values[i] = 2*random.Float64() - 1
	}
	return tensor.FromFloat64s(dtype, values, shape...)
}
