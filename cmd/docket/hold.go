package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/docket-ledger/docket/internal/timeline"
	"github.com/docket-ledger/docket/ledger"
)

func (a *app) holdCommand() *cobra.Command {
	var release bool
	var reason string
	command := a.command("hold [RUN]", "Put a run under a legal hold, release it, or list the holds", 0, 1, func(args []string) error {
		if len(args) == 0 && (release || reason != "") {
			return usage("name the run")
		}
		if len(args) == 0 {
			return a.reading(a.listHolds)
		}
		return a.writing(func(l *ledger.Ledger) error {
			run, err := findTarget(l, args[0])
			if err != nil {
				return err
			}
			change := l.Hold
			if release {
				change = l.Release
			}
			if err := change(a.ctx, run, reason); err != nil {
				return err
			}
			return a.reportHold(run, !release)
		})
	})
	command.Flags().BoolVar(&release, "release", false, "end the run's hold")
	command.Flags().StringVar(&reason, "reason", "", "why, as `TEXT` that is kept for good")
	return command
}

func (a *app) listHolds(l *ledger.Ledger) error {
	holds, err := l.Holds()
	for _, run := range holds {
		if err := a.reportHold(run, true); err != nil {
			return err
		}
	}
	return err
}

func (a *app) reportHold(run uint64, held bool) error {
	text := fmt.Sprintf("Run %d is under a legal hold, with every run that continues it\n", run)
	if !held {
		text = fmt.Sprintf("Released the hold on run %d\n", run)
	}
	return a.result(map[string]any{"run": run, "held": held}, text)
}

func (a *app) retentionCommand() *cobra.Command {
	var reason string
	command := a.command("retention [PERIOD]", "Show or set how long runs cannot be erased", 0, 1, func(args []string) error {
		if len(args) == 0 && reason != "" {
			return usage("give the period")
		}
		if len(args) == 0 {
			return a.reading(a.reportRetention)
		}
		period, err := ledger.ParsePeriod(args[0])
		if err != nil {
			return usageError{err}
		}
		return a.writing(func(l *ledger.Ledger) error {
			if err := l.SetRetention(a.ctx, period, reason); err != nil {
				return err
			}
			return a.reportRetention(l)
		})
	})
	command.Long = `Show or set how long after its last event a run cannot be erased.

PERIOD is days (90d), years of 366 days (7y), hours (36h, 1h30m), or 0 for
none. It applies to all runs, and each change is an event of run 0. Nothing is
erased by itself when the period ends.`
	command.Flags().StringVar(&reason, "reason", "", "why, as `TEXT` that is kept for good")
	return command
}

func (a *app) reportRetention(l *ledger.Ledger) error {
	period, err := l.Retention()
	if err != nil {
		return err
	}
	return a.result(map[string]any{"seconds": int64(period / time.Second)}, "Retention: "+timeline.Retention(period)+"\n")
}
