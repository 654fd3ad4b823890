package execrun

import (
	"errors"
	"fmt"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/observer"
	"github.com/docket-ledger/docket/ledger"
)

// Settle records the loss in each run whose observer died or could not write, seals it, and returns those runs.
func Settle(l *ledger.Ledger, dir string) (settled []uint64, _ error) {
	err := observer.SettleAbandoned(dir, func(key string) error {
		run, err := l.RunStartedWith(key)
		if errors.Is(err, ledger.ErrNotFound) {
			return nil // never opened, or erased
		}
		if err != nil {
			return err
		}
		err = appendTo(l, run, brokenOff(event.ObservationLost{}, "the observer was killed or could not write, which ended the command; its last actions may be missing"))
		if err == nil {
			settled = append(settled, run)
		} else if !errors.Is(err, event.ErrSealed) {
			return fmt.Errorf("sealing run %d, whose observer is gone: %w", run, err)
		}
		return nil
	})
	return settled, err
}

func brokenOff(lost event.ObservationLost, why string) []event.Draft {
	return []event.Draft{now(lost, event.Activity{Error: why}), seal(event.Failed, "the observation broke off")}
}
