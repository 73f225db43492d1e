package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/inlay/inlay/internal/wholefile"
	"github.com/inlay/inlay/train"
)

func trainCommand() *cobra.Command {
	var f trainFlags
	cmd := &cobra.Command{
		Use:   "train MODEL --data FILE.npz --out FILE",
		Short: "Train or fine-tune a model on a NumPy archive",
		Long: `Train or fine-tune an ordinary ONNX export, and save it with its new weights.
The archive has a member for each input, and "labels". Defaults are PyTorch's.
A run that is interrupted, or in which a step fails, leaves a checkpoint.`,
		Example: `  inlay train model.onnx --data train.npz --out tuned.onnx --batch 32 --epochs 3 --validation test.npz
  inlay train model.onnx --list --train 'classifier.*'
  inlay train model.onnx --data train.npz --out tuned.onnx --batch 32 --epochs 3 --resume tuned.onnx.checkpoint
  inlay train model.onnx --data train.npz --batch 8 --profile --target ipu2`,
		Args: cobra.ExactArgs(1),
		RunE: work(func(cmd *cobra.Command, args []string) error {
			if err := f.settle(cmd); err != nil {
				return err
			}
			if f.lists {
				return f.listWeights(cmd, args[0])
			}
			return f.run(cmd, args[0])
		}),
	}
	f.register(cmd)
	return cmd
}

func (f *trainFlags) run(cmd *cobra.Command, model string) error {
	device, err := f.session.options(cmd)
	if err != nil {
		return err
	}
	if err := f.checkFiles(model); err != nil {
		return err
	}
	bar := newProgress(cmd, "compiling", unknownLength)
	s, err := train.Open(cmd.Context(), model, f.options, device...)
	bar.stop()
	if err != nil {
		return err
	}
	defer s.Close()
	if f.resume != "" {
		if err := s.Restore(cmd.Context(), f.resume); err != nil {
			return err
		}
		if err := s.SetOptimizer(f.changed(cmd, s.Optimizer())); err != nil {
			return err
		}
	}
	data, err := readArchive(cmd, f.data, s.Inputs(), f.options.Loss)
	if err != nil {
		return err
	}
	if f.profiles {
		return f.profileStep(cmd, s, model, *data)
	}
	if f.validation != "" {
		if f.plan.Validation, err = readArchive(cmd, f.validation, s.Inputs(), f.options.Loss); err != nil {
			return err
		}
	}
	return f.fit(cmd, s, *data)
}

// checkFiles finds what would otherwise fail only after the work.
func (f *trainFlags) checkFiles(model string) error {
	for _, path := range []string{f.data, f.validation, f.resume} {
		if _, err := os.Stat(path); path != "" && err != nil {
			return err
		}
	}
	if f.profiles {
		return nil
	}
	for _, path := range []string{f.data, f.validation} {
		if isSameFile(f.out, path) || isSameFile(f.checkpointPath(), path) {
			return wrongCallf("--out or --checkpoint would overwrite the archive %s", path)
		}
	}
	for _, path := range []string{f.out, f.out + ".data", model, model + ".data"} {
		if isSameFile(f.checkpointPath(), path) {
			return wrongCallf("--checkpoint needs a file of its own, since a checkpoint is not an ONNX file")
		}
	}
	if isSameFile(f.out, f.resume) {
		return wrongCallf("--out would overwrite the checkpoint %s with an ONNX file", f.resume)
	}
	return cmp.Or(wholefile.Check(f.out), wholefile.Check(f.checkpointPath()))
}

// isSameFile also holds for one that is yet to be written, but not for a device.
func isSameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	firstFolder, _ := os.Stat(filepath.Dir(a))
	secondFolder, _ := os.Stat(filepath.Dir(b))
	isSamePlace := os.SameFile(firstFolder, secondFolder) && filepath.Base(a) == filepath.Base(b)
	return b != "" && !wholefile.IsDevice(a) && (isSamePlace || os.SameFile(first, second))
}

// stopSignals end training as an interrupt does: a request to end, a terminal that closes, and a reader of the log that has gone.
func stopSignals() []os.Signal {
	signals := []os.Signal{syscall.SIGTERM, syscall.SIGPIPE}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	return signals
}

func (f *trainFlags) fit(cmd *cobra.Command, s *train.Session, data train.Data) error {
	finishing.Lock()
	defer finishing.Unlock()
	ctx, stop := signal.NotifyContext(cmd.Context(), stopSignals()...)
	defer stopSoon(stop)
	context.AfterFunc(ctx, func() { stopSoon(stop) })
	// What has been trained is written even if a signal comes meanwhile.
	writing := context.WithoutCancel(ctx)

	log, first := newTrainingLog(cmd, f.asJSON, f.options.Loss), s.Steps()
	checkpoints := &checkpointFile{cmd: cmd, session: s, path: f.checkpointPath(), isOwn: isSameFile(f.checkpointPath(), f.resume)}
	f.plan.AfterStep = func(r train.Report) error {
		if err := log.add(r); err != nil || f.checkpointEvery == 0 || r.Step%f.checkpointEvery != 0 || r.Step == r.LastStep {
			return err
		}
		return checkpoints.write(writing)
	}
	err := s.Fit(ctx, data, f.plan)
	log.clear()
	if err == nil {
		err = s.Save(writing, f.out)
	}
	if err != nil {
		if s.Steps() > first || ctx.Err() != nil || errors.Is(err, train.ErrNotFinite) {
			checkpoints.leave(writing)
		}
		return err
	}
	if f.checkpoint != "" || f.checkpointEvery > 0 {
		if err := checkpoints.write(writing); err != nil {
			return err
		}
	}
	if !f.asJSON {
		fmt.Fprintf(cmd.OutOrStdout(), "wrote %s after step %d\n", f.out, s.Steps())
	}
	return nil
}
