package ledger

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/verify"
)

// withHangingKey runs a test on a fake clock. A signature that is asked for while hangs is set never comes.
func withHangingKey(t *testing.T, test func(t *testing.T, l *local, hangs *atomic.Bool, hung *atomic.Int64)) {
	synctest.Test(t, func(t *testing.T) {
		var hangs atomic.Bool
		var hung atomic.Int64
		l := createIn(t, home, Setup{}, Options{fs: vfs.NewMem(), Key: device{testKey, func() error {
			if hangs.Load() {
				hung.Add(1)
				<-t.Context().Done()
			}
			return nil
		}}})
		test(t, l, &hangs, &hung)
	})
}

func TestASlowKeyHoldsUpNoAppendAndASilentOneOnlyPastTheLag(t *testing.T) {
	withHangingKey(t, func(t *testing.T, l *local, hangs *atomic.Bool, _ *atomic.Int64) {
		hangs.Store(true)
		run := start(t, l, "")
		time.Sleep(signerPatience / 2)
		add(t, l, run, blanks(DefaultMaxUnsigned+1)...)
		equal(t, "the signed size", l.Status().Signed, 1)

		time.Sleep(signerPatience)
		err := errorOf(l.Append(t.Context(), run, Batch{Events: blanks(1)}))
		wantError(t, err, ErrLag)
		wantMessage(t, err, "has not answered")

		// The requests that hang stay so, and a new one gets through.
		hangs.Store(false)
		time.Sleep(2 * signerPatience)
		add(t, l, run, blanks(1)...)
		verified(t, l, checkpointOf(t, l), verify.Options{})
	})
}

func TestCloseGivesUpOnAKeyThatHangsHoweverManyWaitForIt(t *testing.T) {
	withHangingKey(t, func(t *testing.T, l *local, hangs *atomic.Bool, _ *atomic.Int64) {
		signed := start(t, l, "", seal)
		checkpointOf(t, l)
		hangs.Store(true)
		start(t, l, "", seal)
		var callers sync.WaitGroup
		for range 5 {
			callers.Go(func() { wantError(t, errorOf(l.Checkpoint(t.Context())), ErrUnsigned) })
			callers.Go(func() { wantError(t, errorOf(l.COSEReceipt(t.Context(), signed, 1)), ErrUnsigned) })
		}
		time.Sleep(time.Second)
		size, began := l.Status().Size, time.Now()
		wantError(t, l.Close(), ErrUnsigned)
		equal(t, "the time of closing", time.Since(began), closingPatience)
		callers.Wait()

		l = openIn(t, home, on(l.signing.files))
		checkpointOf(t, l)
		equal(t, "the signed size", l.Status().Signed, size)
	})
}

func TestCallersLeaveAKeyThatHangsWithOneRequest(t *testing.T) {
	withHangingKey(t, func(t *testing.T, l *local, hangs *atomic.Bool, hung *atomic.Int64) {
		hangs.Store(true)
		start(t, l, "")
		for range 50 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			wantError(t, errorOf(l.Checkpoint(ctx)), context.DeadlineExceeded)
			cancel()
		}
		equal(t, "the requests", hung.Load(), 1)
	})
}
