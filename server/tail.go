package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger"
)

// keepAlive is how often a tail shows a proxy that it lives, and finds out that its reader has gone.
const keepAlive = 15 * time.Second

// maxTailPage is as many events as the ledger reads at once.
const maxTailPage = 256

// follower is one reader of server-sent events.
type follower struct {
	*exchange
	withhold, oneRun bool
	// next is the log index to go on from, and nextSeq that place within the one run.
	next, nextSeq uint64
}

var errRunOver = errors.New("the run has ended")

func (x *exchange) tail() (any, error) {
	f := &follower{exchange: x, withhold: x.flag("withhold"), oneRun: x.query.Has("run")}
	size := x.tenant.ledger.Status().Size
	if x.run, f.next = x.number("run", 0), size; f.oneRun {
		f.next = x.run
	}
	f.next = x.number("from", f.next)
	if last := x.r.Header.Get("Last-Event-ID"); last != "" {
		f.next = x.parseNumber("Last-Event-ID", last) + 1
	}
	if _, err := x.headOf(x.run); x.wrong != nil || err != nil {
		return nil, cmp.Or(x.wrong, err)
	}
	if f.next > size {
		return nil, invalid("the log has %d events, so no tail goes on from index %d", size, f.next)
	}
	setType(x.w, "text/event-stream")
	x.w.Header().Set("X-Accel-Buffering", "no")
	x.answering = true
	// A reader that has stalled must not hold a shutdown up.
	defer context.AfterFunc(x.server.closing, func() { _ = connectionOf(x.ctx).SetWriteDeadline(time.Now().Add(time.Second)) })()
	return nil, f.follow()
}

// follow fails only if the reader cannot be told why it ends.
func (f *follower) follow() error {
	// So that a reader who reconnects before the first event misses nothing.
	if f.next > 0 {
		if err := f.emit("id: %d\n\n", f.next-1); err != nil {
			return err
		}
	}
	for {
		err := f.followAWhile()
		if err == nil && f.server.closing.Err() != nil {
			err = refuse(client.ErrUnavailable, "the server is shutting down")
		}
		switch {
		case f.ctx.Err() != nil:
			return nil //nolint:nilerr // the reader has gone
		case errors.Is(err, errRunOver):
			return f.emit("event: end\ndata: {}\n\n")
		case err != nil:
			text, _ := encode(answerTo(err)) // strings and numbers
			return f.emit("event: error\ndata: %s\n", text)
		}
		if err := f.emit(":\n\n"); err != nil {
			return err
		}
	}
}

func (f *follower) followAWhile() error {
	ctx, cancel := f.holding(keepAlive)
	defer cancel()
	if err := cmp.Or(f.authorize(), http.NewResponseController(f.w).Flush()); err != nil {
		return err
	}
	for ctx.Err() == nil {
		if err := f.awaitMore(ctx); ctx.Err() != nil {
			return nil // the while is over
		} else if err != nil {
			return err
		}
		if err := f.sendPage(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (f *follower) awaitMore(ctx context.Context) error {
	if f.oneRun {
		return f.await(ctx, f.run, f.nextSeq)
	}
	f.rest()
	return f.tenant.ledger.Await(ctx, f.next)
}

// sendPage reads first and sends afterwards, so that a slow reader holds no more than the page.
func (f *follower) sendPage(ctx context.Context) error {
	erasures := f.tenant.ledger.Erasures()
	page, size, readErr := f.readPage()
	f.lease.shrink(baseCost + size)
	for _, e := range page {
		// What was read before an erasure is read again.
		if ctx.Err() != nil || f.tenant.ledger.Erasures() != erasures {
			return nil //nolint:nilerr // the next round goes on from here
		}
		if err := f.authorize(); err != nil {
			return err
		}
		if e.Index >= f.next {
			if err := f.emitEvent(e); err != nil {
				return err
			}
			f.next = e.Index + 1
		}
		if f.nextSeq = e.Seq + 1; f.oneRun && e.Head().Sealed {
			return errRunOver
		}
	}
	return readErr
}

func (f *follower) readPage() (page []event.Event, size int64, _ error) {
	events := f.events(f.run, ledger.Read{From: f.nextSeq, SkipPayloads: f.withhold})
	if !f.oneRun {
		read := ledger.Read{From: f.next, SkipPayloads: f.withhold}
		if err := f.reserveForLog(f.next, costOf(read)); err != nil {
			return nil, 0, err
		}
		events = f.tenant.ledger.Log(read)
	}
	for e, err := range events {
		if err != nil {
			return page, size, err
		}
		page, size = append(page, e), size+int64(len(e.Envelope)+len(e.Payload.Bytes))
		if len(page) == maxTailPage || size >= maxPageBytes {
			break
		}
	}
	return page, size, nil
}

func (f *follower) emitEvent(e event.Event) error {
	var payloads payloads
	text, err := encode(payloads.wireEventOf(e, f.withhold))
	if err != nil {
		return err
	}
	if err := payloads.expand(f.w, fmt.Appendf(nil, "id: %d\ndata: %s", e.Index, text)); err != nil {
		return err
	}
	return f.emit("\n")
}

func (f *follower) emit(format string, args ...any) error {
	if _, err := fmt.Fprintf(f.w, format, args...); err != nil {
		return err
	}
	return http.NewResponseController(f.w).Flush()
}
