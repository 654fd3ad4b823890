package importer

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// A run's key is a chain of digests over the items that it holds. The chain of a first run starts from
// the transcript's fields. That of a continuation starts from the id of the run before it, and
// not from that run's content, so that no key outlives an erasure of what it was made from.

// segment is a stretch of a transcript's items, and the run that holds it or is to.
type segment struct {
	target
	from, to uint64
	// previous is the stretch before it, if it has one.
	previous *segment
}

// family sets apart the formats that would read equal content differently.
// It enters the keys that ledgers keep, so neither these words nor the way a key is made can ever change.
type family string

const (
	chatFamily   family = "chat"
	atifFamily   family = "atif"
	claudeFamily family = "claude-code"
	codexFamily  family = "codex"
	execFamily   family = "codex-exec"
	plainFamily  family = "plain"
)

// chain is the key so far of a run that may begin at an item.
type chain struct {
	continues, corrects, from uint64
	// previous is the stretch of the transcript before it.
	previous *segment
	// last is the furthest item at which a run that begins here may end, or 0 if that is not known.
	last   uint64
	digest rawjson.Digest
}

func (r *recording) firstChain() chain {
	return chain{digest: rawjson.Join(rawjson.DigestBytes([]byte(r.transcript.family)), r.transcript.fields.digest())}
}

func chainAfter(s segment) chain {
	return chain{continues: s.run, from: s.to, previous: &s, digest: rawjson.DigestBytes(fmt.Appendf(nil, "after %d", s.run))}
}

func (c chain) segment(to uint64) segment {
	key := "import " + hex.EncodeToString(c.digest[:])
	return segment{target{key: key, continues: c.continues, corrects: c.corrects}, c.from, to, c.previous}
}

// lineage is how much of a transcript the ledger has.
type lineage struct {
	// chains has one for the start, and one for the end of each run that was found. An earlier one
	// counts for as long as it may lead to a run, since a shorter copy may have been imported after a longer.
	chains []chain
	items  uint64
	// known is the run that reaches furthest, if there is any.
	known segment
	// untagged says why the furthest run that lacks a subject tag cannot be used, and untaggedTo how far it reaches.
	untagged   error
	untaggedTo uint64
	// closing is the event that ends the transcript for now, and is no part of a key.
	closing *step
}

func (r *recording) findLineage(ctx context.Context, start chain) (*lineage, error) {
	t := r.transcript
	l := &lineage{chains: []chain{start}}
	r.size = 0
	err := r.lookUp(l)
	// A broken last line is mostly one that is still being written.
	var broken *item
	for it := range until(ctx, t.items) {
		if r.size += it.Size(); broken != nil {
			err = cmp.Or(err, r.advance(l, *broken))
		}
		if broken = nil; !it.IsValue() && !t.unread {
			broken = new(it)
		} else if err = cmp.Or(err, r.advance(l, it)); err != nil {
			break
		}
	}
	if broken != nil {
		l.closing = new(unparsed(*broken))
	}
	for object := range t.closing.objects() {
		l.closing = &step{Draft: event.Draft{Body: event.SourceRecord{}, Payload: object}}
	}
	return l, cmp.Or(err, ctx.Err(), r.file.err())
}

func (r *recording) advance(l *lineage, it item) error {
	digest := it.Digest()
	l.chains = slices.DeleteFunc(l.chains, func(c chain) bool { return c.last != 0 && c.last <= l.items })
	for i := range l.chains {
		l.chains[i].digest = rawjson.Join(l.chains[i].digest, digest)
	}
	l.items++
	return r.lookUp(l)
}

// lookUp looks for a run that ends with the latest item.
func (r *recording) lookUp(l *lineage) error {
	for i, c := range l.chains {
		found := c.segment(l.items)
		run, err := r.runWith(found.key)
		if err != nil {
			return err
		} else if run == 0 {
			continue
		}
		if err := r.checkSubjects(run); errors.Is(err, errUntagged) {
			l.untagged, l.untaggedTo = err, l.items
			continue
		} else if err != nil {
			return err
		}
		if found.head, err = r.Ledger.Head(run); err != nil {
			return err
		}
		found.run = run
		// A longer continuation would have been opened between the two, and has an event for each of its items.
		if p := c.previous; p != nil && c.last == 0 {
			longest := uint64(0)
			if !p.head.Sealed || p.run+p.head.Events != run {
				if longest, err = r.openings.longestBefore(r.Ledger, p.run, run); err != nil {
					return err
				}
			}
			l.chains[i].last = max(c.from+longest, l.items)
		}
		l.known, l.chains = found, append(l.chains, chainAfter(found))
		return nil
	}
	return nil
}

// rest returns the items that no run holds.
func (l *lineage) rest() segment { return l.chains[len(l.chains)-1].segment(l.items) }
