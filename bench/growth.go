package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/verify"
)

const (
	growthFactor = 10
	// The limits of memory, in MiB.
	writerMemory = 1024
	streamMemory = 256
)

// growingLog compares a ledger with one of ten times the events.
func (b *bench) growingLog() error {
	dir := filepath.Join(b.dir, "small")
	defer os.RemoveAll(dir)
	grown := fmt.Sprintf(" at %s: at %s", roughly(growthFactor*b.large), roughly(b.large))
	small, _, err := b.grow(dir, 1)
	if err != nil {
		return err
	}
	big, rates, err := b.grow(b.bigLedger(), growthFactor)
	if err != nil {
		return err
	}
	b.atLeast("Append rate"+grown, rates[growthFactor-1], rates[0], perSecond, 0.7)
	peak, err := ownPeakMemory()
	if err != nil {
		return err
	}
	b.atMost("Memory of the writer", peak, writerMemory, mebibytes, 1)

	times, err := b.interleave(big.opening, small.opening)
	if err != nil {
		return err
	}
	b.atMost("Opening"+grown, times[0], times[1], seconds, 2)
	return b.readsOf(big, small, grown)
}

// bigLedger is the folder of the ledger that one measurement leaves for the next.
func (b *bench) bigLedger() string { return filepath.Join(b.dir, "big") }

// grow fills a new ledger in steps of b.large events, closes it, and returns the rate of each step.
func (b *bench) grow(dir string, steps int) (*docketLog, []float64, error) {
	settle()
	d, err := b.newDocket(dir)
	if err != nil {
		return nil, nil, err
	}
	rates := make([]float64, steps)
	for i := 0; i < steps && err == nil; i++ {
		rates[i], err = rate(b.large, func() error { return fill(d, lanes, i*b.large, (i+1)*b.large) })
	}
	return d, rates, errors.Join(err, d.Close())
}

func (d *docketLog) opening() (float64, error) {
	began := time.Now()
	if err := d.reopen(); err != nil {
		return 0, err
	}
	return time.Since(began).Seconds(), d.Close()
}

func (b *bench) readsOf(big, small *docketLog, grown string) error {
	for _, d := range []*docketLog{big, small} {
		if err := d.reopen(); err != nil {
			return err
		}
		defer d.Close()
	}
	times, err := b.interleave(
		sampling(b.proofs, growthFactor*b.large, big.prove), sampling(b.proofs, b.large, small.prove),
		sampling(b.replays, growthFactor*b.large, big.replay), sampling(b.replays, b.large, small.replay))
	if err != nil {
		return err
	}
	b.atMost("Inclusion proof"+grown, times[0], times[1], seconds, 2)
	b.atMost("Replay"+grown, times[2], times[3], seconds, 2)
	return nil
}

// longRun compares one governed run of b.large events with runs of a hundred.
func (b *bench) longRun() error {
	dir := filepath.Join(b.dir, "long")
	defer os.RemoveAll(dir)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	eng, err := newEngine(filepath.Join(dir, "long"))
	if err != nil {
		return err
	}
	defer eng.Close()
	run, err := eng.Start(b.ctx, "long")
	calls := 0
	call := func(int) error { calls++; return b.refund(run, entry(calls)) }
	for calls < b.large/eventsPerCall && err == nil {
		err = call(0)
	}
	if err != nil {
		return err
	}
	in := " in a run of " + roughly(b.large) + ": of 100"
	times, err := b.interleave(func() (float64, error) { return medianTime(b.appends, call) }, onFresh(b, newEngine, b.callsInShortRuns))
	if err != nil {
		return err
	}
	b.atMost("run.Call"+in, times[0], times[1], seconds, 1)
	if times, err = b.interleaveFor(b.fills, b.resuming(eng, "long"), onFresh(b, newEngine, b.resumingShortRuns)); err != nil {
		return err
	}
	b.atMost("Resume, per event,"+in, times[0], times[1], seconds, 1)

	long, err := exportAll(b.ctx, eng.Ledger(), filepath.Join(dir, "long.capsule"))
	if err != nil {
		return err
	}
	short, err := b.exportGoverned(dir)
	if err != nil {
		return err
	}
	rates, err := b.interleaveFor(b.fills, long.verification(verify.LawfulAsDeclared), short.verification(verify.LawfulAsDeclared))
	if err == nil {
		b.atMost("Verification, per event,"+in, 1/rates[0], 1/rates[1], seconds, 1)
	}
	return err
}

// resuming makes a trial of the seconds that resuming a run takes for each of its events.
func (b *bench) resuming(eng *engine.Engine, name string) trial {
	return func() (float64, error) {
		began := time.Now()
		run, err := eng.Resume(b.ctx, name)
		if err != nil {
			return 0, err
		}
		return time.Since(began).Seconds() / float64(run.State().Events), nil
	}
}

func (b *bench) resumingShortRuns(eng *engine.Engine) (float64, error) {
	err := together(b.replays, func(i int) error {
		_, err := b.shortRun(eng, entry(i))
		return err
	})
	times := make([]float64, b.replays)
	for i := 0; i < len(times) && err == nil; i++ {
		times[i], err = b.resuming(eng, runName(entry(i)))()
	}
	return median(times), err
}
