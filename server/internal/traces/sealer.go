package traces

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/importer"
	"github.com/docket-ledger/docket/ledger"
)

// closeTimeout bounds the wait for the last seals. What misses it is sealed after the next start.
const closeTimeout = 5 * time.Second

// sealer seals the runs of traces that have gone quiet. Nothing in the protocol says that a trace is over.
type sealer struct {
	ledger  *ledger.Ledger
	options Options
	stop    context.CancelFunc
	work    sync.WaitGroup

	mu   sync.Mutex
	open map[uint64]quietRun
}

type quietRun struct {
	importer.OpenRun
	due time.Time
}

func startSealer(l *ledger.Ledger, o Options) *sealer {
	ctx, stop := context.WithCancel(context.Background())
	s := &sealer{ledger: l, options: o, stop: stop, open: map[uint64]quietRun{}}
	s.work.Go(func() { s.adopt(ctx) })
	s.work.Go(func() {
		ticker := time.NewTicker(max(min(o.Settle/4, o.Idle/4, time.Second), time.Millisecond))
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case now := <-ticker.C:
				s.seal(ctx, func(run quietRun) bool { return now.After(run.due) })
			}
		}
	})
	return s
}

// adopting lets one run at a time be read in a process, whose ledgers all start together and may have large spans.
var adopting sync.Mutex

// adopt gives each run that was left open its whole wait again, since no exporter could deliver in the meantime.
func (s *sealer) adopt(ctx context.Context) {
	for run, err := range s.ledger.Runs() {
		var open importer.OpenRun
		if err == nil {
			adopting.Lock()
			open, err = importer.LeftOpen(ctx, s.ledger, run)
			adopting.Unlock()
		}
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			s.options.Logger.Warn("a run could not be read, and stays open if it is a trace's", "run", run, "error", err)
		}
		s.watch(open)
	}
}

// watch starts a run's wait anew if it has grown. A repeated span does not keep it open.
func (s *sealer) watch(run importer.OpenRun) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch known := s.open[run.Run]; {
	case run.Events > known.Events:
		s.wait(run)
	case run.Events == known.Events && run.Run != 0:
		s.open[run.Run] = quietRun{run, known.due}
	}
}

// postpone is for a run that has grown to so many events since it was last watched.
func (s *sealer) postpone(run, events uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known, open := s.open[run]; open && events > known.Events {
		known.Events = events
		s.wait(known.OpenRun)
	}
}

func (s *sealer) wait(run importer.OpenRun) {
	wait := s.options.Idle
	if run.Rooted {
		wait = s.options.Settle
	}
	s.open[run.Run] = quietRun{run, time.Now().Add(wait)}
}

// seal leaves a run that it cannot seal for the next round.
func (s *sealer) seal(ctx context.Context, isDue func(quietRun) bool) {
	var due []importer.OpenRun
	s.mu.Lock()
	for _, run := range s.open {
		if isDue(run) {
			due = append(due, run.OpenRun)
		}
	}
	s.mu.Unlock()
	var all errgroup.Group
	all.SetLimit(writers)
	for _, run := range due {
		all.Go(func() error { return s.sealRun(ctx, run) })
	}
	if err := all.Wait(); err != nil && ctx.Err() == nil {
		s.options.Logger.Warn("a trace's run could not be sealed yet", "error", err)
	}
}

func (s *sealer) sealRun(ctx context.Context, run importer.OpenRun) error {
	_, err := s.ledger.Append(ctx, run.Run, ledger.Batch{Events: run.Closing(), ExpectSeq: run.Events})
	if grown, ok := errors.AsType[*ledger.SequenceError](err); ok {
		s.postpone(run.Run, grown.Next)
		return nil
	}
	if err != nil && !errors.Is(err, event.ErrSealed) {
		return err
	}
	if err == nil && run.Unread != "" {
		s.options.Logger.Warn("a trace was not all read", "run", run.Run, "reason", run.Unread)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, run.Run)
	return nil
}

func (s *sealer) close() {
	s.stop()
	s.work.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	s.seal(ctx, func(run quietRun) bool { return run.Rooted })
}
