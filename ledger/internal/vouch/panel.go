package vouch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/docket-ledger/docket/merkle"
)

const (
	retryPause = 250 * time.Millisecond
	// In the background, witnesses are asked this often at most, and less often while they fail.
	followPause, longestPause = time.Second, time.Minute
	// stampPause spares authorities, which limit their callers.
	stampPause = time.Minute
)

// ErrUnvouched marks a checkpoint that lacks the quorum of witnesses, or a timestamp.
var ErrUnvouched = errors.New("the checkpoint is not vouched for")

// Log is the ledger as a panel sees it.
type Log interface {
	// Latest returns the latest checkpoint that was released. Its size is 0 if there is none.
	Latest() Signed
	Tree(size uint64) merkle.Tree
	// Trust returns a trust file of the log's own keys.
	Trust() string
	// Keep saves a note for the next process, which gets it from Kept. Losing it only means asking again.
	Keep(note []byte)
	Kept() []byte
}

// Panel is a ledger's witnesses and timestamp authorities. It is safe for concurrent use.
type Panel struct {
	log         Log
	witnesses   []*witness
	authorities []*authority
	quorum      int
	wait        time.Duration

	// A witness never goes back, so all rounds take turns and each is for the latest checkpoint.
	turn  chan struct{}
	sheet *sheet

	vouched atomic.Pointer[Signed]
	fault   atomic.Pointer[error]
}

// Empty reports whether there is nobody to ask.
func (p *Panel) Empty() bool { return len(p.witnesses)+len(p.authorities) == 0 }

// Fault returns why the last round fell short, if it did.
func (p *Panel) Fault() error {
	if fault := p.fault.Load(); fault != nil {
		return *fault
	}
	return nil
}

// Await returns a checkpoint of size entries or more that has the quorum and a timestamp. One of that size must have been released.
func (p *Panel) Await(caller context.Context, size uint64) (Signed, error) {
	ctx, cancel := context.WithTimeout(caller, p.wait)
	defer cancel()
	for {
		if vouched := p.vouched.Load(); vouched != nil && vouched.Size >= size {
			return *vouched, nil
		}
		hopeless, err := p.round(ctx, true)
		if err == nil {
			return *p.vouched.Load(), nil
		}
		if hopeless || !sleep(ctx, retryPause) {
			return Signed{}, cmp.Or(caller.Err(), err)
		}
	}
}

// AtHand returns the latest checkpoint with whatever has been gathered for it, and asks nobody.
func (p *Panel) AtHand() (Signed, error) {
	s, err := p.newSheet(p.log.Latest())
	if err != nil {
		return Signed{}, err
	}
	return s.signed()
}

// Try asks everyone once for the latest checkpoint.
func (p *Panel) Try(ctx context.Context) { _, _ = p.round(ctx, true) }

// Follow keeps the parties up with the log until the context ends.
func (p *Panel) Follow(ctx context.Context) {
	var stamped time.Time
	for pause := followPause; sleep(ctx, pause); {
		if vouched := p.vouched.Load(); vouched != nil && vouched.Size == p.log.Latest().Size {
			continue
		}
		stamp := time.Since(stamped) >= stampPause || len(p.authorities) == 0
		if stamp {
			stamped = time.Now()
		}
		limited, cancel := context.WithTimeout(ctx, p.wait)
		if _, err := p.round(limited, stamp); err != nil {
			pause = min(2*pause, longestPause)
		} else {
			pause = followPause
		}
		cancel()
	}
}

func (p *Panel) round(ctx context.Context, stamp bool) (hopeless bool, err error) {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return false, cmp.Or(p.Fault(), fmt.Errorf("%w: a witness or timestamp authority did not answer in time", ErrUnvouched))
	}
	if latest := p.log.Latest(); p.sheet == nil || p.sheet.Size != latest.Size {
		if p.sheet, err = p.newSheet(latest); err != nil {
			return true, err
		}
	}
	needs := []need{{p.sheet.cosignatures, p.quorum, "cosignatures"}}
	if stamp {
		needs = append(needs, need{p.sheet.tokens, min(1, len(p.authorities)), "timestamps"})
	}
	gained := p.sheet.gather(ctx, needs)
	signed, err := p.sheet.signed()
	if err != nil {
		return true, err
	}
	if gained {
		p.log.Keep(signed.Note)
	}
	if err := shortfall(needs); err != nil {
		p.fault.Store(&err)
		return slices.ContainsFunc(needs, need.hopeless), err
	}
	if stamp {
		p.fault.Store(nil)
		p.vouched.Store(&signed)
	}
	return false, nil
}

// sleep reports whether the context outlasted the pause.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return true
	case <-ctx.Done():
		return false
	}
}
