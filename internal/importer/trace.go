package importer

import (
	"context"
	"fmt"
	"iter"

	"github.com/docket-ledger/docket/internal/importer/otlp"
	"github.com/docket-ledger/docket/internal/importer/spill"
	"github.com/docket-ledger/docket/internal/rawjson"
)

const expectedSpan = `expected spans with a "traceId" of 16 bytes, in OTLP, in Jaeger's JSON or as an SDK dumps them`

// trace is a set of spans, not a sequence: they come in any order, more than once, and in
// several files. So its runs are found by its id, and what they hold is read back from the ledger.
type trace struct {
	// rows are those of a grouping. Their last two numbers are the place of the span's context.
	rows     iter.Seq[spill.Row]
	file     *file
	contexts *spill.Shelf
}

func tracesIn(ctx context.Context, f *file, requests iter.Seq[item]) (iter.Seq[transcript], error) {
	all, contexts, spans := newGrouping(f), spill.NewShelf(f.dir), 0
	f.spilled = append(f.spilled, contexts)
	format := ""
	if f.protobuf {
		format = otlp.ProtobufFormat
	}
	for request := range requests {
		if format == "" {
			format = otlp.FormatOf(request.Value)
		}
		for part := range until(ctx, otlp.FileParts(request.Value)) {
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
		t := transcript{format: named(format), trace: &trace{rows, f, contexts}}
		for row := range rows {
			t.id = fmt.Sprintf("%016x%016x", row[0], row[1])
			break
		}
		return t
	})
}

// first returns the span with which the trace begins in the file.
func (t *trace) first() rawjson.Value {
	for row := range t.rows {
		return t.file.source.Again(int64(row[2]), int64(row[3]))
	}
	return rawjson.Value{}
}

// check returns the first thing in the trace that would be left unread.
func (t *trace) check(ctx context.Context) *problem {
	var tally otlp.Tally
	for row := range until(ctx, t.rows) {
		span := otlp.Read(t.file.source.Again(int64(row[2]), int64(row[3])).Loaded())
		if unread := span.Unread(); unread != "" {
			return &problem{int64(row[2]), unread}
		}
		tally.Add(span)
	}
	if tally.Plan(); tally.Unread() != "" {
		return &problem{t.first().Start, tally.Unread()}
	}
	return nil
}
