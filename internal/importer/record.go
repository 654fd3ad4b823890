package importer

import (
	"context"
	"errors"
	"fmt"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
	"github.com/docket-ledger/docket/ledger"
)

// recording is the work on one transcript.
type recording struct {
	*Importer
	file       *file
	transcript transcript
	number     int
	// size is about how many of the file's bytes it has.
	size int64
}

// recordSequence finishes the run that an import left open, if there is one, and puts what follows into a new run.
func (r *recording) recordSequence(ctx context.Context) error {
	l, err := r.currentLineage(ctx)
	if err != nil {
		return err
	}
	known := l.known
	if l.untagged != nil && (known.run == 0 || l.untaggedTo > known.to) {
		if l.untaggedTo == l.items {
			return l.untagged
		}
		// It may be somebody else's conversation that begins alike.
		r.warn("%s: record %d is recorded whole, and continues no run. Its beginning is known, but %v", r.file.name, r.number, l.untagged)
	}
	grown := known.run == 0 || known.to < l.items
	if known.run != 0 && !known.head.Sealed {
		if err := r.finish(ctx, l); err != nil || !grown {
			return err
		}
	}
	if grown {
		if err := r.write(ctx, l.rest(), l.closing); err != nil {
			return err
		}
		return r.noteCorrected(l.rest().corrects)
	}
	return r.recordClosing(ctx, l)
}

// finish writes the rest of the run that an import left open.
func (r *recording) finish(ctx context.Context, l *lineage) error {
	if l.known.to < l.items {
		return r.write(ctx, l.known, nil)
	}
	return r.write(ctx, l.known, l.closing)
}

// recordClosing adds a run for a transcript of which nothing has changed but how it closes.
func (r *recording) recordClosing(ctx context.Context, l *lineage) error {
	if l.closing != nil {
		c := chainAfter(l.known)
		c.digest = rawjson.Join(rawjson.Join(c.digest, rawjson.Digest{}), digestOf(l.closing.Payload))
		alone := c.segment(l.items)
		has, err := r.closesWith(l.known.run, *l.closing)
		if err == nil && !has {
			alone.run, err = r.runWith(alone.key)
		}
		if err != nil {
			return err
		}
		if !has && alone.run == 0 {
			return r.write(ctx, alone, l.closing)
		}
	}
	if r.transcript.unread {
		r.warn("%s: record %d cannot be read, and is kept unparsed already in run %d", r.file.name, r.number, l.known.run)
	} else {
		r.Summary.Known++
	}
	return nil
}

// write records a segment, and seals its run. The items before it are converted
// too, and dropped, since a result or a count of tokens depends on what came before.
func (r *recording) write(ctx context.Context, s segment, closing *step) error {
	w := r.newWriter(ctx, s.target)
	if s.previous == nil {
		for object := range r.transcript.fields.objects() {
			w.add(step{Draft: event.Draft{Body: event.SourceRecord{}, Payload: object}})
		}
	}
	t := r.transcript.upTo(ctx, s.to)
	c, read := t.newConverter(func(step) uint64 { return 0 }), t.newReader()
	number := uint64(0)
	for it := range t.items {
		if w.err != nil {
			break
		}
		repeated := false
		if number == s.from {
			c.settle()
			c.add = func(s step) uint64 { return w.add(s) }
			c.uncounted = r.warnOf
			if s.previous != nil && !it.IsValue() {
				// The line that closed the earlier run has stayed broken.
				repeated, w.err = r.closesWith(s.previous.run, unparsed(it))
			}
		}
		if number, w.done = number+1, w.done+it.Size(); !repeated {
			c.convert(read, it)
		}
	}
	c.settle()
	if closing != nil {
		return w.seal(*closing)
	}
	return w.seal()
}

func (r *recording) warnOf(p *problem) { r.warn("%s", r.file.describe(p)) }

func (r *recording) closesWith(run uint64, closing step) (bool, error) {
	head, err := r.Ledger.Head(run)
	if err != nil {
		return false, err
	}
	return r.holds(run, head.Events-2, closing)
}

// holds reports whether an event of a run is the step, however the source was laid out.
func (r *recording) holds(run, seq uint64, s step) (bool, error) {
	e, err := r.Ledger.Event(run, seq)
	return err == nil && e.Body.Type() == s.Body.Type() && digestOf(e.Payload.Bytes) == digestOf(s.Payload), err
}

func digestOf(payload []byte) rawjson.Digest {
	if v, err := rawjson.Parse(payload); err == nil {
		return v.Digest()
	}
	return rawjson.DigestBytes(payload)
}

// runWith returns the run that has the key, or 0.
func (r *recording) runWith(key string) (uint64, error) {
	run, err := r.Ledger.RunStartedWith(key)
	if errors.Is(err, ledger.ErrNotFound) {
		return 0, nil
	}
	return run, err
}

var errUntagged = errors.New("a tag is given only at a run's start")

// checkSubjects refuses a run that an erasure by one of the import's tags would miss.
func (r *recording) checkSubjects(run uint64) error {
	for _, subject := range r.Subjects {
		if tagged, err := r.Ledger.HasSubject(run, subject); err != nil {
			return err
		} else if !tagged {
			return fmt.Errorf("it is already recorded as run %d without the subject tag %q, and %w", run, subject, errUntagged)
		}
	}
	return nil
}
