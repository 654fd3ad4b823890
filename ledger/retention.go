package ledger

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/docket-ledger/docket/event"
)

const (
	day = 24 * time.Hour
	// A year is taken at its longest, so that a period never ends before the calendar says.
	year         = 366 * day
	maxRetention = 200 * year
)

// ParsePeriod reads a retention period: days ("90d"), years of 366 days ("7y"), a Go duration ("36h"), or "0" for none.
// It refuses "6m", which is more likely to mean months than minutes, and takes "1h30m".
func ParsePeriod(text string) (time.Duration, error) {
	if strings.HasSuffix(strings.ToLower(text), "m") && !strings.Contains(text, "h") {
		return 0, fmt.Errorf("the period %.40q could mean months or minutes: give days, such as 184d for six months", text)
	}
	period, err := time.ParseDuration(text)
	if last := len(text) - 1; last > 0 {
		if unit, known := map[byte]time.Duration{'d': day, 'y': year}[text[last]]; known {
			var n uint64
			n, err = strconv.ParseUint(text[:last], 10, 63)
			period = time.Duration(min(n, uint64(maxRetention/unit)+1)) * unit
		}
	}
	if err != nil {
		return 0, fmt.Errorf("expected a period such as 90d, 7y or 36h, or 0 for none, not %.40q", text)
	}
	return period, checkPeriod(period)
}

func checkPeriod(period time.Duration) error {
	if period < 0 || period > maxRetention || period%time.Microsecond != 0 {
		return invalid("a retention period is from 0 to 200 years, in whole microseconds")
	}
	return nil
}

func (l *local) Retention() time.Duration {
	l.custody.mu.Lock()
	defer l.custody.mu.Unlock()
	return l.custody.retention
}

func (l *local) SetRetention(ctx context.Context, period time.Duration, reason string) error {
	return l.deciding(ctx, func() error {
		if l.custody.configured && period != l.Retention() {
			return invalid("the retention period is set in %s, and is changed there", configFile)
		}
		return l.setRetention(ctx, period, reason)
	})
}

func (l *local) setRetention(ctx context.Context, period time.Duration, reason string) error {
	if err := checkPeriod(period); err != nil || period == l.Retention() {
		return err
	}
	return l.record(because(ctx, event.Retention{Period: uint64(period.Microseconds())}, reason))
}

// configureRetention records the period that config.yaml gives, if it gives a new one.
func (l *local) configureRetention(text string) error {
	if l.custody.configured = text != ""; !l.custody.configured {
		return nil
	}
	period, err := ParsePeriod(text)
	if err != nil {
		return err
	}
	return l.setRetention(context.Background(), period, "set in "+configFile)
}

// checkErasable refuses a run that must be kept for its own sake, given the time of its last event.
func (l *local) checkErasable(run uint64, last, now time.Time) error {
	if l.custody.isHeld(run) {
		return fmt.Errorf("run %d is %w", run, ErrHeld)
	}
	if period := l.Retention(); period > 0 && now.Before(last.Add(period)) {
		return fmt.Errorf("run %d is %w until %s", run, ErrRetained, last.Add(period).Format(time.RFC3339))
	}
	return nil
}
