package ledger

import (
	"fmt"
	"hash/crc32"
	"path/filepath"
	"strings"
	"time"
)

// The guard keeps the retention period, so that a successor can carry it over when the store is gone or out of date.

func (g guard) retentionPath() string { return filepath.Join(g.dir, "retention") }

func formatRetention(period time.Duration) string {
	return fmt.Sprintf("%s %08x\n", period, crc32.ChecksumIEEE([]byte(period.String())))
}

// readRetention reports no period if the guard is older than this file, or the file is damaged.
func (g guard) readRetention() (period time.Duration, known bool) {
	text, err := readSmallFile(g.fs, g.retentionPath())
	if err != nil {
		return 0, false
	}
	field, _, _ := strings.Cut(string(text), " ")
	period, err = time.ParseDuration(field)
	if err != nil || checkPeriod(period) != nil || formatRetention(period) != string(text) {
		return 0, false
	}
	return period, true
}

// guardRetention comes before each checkpoint is written to the guard.
func (l *local) guardRetention() error {
	period, g := l.Retention(), l.checkpoints.guard
	if l.guardedRetention != nil && *l.guardedRetention == period {
		return nil
	}
	if err := g.replace(g.retentionPath(), []byte(formatRetention(period))); err != nil {
		return err
	}
	l.guardedRetention = &period
	return nil
}
