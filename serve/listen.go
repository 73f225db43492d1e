package serve

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/pkg/errors"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
)

const (
	// idleTimeout is longer than balancers keep an idle connection, so that they are the ones to close it.
	idleTimeout = 11 * time.Minute
	headerBytes = 64 << 10
)

// Serve answers HTTP on one listener and gRPC on the other, either of which may be nil, and closes them. When the context ends it drains: it says that it is not
// ready, takes requests for Options.DrainDelay, and then waits for those under way. It returns nil if all of them were answered. The Server stays unready.
func (s *Server) Serve(ctx context.Context, httpListener, grpcListener net.Listener) error {
	web := &http.Server{
		Handler: s, TLSConfig: s.options.TLS.Clone(), ErrorLog: slog.NewLogLogger(s.options.Logger.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: s.options.ClientTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: headerBytes,
		// A stream's own deadline needs a frame to be written, which a client that reads nothing prevents.
		HTTP2: &http.HTTP2Config{WriteByteTimeout: s.options.ClientTimeout},
	}
	options := []grpc.ServerOption{grpc.MaxHeaderListSize(headerBytes)}
	serveHTTP := web.Serve
	if s.options.TLS != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(s.options.TLS)))
		serveHTTP = func(l net.Listener) error { return web.ServeTLS(l, "", "") }
	}
	calls := s.GRPC(options...)

	var serving sync.WaitGroup
	failed := make(chan error, 2)
	start := func(protocol string, l net.Listener, serve func(net.Listener) error) {
		if l != nil {
			s.announce(protocol, l.Addr())
			serving.Go(func() { failed <- errors.WithMessage(serve(l), protocol) })
		}
	}
	start("HTTP", httpListener, serveHTTP)
	start("gRPC", grpcListener, calls.Serve)
	defer serving.Wait()
	select {
	case err := <-failed:
		_ = s.stop(web, calls) // The first error is the one to report.
		return err
	case <-ctx.Done():
	}
	s.options.Logger.Info("draining", "delay", s.options.DrainDelay, "timeout", s.options.DrainTimeout)
	s.draining.Store(true)
	time.Sleep(s.options.DrainDelay)
	return s.stop(web, calls)
}

func (s *Server) announce(protocol string, address net.Addr) {
	s.options.Logger.Info("listening", "protocol", protocol, "address", address.String(), "tls", s.options.TLS != nil)
	if tcp, is := address.(*net.TCPAddr); is && !tcp.IP.IsLoopback() && s.options.Token == "" {
		s.options.Logger.Warn("whoever can reach this address can use the models, since there is no token", "address", address.String())
	}
}

// stop waits for the requests under way, and cuts off those that outlast the timeout.
func (s *Server) stop(web *http.Server, calls *grpc.Server) error {
	ctx, cancel := context.WithTimeout(context.Background(), s.options.DrainTimeout)
	defer cancel()
	cutOff := context.AfterFunc(ctx, func() {
		_ = web.Close() // It can only fail to close what Shutdown has.
		calls.Stop()
	})
	var stopping sync.WaitGroup
	stopping.Go(calls.GracefulStop)
	_ = web.Shutdown(ctx) // The timeout is reported below.
	stopping.Wait()
	if !cutOff() {
		return errors.Errorf("requests were still under way after %v, and were cut off", s.options.DrainTimeout)
	}
	return nil
}
