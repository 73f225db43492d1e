package serve

import (
	"net/http"
	"strconv"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "github.com/inlay/inlay/serve/internal/inferencepb"
	"github.com/inlay/inlay/serve/internal/protocol"
)

func (s *Server) newRoutes() http.Handler {
	routes := map[string]func(*exchange) error{
		"GET /v2":                     describing((*visit).serverMetadata),
		"GET /v2/{$}":                 describing((*visit).serverMetadata),
		"GET /v2/models/stats":        describing((*visit).modelStatistics),
		"POST /v2/repository/index":   (*exchange).listRepository,
		"GET /v1/models":              (*exchange).listModels,
		"GET /v1/models/{name}":       (*exchange).showModel,
		"POST /v1/chat/completions":   (*exchange).chat,
		"POST /v1/embeddings":         (*exchange).embed,
		"GET /metrics":                (*exchange).showMetrics,
		"POST /v2/repository/models/": (*exchange).refuseControl,
		"/":                           (*exchange).refuse,
	}
	for _, model := range []string{"/v2/models/{name}", "/v2/models/{name}/versions/{version}"} {
		routes["GET "+model] = describing((*visit).modelMetadata)
		routes["GET "+model+"/config"] = describing((*visit).modelConfig)
		routes["GET "+model+"/stats"] = describing((*visit).modelStatistics)
		routes["GET "+model+"/ready"] = (*exchange).showModelReady
		routes["POST "+model+"/infer"] = (*exchange).inferREST
	}
	mux := http.NewServeMux()
	for pattern, route := range routes {
		mux.Handle(pattern, s.handler(false, route))
	}
	mux.Handle("GET /v2/health/live", s.handler(true, func(x *exchange) error { return x.showHealth(true) }))
	mux.Handle("GET /v2/health/ready", s.handler(true, func(x *exchange) error { return x.showHealth(x.isReady()) }))
	return mux
}

// describing makes a route of a call that gRPC has too.
func describing[Answer proto.Message](call func(*visit, *pb.ModelRequest) (Answer, error)) func(*exchange) error {
	return func(x *exchange) error {
		answer, err := call(x.visit, &pb.ModelRequest{Name: x.r.PathValue("name"), Version: x.r.PathValue("version")})
		if err != nil {
			return err
		}
		return x.answer(protocol.Object(answer))
	}
}

func (x *exchange) refuse() error {
	return status.Errorf(codes.NotFound, "there is no route %.20s %.200q; inference is POST /v2/models/NAME/infer, /v1/chat/completions or /v1/embeddings", x.r.Method, x.r.URL.Path)
}

func (x *exchange) refuseControl() error {
	return status.Error(codes.Unimplemented, "models are not loaded or unloaded by request: add or remove their files")
}

// showHealth gives both keys on both routes, since clients disagree about which is where.
func (x *exchange) showHealth(isWell bool) error {
	code := http.StatusOK
	if !isWell {
		code = http.StatusServiceUnavailable
	}
	return x.answerWith(code, map[string]bool{"live": true, "ready": x.isReady()})
}

func (x *exchange) showModelReady() error {
	if err := x.find(x.r.PathValue("name"), x.r.PathValue("version")); err != nil {
		return err
	}
	return x.answer(map[string]any{"name": x.version.name, "ready": true})
}

func (x *exchange) listRepository() error {
	body, err := x.body()
	request := new(pb.IndexRequest)
	if err == nil && len(body) > 0 {
		err = protocol.DecodeJSON(body, request)
	}
	if err != nil {
		return err
	}
	return x.answer(protocol.Object(x.index(request))["models"])
}

func (x *exchange) inferREST() error {
	x.isWork = true
	body, err := x.body()
	if err != nil {
		return err
	}
	if err := x.findTensors(x.r.PathValue("name"), x.r.PathValue("version")); err != nil {
		return err
	}
	request, err := protocol.DecodeREST(body, x.r.Header.Get(protocol.HeaderLength))
	if err != nil {
		return err
	}
	response, err := x.infer(x.r.Context(), request)
	if err != nil {
		return err
	}
	header, binary, err := request.EncodeREST(response)
	if err != nil {
		return err
	}
	if len(binary) == 0 {
		return x.send(http.StatusOK, jsonType, header)
	}
	x.w.Header().Set(protocol.HeaderLength, strconv.Itoa(len(header)))
	return x.send(http.StatusOK, "application/octet-stream", append([][]byte{header}, binary...)...)
}
