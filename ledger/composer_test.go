package ledger

import (
	"errors"
	"strconv"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/event"
)

func TestComposersOfOneRunTakeTurns(t *testing.T) {
	l := createOn(t, vfs.NewMem())
	run := start(t, l, "")
	together(8, func(int) {
		_, err := l.Compose(t.Context(), run, func(c *Composer) error {
			return c.Add(says(strconv.FormatUint(c.Head().Events, 10))[0], nil)
		})
		if err != nil {
			t.Error(err)
		}
	})
	equal(t, "the run", textOf(t, l, run), "1 2 3 4 5 6 7 8")
}

func TestAComposerThatFailsOrPanicsLeavesTheRunUsable(t *testing.T) {
	l := createOn(t, vfs.NewMem())
	run := start(t, l, "")
	refusal := errors.New("refused")
	compose := func(then func() error) error {
		return errorOf(l.Compose(t.Context(), run, func(c *Composer) error {
			check(t, c.Add(says("dropped")[0], nil))
			return then()
		}))
	}
	wantError(t, compose(func() error { return refusal }), refusal)
	func() {
		defer func() { equal(t, "the panic", recover(), any("callback")) }()
		check(t, compose(func() error { panic("callback") }))
	}()
	check(t, errorOf(l.Compose(t.Context(), run, func(c *Composer) error {
		wantError(t, c.Add(says("refused")[0], func(event.Event) error { return refusal }), refusal)
		return c.Add(says("kept")[0], nil)
	})))
	equal(t, "the run", textOf(t, l, run), "kept")
	check(t, l.Close())
}

func TestAComposerMayReuseItsBuffer(t *testing.T) {
	l := createOn(t, vfs.NewMem())
	run := start(t, l, "")
	check(t, errorOf(l.Compose(t.Context(), run, func(c *Composer) error {
		draft := says("a")[0]
		check(t, c.Add(draft, nil))
		draft.Payload[0] = 'b'
		return c.Add(draft, nil)
	})))
	equal(t, "the run", textOf(t, l, run), "a b")
}

func TestANestedAddCannotForkARun(t *testing.T) {
	l := createOn(t, vfs.NewMem())
	run := start(t, l, "")
	_, err := l.Compose(t.Context(), run, func(c *Composer) error {
		return c.Add(says("outer")[0], func(event.Event) error { return c.Add(says("inner")[0], nil) })
	})
	wantError(t, err, event.ErrBrokenChain)
	equal(t, "the size", l.Status().Size, 2)
}
