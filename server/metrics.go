package server

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/docket-ledger/docket/ledger"
)

// metrics are one tenant's. Those of the process are left out, because they would tell of the others' load.
type metrics struct {
	registry  *prometheus.Registry
	requests  *prometheus.CounterVec
	durations *prometheus.HistogramVec
}

var ledgerGauges = []struct {
	name, help string
	of         func(ledger.Status) uint64
}{
	{"docket_log_events", "Durable events in the log.", func(s ledger.Status) uint64 { return s.Size }},
	{"docket_unsigned_events", "Durable events that no signed checkpoint covers yet.", func(s ledger.Status) uint64 { return lag(s.Size, s.Signed) }},
	{"docket_erasure_unfinished", "1 while an erasure is recorded and not finished.", func(s ledger.Status) uint64 { return oneIf(s.Unfinished) }},
	{"docket_unvouched", "1 while witnesses or timestamp authorities fall short.", func(s ledger.Status) uint64 { return oneIf(s.Unvouched) }},
	{"docket_unmirrored_events", "Durable events that the mirror, if there is one, is not known to have.", unmirrored},
	{"docket_mirror_fault", "1 while the mirror falls behind.", func(s ledger.Status) uint64 { return oneIf(s.MirrorFault) }},
	{"docket_mirror_repairs", "How often since the start the mirror had lost something, which was sent again.", func(s ledger.Status) uint64 { return s.MirrorRepairs }},
}

func unmirrored(s ledger.Status) uint64 {
	if s.Mirror == "" {
		return 0
	}
	return lag(s.Size, s.Mirrored)
}

func lag(size, reached uint64) uint64 { return size - min(reached, size) }

func oneIf(fault error) uint64 {
	if fault != nil {
		return 1
	}
	return 0
}

func newMetrics(t *tenant) *metrics {
	m := &metrics{
		registry: prometheus.NewRegistry(),
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "docket_requests_total", Help: "Requests that have ended, by their error's code, or ok, or gone if the client left.",
		}, []string{"method", "route", "code"}),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "docket_write_seconds", Help: "The time from a write's arrival to its answer.", Buckets: prometheus.ExponentialBuckets(0.0005, 4, 9),
		}, []string{"route"}),
	}
	own := prometheus.WrapRegistererWith(prometheus.Labels{"tenant": t.name}, m.registry)
	own.MustRegister(m.requests, m.durations)
	gauge := func(name, help string, labels prometheus.Labels, value func() float64) {
		own.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}, value))
	}
	for _, g := range ledgerGauges {
		gauge(g.name, g.help, nil, func() float64 { return float64(g.of(t.ledger.Status())) })
	}
	gauge("docket_ledger_fault", "1 while the ledger cannot be written to or signed.", nil, func() float64 { return float64(oneIf(t.fault())) })
	for lane, name := range laneNames {
		gauge("docket_requests_under_way", "Requests under way, by the kind whose limit they count against.", prometheus.Labels{"kind": name},
			func() float64 { return float64(t.lanes[lane].used.Load()) })
	}
	return m
}

func (m *metrics) count(r *route, code string, took time.Duration) {
	m.requests.WithLabelValues(r.method, r.path, code).Inc()
	if r.method == post {
		m.durations.WithLabelValues(r.path).Observe(took.Seconds())
	}
}

func (x *exchange) metrics() (any, error) {
	x.w.Header().Set("Cache-Control", "no-store")
	promhttp.HandlerFor(x.tenant.metrics.registry, promhttp.HandlerOpts{}).ServeHTTP(x.w, x.r)
	return nil, nil
}
