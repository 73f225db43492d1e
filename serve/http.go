package serve

import (
	"cmp"
	"compress/gzip"
	"compress/zlib"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/pkg/errors"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inlay/inlay/serve/internal/openai"
	"github.com/inlay/inlay/serve/internal/protocol"
)

const jsonType = "application/json"

// An exchange is a visit over HTTP.
type exchange struct {
	*visit
	w       http.ResponseWriter
	r       *http.Request
	control *http.ResponseController
	// hasAnswered is set once the status has been sent.
	hasAnswered bool
}

// ServeHTTP answers the Open Inference Protocol under /v2, OpenAI's routes under /v1, and /metrics.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.routes.ServeHTTP(w, r) }

// handler wraps a route with the limits, the token and the answer to an error.
func (s *Server) handler(isPublic bool, route func(*exchange) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		x := &exchange{visit: s.begin(r.Pattern), w: w, r: r, control: http.NewResponseController(w)}
		err := errors.New("the handler panicked")
		defer func() { x.end(err) }()
		// A writer that has no deadlines is left to its own server's.
		_ = x.control.SetReadDeadline(x.deadline())
		if s.draining.Load() {
			w.Header().Set("Connection", "close")
		}
		if err = x.admit(isPublic); err == nil {
			err = route(x)
		}
		if err != nil && !x.hasAnswered {
			x.fail(statusOf(err))
		}
		// net/http has yet to write the end of a stream.
		_ = x.control.SetWriteDeadline(x.deadline())
	}
}

func (x *exchange) deadline() time.Time { return time.Now().Add(x.options.ClientTimeout) }

// crossOrigin keeps a web page from posting to a server on its reader's machine.
var crossOrigin = http.NewCrossOriginProtection()

func (x *exchange) admit(isPublic bool) error {
	if err := crossOrigin.Check(x.r); err != nil {
		return status.Error(codes.PermissionDenied, err.Error())
	}
	if isPublic {
		return nil
	}
	return x.authorize(x.r.Header.Get("Authorization"))
}

func (x *exchange) fail(s *status.Status) {
	// A client that is still writing would see a broken connection, and not the status. One that waits to be asked for its body reads as it writes.
	x.release()
	if x.r.Header.Get("Expect") == "" && x.r.Body != nil {
		_, _ = io.Copy(io.Discard, x.r.Body)
	}
	switch s.Code() {
	case codes.Unavailable:
		x.w.Header().Set("Retry-After", "1")
	case codes.Unauthenticated:
		x.w.Header().Set("WWW-Authenticate", "Bearer")
	}
	code := httpStatuses[s.Code()]
	var body any = map[string]string{"error": s.Message()}
	if strings.HasPrefix(x.r.URL.Path, "/v1/") {
		body = openai.Error(code, s.Message())
	}
	_ = x.answerWith(code, body) // The client has gone, and the first error is the one to count.
}

// body reads and decompresses the whole request.
func (x *exchange) body() ([]byte, error) {
	limit := int64(x.options.BodyBytes)
	tooLarge := status.Errorf(codes.ResourceExhausted, "the body has more than %d bytes, which is the limit", limit)
	if x.r.ContentLength > limit {
		return nil, tooLarge
	}
	sent := http.MaxBytesReader(x.w, x.r.Body, limit)
	reader, err := decompressed(sent, x.r.Header.Get("Content-Encoding"))
	var body []byte
	if err == nil {
		body, err = io.ReadAll(holdingReader{io.LimitReader(reader, limit+1), x.visit})
	}
	if err == nil {
		// net/http watches for the client to go only once the body has been read to its end.
		_, err = io.Copy(io.Discard, sent)
	}
	switch {
	case err == errNoRoom:
		return nil, err
	case int64(len(body)) > limit, errors.As(err, new(*http.MaxBytesError)):
		return nil, tooLarge
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, status.Errorf(codes.DeadlineExceeded, "the body did not arrive within %v", x.options.ClientTimeout)
	case err != nil:
		return nil, protocol.Invalid("the body cannot be read: %v", err)
	}
	// net/http would take the deadline for the client's going.
	_ = x.control.SetReadDeadline(time.Time{})
	return body, nil
}

func decompressed(sent io.Reader, encoding string) (io.Reader, error) {
	switch strings.ToLower(encoding) {
	case "", "identity":
		return sent, nil
	case "gzip":
		return gzip.NewReader(sent)
	case "deflate":
		return zlib.NewReader(sent)
	}
	return nil, errors.Errorf("its Content-Encoding is %.40q, and not gzip or deflate", encoding)
}

// A holdingReader counts bytes as they arrive, so that a client cannot take up room by announcing a large body.
type holdingReader struct {
	io.Reader
	visit *visit
}

func (r holdingReader) Read(buffer []byte) (int, error) {
	n, err := r.Reader.Read(buffer)
	return n, cmp.Or(r.visit.hold(int64(n)), err)
}

func (x *exchange) answer(value any) error { return x.answerWith(http.StatusOK, value) }

func (x *exchange) answerWith(code int, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return x.send(code, jsonType, body)
}

// send writes a whole answer.
func (x *exchange) send(code int, contentType string, parts ...[]byte) error {
	length := 0
	for _, part := range parts {
		length += len(part)
	}
	// The work is done, so this answer goes out. It is later requests that give way to slow readers.
	_ = x.holdAtLeast(int64(length))
	x.w.Header().Set("Content-Length", strconv.Itoa(length))
	x.start(code, contentType)
	return x.write(parts...)
}

func (x *exchange) start(code int, contentType string) {
	x.w.Header().Set("Content-Type", contentType)
	x.w.Header().Set("X-Content-Type-Options", "nosniff")
	x.w.WriteHeader(code)
	x.hasAnswered = true
}

// write gives the client a time in which to take the parts.
func (x *exchange) write(parts ...[]byte) (err error) {
	_ = x.control.SetWriteDeadline(x.deadline())
	for _, part := range parts {
		_, writeErr := x.w.Write(part)
		err = cmp.Or(err, writeErr)
	}
	if err = cmp.Or(err, x.control.Flush()); err != nil && !errors.Is(err, http.ErrNotSupported) {
		return status.Error(codes.Canceled, "the client did not take the answer")
	}
	// Over HTTP/2 a deadline ends the stream even while nothing is being written.
	_ = x.control.SetWriteDeadline(time.Time{})
	return nil
}
