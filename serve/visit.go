package serve

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"log/slog"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inlay/inlay/serve/internal/queue"
)

var (
	errClosed  = status.Error(codes.Unavailable, "the server is shutting down")
	errNoToken = status.Error(codes.Unauthenticated, "the request needs the header Authorization: Bearer, with the server's token")
	errNoRoom  = status.Error(codes.Unavailable, "the server holds as many bytes of requests and answers as it may: try again later")
)

// A visit is one request, over either protocol, and what it holds until it ends.
type visit struct {
	*Server
	// route is a pattern or a method, and so has nothing of the client's.
	route string
	began time.Time
	bytes int64

	// model and version are nil until they are found. isWork is set if the request is for a run of them.
	model   *model
	version *version
	isWork  bool
	times   queue.Times
}

func (s *Server) begin(route string) *visit {
	return &visit{Server: s, route: route, began: time.Now()}
}

func (c *visit) find(name, number string) (err error) {
	c.model, c.version, err = c.use(name, number)
	return err
}

// hold counts bytes against the server's bound. They are counted even if it fails.
func (c *visit) hold(bytes int64) error {
	c.bytes += bytes
	if c.held.Add(bytes) > c.options.mostHeld() {
		return errNoRoom
	}
	return nil
}

// holdAtLeast is for a later form of what the visit holds, such as the tensors of its body.
func (c *visit) holdAtLeast(bytes int64) error {
	if bytes <= c.bytes {
		return nil
	}
	return c.hold(bytes - c.bytes)
}

func (c *visit) release() {
	c.held.Add(-c.bytes)
	c.bytes = 0
}

// end does not log the error's text, which may quote the request.
func (c *visit) end(err error) {
	c.release()
	took, code, name := time.Since(c.began), statusOf(err).Code(), ""
	if c.version != nil {
		name = c.version.name
		c.version.users.Done()
	}
	if c.isWork {
		c.metrics.addRequest(name, code, took, c.times)
	}
	if c.isWork && c.version != nil {
		c.version.statistics.addRequest(err == nil, took, c.times)
	}
	level := slog.LevelDebug
	if code == codes.Internal {
		level = slog.LevelError
	}
	c.options.Logger.LogAttrs(context.Background(), level, "a request ended",
		slog.String("route", c.route), slog.String("model", name), slog.Int("status", httpStatuses[code]), slog.Duration("took", took))
}

func (s *Server) authorize(header string) error {
	if s.options.Token == "" {
		return nil
	}
	scheme, token, _ := strings.Cut(header, " ")
	// Hashing hides the token's length too.
	given, wanted := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(s.options.Token))
	if !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(given[:], wanted[:]) != 1 {
		return errNoToken
	}
	return nil
}
