package serve

import (
	"context"
	"net/http"
	"strings"

	"github.com/pkg/errors"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/inlay/inlay"
	"github.com/inlay/inlay/ir"
	"github.com/inlay/inlay/serve/internal/protocol"
	"github.com/inlay/inlay/serve/internal/queue"
	"github.com/inlay/inlay/tile/engine"
)

const (
	// longestEcho bounds a name of the client's that an error repeats or suggests another for.
	longestEcho = 200
	// longestMessage fits gRPC's usual 8 KiB of trailers, even if each byte is escaped.
	longestMessage = 2000
)

// statusOf returns what a client is told of an error.
func statusOf(err error) *status.Status {
	s := classify(err)
	return status.New(s.Code(), printable(s.Message()))
}

// printable makes an error's text fit to send. It may quote a string of any length, or a path of any bytes.
func printable(message string) string {
	if len(message) > longestMessage {
		message = message[:longestMessage] + "..."
	}
	return strings.ToValidUTF8(message, "?")
}

// classify takes an error that nothing has classed to be the server's own fault.
func classify(err error) *status.Status {
	if classed, is := status.FromError(err); is {
		return classed
	}
	switch {
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return status.FromContextError(err)
	case errors.Is(err, inlay.ErrClosed):
		return status.Convert(errClosed)
	case errors.Is(err, queue.ErrFull):
		return status.New(codes.Unavailable, "the model's queue is full: try again later")
	}
	return status.New(codes.Internal, err.Error())
}

// statusClientGone is nginx's, for a request that was abandoned.
const statusClientGone = 499

var httpStatuses = map[codes.Code]int{
	codes.OK:                http.StatusOK,
	codes.InvalidArgument:   http.StatusBadRequest,
	codes.Unauthenticated:   http.StatusUnauthorized,
	codes.PermissionDenied:  http.StatusForbidden,
	codes.NotFound:          http.StatusNotFound,
	codes.DeadlineExceeded:  http.StatusRequestTimeout,
	codes.ResourceExhausted: http.StatusRequestEntityTooLarge,
	codes.Canceled:          statusClientGone,
	codes.Internal:          http.StatusInternalServerError,
	codes.Unimplemented:     http.StatusNotImplemented,
	codes.Unavailable:       http.StatusServiceUnavailable,
}

// blameTensors says which errors of a run are the request's.
func blameTensors(err error, inputs inlay.Values) error {
	switch {
	case classify(err).Code() != codes.Internal:
		return err
	case errors.As(err, new(*inlay.InputError)):
		return protocol.Invalid("%v", err)
	case isTooLarge(err):
		return status.Errorf(codes.ResourceExhausted, "the inputs %s are too large: %v", describe(inputs), err)
	case errors.As(err, new(*ir.NodeError)):
		return protocol.Invalid("the model cannot run on the inputs %s: %v", describe(inputs), err)
	}
	return err
}

// blameText says which errors of a model of text are the request's. Those of its tensors are not, since the server made them.
func blameText(err error) error {
	switch {
	case classify(err).Code() != codes.Internal:
		return err
	case isTooLarge(err):
		return status.Errorf(codes.ResourceExhausted, "the text is too long for the server's memory: %v", err)
	case errors.As(err, new(*inlay.InputError)), errors.As(err, new(*ir.NodeError)), isPanic(err):
		return err
	}
	return protocol.Invalid("%v", err)
}

func isTooLarge(err error) bool {
	return errors.As(err, new(*inlay.LimitError)) || errors.As(err, new(*engine.OutOfMemoryError))
}

// isPanic knows the words of a Session, or a queue, that has recovered from one.
func isPanic(err error) bool { return strings.HasPrefix(errors.Cause(err).Error(), "internal error:") }
