// Inlay runs, times and profiles ONNX models.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"time"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/inlay/inlay/cmd/inlay/internal/report"
)

const (
	exitFailure   = 1
	exitWrongCall = 2

	interruptGrace = 300 * time.Millisecond
)

// finishing is held by work that an interrupt must wait for, such as the writing of a checkpoint.
var finishing sync.Mutex

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	context.AfterFunc(ctx, func() {
		// Work that is slow to notice is abandoned. Files appear whole or not at all, so that is safe.
		stopSoon(stop)
		finishing.Lock()
		time.Sleep(interruptGrace)
		fmt.Fprintln(os.Stderr, "inlay: interrupted")
		os.Exit(exitFailure)
	})
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// stopSoon lets a further signal end the process. It waits, since timeout(1) sends its one signal twice.
func stopSoon(stop context.CancelFunc) { time.AfterFunc(interruptGrace, stop) }

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:           "inlay",
		Short:         "Run ONNX models on this machine's cores or on a simulated processor of many tiles",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	timeout := root.PersistentFlags().Duration("timeout", 0, "give up after this `time`, such as 30s")
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	root.PersistentPreRun = func(cmd *cobra.Command, _ []string) {
		if *timeout > 0 {
			timed, stop := context.WithTimeout(ctx, *timeout)
			context.AfterFunc(ctx, stop)
			cmd.SetContext(timed)
		}
	}
	root.AddCommand(runCommand(), benchCommand(), profileCommand(), planCommand(), compareCommand(), fitCommand(), inspectCommand(), checkCommand(), trainCommand(), generateCommand(), embedCommand(), tokenizeCommand(), serveCommand(), demoCommand())
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	called, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(stderr, "inlay:", message(err))
	if errors.As(err, new(failure)) {
		return exitFailure
	}
	fmt.Fprintf(stderr, "Try '%s --help'.\n", called.CommandPath())
	return exitWrongCall
}

// message keeps the lines of cobra's own suggestions.
func message(err error) string {
	switch {
	case errors.Is(err, context.Canceled):
		return "interrupted"
	case errors.Is(err, context.DeadlineExceeded):
		return "the --timeout has passed"
	case errors.As(err, new(failure)), errors.As(err, new(wrongCall)):
		return name(err.Error())
	}
	return err.Error()
}

// A failure is an error in the work. Any other, cobra's included, is one in the call.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// A wrongCall is a fault in the arguments that only the work comes upon.
type wrongCall struct{ error }

func wrongCallf(format string, args ...any) error { return wrongCall{errors.Errorf(format, args...)} }

// work adapts the body of a command.
func work(body func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) (err error) {
		defer func() {
			if cause := recover(); cause != nil {
				err = errors.Errorf("internal error: %v", cause)
			}
			if err != nil && !errors.As(err, new(wrongCall)) {
				err = failure{err}
			}
		}()
		return body(cmd, args)
	}
}

// name makes text from a model file safe to print.
func name(text string) string { return report.Printable(text) }

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
