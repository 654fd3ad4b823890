package importer

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"iter"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/importer/otlp"
	"github.com/docket-ledger/docket/internal/importer/spill"
	"github.com/docket-ledger/docket/internal/rawjson"
)

const expectedSpan = `expected OTLP/JSON: spans with a "traceId" of 16 bytes, within "resourceSpans" and "scopeSpans"`

// trace is a set of spans, not a sequence: they come in any order, more than once, and in
// several files. So its runs are found by its id, and what they hold is read back from the ledger.
type trace struct {
	// rows are those of a grouping. Their last two numbers are the place of the span's context.
	rows     iter.Seq[spill.Row]
	contexts *spill.Shelf
}

func tracesIn(ctx context.Context, f *file, requests iter.Seq[item]) (iter.Seq[transcript], error) {
	all, contexts, spans := newGrouping(f), spill.NewShelf(f.dir), 0
	f.spilled = append(f.spilled, contexts)
	for request := range requests {
		for part := range until(ctx, otlp.Parts(request.Value)) {
			var err error
			if id, ok := otlp.TraceOf(part.Value); ok && part.Context != nil {
				start, end := contexts.Put(part.Context)
				spans++
				err = all.add(groupOf(id[:]), item{Value: part.Value}, start, end)
			} else {
				err = all.add(group{}, item{part.Value, request.problem})
			}
			if err != nil {
				return nil, err
			}
		}
	}
	if spans == 0 {
		return nil, &problem{0, "there is no span that can be read; " + expectedSpan}
	}
	return all.transcripts(ctx, expectedSpan, func(rows iter.Seq[spill.Row]) transcript {
		t := transcript{format: named("otlp-json"), trace: &trace{rows, contexts}}
		for row := range rows {
			t.id = fmt.Sprintf("%016x%016x", row[0], row[1])
			break
		}
		return t
	})
}

// recordTrace adds the spans that the trace's runs lack: to the last if an import left that open, or else in a new one.
// A new one also brings the subject tags that the sealed ones lack, even if it has no span to add.
func (r *recording) recordTrace(ctx context.Context) error {
	defer r.file.discardFrom(len(r.file.spilled))
	byContent := r.file.newTable()
	last := firstRunOf(r.transcript.id, "")
	err := last.catchUp(ctx, r.Ledger, r.checkSubjects, func(_ rawjson.Value, content group) { byContent.Add(spill.Row{content[0], content[1]}) })
	if err != nil {
		return err
	}
	subjects := otlp.Subjects{Attributes: r.SubjectAttributes}
	missing, err := r.missingSpans(ctx, byContent, &subjects)
	if err != nil {
		return err
	}
	tags, err := last.lacking(r.Ledger, subjects.Found)
	if err != nil {
		return err
	}
	if last.run == 0 && missing.Len() == 0 && tags == nil {
		r.Summary.Known++
		return nil
	}
	if last.run != 0 && tags != nil {
		if err := last.tagOpenRun(ctx, r.Ledger, tags); err != nil {
			return err
		}
	}
	w := r.newWriter(ctx, last.target)
	w.subjects, w.tags = subjects.Found, tags
	w.seq = max(w.recorded, 1)
	var around []byte
	for row := range missing.All() {
		var steps []step
		if next := r.transcript.trace.contexts.Get(row[3], row[4]); !bytes.Equal(next, around) {
			around, steps = next, append(steps, step{Draft: event.Draft{Body: event.SourceRecord{}, Payload: next}})
		}
		span := r.file.source.Again(int64(row[1]), int64(row[2])).Loaded()
		for _, draft := range otlp.Read(span).Events(w.seq + uint64(len(steps))) {
			steps = append(steps, step{Draft: draft})
		}
		if w.done += span.Size(); w.add(steps...) == 0 {
			break
		}
	}
	return w.seal()
}

// missingSpans returns, by their start, a row for each span that is new: its start, its place, and that of its context.
func (r *recording) missingSpans(ctx context.Context, byContent *spill.Table, subjects *otlp.Subjects) (*spill.Table, error) {
	t := r.transcript.trace
	var around rawjson.Digest
	var aroundEnd uint64
	for row := range until(ctx, t.rows) {
		if row[6] != aroundEnd {
			parsed, _ := rawjson.Parse(t.contexts.Get(row[5], row[6]))
			around, aroundEnd = otlp.Identity(parsed), row[6]
			if err := subjects.AddContext(parsed.Bytes()); err != nil {
				return nil, err
			}
		}
		span := r.file.source.Again(int64(row[2]), int64(row[3])).Loaded()
		if err := subjects.AddSpan(span); err != nil {
			return nil, err
		}
		content := contentOf(around, span)
		byContent.Add(spill.Row{content[0], content[1], row[2], row[3], row[5], row[6], otlp.StartOf(span)})
		r.size += span.Size()
	}
	if err := byContent.Sort(ctx); err != nil {
		return nil, err
	}
	missing := r.file.newTable()
	var previous group
	for row := range byContent.All() {
		// A recorded span has no place in the file, and so comes first among its equals.
		if content := group(row[:2]); content != previous && row[3] != 0 {
			missing.Add(spill.Row{row[6], row[2], row[3], row[4], row[5]})
		}
		previous = group(row[:2])
	}
	return missing, cmp.Or(missing.Sort(ctx), ctx.Err(), r.file.err())
}
