package main

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"
)

// trial gives one figure for one contestant.
type trial func() (float64, error)

// interleave runs the trials in turn for some rounds, so that a drifting machine treats all alike, and returns their medians.
func (b *bench) interleave(trials ...trial) ([]float64, error) {
	return b.interleaveFor(b.rounds, trials...)
}

func (b *bench) interleaveFor(rounds int, trials ...trial) ([]float64, error) {
	figures := make([][]float64, len(trials))
	for round := range rounds {
		for turn := range trials {
			if err := b.ctx.Err(); err != nil {
				return nil, err
			}
			settle()
			i := (round + turn) % len(trials)
			figure, err := trials[i]()
			if err != nil {
				return nil, err
			}
			figures[i] = append(figures[i], figure)
		}
	}
	medians := make([]float64, len(trials))
	for i := range figures {
		medians[i] = median(figures[i])
	}
	return medians, nil
}

// settle keeps a contestant from paying for the garbage or the dirty pages of the one before.
func settle() {
	runtime.GC()
	syscall.Sync()
}

func median(figures []float64) float64 {
	sorted := slices.Sorted(slices.Values(figures))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// medianTime returns the median seconds of some calls.
func medianTime(calls int, call func(i int) error) (float64, error) {
	times := make([]float64, calls)
	for i := range times {
		began := time.Now()
		if err := call(i); err != nil {
			return 0, err
		}
		times[i] = time.Since(began).Seconds()
	}
	return median(times), nil
}

// rate returns the events a second of work that handles that many.
func rate(events int, work func() error) (float64, error) {
	began := time.Now()
	err := work()
	return float64(events) / time.Since(began).Seconds(), err
}

func together(workers int, work func(worker int) error) error {
	failures := make([]error, workers)
	var group sync.WaitGroup
	for worker := range workers {
		group.Go(func() { failures[worker] = work(worker) })
	}
	group.Wait()
	for _, err := range failures {
		if err != nil {
			return err
		}
	}
	return nil
}

// onFresh makes a trial that measures a new log each time.
func onFresh[L interface{ Close() error }](b *bench, open func(dir string) (L, error), measure func(L) (float64, error)) trial {
	return func() (float64, error) {
		dir, err := os.MkdirTemp(b.dir, "")
		if err != nil {
			return 0, err
		}
		defer os.RemoveAll(dir)
		log, err := open(dir)
		if err != nil {
			return 0, err
		}
		figure, err := measure(log)
		return figure, errors.Join(err, log.Close())
	}
}
