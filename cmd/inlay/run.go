package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/cmd/inlay/internal/score"
)

// runFlags are the flags of run.
type runFlags struct {
	session sessionFlags
	inputs  inputFlags
	top     topFlags
	rows    rowFlags
	wanted  []string
	// folder is for a file of each output, and out for one table.
	folder, out, format string
}

func runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run MODEL [FILE | FOLDER | PICTURE...]",
		Short: "Run a model on its inputs, on each row of a table, or on each picture of a folder",
		Example: `  inlay run resnet.onnx cat.jpg --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225 --labels imagenet.txt
  inlay run resnet.onnx photos --labels imagenet.txt --top 3
  inlay run churn.onnx --table customers.csv --keep id --out scores.csv
  inlay run model.onnx --inputs test_data_set_0 --outputs out --format pb --target ipu2`,
		Args: cobra.MinimumNArgs(1),
		RunE: work(func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0], args[1:]) }),
	}
	f.session.register(cmd, "host")
	f.inputs.register(cmd)
	f.top.register(cmd)
	f.rows.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.folder, "outputs", "", "`DIR` to write the outputs in")
	flags.StringVar(&f.out, "out", "", "`FILE` to write a table in, in the place of standard output")
	flags.StringVar(&f.format, "format", "", "npy for NAME.npy (the default), pb for output_K.pb, or one table: csv (the default for many rows) or json")
	flags.StringArrayVar(&f.wanted, "output", nil, "`NAME` of a value, which may be an inner one, to give in the place of the model's outputs")
	cmd.MarkFlagsMutuallyExclusive("out", "outputs")
	complete(cmd, "format", "npy", "pb", "csv", "json")
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, model string, files []string) error {
	isAlbum := len(files) > 1 || len(files) == 1 && isFolder(files[0])
	if err := f.rows.check(cmd, files); err != nil {
		return err
	}
	if err := f.chooseFormat(isAlbum || f.rows.table != ""); err != nil {
		return err
	}
	if err := f.checkTablePath(cmd, append([]string{model}, files...)); err != nil {
		return err
	}
	if err := f.top.load(cmd); err != nil {
		return err
	}
	s, inputFolder, err := prepare(cmd, model, &f.session, &f.inputs, inlay.WithOutputs(f.wanted...))
	if err != nil {
		return err
	}
	defer s.Close()
	var open inlay.Port
	if len(files) > 0 {
		if open, err = f.openInput(s, files[0]); err != nil {
			return err
		}
	}
	if len(files) == 1 && !isAlbum {
		f.inputs.named = append(f.inputs.named, open.Name+"="+files[0])
	}
	values, _, err := f.inputs.read(cmd, s, inputFolder, false)
	switch {
	case err != nil:
		return err
	case f.rows.table != "":
		return f.runTable(cmd, s, values)
	case isAlbum:
		return f.runAlbum(cmd, s, values, open, files)
	}
	return f.runOnce(cmd, s, values)
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// chooseFormat follows the name of --out where --format is not given.
func (f *runFlags) chooseFormat(manyRows bool) error {
	needsTable := manyRows || f.out != ""
	switch extension := strings.ToLower(filepath.Ext(f.out)); {
	case f.format != "":
	case extension == ".json" || extension == ".jsonl" || extension == ".ndjson":
		f.format = "json"
	case needsTable:
		f.format = "csv"
	default:
		f.format = "npy"
	}
	switch {
	case f.makesTable():
		return nil
	case needsTable:
		return wrongCallf("--format must be csv or json for a table of answers, not %q", f.format)
	case f.format != "npy" && f.format != "pb":
		return wrongCallf("--format must be npy, pb, csv or json, not %q", f.format)
	}
	return nil
}

func (f *runFlags) makesTable() bool { return f.format == "csv" || f.format == "json" }

// openInput returns the input that a file without a name goes to: the only one that --input leaves.
func (f *runFlags) openInput(s openModel, file string) (inlay.Port, error) {
	ports := inputPorts{s.Inputs(), s.DefaultedInputs()}
	open := s.Inputs()
	for _, argument := range f.inputs.named {
		given, _, err := assignment("--input", argument, ports)
		if err != nil {
			return inlay.Port{}, err
		}
		open = slices.DeleteFunc(open, func(p inlay.Port) bool { return p.Name == given.Name })
	}
	switch len(open) {
	case 0:
		return inlay.Port{}, wrongCallf("no input of the model is left for %s", file)
	case 1:
		return open[0], nil
	}
	var names []string
	for _, p := range open {
		names = append(names, p.Name)
	}
	return inlay.Port{}, wrongCallf("the model has the inputs %q, so give %s as --input NAME=FILE, or as --table FILE if it has a column for each", names, file)
}

func (f *runFlags) runOnce(cmd *cobra.Command, s openModel, values inlay.Values) error {
	bar := newProgress(cmd, "running", unknownLength)
	outputs, err := s.Run(cmd.Context(), values)
	bar.stop()
	if err != nil {
		return err
	}
	if f.makesTable() {
		return f.writeTable(cmd, s, f.top.or(0), func(sheet *score.Sheet) error { return writeRows(sheet, s.Outputs(), outputs) })
	}
	for _, p := range s.Outputs() {
		fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n", name(p.Name), summarise(outputs[p.Name]))
	}
	if f.folder != "" {
		if err := writeOutputs(f.folder, f.format, s.Outputs(), outputs); err != nil {
			return err
		}
	}
	return f.top.print(cmd.OutOrStdout(), s.Outputs(), outputs)
}

// prepare opens a model for a command that takes one set of inputs, and returns their folder, if any.
func prepare(cmd *cobra.Command, path string, session *sessionFlags, inputs *inputFlags, more ...inlay.Option) (s openModel, folder string, err error) {
	if folder, err = inputs.folder(); err == nil {
		s, err = session.openModel(cmd, path, more...)
	}
	return s, folder, err
}
