package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/event"
)

const policyText = `
default: halt
rules:
  - name: large-refunds
    when: tool == "refund" && args.amount > 5000
    then: halt
  - name: refunds
    when: tool == "refund"
    then: allow
budgets:
  steps: unlimited
  tool_calls: unlimited
`

// A call is a proposal, a decision, a dispatch and a result. A run has an opening, a key and a seal besides.
const (
	eventsPerCall = 4
	callsPerRun   = (runLength - 3) / eventsPerCall
)

func newEngine(dir string) (*engine.Engine, error) {
	policy, err := gate.Parse([]byte(policyText))
	if err != nil {
		return nil, err
	}
	nothing := func(context.Context, engine.Invocation) ([]byte, error) { return nil, nil }
	return engine.Open(dir, engine.Config{Policy: policy, Tools: []engine.Tool{{Name: "refund", Risk: event.Write, Run: nothing}}})
}

func (b *bench) refund(run *engine.Run, e entry) error {
	_, err := run.Call(b.ctx, "refund", e.payload(), engine.WithKey(e.key()))
	return err
}

func runName(first entry) string { return fmt.Sprint("run-", first) }

func (b *bench) callsInShortRuns(eng *engine.Engine) (float64, error) {
	runs := make([]*engine.Run, lanes)
	err := together(lanes, func(lane int) (err error) {
		runs[lane], err = eng.Start(b.ctx, runName(entry(lane)))
		return err
	})
	if err != nil {
		return 0, err
	}
	return medianTime(b.appends, func(i int) error { return b.refund(runs[i%lanes], entry(i)) })
}

func (b *bench) governedCall() error {
	times, err := b.interleave(onFresh(b, newEngine, b.callsInShortRuns), onFresh(b, newBare, latency[bareLog](b)))
	if err == nil {
		b.atMost("An allowed write through run.Call: bare Pebble", times[0], times[1], seconds, 4)
	}
	return err
}

// exportGoverned makes a capsule of short runs, whose every decision a verifier evaluates again.
func (b *bench) exportGoverned(dir string) (_ capsule, err error) {
	eng, err := newEngine(filepath.Join(dir, "governed"))
	if err != nil {
		return capsule{}, err
	}
	defer func() { err = errors.Join(err, eng.Close()) }()
	err = together(lanes, func(lane int) error {
		for n := lane; n < b.governed; n += lanes {
			run, err := b.shortRun(eng, entry(n/lanes*lanes*runLength+lane))
			if err != nil {
				return err
			}
			if err := run.Complete(b.ctx); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return capsule{}, err
	}
	return exportAll(b.ctx, eng.Ledger(), filepath.Join(dir, "governed.capsule"))
}

// shortRun starts a run and makes its calls.
func (b *bench) shortRun(eng *engine.Engine, first entry) (*engine.Run, error) {
	run, err := eng.Start(b.ctx, runName(first))
	for i := 0; i < callsPerRun && err == nil; i++ {
		err = b.refund(run, first+entry(i*lanes))
	}
	return run, err
}
