package ledger

import (
	"context"
	"sync"

	"github.com/docket-ledger/docket/event"
)

// cachedRuns bounds the idle runs whose heads stay in memory.
const cachedRuns = 1 << 16

// runTable lets one caller at a time extend each run, and remembers where runs end.
type runTable struct {
	mu    sync.Mutex
	slots map[uint64]*runSlot
}

type runSlot struct {
	turn  chan struct{}
	users int        // guarded by the table's lock
	head  event.Head // guarded by turn; zero until it is read from the store
}

func (t *runTable) acquire(ctx context.Context, run uint64) (*runSlot, error) {
	t.mu.Lock()
	slot := t.slots[run]
	if slot == nil {
		if t.slots == nil {
			t.slots = map[uint64]*runSlot{}
		}
		t.evict()
		slot = &runSlot{turn: make(chan struct{}, 1)}
		t.slots[run] = slot
	}
	slot.users++
	t.mu.Unlock()
	select {
	case slot.turn <- struct{}{}:
		return slot, nil
	case <-ctx.Done():
		t.leave(run, slot)
		return nil, ctx.Err()
	}
}

func (t *runTable) release(run uint64, slot *runSlot) {
	<-slot.turn
	t.leave(run, slot)
}

func (t *runTable) leave(run uint64, slot *runSlot) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if slot.users--; slot.users == 0 && (slot.head.Sealed || slot.head.Events == 0) {
		delete(t.slots, run)
	}
}

// evict makes room by forgetting idle runs, whichever the map yields first.
func (t *runTable) evict() {
	if len(t.slots) < cachedRuns {
		return
	}
	for run, slot := range t.slots {
		if slot.users == 0 {
			delete(t.slots, run)
			return
		}
	}
}
