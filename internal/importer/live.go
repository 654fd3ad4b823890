package importer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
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
	// stale says that an append has failed, so that what it remembers is to be read again.
	stale bool
}

// OpenRun is a trace's run that awaits its seal. The zero value is none.
type OpenRun struct {
	Run, Events uint64
	// Rooted says that the trace's root span has come, which as a rule is the last to end.
	Rooted bool
	// Unread says what the run would not show of its trace, if no more spans came.
	Unread string
}

// Closing returns the events that end the run.
func (o OpenRun) Closing() []event.Draft {
	seal := event.Draft{Body: event.RunSealed{End: event.Ended}}
	if o.Unread == "" {
		return []event.Draft{seal}
	}
	return []event.Draft{admission(rawjson.Value{}, o.Unread).Draft, seal}
}

// NewLiveTrace returns a recorder for one trace, which the ledger may have a part of.
// Senders with different names do not share a run. One without a name shares it with imports.
func NewLiveTrace(l *ledger.Ledger, id otlp.TraceID, sender string) *LiveTrace {
	return &LiveTrace{ledger: l, traceRuns: firstRunOf(id.String(), sender), known: map[group]struct{}{}}
}

// Spans returns how many spans it remembers.
func (t *LiveTrace) Spans() int { return len(t.known) }

// Open returns the run that takes the trace's next spans, if that is open.
func (t *LiveTrace) Open() OpenRun { return OpenRun{t.run, t.head.Events, t.rooted, t.tally.Unread()} }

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
// After an error some may be, and the call can be repeated. Unread says what is on record as not read.
func (t *LiveTrace) Add(ctx context.Context, d Delivery) (unread []string, _ error) {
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
	for losses := 0; ; losses++ {
		err := t.refresh(ctx, d)
		if err == nil {
			unread, err = t.record(ctx, spans, d.Subjects)
		}
		// The tally has counted spans that the ledger may lack.
		if t.stale = err != nil; !isLostRace(err) || losses == maxLostRaces {
			return unread, err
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
	if erasures := t.ledger.Erasures(); erasures != t.erasures || t.stale {
		t.traceRuns, t.known, t.rooted, t.erasures = firstRunOf(t.id, t.sender), map[group]struct{}{}, false, erasures
	}
	done := func() {}
	defer func() { done() }()
	admit := func(run uint64) error {
		done()
		done = func() {}
		next, err := d.Reading(run)
		if err == nil {
			done = next
		}
		return err
	}
	return t.catchUp(ctx, t.ledger, traceReader{admit, t.remember, func() { clear(t.known) }})
}

func (t *LiveTrace) remember(span rawjson.Value, content group) {
	t.known[content], t.rooted = struct{}{}, t.rooted || otlp.IsRoot(span)
}

// record appends the spans that are new.
func (t *LiveTrace) record(ctx context.Context, spans []liveSpan, subjects []string) (unread []string, _ error) {
	// The tags come first, so that no span is recorded which an erasure of its subject would miss.
	tags, err := t.lacking(t.ledger, subjects)
	if err == nil && tags != nil && t.run != 0 {
		tags, err = nil, t.tagOpenRun(ctx, t.ledger, tags)
	}
	if err != nil {
		return nil, err
	}
	var missing []liveSpan
	for _, s := range spans {
		if _, known := t.known[s.content]; !known {
			missing = append(missing, s)
			t.remember(s.Value, s.content)
			t.tally.Add(otlp.Read(s.Value))
		}
	}
	plan := t.tally.Plan()
	if missing == nil && tags == nil {
		return nil, nil
	}
	next, size := ledger.Opening{Subjects: subjects, Tags: tags}, 0
	for n, s := range missing {
		if len(next.Events) >= batchEvents || size >= batchBytes {
			if err := t.append(ctx, next); err != nil {
				return nil, err
			}
			next, size = ledger.Opening{}, 0
		}
		if s.around != t.around {
			next.Events = append(next.Events, event.Draft{Body: event.SourceRecord{}, Payload: s.Context})
			t.around, size = s.around, size+len(s.Context)
		}
		span := otlp.Read(s.Value)
		next.Events = append(next.Events, plan.Events(n, span, max(t.head.Events, 1)+uint64(len(next.Events)))...)
		if why := span.Unread(); why != "" {
			next.Events = append(next.Events, admission(s.Value, why).Draft)
			unread = append(unread, fmt.Sprintf("%s: %.100q", why, span.Title()))
		}
		size += int(s.Size())
	}
	if plan.Rest != (event.ModelCall{}) {
		next.Events = append(next.Events, event.Draft{Body: plan.Rest})
	}
	return unread, t.append(ctx, next)
}

// append adds the events to the open run, and uses the rest of the opening only if there is none.
func (t *LiveTrace) append(ctx context.Context, opening ledger.Opening) (err error) {
	var appended ledger.Appended
	if t.run != 0 {
		appended, err = t.ledger.Append(ctx, t.run, ledger.Batch{Events: opening.Events, ExpectSeq: t.head.Events})
	} else if opening.Name, err = freeName(t.ledger, t.id); err == nil {
		opening.Details, opening.Continues, opening.Key = []byte(otlp.LiveDetails), t.continues, t.key
		appended, err = t.ledger.Start(ctx, opening)
	}
	if err != nil {
		return err
	} else if appended.Repeated {
		return errMovedOn
	}
	t.run, t.head = appended.Run, event.Head{Events: appended.Seq + appended.Count}
	return nil
}

// LeftOpen returns the run if a [LiveTrace] opened it and nobody has sealed it, and else the zero value.
func LeftOpen(ctx context.Context, l *ledger.Ledger, run uint64) (OpenRun, error) {
	if head, err := l.Head(run); err != nil || head.Sealed {
		return OpenRun{}, err
	}
	first, err := l.Event(run, 0)
	opening, _ := first.Body.(event.RunOpened)
	if opening.Mode != event.Observed || opening.Served || string(first.Heading().Details) != otlp.LiveDetails {
		return OpenRun{}, err
	}
	runs := []uint64{run}
	for opening.Continues != 0 {
		runs = append(runs, opening.Continues)
		if first, err = l.Event(opening.Continues, 0); err != nil {
			return OpenRun{}, err
		}
		opening, _ = first.Body.(event.RunOpened)
	}
	t, rooted := traceRuns{tally: &otlp.Tally{}}, false
	reader := traceReader{found: func(span rawjson.Value, _ group) { rooted = rooted || otlp.IsRoot(span) }, corrected: func() {}}
	for _, run := range slices.Backward(runs) {
		t.target = target{run: run}
		if err := t.readRun(ctx, l, reader); err != nil {
			return OpenRun{}, err
		}
	}
	t.tally.Plan()
	return OpenRun{run, t.head.Events, rooted, t.tally.Unread()}, nil
}
