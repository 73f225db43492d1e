package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/cmd/inlay/internal/datafile"
	"github.com/inlay/inlay/cmd/inlay/internal/report"
	"github.com/inlay/inlay/models"
	"github.com/inlay/inlay/tensor"
)

func demoCommand() *cobra.Command {
	var session sessionFlags
	cmd := &cobra.Command{
		Use:     "demo [PICTURE]",
		Short:   "Read a digit with the embedded model, on a simulated device",
		Example: "  inlay demo\n  inlay demo seven.png --tiles 16",
		Args:    cobra.MaximumNArgs(1),
		RunE: work(func(cmd *cobra.Command, args []string) error {
			options, err := session.options(cmd)
			if err != nil {
				return err
			}
			s, err := inlay.OpenBytes(models.Digits, options...)
			if err != nil {
				return err
			}
			defer s.Close()
			input := s.Inputs()[0]
			picture, err := demoPicture(datafile.Want{Name: input.Name, Info: input.Type}, args)
			if err != nil {
				return err
			}
			return readDigit(cmd, s, inlay.Values{input.Name: picture})
		}),
	}
	session.register(cmd, "ipu2")
	return cmd
}

func demoPicture(want datafile.Want, args []string) (picture tensor.Value, err error) {
	if len(args) == 0 {
		picture, _, err = datafile.Decode("digit.png", models.DigitPNG, want, datafile.Media{})
	} else {
		picture, _, err = datafile.Read(args[0], want, datafile.Media{})
	}
	return picture, err
}

func readDigit(cmd *cobra.Command, s *inlay.Session, inputs inlay.Values) error {
	outputs, err := s.Run(cmd.Context(), inputs)
	if err != nil {
		return err
	}
	probabilities, err := tensor.Data[float32](outputs["probabilities"])
	if err != nil {
		return err
	}
	profile, err := s.Profile(cmd.Context(), inputs)
	if err != nil {
		return err
	}
	best := slices.Max(probabilities)
	fmt.Fprintf(cmd.OutOrStdout(), "digit     %d (probability %.3f)\n", slices.Index(probabilities, best), best)
	report.WriteTotals(cmd.OutOrStdout(), profile)
	return nil
}
