package serve

import (
	"compress/zlib"
	"context"
	"io"
	"strings"
	"time"

	"github.com/pkg/errors"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	_ "google.golang.org/grpc/encoding/gzip" // Clients may ask for it.
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/tap"
	"google.golang.org/protobuf/proto"

	pb "github.com/inlay/inlay/serve/internal/inferencepb"
	"github.com/inlay/inlay/serve/internal/protocol"
)

const (
	serviceName  = "inference.GRPCInferenceService"
	methodPrefix = "/" + serviceName + "/"

	callsOnAConnection = 1024
	// shortestPing lets through the keep-alive pings that clients send by default, or are often set to.
	shortestPing = 5 * time.Second
)

// GRPC returns a gRPC server with the Open Inference Protocol's service, and the Server's limits and token. The options
// come after its own, among which is a grpc.InTapHandle. Other services may be registered on it, and need the token too.
func (s *Server) GRPC(options ...grpc.ServerOption) *grpc.Server {
	server := grpc.NewServer(append([]grpc.ServerOption{
		grpc.MaxRecvMsgSize(s.options.BodyBytes),
		grpc.MaxConcurrentStreams(callsOnAConnection),
		grpc.ConnectionTimeout(s.options.ClientTimeout),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: idleTimeout, Time: idleTimeout, Timeout: s.options.ClientTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: shortestPing, PermitWithoutStream: true}),
		grpc.InTapHandle(s.admitCall),
	}, options...)...)
	server.RegisterService(&grpc.ServiceDesc{ServiceName: serviceName, Methods: []grpc.MethodDesc{
		method(s, "ServerLive", parse[pb.Empty], (*visit).serverLive),
		method(s, "ServerReady", parse[pb.Empty], (*visit).serverReady),
		method(s, "ModelReady", parse[pb.ModelRequest], withoutContext((*visit).modelReady)),
		method(s, "ServerMetadata", parse[pb.ModelRequest], withoutContext((*visit).serverMetadata)),
		method(s, "ModelMetadata", parse[pb.ModelRequest], withoutContext((*visit).modelMetadata)),
		method(s, "ModelConfig", parse[pb.ModelRequest], withoutContext((*visit).modelConfigResponse)),
		method(s, "ModelStatistics", parse[pb.ModelRequest], withoutContext((*visit).modelStatistics)),
		method(s, "RepositoryIndex", parse[pb.IndexRequest], (*visit).repositoryIndex),
		method(s, "ModelInfer", protocol.UnmarshalGRPC, (*visit).inferGRPC),
	}}, nil)
	return server
}

// arrivalKey finds, in a call's context, the timer that cancels it unless its message arrives.
type arrivalKey struct{}

// admitCall comes before a message is read.
func (s *Server) admitCall(ctx context.Context, call *tap.Info) (context.Context, error) {
	name, isOurs := strings.CutPrefix(call.FullMethodName, methodPrefix)
	if name != "ServerLive" && name != "ServerReady" {
		if err := s.authorize(strings.Join(call.Header.Get("authorization"), ",")); err != nil {
			return nil, err
		}
	}
	if !isOurs {
		return ctx, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	timer := time.AfterFunc(s.options.ClientTimeout, cancel)
	context.AfterFunc(ctx, func() { timer.Stop() })
	return context.WithValue(ctx, arrivalKey{}, timer), nil
}

func method[Request, Answer any](s *Server, name string, unmarshal func([]byte) (Request, error), call func(*visit, context.Context, Request) (Answer, error)) grpc.MethodDesc {
	handle := func(_ any, ctx context.Context, receive func(any) error, intercept grpc.UnaryServerInterceptor) (answer any, err error) {
		c := s.begin(name)
		c.isWork = name == "ModelInfer"
		defer func() {
			// Unlike net/http, gRPC would let a panic end the process.
			if cause := recover(); cause != nil {
				err = errors.Errorf("internal error: %v", cause)
			}
			c.end(err)
			err = statusOf(err).Err()
		}()
		data, err := c.receive(ctx, receive)
		if err != nil {
			return nil, err
		}
		request, err := unmarshal(data)
		if err != nil {
			return nil, err
		}
		proceed := func(ctx context.Context, _ any) (any, error) {
			answer, err := call(c, ctx, request)
			return answer, statusOf(err).Err()
		}
		if intercept == nil {
			return proceed(ctx, request)
		}
		return intercept(ctx, request, &grpc.UnaryServerInfo{FullMethod: methodPrefix + name}, proceed)
	}
	return grpc.MethodDesc{MethodName: name, Handler: handle}
}

// receive returns a message's bytes, so that they can be checked before they are decoded.
func (c *visit) receive(ctx context.Context, decode func(any) error) ([]byte, error) {
	if isCompressed(ctx) {
		if err := c.inflating.Take(ctx); err != nil {
			return nil, err
		}
		defer c.inflating.Give()
	}
	// All the fields of any message are unknown to Empty, which keeps them as they are.
	var message pb.Empty
	if err := decode(&message); err != nil {
		if code := statusOf(err).Code(); code == codes.Internal {
			return nil, protocol.Invalid("the message cannot be read: %s", statusOf(err).Message())
		}
		return nil, err
	}
	if timer, is := ctx.Value(arrivalKey{}).(*time.Timer); is {
		timer.Stop()
	}
	data := message.ProtoReflect().GetUnknown()
	if !c.isWork {
		return data, nil
	}
	return data, c.hold(int64(len(data)))
}

func isCompressed(ctx context.Context) bool {
	stream, is := grpc.ServerTransportStreamFromContext(ctx).(interface{ RecvCompress() string })
	return is && stream.RecvCompress() != "" && stream.RecvCompress() != encoding.Identity
}

func parse[Message any, Pointer interface {
	*Message
	proto.Message
}](data []byte) (Pointer, error) {
	message := Pointer(new(Message))
	if err := proto.Unmarshal(data, message); err != nil {
		return nil, protocol.Invalid("the message cannot be read: %v", err)
	}
	return message, nil
}

func withoutContext[Answer any](call func(*visit, *pb.ModelRequest) (Answer, error)) func(*visit, context.Context, *pb.ModelRequest) (Answer, error) {
	return func(c *visit, _ context.Context, r *pb.ModelRequest) (Answer, error) { return call(c, r) }
}

func (c *visit) serverLive(context.Context, *pb.Empty) (*pb.Health, error) {
	return &pb.Health{Yes: true}, nil
}

func (c *visit) serverReady(context.Context, *pb.Empty) (*pb.Health, error) {
	return &pb.Health{Yes: c.isReady()}, nil
}

func (c *visit) modelReady(r *pb.ModelRequest) (*pb.Health, error) {
	return &pb.Health{Yes: c.find(r.Name, r.Version) == nil}, nil
}

func (c *visit) modelConfigResponse(r *pb.ModelRequest) (*pb.ModelConfigResponse, error) {
	config, err := c.modelConfig(r)
	return &pb.ModelConfigResponse{Config: config}, err
}

func (c *visit) repositoryIndex(_ context.Context, r *pb.IndexRequest) (*pb.Index, error) {
	return c.index(r), nil
}

func (c *visit) inferGRPC(ctx context.Context, message *pb.InferRequest) (*pb.InferResponse, error) {
	if err := c.findTensors(message.ModelName, message.ModelVersion); err != nil {
		return nil, err
	}
	request, err := protocol.DecodeGRPC(message)
	if err != nil {
		return nil, err
	}
	response, err := c.infer(ctx, request)
	if err != nil {
		return nil, err
	}
	return request.EncodeGRPC(response), nil
}

// deflate is the other compression that Triton's client offers, and that grpc-go lacks.
type deflate struct{}

func init() {
	if encoding.GetCompressor(deflate{}.Name()) == nil {
		encoding.RegisterCompressor(deflate{})
	}
}

func (deflate) Name() string                                 { return "deflate" }
func (deflate) Compress(w io.Writer) (io.WriteCloser, error) { return zlib.NewWriter(w), nil }
func (deflate) Decompress(r io.Reader) (io.Reader, error)    { return zlib.NewReader(r) }
