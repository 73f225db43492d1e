package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/compare"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/tensor"
)

func checkCommand() *cobra.Command {
	var session sessionFlags
	var networks bool
	cmd := &cobra.Command{
		Use:   "check DIR...",
		Short: "Run test cases in ONNX's folder layout, and compare the outputs",
		Long: `Run the test cases in or under each DIR, and compare the outputs. A case is a
folder with model.onnx and test_data_set_N/{input_K.pb,output_K.pb}.

A float may be off by 1e-3 of itself plus 1e-7, as in ONNX's own tests. A model
file over 1 MiB is taken for a whole network, whose rounding errors add up: for it,
or for any with --models, the 1e-7 becomes 1e-4 of the output's largest value.
"rtol" and "atol" in a case's data.json replace these numbers.`,
		Example: "  inlay check cases/ --target ipu2",
		Args:    cobra.MinimumNArgs(1),
		RunE:    work(func(cmd *cobra.Command, args []string) error { return checkAll(cmd, &session, args, networks) }),
	}
	session.register(cmd, "host")
	cmd.Flags().BoolVar(&networks, "models", false, "use the tolerance for whole networks, whatever the model's size")
	return cmd
}

func checkAll(cmd *cobra.Command, session *sessionFlags, folders []string, networks bool) error {
	options, err := session.options(cmd)
	if err != nil {
		return err
	}
	cases, err := findCases(folders)
	if err != nil {
		return err
	}
	var failures []string
	bar := newProgress(cmd, "checking", len(cases))
	for _, folder := range cases {
		if err := checkCase(cmd, folder, options, networks); cmd.Context().Err() != nil {
			break
		} else if err != nil {
			failures = append(failures, name(filepath.Base(folder)+": "+err.Error()))
		}
		bar.advance()
	}
	bar.stop()
	for _, line := range failures {
		fmt.Fprintln(cmd.OutOrStdout(), "FAIL", line)
	}
	if err := cmd.Context().Err(); err != nil {
		return err
	}
	failed := len(failures)
	fmt.Fprintf(cmd.OutOrStdout(), "%d passed, %d failed\n", len(cases)-failed, failed)
	if failed > 0 {
		return errors.Errorf("%d of %d cases failed", failed, len(cases))
	}
	return nil
}

func findCases(folders []string) ([]string, error) {
	var cases []string
	for _, folder := range folders {
		before := len(cases)
		err := fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Name() == "model.onnx" {
				cases = append(cases, filepath.Join(folder, filepath.Dir(path)))
			}
			return err
		})
		if err != nil {
			return nil, errors.WithMessage(err, folder)
		}
		if len(cases) == before {
			return nil, errors.Errorf("%s holds no model.onnx", folder)
		}
	}
	return cases, nil
}

func checkCase(cmd *cobra.Command, folder string, options []inlay.Option, networks bool) error {
	tolerance, err := toleranceOf(folder, networks)
	if err != nil {
		return err
	}
	sets, err := fs.Glob(os.DirFS(folder), "test_data_set_*")
	if err != nil || len(sets) == 0 {
		return errors.New("there is no test_data_set_N")
	}
	s, err := inlay.Open(filepath.Join(folder, "model.onnx"), options...)
	if err != nil {
		return err
	}
	defer s.Close()
	for _, set := range sets {
		if err := checkDataSet(cmd, s, filepath.Join(folder, set), tolerance); err != nil {
			return errors.WithMessage(err, set)
		}
	}
	return nil
}

func toleranceOf(folder string, networks bool) (compare.Tolerance, error) {
	if file, err := os.Stat(filepath.Join(folder, "model.onnx")); err == nil && file.Size() > 1<<20 {
		networks = true
	}
	stated := struct{ Rtol, Atol float64 }{1e-3, 1e-7}
	if networks {
		stated.Atol = 1e-4
	}
	data, err := os.ReadFile(filepath.Join(folder, "data.json"))
	if err == nil {
		err = json.Unmarshal(data, &stated)
	} else if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return compare.Tolerance{Relative: stated.Rtol, Absolute: stated.Atol, Scaled: networks}, errors.WithMessage(err, "data.json")
}

func checkDataSet(cmd *cobra.Command, s *inlay.Session, folder string, tolerance compare.Tolerance) error {
	inputs, _, err := new(inputFlags).read(cmd, openModel{Session: s}, folder, false)
	if err != nil {
		return err
	}
	outputs, err := s.Run(cmd.Context(), inputs)
	if err != nil {
		return err
	}
	for k, p := range s.Outputs() {
		got, allowed := outputs[p.Name], tolerance
		want, err := readOutputFile(folder, k, ir.InfoOf(got).Kind)
		if err != nil {
			return err
		}
		if t, ok := want.(*tensor.Tensor); ok && t.DType() == tensor.BFloat16 {
			// The type has 8 bits of precision, so one rounding exceeds the usual tolerance.
			allowed.Relative = max(allowed.Relative, 0x1p-6)
		}
		if err := compare.Values(got, want, allowed); err != nil {
			return errors.WithMessagef(err, "output %q", p.Name)
		}
	}
	return nil
}
