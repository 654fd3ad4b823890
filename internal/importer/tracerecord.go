package importer

import (
	"bytes"
	"cmp"
	"context"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/importer/otlp"
	"github.com/docket-ledger/docket/internal/importer/spill"
	"github.com/docket-ledger/docket/internal/provider"
	"github.com/docket-ledger/docket/internal/rawjson"
	"github.com/docket-ledger/docket/ledger"
)

// traceImport is the work on one trace of a file.
type traceImport struct {
	*recording
	last     traceRuns
	subjects otlp.Subjects
	// byContent has a row for each span: what it is known by, its place, that of its context, and its start.
	// A span that is on record has only the first.
	byContent *spill.Table
	// missing has a row for each span that is to be recorded: its start, its place, and that of its context.
	missing *spill.Table
	// earlier holds the spans of the runs that are corrected.
	earlier *spill.Shelf
	// planned has the first of the missing spans, so that a trace of the usual size is read once.
	planned []*otlp.Span
}

// plannedBytes bounds the source of the spans that are kept from the plan.
const plannedBytes = 1 << 20

// inEarlier marks the start of a place that is not in the file.
const inEarlier = 1 << 63

// recordTrace adds the spans that the trace's runs lack: to the last if that is open, or else in a new one.
// A new one also brings the subject tags that the sealed ones lack, even if it has no span to add.
// If the runs have their spans otherwise than those read, the whole trace goes into a run that corrects them.
func (r *recording) recordTrace(ctx context.Context) error {
	defer r.file.discardFrom(len(r.file.spilled))
	t := &traceImport{recording: r, last: firstRunOf(r.transcript.id, ""), byContent: r.file.newTable()}
	t.subjects.Attributes, t.earlier = r.SubjectAttributes, spill.NewShelf(r.file.dir)
	r.file.spilled = append(r.file.spilled, t.earlier)
	err := t.last.catchUp(ctx, r.Ledger, traceReader{
		admit:     r.checkSubjects,
		found:     func(_ rawjson.Value, content group) { t.byContent.Add(spill.Row{content[0], content[1]}) },
		corrected: func() { t.byContent = r.file.newTable() },
	})
	if err != nil {
		return err
	}
	plan, err := t.plan(ctx)
	if err != nil {
		return err
	}
	if plan.Misread || plan.Rest != (event.ModelCall{}) {
		if err := t.beginCorrection(ctx); err != nil {
			return err
		}
		if plan, err = t.plan(ctx); err != nil {
			return err
		}
	}
	return t.write(ctx, plan)
}

func (t *traceImport) beginCorrection(ctx context.Context) error {
	if t.last.run != 0 {
		if err := t.writer(ctx).seal(); err != nil {
			return err
		}
		t.last = t.last.next()
	}
	t.last.corrects, t.last.tally, t.byContent = t.last.continues, &otlp.Tally{}, t.file.newTable()
	return nil
}

func (t *traceImport) writer(ctx context.Context) *writer {
	w := t.newWriter(ctx, t.last.target)
	w.seq = max(w.recorded, 1)
	return w
}

// plan finds the spans that are missing, and how they count.
func (t *traceImport) plan(ctx context.Context) (otlp.Plan, error) {
	if err := t.listFile(ctx); err != nil {
		return otlp.Plan{}, err
	}
	if t.last.corrects != 0 {
		if err := t.listEarlier(ctx); err != nil {
			return otlp.Plan{}, err
		}
	}
	if err := t.byContent.Sort(ctx); err != nil {
		return otlp.Plan{}, err
	}
	t.missing = t.file.newTable()
	var previous group
	for row := range t.byContent.All() {
		// A recorded span has no place, and so comes first among its equals.
		if content := group(row[:2]); content != previous && row[3] != 0 {
			t.missing.Add(spill.Row{row[6], row[2], row[3], row[4], row[5]})
		}
		previous = group(row[:2])
	}
	if err := t.missing.Sort(ctx); err != nil {
		return otlp.Plan{}, err
	}
	t.planned = nil
	size := int64(0)
	for row := range until(ctx, t.missing.All()) {
		span := otlp.Read(t.spanAt(row[1], row[2]))
		if size += span.Raw().Size(); size <= plannedBytes {
			t.planned = append(t.planned, span)
		}
		t.last.tally.Add(span)
	}
	return t.last.tally.Plan(), cmp.Or(ctx.Err(), t.file.err())
}

func (t *traceImport) spanAt(start, end uint64) rawjson.Value {
	if start&inEarlier == 0 {
		return t.file.source.Again(int64(start), int64(end)).Loaded()
	}
	span, _ := rawjson.Parse(t.earlier.Get(start&^inEarlier, end)) // the file's err tells of a failed read
	return span
}

func (t *traceImport) listFile(ctx context.Context) error {
	var around rawjson.Digest
	var aroundEnd uint64
	t.size = 0
	for row := range until(ctx, t.transcript.trace.rows) {
		if row[6] != aroundEnd {
			parsed, _ := rawjson.Parse(t.transcript.trace.contexts.Get(row[5], row[6]))
			around, aroundEnd = otlp.Identity(parsed), row[6]
			if err := t.subjects.AddContext(parsed.Bytes()); err != nil {
				return err
			}
		}
		span := t.spanAt(row[2], row[3])
		if err := t.subjects.AddSpan(span); err != nil {
			return err
		}
		content := contentOf(around, span)
		t.byContent.Add(spill.Row{content[0], content[1], row[2], row[3], row[5], row[6], otlp.StartOf(span)})
		t.size += span.Size()
	}
	return nil
}

// listEarlier adds the spans of the sealed runs, which may have come in other files or over HTTP.
func (t *traceImport) listEarlier(ctx context.Context) error {
	var around rawjson.Digest
	var aroundStart, aroundEnd uint64
	for _, run := range t.last.sealed {
		for e, err := range t.Ledger.Events(run, ledger.Read{}) {
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			if payload, isSpan := spanIn(e); isSpan {
				content := contentOf(around, payload)
				start, end := t.earlier.Put(e.Payload.Bytes)
				t.byContent.Add(spill.Row{content[0], content[1], start | inEarlier, end, aroundStart, aroundEnd, otlp.StartOf(payload)})
			} else if e.Body == (event.SourceRecord{}) {
				around = otlp.Identity(payload)
				aroundStart, aroundEnd = t.transcript.trace.contexts.Put(e.Payload.Bytes)
			}
		}
	}
	return nil
}

func (t *traceImport) write(ctx context.Context, plan otlp.Plan) error {
	tags, err := t.last.lacking(t.Ledger, t.subjects.Found)
	if err != nil {
		return err
	}
	if t.last.run == 0 && t.missing.Len() == 0 && tags == nil {
		t.Summary.Known++
		return nil
	}
	if t.last.run != 0 && tags != nil {
		if err := t.last.tagOpenRun(ctx, t.Ledger, tags); err != nil {
			return err
		}
	}
	w := t.writer(ctx)
	w.subjects, w.tags = t.subjects.Found, tags
	var latest []byte
	var around rawjson.Digest
	n, warned := 0, false
	for row := range t.missing.All() {
		var steps []step
		if next := t.transcript.trace.contexts.Get(row[3], row[4]); !bytes.Equal(next, latest) {
			parsed, _ := rawjson.Parse(next)
			if identity := otlp.Identity(parsed); identity != around {
				around, steps = identity, append(steps, step{Draft: event.Draft{Body: event.SourceRecord{}, Payload: next}})
			}
			latest = next
		}
		var span *otlp.Span
		if n < len(t.planned) {
			span = t.planned[n]
		} else {
			span = otlp.Read(t.spanAt(row[1], row[2]))
		}
		raw := span.Raw()
		if !warned && span.LacksCount() {
			warned = true
			t.warnOf(&problem{raw.Start, provider.UnusableCount})
		}
		for _, draft := range plan.Events(n, span, w.seq+uint64(len(steps))) {
			steps = append(steps, step{Draft: draft})
		}
		if why := span.Unread(); why != "" {
			steps = append(steps, admission(raw, why))
		}
		if n, w.done = n+1, w.done+raw.Size(); w.add(steps...) == 0 {
			break
		}
	}
	if why := t.last.tally.Unread(); why != "" {
		return w.seal(admission(t.transcript.trace.first(), why))
	}
	return w.seal()
}
