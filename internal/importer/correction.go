package importer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
	"github.com/docket-ledger/docket/internal/unread"
	"github.com/docket-ledger/docket/ledger"
)

// A transcript that the first version of the readers misread is recorded again, whole, in a run
// that is linked to the last of its earlier ones. From then on it grows from that correction.

// currentLineage returns the lineage in which the transcript goes on.
func (r *recording) currentLineage(ctx context.Context) (*lineage, error) {
	l, err := r.findLineage(ctx, r.firstChain())
	if err != nil || r.transcript.unread {
		return l, err
	}
	old, err := r.firstReaderSegments(l)
	if err != nil || len(old) == 0 {
		return l, err
	}
	start := r.firstChain()
	start.digest = rawjson.Join(start.digest, rawjson.DigestBytes([]byte("corrected")))
	start.continues, start.corrects = l.known.run, l.known.run
	corrected, err := r.findLineage(ctx, start)
	if err != nil {
		return nil, err
	}
	last := old[len(old)-1]
	if corrected.known.run != 0 {
		if corrected.known.to >= last.to {
			return corrected, nil
		}
		// Only a shorter copy was corrected. The rest continues the runs that it replaces, to have their tags and holds.
		rest := &corrected.chains[len(corrected.chains)-1]
		rest.continues, rest.corrects = l.known.run, l.known.run
		if !last.head.Sealed {
			err = r.abandon(ctx, last)
		}
		return corrected, err
	}
	if !last.head.Sealed {
		if err := r.finish(ctx, l); errors.Is(err, errMisplaced) {
			return corrected, r.abandon(ctx, last)
		} else if err != nil {
			return nil, err
		}
		return r.currentLineage(ctx)
	}
	if misread, err := r.misread(ctx, old); err != nil || !misread {
		return l, err
	}
	// The correction of a longer copy has all of this one.
	if done, err := r.isCorrected(last.run); err != nil || done && l.known.to == l.items {
		return l, err
	}
	return corrected, nil
}

// isCorrected reports whether a run had a correction before this import, or has got one in it.
func (im *Importer) isCorrected(run uint64) (bool, error) {
	if im.correctionOf == nil {
		im.correctionOf = Corrections(im.Ledger)
	}
	by, err := im.correctionOf(run)
	return by != 0 || im.corrected[run], err
}

// noteCorrected takes the last of the runs that a correction has just replaced.
func (im *Importer) noteCorrected(run uint64) error {
	for run != 0 && !im.corrected[run] {
		e, err := im.Ledger.Event(run, 0)
		if err != nil {
			return err
		}
		if im.corrected == nil {
			im.corrected = map[uint64]bool{}
		}
		opening, _ := e.Body.(event.RunOpened)
		im.corrected[run], run = true, opening.Continues
	}
	return nil
}

// firstReaderSegments returns, in order, the runs with which the first reader began the transcript.
func (r *recording) firstReaderSegments(l *lineage) (old []segment, _ error) {
	for s := &l.known; s != nil && s.run != 0; s = s.previous {
		old = append(old, *s)
	}
	slices.Reverse(old)
	for i, s := range old {
		opening, err := r.Ledger.Event(s.run, 0)
		if err != nil || !unread.ByFirstReader(opening) {
			return old[:i], err
		}
	}
	return old, nil
}

// abandon seals a run that an interrupted import left open, and that cannot be finished as it began.
func (r *recording) abandon(ctx context.Context, s segment) error {
	seal := event.Draft{Body: event.RunSealed{End: event.Cancelled}, Payload: []byte("its import was interrupted, and is corrected")}
	_, err := r.Ledger.Append(ctx, s.run, ledger.Batch{Events: []event.Draft{seal}, ExpectSeq: s.head.Events})
	return err
}

// reading is what matters of how a transcript was read, in whatever order its events came.
type reading struct {
	// calls is the sum of their digests.
	calls                               group
	results, paired, failures, unparsed uint64
	tokens                              uint64
}

// add takes an event. The calls up to the one numbered cut are in an earlier run.
func (g *reading) add(body event.Body, payload []byte, cut uint64) {
	switch body := body.(type) {
	case event.ToolCall:
		digest := digestOf(payload)
		call := groupOf(digest[:])
		g.calls = group{g.calls[0] + call[0], g.calls[1] + call[1]}
	case event.ToolResult:
		if g.results++; body.Call > cut {
			g.paired++
		}
		if !body.Status.Succeeded() {
			g.failures++
		}
	case event.ModelCall:
		g.tokens += body.InputTokens + body.OutputTokens
	case event.Unparsed:
		// A line that is not JSON may have been finished since.
		if _, err := rawjson.Parse(payload); err == nil {
			g.unparsed++
		}
	}
}

// misread reports whether the runs hold other calls, results or tokens than their items give,
// or would pass for clean though a part of them is not read.
func (r *recording) misread(ctx context.Context, old []segment) (bool, error) {
	var recorded, right reading
	doubted := false
	for _, s := range old {
		var audit unread.Detector
		for e, err := range r.Ledger.Events(s.run, ledger.Read{}) {
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return false, err
			}
			recorded.add(e.Body, e.Payload.Bytes, 0)
			doubted = audit.Observe(e) || doubted
		}
	}
	var seq, cut, number uint64
	var admitted []*problem
	t := r.transcript.upTo(ctx, old[len(old)-1].to)
	c, read := t.newConverter(func(s step) uint64 {
		if right.add(s.Body, s.Payload, cut); isAdmission(s) {
			admitted = append(admitted, s.problem)
		}
		seq++
		return seq
	}), t.newReader()
	rest := old
	for it := range t.items {
		for ; number == rest[0].to; rest = rest[1:] {
			cut = seq
		}
		number++
		c.convert(read, it)
	}
	c.settle()
	if err := cmp.Or(ctx.Err(), r.file.err()); err != nil || right != recorded || admitted != nil && !doubted {
		return err == nil, err
	}
	// Another copy would hold no more, and the audit finds these in the runs as they are.
	for _, p := range admitted {
		r.noteUnread(p, old[0].run)
	}
	return false, nil
}

// Corrections returns a function that gives the run which has recorded a run's source anew, or 0.
// It reads the ledger's openings once, when it first meets a run that can have a correction.
func Corrections(l *ledger.Ledger) func(run uint64) (uint64, error) {
	// A run that cannot be read takes no part, and whoever reads it next is told why.
	openingOf := func(run uint64) event.Event {
		e, _ := l.Event(run, 0)
		return e
	}
	sealed := func(run uint64) bool {
		head, err := l.Head(run)
		return err == nil && head.Sealed
	}
	all := sync.OnceValues(func() (*unread.Corrections, error) {
		var all unread.Corrections
		for run, err := range l.Runs() {
			if err != nil {
				return nil, err
			}
			all.Add(openingOf(run))
		}
		return &all, nil
	})
	return func(run uint64) (uint64, error) {
		opening := openingOf(run)
		if !unread.Correctable(opening) {
			return 0, nil
		}
		known, err := all()
		if err != nil {
			return 0, err
		}
		return known.Of(opening, sealed), nil
	}
}
