package ledger

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	// signerPatience is how long a key may say nothing before it counts as unable to sign.
	signerPatience = 30 * time.Second
	// closingPatience takes its place once the ledger is closing.
	closingPatience = 10 * time.Second
)

var errKeySilent = errors.New("it has not answered")

// keyWait bounds the wait for a key, since a [crypto.Signer] takes no context and may never return.
type keyWait struct {
	closing <-chan struct{}
	// abandoned is closed once a key has kept a closing ledger waiting, so that those in line do not each wait again.
	abandoned chan struct{}
	abandon   func()
	// asking is held while the key signs a checkpoint, whether or not anybody still waits for that.
	asking turn
}

func newKeyWait(closing <-chan struct{}) *keyWait {
	w := &keyWait{closing: closing, abandoned: make(chan struct{}), asking: make(turn, 1)}
	w.abandon = sync.OnceFunc(func() { close(w.abandoned) })
	return w
}

// await returns what sign does, unless the context ends or the key is silent. Then sign goes on, and its result is
// dropped. The context that sign gets ends with the wait.
func (w *keyWait) await(ctx context.Context, sign func(context.Context) ([]byte, error)) ([]byte, error) {
	type result struct {
		signed []byte
		err    error
	}
	waiting, stop := context.WithCancel(context.Background())
	defer stop()
	done := make(chan result, 1)
	go func() {
		signed, err := sign(waiting)
		done <- result{signed, err}
	}()
	var late <-chan time.Time
	for closing, silent := w.closing, time.After(signerPatience); ; {
		select {
		case r := <-done:
			return r.signed, r.err
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-silent:
			return nil, fmt.Errorf("%w for %v", errKeySilent, signerPatience)
		case <-closing:
			closing, late = nil, time.After(closingPatience)
		case <-late:
			w.abandon()
		case <-w.abandoned:
			return nil, fmt.Errorf("%w for %v, and the ledger is closing", errKeySilent, closingPatience)
		}
	}
}

// awaitInTurn is await with one request under way at a time, so that impatient callers do not pile them onto a key
// that hangs. A request that is never answered loses its turn, as the next one may get through.
func (w *keyWait) awaitInTurn(ctx context.Context, sign func() ([]byte, error)) ([]byte, error) {
	return w.await(ctx, func(waiting context.Context) ([]byte, error) {
		if err := w.asking.take(waiting); err != nil {
			return nil, err
		}
		release := sync.OnceFunc(w.asking.release)
		defer release()
		defer time.AfterFunc(signerPatience, release).Stop()
		return sign()
	})
}
