package importer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/importer/otlp"
	"github.com/docket-ledger/docket/internal/rawjson"
	"github.com/docket-ledger/docket/ledger"
)

// LiveTrace records a trace whose spans are still coming, in the runs that an import of it would use.
//
// It only remembers what the ledger holds, and every append is refused if the run has moved on. So it may be dropped
// at any time, and others may write the same trace meanwhile. It is not safe for concurrent use.
type LiveTrace struct {
	ledger *ledger.Ledger
	traceRuns
	known    map[group]struct{}
	rooted   bool
	erasures uint64
}

// OpenRun is a trace's run that awaits its seal. The zero value is none.
type OpenRun struct {
	Run, Events uint64
	// Rooted says that the trace's root span has come, which as a rule is the last to end.
	Rooted bool
}

// NewLiveTrace returns a recorder for one trace, which the ledger may have a part of.
// Senders with different names do not share a run. One without a name shares it with imports.
func NewLiveTrace(l *ledger.Ledger, id otlp.TraceID, sender string) *LiveTrace {
	return &LiveTrace{ledger: l, traceRuns: firstRunOf(id.String(), sender), known: map[group]struct{}{}}
}

// Spans returns how many spans it remembers.
func (t *LiveTrace) Spans() int { return len(t.known) }

// Open returns the run that takes the trace's next spans, if that is open.
func (t *LiveTrace) Open() OpenRun { return OpenRun{t.run, t.head.Events, t.rooted} }

type liveSpan struct {
	otlp.Part
	start   uint64
	around  rawjson.Digest
	content group
}

// Delivery is what one request has of a trace.
type Delivery struct {
	Parts []otlp.Part
	// Subjects become tags of all the trace's runs.
	Subjects []string
	// Reading is called before a run that the ledger has is read, and done afterwards.
	Reading func(run uint64) (done func(), _ error)
}

// Add returns once every span is durable: those that the ledger had, and the others by their start.
// After an error some may be, and the call can be repeated.
func (t *LiveTrace) Add(ctx context.Context, d Delivery) error {
	parts := d.Parts
	spans := make([]liveSpan, len(parts))
	var around rawjson.Digest
	for i, part := range parts {
		if i == 0 || !bytes.Equal(part.Context, parts[i-1].Context) {
			parsed, _ := rawjson.Parse(part.Context)
			around = otlp.Identity(parsed)
		}
		spans[i] = liveSpan{part, otlp.StartOf(part.Value), around, contentOf(around, part.Value)}
	}
	slices.SortStableFunc(spans, func(a, b liveSpan) int { return cmp.Compare(a.start, b.start) })
	for losses := 0; ; {
		if err := t.refresh(ctx, d); err != nil {
			return err
		}
		taken, err := t.appendSome(ctx, spans, d.Subjects)
		if isLostRace(err) && losses < maxLostRaces {
			losses++
		} else if spans = spans[taken:]; err != nil || len(spans) == 0 {
			return err
		}
	}
}

const maxLostRaces = 16

var errMovedOn = errors.New("another writer has changed the trace's run")

func isLostRace(err error) bool {
	_, conflict := errors.AsType[*ledger.KeyConflictError](err)
	_, moved := errors.AsType[*ledger.SequenceError](err)
	return conflict || moved || errors.Is(err, errMovedOn) || errors.Is(err, event.ErrSealed) || errors.Is(err, ledger.ErrNameTaken)
}

func (t *LiveTrace) refresh(ctx context.Context, d Delivery) error {
	// An erasure makes the ledger forget a run's content and its key.
	if erasures := t.ledger.Erasures(); erasures != t.erasures {
		t.traceRuns, t.known, t.rooted, t.erasures = firstRunOf(t.id, t.sender), map[group]struct{}{}, false, erasures
	}
	done := func() {}
	defer func() { done() }()
	return t.catchUp(ctx, t.ledger, func(run uint64) error {
		done()
		done = func() {}
		next, err := d.Reading(run)
		if err == nil {
			done = next
		}
		return err
	}, t.remember)
}

func (t *LiveTrace) remember(span rawjson.Value, content group) {
	t.known[content], t.rooted = struct{}{}, t.rooted || otlp.IsRoot(span)
}

// appendSome makes one append of the first spans that are new, and returns how many of the spans are dealt with.
func (t *LiveTrace) appendSome(ctx context.Context, spans []liveSpan, subjects []string) (taken int, err error) {
	// The tags come first, so that no span is recorded which an erasure of its subject would miss.
	tags, err := t.lacking(t.ledger, subjects)
	if err == nil && tags != nil && t.run != 0 {
		tags, err = nil, t.tagOpenRun(ctx, t.ledger, tags)
	}
	if err != nil {
		return 0, err
	}
	var drafts []event.Draft
	added, around, size := map[group]rawjson.Value{}, t.around, int64(0)
	for ; taken < len(spans) && len(drafts) < batchEvents && size < batchBytes; taken++ {
		s := spans[taken]
		if _, known := t.known[s.content]; known || added[s.content].Exists() {
			continue
		}
		if s.around != around {
			drafts, around, size = append(drafts, event.Draft{Body: event.SourceRecord{}, Payload: s.Context}), s.around, size+int64(len(s.Context))
		}
		drafts = append(drafts, otlp.Read(s.Value).Events(max(t.head.Events, 1)+uint64(len(drafts)))...)
		added[s.content], size = s.Value, size+s.Size()
	}
	if drafts == nil && tags == nil {
		return taken, nil
	}
	appended, err := t.append(ctx, ledger.Opening{Events: drafts, Subjects: subjects, Tags: tags})
	if err != nil {
		return 0, err
	}
	t.run, t.head, t.around = appended.Run, event.Head{Events: appended.Seq + appended.Count}, around
	for content, span := range added {
		t.remember(span, content)
	}
	return taken, nil
}

// append adds the events to the open run, and uses the rest of the opening only if there is none.
func (t *LiveTrace) append(ctx context.Context, opening ledger.Opening) (_ ledger.Appended, err error) {
	if t.run != 0 {
		return t.ledger.Append(ctx, t.run, ledger.Batch{Events: opening.Events, ExpectSeq: t.head.Events})
	}
	if opening.Name, err = freeName(t.ledger, t.id); err != nil {
		return ledger.Appended{}, err
	}
	opening.Details, opening.Continues, opening.Key = []byte(otlp.LiveDetails), t.continues, t.key
	appended, err := t.ledger.Start(ctx, opening)
	if appended.Repeated {
		err = errMovedOn
	}
	return appended, err
}

// LeftOpen returns the run if a [LiveTrace] opened it and nobody has sealed it, and else the zero value.
func LeftOpen(ctx context.Context, l *ledger.Ledger, run uint64) (open OpenRun, _ error) {
	if head, err := l.Head(run); err != nil || head.Sealed {
		return OpenRun{}, err
	}
	first, err := l.Event(run, 0)
	opening, _ := first.Body.(event.RunOpened)
	if opening.Mode != event.Observed || opening.Served || string(first.Heading().Details) != otlp.LiveDetails {
		return OpenRun{}, err
	}
	for e, err := range l.Events(run, ledger.Read{}) {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return OpenRun{}, err
		}
		payload, _ := rawjson.Parse(e.Payload.Bytes)
		_, isSpan := otlp.TraceOf(payload)
		open = OpenRun{run, e.Seq + 1, open.Rooted || isSpan && otlp.IsRoot(payload)}
	}
	return open, nil
}
