package serve

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/inlay/inlay/internal/lmtest"
	pb "github.com/inlay/inlay/serve/internal/inferencepb"
	"github.com/inlay/inlay/tensor"
)

// listening is a fixture under Serve.
type listening struct {
	*fixture
	client *grpc.ClientConn
	drain  context.CancelFunc
	ended  chan error
}

func (f *fixture) listen(transport credentials.TransportCredentials) *listening {
	var listeners [2]net.Listener
	for i := range listeners {
		var err error
		listeners[i], err = net.Listen("tcp", "127.0.0.1:0")
		require.NoError(f.t, err)
	}
	client, err := grpc.NewClient(listeners[1].Addr().String(), grpc.WithTransportCredentials(transport))
	require.NoError(f.t, err)
	ctx, drain := context.WithCancel(f.t.Context())
	l := &listening{f, client, drain, make(chan error, 1)}
	f.url = "http://" + listeners[0].Addr().String()
	go func() { l.ended <- f.Serve(ctx, listeners[0], listeners[1]) }()
	f.t.Cleanup(func() { _ = client.Close() })
	return l
}

func (l *listening) lookGRPC(ctx context.Context, indices ...int64) ([]float64, error) {
	input := &pb.Tensor{Name: "index", Datatype: "INT64", Shape: []int64{int64(len(indices))}}
	request := &pb.InferRequest{ModelName: "a", Inputs: []*pb.Tensor{input}, RawInputContents: [][]byte{tensor.Vector(indices...).Bytes()}}
	var response pb.InferResponse
	if err := l.client.Invoke(ctx, methodPrefix+"ModelInfer", request, &response, grpc.UseCompressor("deflate")); err != nil {
		return nil, err
	}
	entries, err := tensor.FromBytes(tensor.Float32, response.RawOutputContents[0], len(indices))
	return entries.Float64s(), err
}

func TestGRPC(t *testing.T) {
	options := Options{Token: "open", BodyBytes: 1000}
	l := start(t, lmtest.Folder{"a.onnx": lookup(t, 10, 20)}, options).listen(insecure.NewCredentials())
	ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer open")
	entries, err := l.lookGRPC(ctx, 1, 0)
	require.NoError(t, err)
	require.Equal(t, []float64{20, 10}, entries)

	_, err = l.lookGRPC(ctx, 2)
	require.Equal(t, codes.InvalidArgument, status.Code(err))
	require.ErrorContains(t, err, `"index"`)
	_, err = l.lookGRPC(ctx, make([]int64, 200)...)
	require.Equal(t, codes.ResourceExhausted, status.Code(err))
	_, err = l.lookGRPC(t.Context(), 0)
	require.Equal(t, codes.Unauthenticated, status.Code(err))
	var health pb.Health
	require.NoError(t, l.client.Invoke(t.Context(), methodPrefix+"ServerReady", new(pb.Empty), &health))
	require.True(t, health.Yes)
}

func TestCompressedMessagesAreReadAFewAtATime(t *testing.T) {
	l := start(t, lmtest.Folder{"a.onnx": lookup(t, 10)}, Options{}).listen(insecure.NewCredentials())
	ctx, leave := context.WithCancel(t.Context())
	for range heldBodies + 1 {
		_, err := l.client.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, methodPrefix+"ModelInfer", grpc.UseCompressor("gzip"))
		require.NoError(t, err)
	}
	l.await(func() bool { return l.inflating.Taken() == heldBodies })
	require.NoError(t, l.client.Invoke(ctx, methodPrefix+"ServerReady", new(pb.Empty), new(pb.Health)))
	leave()
	_, err := l.lookGRPC(t.Context(), 0)
	require.NoError(t, err)
}

func TestACallWithoutAMessageIsDropped(t *testing.T) {
	l := start(t, lmtest.Folder{"a.onnx": lookup(t, 10)}, Options{ClientTimeout: 500 * time.Millisecond}).listen(insecure.NewCredentials())
	silent, err := l.client.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true}, methodPrefix+"ModelInfer", grpc.WaitForReady(true))
	require.NoError(t, err)
	require.Equal(t, codes.Canceled, status.Code(silent.RecvMsg(new(pb.InferResponse))))
}

func TestDrainingAnswersWhatIsUnderWay(t *testing.T) {
	l := start(t, lmtest.Folder{"a.onnx": lookup(t, 10)}, Options{Runs: 1}).listen(insecure.NewCredentials())
	resume := l.stall()
	overHTTP := later(func() string { return l.look("a", 0) })
	overGRPC := later(func() string {
		_, err := l.lookGRPC(t.Context(), 0)
		return status.Code(err).String()
	})
	l.awaitQueued(2)
	l.drain()
	l.await(func() bool { return strings.Contains(l.call("/v2/health/live", ""), "refused") })
	require.False(t, l.isReady())
	require.Empty(t, l.ended)
	resume()
	require.Contains(t, <-overHTTP, "200 ")
	require.Equal(t, "OK", <-overGRPC)
	require.NoError(t, <-l.ended)
}

func TestDrainingCutsOffWhatOutlastsIt(t *testing.T) {
	l := start(t, lmtest.Folder{"a.onnx": lookup(t, 10)}, Options{Runs: 1, DrainTimeout: time.Millisecond}).listen(insecure.NewCredentials())
	defer l.stall()()
	waiting := later(func() string { return l.look("a", 0) })
	l.awaitQueued(1)
	l.drain()
	require.ErrorContains(t, <-l.ended, "cut off")
	require.NotContains(t, <-waiting, "200 ")
	l.await(func() bool { return l.held.Load() == 0 })
}

func TestTLS(t *testing.T) {
	// It is borrowed for its certificate, and for a client that trusts that.
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	options := Options{TLS: &tls.Config{Certificates: lender.TLS.Certificates}}
	l := start(t, lmtest.Folder{"a.onnx": lookup(t, 10)}, options).listen(credentials.NewTLS(lender.Client().Transport.(*http.Transport).TLSClientConfig))
	_, err := l.lookGRPC(t.Context(), 0)
	require.NoError(t, err)
	response, err := lender.Client().Get(strings.Replace(l.url, "http", "https", 1) + "/v2/health/ready")
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusOK, response.StatusCode)
	require.NotContains(t, l.look("a", 0), "200 ")
}
