package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/docket-ledger/docket/event"
)

// A peer composes in two calls. The first borrows the run's turn and reads its end, and the second
// brings the finished events. If the turn was lost in between, they are appended only if they still fit.

// lent is a run as it stood when a peer got its turn.
type lent struct {
	Head        event.Head
	Now, Latest time.Time
	Size        uint64
}

type composed struct {
	Run    uint64
	From   lent
	Events []wireEvent
	Key    *string
}

// runText is a run and a key, a tag or a reason.
type runText struct {
	Run  uint64
	Text string
}

var (
	// opTurn is served by [guest.lend]. A handle that finds itself the holder borrows nothing.
	opTurn = define("turn", reads, func(context.Context, visit, uint64) (lent, error) { return lent{}, nil })

	opOnce = define("once", reads, func(_ context.Context, v visit, a runText) (Appended, error) { return v.appendedWith(a.Run, a.Text) })

	// opRepeat ends a compose whose key was used. The holder may have a promise to keep about that first use.
	opRepeat = define("repeat", resolves, func(ctx context.Context, v visit, a runText) (Appended, error) {
		return v.Compose(ctx, a.Run, func(c *Composer) error {
			_, err := c.Once(a.Text)
			return err
		})
	})

	opCommit = define("commit", resolves, func(ctx context.Context, v visit, a composed) (Appended, error) {
		if v.composer != nil {
			return v.composer.adopt(ctx, a)
		}
		return v.extend(ctx, a.Run, func(c *Composer) (Appended, error) { return c.adoptLate(ctx, a) })
	})
)

func (l *Ledger) forwardCompose(ctx context.Context, run uint64, compose func(*Composer) error) (Appended, error) {
	leave, err := l.enterRun(ctx, run)
	if err != nil {
		return Appended{}, err
	}
	defer leave()
	r := &route{keep: true}
	from, err := opTurn.callBy(ctx, l, run, r)
	defer r.release()
	if err != nil {
		return Appended{}, err
	}
	if from.Head.Events == 0 {
		return l.writer().Compose(ctx, run, compose)
	}
	c := &Composer{random: rand.Reader, run: run, head: from.Head, now: from.Now, latest: from.Latest}
	var used *string
	c.ask = func(key string) (Appended, error) {
		first, err := opOnce.call(ctx, l, runText{run, key})
		if first.Repeated {
			used = &key
		}
		return first, err
	}
	switch err := compose(c); {
	case err != nil || len(c.request.entries) == 0 && used == nil:
		return Appended{}, err
	case len(c.request.entries) == 0:
		r.release()
		return opRepeat.call(ctx, l, runText{run, *used})
	}
	a := composed{Run: run, From: from, Key: c.key}
	for _, entry := range c.request.entries {
		a.Events = append(a.Events, wireEventOf(entry))
	}
	r.keep = false
	return opCommit.callBy(ctx, l, a, r)
}

// release gives a run's turn back, if the route still has it.
func (r *route) release() {
	if r.line == nil {
		return
	}
	if r.line.Send(frameRelease, nil) == nil {
		r.line.recycle()
	} else {
		r.line.close()
	}
	r.line = nil
}

// lend keeps a run's turn for a peer until its events come, or for as long as a peer may stall.
// It reports whether the connection can carry another call.
func (g *guest) lend(ctx context.Context, arguments []byte) bool {
	var run uint64
	if err := wireDecoder.Unmarshal(arguments, &run); err != nil {
		return g.answer(nil, err)
	}
	owed, alive := true, true // whether the peer waits for an answer, and can be reached
	appended, err := g.local.extend(ctx, run, func(c *Composer) (Appended, error) {
		// The size is read first, so that the latest time covers all of it.
		from := lent{Head: c.head, Now: c.now, Size: g.local.store.Size()}
		from.Latest = g.local.sequencer.time.load()
		owed, alive = false, g.answer(from, nil)
		lease := time.NewTimer(g.limits.stall)
		defer lease.Stop()
		select {
		case f := <-g.frames:
			if owed = f.kind != frameRelease; owed {
				return g.commit(ctx, c, f)
			}
		case <-lease.C:
		case <-ctx.Done():
		}
		return Appended{}, nil
	})
	switch {
	case !owed:
		return alive
	case g.evicted(err):
		return g.dismiss()
	}
	return g.answer(appended, err)
}

func (g *guest) commit(ctx context.Context, c *Composer, f frame) (Appended, error) {
	header, op, arguments, err := g.parse(f)
	if err != nil {
		return Appended{}, err
	}
	if header.Operation != opCommit.name {
		return Appended{}, fmt.Errorf("the ledger's holder expected events, and got the call %q", header.Operation)
	}
	result, err := op.serve(ctx, visit{local: g.local, composer: c}, arguments)
	appended, _ := result.(Appended)
	return appended, err
}

// adopt appends the events that a peer has made, with the checks that the holder's own get.
func (c *Composer) adopt(ctx context.Context, a composed) (Appended, error) {
	if len(a.Events) == 0 {
		return Appended{}, errors.New("a batch needs at least one event")
	}
	for _, w := range a.Events {
		e, err := w.event()
		if err != nil {
			return Appended{}, err
		}
		if e.Payload.State != event.Present && e.Payload.State != event.Absent {
			return Appended{}, fmt.Errorf("event %d comes without its payload", e.Seq)
		}
		if err := c.take(e, nil); err != nil {
			return Appended{}, err
		}
	}
	c.key = a.Key
	return c.commit(ctx, c.labels())
}

// adoptLate is adopt for a peer that has lost the run's turn, perhaps to a holder that appended its events and died.
func (c *Composer) adoptLate(ctx context.Context, a composed) (Appended, error) {
	seq := a.From.Head.Events
	if c.head.Events > seq && len(a.Events) > 0 {
		first, err := c.ledger.event(c.run, seq, true)
		if err != nil {
			return Appended{}, err
		}
		// Every envelope has a salt of its own, so no other append has this hash.
		if first.Hash != event.HashEnvelope(a.Events[0].Envelope) {
			return Appended{}, &SequenceError{Run: c.run, Expected: seq, Next: c.head.Events}
		}
		return Appended{Run: c.run, Seq: seq, Index: first.Index, Count: uint64(len(a.Events))}, nil
	}
	if c.ledger.erasedSince(a.From.Size, func(run uint64) bool { return run == c.run }) {
		return Appended{}, fmt.Errorf("run %d had an erasure while these events were composed, so they were not appended", c.run)
	}
	lent := Composer{head: a.From.Head, now: a.From.Now, latest: a.From.Latest}
	if err := c.ledger.checkFresh(lent.Time(), a.From.Size); err != nil {
		return Appended{}, err
	}
	return c.adopt(ctx, a)
}
