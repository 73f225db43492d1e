package serve

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc/codes"

	"github.com/inlay/inlay/serve/internal/queue"
)

// metrics are labelled only with the names of models that exist, so that clients cannot add series.
type metrics struct {
	handler                                 http.Handler
	requests, runSeconds, tokens, loads     *prometheus.CounterVec
	requestSeconds, queueSeconds, batchRows *prometheus.HistogramVec
}

func newMetrics(s *Server) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), queueCollector{s})
	with := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, append([]string{"model"}, labels...))
	}
	histogram := func(name, help string, buckets []float64) *prometheus.HistogramVec {
		return with.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, []string{"model"})
	}
	gauge := func(name, help string, read func() float64) {
		with.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, read)
	}
	gauge("inlay_runs", "Runs under way.", func() float64 { return float64(s.runs.Taken()) })
	gauge("inlay_streams", "Chats being answered.", func() float64 { return float64(s.streams.Taken()) })
	gauge("inlay_held_bytes", "Bytes of the requests and answers in hand.", func() float64 { return float64(s.held.Load()) })
	seconds := prometheus.ExponentialBuckets(0.00025, 2, 19)
	return &metrics{
		handler:        promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		requests:       counter("inlay_requests_total", "Requests for inference, by HTTP status or its equal in gRPC.", "status"),
		runSeconds:     counter("inlay_run_seconds_total", "Time spent in runs that succeeded."),
		tokens:         counter("inlay_tokens_total", "Tokens of chats and embeddings.", "kind"),
		loads:          counter("inlay_loads_total", "Versions that were loaded, or failed to.", "result"),
		requestSeconds: histogram("inlay_request_seconds", "Time to answer the requests that succeeded.", seconds),
		queueSeconds:   histogram("inlay_queue_seconds", "Time that those waited before their runs.", seconds),
		batchRows:      histogram("inlay_batch_rows", "Rows of each run.", prometheus.ExponentialBuckets(1, 2, 11)),
	}
}

func (m *metrics) addRequest(model string, code codes.Code, took time.Duration, times queue.Times) {
	m.requests.WithLabelValues(model, strconv.Itoa(httpStatuses[code])).Inc()
	if code == codes.OK {
		m.requestSeconds.WithLabelValues(model).Observe(took.Seconds())
		m.queueSeconds.WithLabelValues(model).Observe(times.Waited.Seconds())
	}
}

func (x *exchange) showMetrics() error {
	_ = x.control.SetWriteDeadline(x.deadline())
	x.metrics.handler.ServeHTTP(x.w, x.r)
	return nil
}

// A queueCollector has a series for each version that is being served.
type queueCollector struct{ server *Server }

var queuedRequests = prometheus.NewDesc("inlay_queued_requests", "Requests for tensors or embeddings that wait for a run.", []string{"model", "version"}, nil)

func (queueCollector) Describe(descriptions chan<- *prometheus.Desc) { descriptions <- queuedRequests }

func (c queueCollector) Collect(series chan<- prometheus.Metric) {
	for _, v := range c.server.serving() {
		series <- prometheus.MustNewConstMetric(queuedRequests, prometheus.GaugeValue, float64(v.requests.Waiting()+v.texts.Waiting()), v.name, v.label())
	}
}
