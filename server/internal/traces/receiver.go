// Package traces receives OTLP/HTTP, and records each trace as an observed run.
//
// It holds no span in memory past its request: the answer comes after the sync, and
// what tells a repeat from a new span is the ledger. docs/opentelemetry.md is its manual.
package traces

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/docket-ledger/docket/internal/importer"
	"github.com/docket-ledger/docket/internal/importer/otlp"
	"github.com/docket-ledger/docket/ledger"
)

// The defaults of [Options]. Exporters send a batch every five seconds, so Settle leaves other services room for theirs.
const (
	DefaultMaxBody = 64 << 20
	DefaultSettle  = 15 * time.Second
	DefaultIdle    = 30 * time.Minute
)

const (
	// writers is how many appends are made at once, so that they share a sync.
	writers = 64
	// maxRemembered bounds the spans whose identity is kept at hand. A trace counts for traceWeight of them.
	maxRemembered = 1 << 18
	traceWeight   = 16
)

// Options are a [Receiver]'s. A zero stands for the default.
type Options struct {
	// MaxBody bounds a request after gzip.
	MaxBody int64
	// A run is sealed when no new span has come for Settle, or for Idle while the trace lacks its root.
	Settle, Idle time.Duration
	// SubjectAttributes are those whose values tag a trace's runs, beside docket.subject.
	SubjectAttributes []string
	Logger            *slog.Logger
}

// Receiver answers POST /v1/traces for one ledger. It authenticates nobody.
type Receiver struct {
	ledger  *ledger.Ledger
	options Options
	sealer  *sealer

	mu         sync.Mutex
	traces     map[traceKey]*trace
	remembered int
}

type traceKey struct {
	sender string
	id     otlp.TraceID
}

type trace struct {
	sync.Mutex
	*importer.LiveTrace
}

// New returns a receiver, which also takes over the runs that an earlier one left open.
func New(l *ledger.Ledger, o Options) *Receiver {
	o.MaxBody, o.Logger = cmp.Or(o.MaxBody, DefaultMaxBody), cmp.Or(o.Logger, slog.Default())
	o.Settle, o.Idle = cmp.Or(o.Settle, DefaultSettle), cmp.Or(o.Idle, DefaultIdle)
	return &Receiver{ledger: l, options: o, sealer: startSealer(l, o), traces: map[traceKey]*trace{}}
}

// Close seals the runs whose root has come. The others stay open for the next receiver.
func (r *Receiver) Close() { r.sealer.close() }

// Sender is who makes a request.
type Sender struct {
	// Name keeps its traces apart from those of other senders. Senders without one share theirs with imports.
	Name string
	// Reserve returns once the request may take that many bytes beside its body. It has one caller at a time.
	Reserve func(size int64) error
}

// Receive answers a request, whose body the caller has read.
func (r *Receiver) Receive(w http.ResponseWriter, request *http.Request, body []byte, from Sender) {
	memory := &account{reserve: func(size int64) error {
		if err := from.Reserve(size); err != nil {
			return refuse(http.StatusTooManyRequests, "%v", err)
		}
		return nil
	}}
	b, err := r.readBatch(w, request, body, memory)
	if err == nil {
		err = r.record(request.Context(), b, from.Name, memory)
	}
	switch refused, isRefusal := errors.AsType[*refusal](err); {
	case isRefusal:
		Refuse(w, request, refused.status, refused.message)
	case err != nil:
		// An exporter drops what gets a 500. Even a damaged store may be mended before it gives up.
		r.options.Logger.Warn("spans could not be recorded", "error", err)
		Refuse(w, request, http.StatusServiceUnavailable, "the spans could not be recorded now, and can be sent again: "+err.Error())
	default:
		if b.remark != "" {
			r.options.Logger.Warn("a part of a request for traces was not recorded", "rejected_spans", b.rejected, "reason", b.remark)
		}
		unread := b.unread()
		if unread != "" {
			r.options.Logger.Warn("a part of a request for traces was not read", "reason", unread)
		}
		accept(w, request, b.rejected, cmp.Or(b.remark, unread))
	}
}

// record tries every trace even if one fails, so that one which cannot be written holds up no other.
func (r *Receiver) record(ctx context.Context, b *batch, sender string, memory *account) error {
	var all errgroup.Group
	all.SetLimit(writers)
	room := semaphore.NewWeighted(maxAtOnce)
	reading := func(run uint64) (func(), error) { return r.beginReading(memory, run) }
	for _, id := range b.order {
		d, key := b.traces[id], traceKey{sender, id}
		all.Go(func() error {
			if err := room.Acquire(ctx, min(d.size, maxAtOnce)); err != nil {
				return err
			}
			defer room.Release(min(d.size, maxAtOnce))
			t := r.trace(key)
			t.Lock()
			defer t.Unlock()
			before := t.Spans()
			unread, err := t.Add(ctx, importer.Delivery{Parts: d.spans, Subjects: d.subjects.Found, Reading: reading})
			d.unread = unread
			r.sealer.watch(t.Open())
			r.grew(key, t, t.Spans()-before)
			return err
		})
	}
	return all.Wait()
}

func (r *Receiver) trace(key traceKey) *trace {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.traces[key] == nil {
		r.traces[key] = &trace{LiveTrace: importer.NewLiveTrace(r.ledger, key.id, key.sender)}
		r.remembered += traceWeight
	}
	return r.traces[key]
}

// grew forgets all other traces once too much is remembered. Those that go on are read from the ledger again.
func (r *Receiver) grew(key traceKey, t *trace, spans int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.remembered += spans; r.remembered > maxRemembered {
		r.traces, r.remembered = map[traceKey]*trace{key: t}, 0
	}
}
