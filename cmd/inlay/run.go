package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/inlay/inlay"
)

func runCommand() *cobra.Command {
	var session sessionFlags
	var inputs inputFlags
	var folder, format string
	var wanted []string
	var top topFlags
	cmd := &cobra.Command{
		Use:   "run MODEL",
		Short: "Run a model and summarise its outputs",
		Example: `  inlay run resnet.onnx --input image=cat.jpg --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225 --labels imagenet.txt
  inlay run model.onnx --inputs test_data_set_0 --outputs out --format pb --target ipu2`,
		Args: cobra.ExactArgs(1),
		RunE: work(func(cmd *cobra.Command, args []string) error {
			if format != "npy" && format != "pb" {
				return wrongCallf("--format must be npy or pb, not %q", format)
			}
			s, inputFolder, err := prepare(cmd, args[0], &session, &inputs, inlay.WithOutputs(wanted...))
			if err != nil {
				return err
			}
			defer s.Close()
			values, _, err := inputs.read(cmd, s, inputFolder, false)
			if err != nil {
				return err
			}
			if err := top.load(cmd); err != nil {
				return err
			}
			bar := newProgress(cmd, "running", unknownLength)
			outputs, err := s.Run(cmd.Context(), values)
			bar.stop()
			if err != nil {
				return err
			}
			for _, p := range s.Outputs() {
				fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n", name(p.Name), summarise(outputs[p.Name]))
			}
			if folder != "" {
				if err := writeOutputs(folder, format, s.Outputs(), outputs); err != nil {
					return err
				}
			}
			return top.print(cmd.OutOrStdout(), s.Outputs(), outputs)
		}),
	}
	session.register(cmd, "host")
	inputs.register(cmd)
	top.register(cmd)
	cmd.Flags().StringVar(&folder, "outputs", "", "`DIR` to write the outputs in")
	cmd.Flags().StringVar(&format, "format", "npy", "npy for NAME.npy, or pb for output_K.pb")
	cmd.Flags().StringArrayVar(&wanted, "output", nil, "`NAME` of a value, which may be an inner one, to give in the place of the model's outputs")
	return cmd
}

// prepare opens a model for a command that takes one set of inputs, and returns their folder, if any.
func prepare(cmd *cobra.Command, path string, session *sessionFlags, inputs *inputFlags, more ...inlay.Option) (s openModel, folder string, err error) {
	if folder, err = inputs.folder(); err == nil {
		s, err = session.openModel(cmd, path, more...)
	}
	return s, folder, err
}
