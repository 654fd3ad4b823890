package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/importer/otlp"
	"github.com/docket-ledger/docket/internal/rawjson"
	"github.com/docket-ledger/docket/internal/unread"
	"github.com/docket-ledger/docket/ledger"
)

// traceRuns is how far the runs of one trace have been read. Each is found by a key that names the run before it.
type traceRuns struct {
	// sender keeps apart the runs of one trace that a server's clients send under different names.
	id, sender string
	target
	// sealed are the runs before the target.
	sealed []uint64
	// around is the identity of the context that the run gave last.
	around rawjson.Digest
	tally  *otlp.Tally
}

func firstRunOf(id, sender string) traceRuns {
	return traceRuns{id: id, sender: sender, tally: &otlp.Tally{}}.next()
}

// next goes on to the run that continues the target.
func (t traceRuns) next() traceRuns {
	key := fmt.Sprintf("trace %s after %d", t.id, t.run)
	if t.sender != "" {
		key += " from " + t.sender
	}
	if t.run != 0 {
		t.sealed = append(t.sealed, t.run)
	}
	return traceRuns{id: t.id, sender: t.sender, target: target{key: key, continues: t.run}, sealed: t.sealed, tally: t.tally}
}

// tagged is the event that bears the tags which a trace's open run gets late. It has no payload, so it is erased only with the whole run.
var tagged = event.Draft{Body: event.Custom{Name: "docket.subject_tagged"}}

// lacking returns the tags that the runs so far lack of these subjects.
func (t *traceRuns) lacking(l *ledger.Ledger, subjects []string) (tags []ledger.Tag, _ error) {
	if len(subjects) == 0 {
		return nil, nil
	}
	runs := slices.Clip(t.sealed)
	if t.run != 0 {
		runs = append(runs, t.run)
	}
	for _, run := range runs {
		for _, subject := range subjects {
			if has, err := l.HasSubject(run, subject); err != nil {
				return nil, err
			} else if !has {
				tags = append(tags, ledger.Tag{Run: run, Subject: subject})
			}
		}
	}
	return tags, nil
}

// tagOpenRun records the tags in the run that is open.
func (t *traceRuns) tagOpenRun(ctx context.Context, l *ledger.Ledger, tags []ledger.Tag) error {
	_, err := l.Append(ctx, t.run, ledger.Batch{Events: []event.Draft{tagged}, Tags: tags, ExpectSeq: t.head.Events})
	if err == nil {
		t.head.Events++
	}
	return err
}

// contentOf returns what a span is known by, in a file and in a request alike.
func contentOf(around rawjson.Digest, span rawjson.Value) group {
	digest := rawjson.Join(around, otlp.Identity(span))
	return groupOf(digest[:])
}

// traceReader is told what the runs of a trace hold.
type traceReader struct {
	admit func(run uint64) error
	found func(span rawjson.Value, content group)
	// corrected says that the spans so far no longer count, since the run that begins has them anew.
	corrected func()
}

// catchUp reads each run and span that is new to t. It ends where more spans go: in an open run, or one still to be opened.
func (t *traceRuns) catchUp(ctx context.Context, l *ledger.Ledger, to traceReader) error {
	for ; ; *t = t.next() {
		if t.run == 0 {
			run, err := l.RunStartedWith(t.key)
			if errors.Is(err, ledger.ErrNotFound) {
				return nil
			} else if err != nil {
				return err
			}
			if err := to.admit(run); err != nil {
				return err
			}
			t.run = run
		}
		if err := t.readRun(ctx, l, to); err != nil || !t.head.Sealed {
			return err
		}
	}
}

// readRun reads the target from its head on.
func (t *traceRuns) readRun(ctx context.Context, l *ledger.Ledger, to traceReader) error {
	for e, err := range l.Events(t.run, ledger.Read{From: t.head.Events}) {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if opening, opens := e.Body.(event.RunOpened); opens && opening.Mode != event.Observed {
			return fmt.Errorf("run %d is governed, and has the key of trace %s", t.run, t.id)
		} else if opens && unread.IsCorrection(e) {
			t.tally, t.corrects = &otlp.Tally{}, opening.Continues
			to.corrected()
		}
		var span *otlp.Span
		switch payload, isSpan := spanIn(e); {
		case isSpan:
			span = otlp.Read(payload)
			to.found(payload, contentOf(t.around, payload))
		case e.Body == event.Custom{Name: event.Unread}:
			t.tally.Admitted()
		case e.Body == event.SourceRecord{}:
			t.around = otlp.Identity(payload)
		}
		t.tally.Recorded(e, span)
		t.head = e.Head()
	}
	return nil
}

// spanIn returns the payload of an event of a trace's run. That of another source record is the context of the next spans.
func spanIn(e event.Event) (payload rawjson.Value, isSpan bool) {
	payload, _ = rawjson.Parse(e.Payload.Bytes)
	_, isSpan = otlp.TraceOf(payload)
	return payload, isSpan
}
