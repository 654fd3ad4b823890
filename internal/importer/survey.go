package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// These mark a file in which no format is recognised, and one that is not JSON.
var (
	errNothing = errors.New("no transcript")
	errBroken  = errors.New("not JSON")
)

const expectedFormat = expectedRecord + ", or the record of Claude Code, Codex or Gemini CLI, ATIF, a trace, or lines with run, type and time"

// survey returns the file's transcripts, or the reason to record none of them.
func (im *Importer) survey(ctx context.Context, f *file, found bool) (iter.Seq[transcript], error) {
	top, broken := topLevel(ctx, f.source.Whole())
	if top == nil {
		if broken == nil {
			return nil, ctx.Err()
		}
		return nil, errors.Join(errBroken, &problem{broken.offset, broken.text + "; a transcript is JSON or JSON Lines"})
	}
	top = until(ctx, top)
	if found && isProse(top) {
		return nil, errNothing
	}
	kind := detect(top, true)
	if kind == unknown {
		return nil, errors.Join(errNothing, firstProblem(top))
	}
	all, err := transcripts(ctx, f, kind, top)
	if err != nil || !im.Strict && f.source.Whole().Size() < event.MaxPayloadSize {
		return all, err
	}
	for t := range all {
		if refusal := t.check(ctx, im.Strict); refusal != nil {
			return nil, refusal
		}
	}
	return all, nil
}

// until ends a sequence early once the context has. Whoever reads it asks the context afterwards.
func until[T any](ctx context.Context, values iter.Seq[T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		for v := range values {
			if ctx.Err() != nil || !yield(v) {
				return
			}
		}
	}
}

func firstProblem(top iter.Seq[item]) *problem {
	for it := range top {
		return cmp.Or(it.problem, &problem{it.Start, expectedFormat})
	}
	return &problem{0, "the file is empty; " + expectedFormat}
}

// check returns what cannot be kept or, if strict, cannot be read.
func (t transcript) check(ctx context.Context, strict bool) (refusal *problem) {
	if t.trace != nil && strict {
		return t.trace.check(ctx)
	}
	if t.trace != nil || !strict && t.fits {
		return nil
	}
	for _, members := range []members{t.fields, t.closing} {
		size := int64(0)
		for key, value := range members.all() {
			if size += key.Size() + value.Size() + int64(len("{:}")); size > event.MaxPayloadSize {
				return tooLarge(item{Value: value})
			}
			if !members.closes {
				size = 0
			}
		}
	}
	c, read := t.newConverter(func(s step) uint64 {
		refusal = cmp.Or(refusal, s.problem)
		return 0
	}), t.newReader()
	for it := range until(ctx, t.items) {
		if it.Size() > event.MaxPayloadSize {
			return tooLarge(it)
		}
		if strict {
			if c.convert(read, it); refusal != nil {
				return refusal
			}
		}
	}
	return nil
}

func tooLarge(it item) *problem {
	if it.problem != nil {
		return &problem{it.problem.offset, it.problem.text + "; nor can it be kept unparsed, past the payload limit of 64 MiB"}
	}
	return &problem{it.Start, fmt.Sprintf("this value has %d bytes, past the payload limit of 64 MiB", it.Size())}
}

func fits(v rawjson.Value) bool { return v.Size() <= event.MaxPayloadSize }
