package ledger

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/verify"
)

func onClock(files vfs.FS, seconds *atomic.Int64) Options {
	options := on(files)
	options.Now = func() time.Time { return time.Unix(seconds.Load(), 0) }
	return options
}

func TestAClockThatGoesBackBackdatesNothingEvenAcrossARestart(t *testing.T) {
	var clock atomic.Int64
	options := onClock(vfs.NewMem(), &clock)
	l := createIn(t, home, Setup{}, options)
	early := start(t, l, "early")
	clock.Store(9000)
	start(t, l, "late")
	clock.Store(100)
	add(t, l, early, says("a")...)
	check(t, l.Close())
	l = openIn(t, home, options)
	start(t, l, "after the restart")
	check(t, l.Hold(t.Context(), early, ""))
	for _, e := range collect(t, l.Log(Read{From: 2})) {
		equal(t, "the time", e.Time.Unix(), 9000)
	}
	capsule, _ := capsuleOf(t, l, Selection{All: true})
	equal(t, "the warnings", len(verified(t, l, capsule, verify.Options{}).Warnings), 0)
}

func TestAComposeThatOthersOvertakeByMoreThanTheSkewAppendsNothing(t *testing.T) {
	var clock atomic.Int64
	l := createIn(t, home, Setup{}, onClock(vfs.NewMem(), &clock))
	slow, quick := start(t, l, "slow"), start(t, l, "quick")
	overtaken := func(by time.Duration) error {
		return errorOf(l.Compose(t.Context(), slow, func(c *Composer) error {
			clock.Add(int64(by / time.Second))
			add(t, l, quick, says("meanwhile")...)
			return c.Add(says("late")[0], nil)
		}))
	}
	check(t, overtaken(event.ClockSkew))
	wantError(t, overtaken(event.ClockSkew+time.Second), ErrStaleTime)
	equal(t, "the events", len(collect(t, l.Events(slow, Read{}))), 2)
}
