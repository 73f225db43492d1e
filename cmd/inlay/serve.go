package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/internal/textfile"
	"github.com/inlay/inlay/serve"
)

const tokenVariable = "INLAY_TOKEN"

type serveFlags struct {
	sessionFlags
	server                   serve.Options
	httpAddress, grpcAddress string
	batches                  []string
	batchDelay               time.Duration
	certificate, key         string
	tokenFile                string
	logLevel                 string
	asJSON                   bool
}

func serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve PATH",
		Short: "Serve models to Triton, KServe and OpenAI clients",
		Long: `Serve an .onnx file, a model's folder, a folder of those, or a Triton repository.
A model's name is its folder's, or its file's without the suffix. SIGTERM or Ctrl-C drains the server.`,
		Example: `  inlay serve models/digits.onnx
  inlay serve minilm --batch 32
  inlay serve repository --http :8000 --grpc :8001 --token-file token.txt`,
		Args: cobra.ExactArgs(1),
		RunE: work(func(cmd *cobra.Command, args []string) error { return f.serve(cmd, args[0]) }),
	}
	f.register(cmd, "host")
	flags, o := cmd.Flags(), &f.server
	flags.Lookup("memory-limit").Usage = "refuse a model, a run or a chat's cache that needs more `bytes` (default 4 GiB)"
	flags.Lookup("no-map").Hidden = true
	flags.StringVar(&f.httpAddress, "http", "127.0.0.1:8000", "`address` for REST, OpenAI's routes and /metrics; if only --grpc is given, none")
	flags.StringVar(&f.grpcAddress, "grpc", "127.0.0.1:8001", "`address` for gRPC; if only --http is given, none")
	flags.StringVar(&o.Name, "name", "", "`name` of the model, where PATH has only one")
	flags.DurationVar(&o.Poll, "poll", 2*time.Second, "how often to look for new versions, or 0 for never")
	flags.StringSliceVar(&f.batches, "batch", nil, "join requests into batches of up to so many rows: `[MODEL=]ROWS`")
	flags.DurationVar(&f.batchDelay, "batch-delay", 0, "how long a request may wait for its --batch to fill")
	flags.IntVar(&o.Queue, "queue", 0, "requests that may wait for each model (default 256)")
	flags.IntVar(&o.Runs, "runs", 0, "runs under way at once (default --threads, or one for each core)")
	flags.IntVar(&o.Streams, "streams", 0, "chats answered at once (default four for each run)")
	flags.IntVar(&o.Memory, "memory", 0, "`bytes` for all runs together, and again for all chats' caches; lowers --runs and --streams")
	flags.IntVar(&o.BodyBytes, "max-body", 0, "most `bytes` of a request, once decompressed (default 64 MiB)")
	flags.DurationVar(&o.ClientTimeout, "client-timeout", 0, "how long a client has to send a request or take an answer (default 30s)")
	flags.DurationVar(&o.DrainDelay, "drain-delay", 0, "how long to go on taking requests after SIGTERM, while not ready")
	flags.DurationVar(&o.DrainTimeout, "drain-timeout", 0, "how long then to wait for requests under way (default 30s)")
	flags.StringVar(&f.certificate, "tls-cert", "", "PEM `file` of the certificate, for TLS on both addresses")
	flags.StringVar(&f.key, "tls-key", "", "PEM `file` of its key")
	flags.StringVar(&f.tokenFile, "token-file", "", "`file` with a bearer token that requests must have (default $"+tokenVariable+")")
	flags.StringVar(&f.logLevel, "log-level", "info", "debug, which has a line for each request, info, warn or error")
	flags.BoolVar(&f.asJSON, "json", false, "log in JSON")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	complete(cmd, "log-level", "debug", "info", "warn", "error")
	return cmd
}

func (f *serveFlags) serve(cmd *cobra.Command, path string) error {
	if err := f.resolve(cmd); err != nil {
		return err
	}
	finishing.Lock()
	defer finishing.Unlock()
	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM)
	defer stopSoon(stop)
	context.AfterFunc(ctx, func() { stopSoon(stop) })

	server, err := serve.Open(ctx, path, f.server)
	if err != nil {
		return err
	}
	defer server.Close()
	// A probe may take an open port for readiness, so none is opened until the models are warm.
	var listeners [2]net.Listener
	for i, address := range []string{f.httpAddress, f.grpcAddress} {
		if address == "" {
			continue
		}
		if listeners[i], err = net.Listen("tcp", address); err != nil {
			return err
		}
		defer listeners[i].Close()
	}
	return server.Serve(ctx, listeners[0], listeners[1])
}

// resolve completes the server's options.
func (f *serveFlags) resolve(cmd *cobra.Command) (err error) {
	for _, read := range []func(*cobra.Command) error{f.readAddresses, f.readLogging, f.readBatches, f.readSecrets} {
		if err := read(cmd); err != nil {
			return err
		}
	}
	o := &f.server
	for flag, n := range map[string]int{"queue": o.Queue, "runs": o.Runs, "streams": o.Streams, "memory": o.Memory, "max-body": o.BodyBytes} {
		if cmd.Flags().Changed(flag) && n < 1 {
			return wrongCallf("--%s must be at least 1, not %d", flag, n)
		}
	}
	f.warn = func(warning string) { o.Logger.Warn(warning) }
	o.Session, err = f.options(cmd)
	o.Limits = inlay.Limits{Memory: f.memoryLimit}
	o.Runs = cmp.Or(o.Runs, f.threads)
	return err
}

func (f *serveFlags) readAddresses(cmd *cobra.Command) error {
	hasHTTP, hasGRPC := cmd.Flags().Changed("http"), cmd.Flags().Changed("grpc")
	if hasHTTP && !hasGRPC && f.httpAddress != "" {
		f.grpcAddress = ""
	}
	if hasGRPC && !hasHTTP && f.grpcAddress != "" {
		f.httpAddress = ""
	}
	if f.httpAddress == "" && f.grpcAddress == "" {
		return wrongCallf("--http and --grpc cannot both be empty")
	}
	for _, address := range []string{f.httpAddress, f.grpcAddress} {
		if _, _, err := net.SplitHostPort(address); err != nil && address != "" {
			return wrongCallf("%q is not an address such as 127.0.0.1:8000, or :8000 for every interface", address)
		}
	}
	return nil
}

func (f *serveFlags) readLogging(cmd *cobra.Command) error {
	var level slog.Level
	if level.UnmarshalText([]byte(f.logLevel)) != nil {
		return wrongCallf("--log-level must be debug, info, warn or error, not %q", f.logLevel)
	}
	options := &slog.HandlerOptions{Level: level}
	f.server.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options))
	if f.asJSON {
		f.server.Logger = slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options))
	}
	return nil
}

func (f *serveFlags) readBatches(*cobra.Command) error {
	if f.batchDelay != 0 && len(f.batches) == 0 {
		return wrongCallf("--batch-delay needs --batch")
	}
	f.server.Batching = map[string]serve.Batching{}
	for _, choice := range f.batches {
		cut := strings.LastIndex(choice, "=")
		rows, err := strconv.Atoi(choice[cut+1:])
		if err != nil || rows < 1 {
			return wrongCallf("--batch must be a number of rows from 1, or MODEL=ROWS, and not %q", choice)
		}
		f.server.Batching[choice[:max(cut, 0)]] = serve.Batching{Rows: rows, Delay: f.batchDelay}
	}
	return nil
}

// readSecrets refuses an empty token, which would leave the server open to a user who meant to close it.
func (f *serveFlags) readSecrets(cmd *cobra.Command) error {
	token, isWanted := os.LookupEnv(tokenVariable)
	source := tokenVariable
	if cmd.Flags().Changed("token-file") {
		text, err := textfile.Read(f.tokenFile)
		if err != nil {
			return errors.WithMessage(err, "--token-file")
		}
		token, isWanted, source = string(text), true, f.tokenFile
	}
	if isWanted && len(strings.Fields(token)) != 1 {
		return errors.Errorf("%s must hold one token, with no spaces in it", source)
	}
	f.server.Token = strings.TrimSpace(token)
	if !cmd.Flags().Changed("tls-cert") {
		return nil
	}
	pair, err := tls.LoadX509KeyPair(f.certificate, f.key)
	f.server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	return errors.WithMessagef(err, "%s and %s", f.certificate, f.key)
}
