package ledger

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/verify"
)

// gauged is a disk of 100 GiB that has as much free as a test says.
type gauged struct {
	vfs.FS
	free atomic.Uint64
}

func (g *gauged) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{AvailBytes: g.free.Load(), TotalBytes: 100 << 30}, nil
}

func TestBelowTheFloorOnlyAppendsAreRefused(t *testing.T) {
	files := &gauged{FS: vfs.NewMem()}
	files.free.Store(DefaultMinFree + 1<<20)
	l := createOn(t, files)
	run, markers := victim(t, l, "ann")
	open := start(t, l, "")
	wantError(t, errorOf(l.Append(t.Context(), open, Batch{Events: []event.Draft{{Body: event.Unparsed{}, Payload: make([]byte, 1<<20)}}})), ErrNoSpace)

	files.free.Store(DefaultMinFree - 1)
	l = reopen(t, l, files)
	wantError(t, errorOf(l.Append(t.Context(), open, Batch{Events: says("a")})), ErrNoSpace)
	wantError(t, errorOf(l.Start(t.Context(), Opening{Name: "late"})), ErrNoSpace)
	erase(t, l, Erasure{Run: run})
	wantGone(t, files, home, markers...)
	capsule, _ := capsuleOf(t, l, Selection{All: true})
	equal(t, "the proved runs", len(verified(t, l, capsule, verify.Options{}).Runs), 2)

	files.free.Store(1 << 30)
	equal(t, "the next event, with no reopening", add(t, l, open, says("a")...).Seq, 1)
	check(t, replaceFile(files, home+"/"+configFile, []byte("min_free: 2GiB")))
	wantError(t, errorOf(reopen(t, l, files).Start(t.Context(), Opening{})), ErrNoSpace)
}

func TestAFullQueueMakesCallersWaitUntilTheirContextEnds(t *testing.T) {
	for callers, size := range map[int]int{MaxQueuedAppends: 0, 2: MaxQueuedBytes / 2} {
		if size > 0 && testing.Short() {
			continue
		}
		d := newDisk()
		l := createOn(t, d)
		opening := Opening{Events: []event.Draft{{Body: event.Unparsed{}, Payload: make([]byte, size)}}}
		patient := make(chan error)
		inOneGroup(t, l, d, callers, func(int) {
			if _, err := l.Start(t.Context(), opening); err != nil {
				t.Error(err)
			}
		}, func() {
			ctx, cancel := context.WithCancel(t.Context())
			impatient := make(chan error)
			go func() { impatient <- errorOf(l.Start(ctx, Opening{Name: "impatient"})) }()
			eventually(func() bool {
				l.sequencer.mu.Lock()
				defer l.sequencer.mu.Unlock()
				return l.sequencer.room != nil
			})
			go func() { patient <- errorOf(l.Start(t.Context(), Opening{})) }()
			cancel()
			wantError(t, <-impatient, context.Canceled)
			equal(t, "whether the queue kept its length", l.sequencer.isLedWith(callers), true)
		})
		check(t, <-patient)
		wantError(t, errorOf(l.RunNamed("impatient")), ErrNotFound)
		equal(t, "the size", l.Status().Size, uint64(2*callers+3))
	}
}
