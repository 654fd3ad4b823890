package console

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/audit"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections/findings"
)

// effort is how much of a run a page reads for its findings. The rules need all of it.
type effort struct{ events, bytes uint64 }

var (
	inPassing = effort{1000, 2 << 20}
	forOneRun = effort{10_000, 32 << 20}
	inFull    = effort{math.MaxUint64, math.MaxUint64}
)

// maxJudged bounds what is kept of judgements, in findings, matches, failed results and runs.
const maxJudged = 200_000

// judge applies the rules to runs, and keeps the results while the runs do not grow.
type judge struct {
	ledger *ledger.Ledger

	mu     sync.Mutex
	kept   map[uint64]judgement
	weight int
}

type judgement struct {
	audit.Run
	events uint64
	// sourced says that some event has a source time.
	sourced bool
}

var errTooLong = errors.New("the run is too long to judge for this page")

// run returns nil if that would take more than the effort.
func (j *judge) run(ctx context.Context, memory Memory, id uint64, head event.Head, limit effort) (*judgement, error) {
	j.mu.Lock()
	kept := j.kept[id]
	j.mu.Unlock()
	if kept.events >= head.Events {
		return &kept, nil
	}
	if head.Events > limit.events {
		return nil, nil
	}
	// The large payloads alone may be past the effort, and are then not read to find that out.
	if sizes, err := j.ledger.RunSizes(id); err != nil || sizes.Total > limit.bytes {
		return nil, err
	}
	if err := memory.Reserve(id, Judging); err != nil {
		return nil, err
	}
	var spent effort
	failures, sourced := 0, false
	judged, err := audit.Judge(func(yield func(event.Event, error) bool) {
		for e, err := range j.ledger.Events(id, ledger.Read{}) {
			if spent = (effort{spent.events + 1, spent.bytes + uint64(len(e.Payload.Bytes))}); spent.bytes > limit.bytes {
				err = errTooLong
			}
			sourced = sourced || !e.SourceTime.IsZero()
			if result, ok := e.Body.(event.ToolResult); ok && !result.Status.Succeeded() {
				failures++
			}
			if !yield(e, cmp.Or(err, ctx.Err())) {
				return
			}
		}
	}, findings.Defaults())
	if errors.Is(err, errTooLong) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	weight := 1 + len(judged.Findings) + len(judged.Matches) + failures
	if j.weight += weight; j.kept == nil || j.weight > maxJudged {
		j.kept, j.weight = map[uint64]judgement{}, weight
	}
	kept = judgement{judged, spent.events, sourced}
	j.kept[id] = kept
	return &kept, nil
}
