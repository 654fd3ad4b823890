package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
)

// The log cannot tell a write that is under way from one whose driver is gone. So a driver locks an empty file in the
// ledger's folder from before a write's dispatch until its outcome is durable, and the system unlocks it when the process dies.
const driversFolder = "drivers"

// lockPatience outlasts the others that look at a lock, which each hold it for a moment.
const lockPatience = 5 * time.Second

// lockPath names the file of the run's present driver. An external run has one for all of its life, or none.
func lockPath(l *ledger.Ledger, state *projections.Run) string {
	name := fmt.Sprintf("%d-%d", state.ID, state.Governance.Driver)
	if state.Governance.Charter.External {
		name = fmt.Sprintf("%d-host", state.ID)
	}
	return filepath.Join(l.Dir(), driversFolder, name)
}

// isLocked changes nothing in the folder. The error is [os.ErrNotExist] if there is no file.
func isLocked(path string) (bool, error) {
	probe := flock.New(path, flock.SetFlag(os.O_RDONLY))
	free, err := probe.TryRLock()
	if err != nil {
		return false, err
	}
	return !free, probe.Close()
}

// removeLockFile tidies up after a driver that can no longer act. A file that stays misleads nobody.
func removeLockFile(l *ledger.Ledger, state *projections.Run) { _ = os.Remove(lockPath(l, state)) }

// driverLocks holds an engine's locks, by run.
type driverLocks struct {
	mu     sync.Mutex
	held   map[uint64]*flock.Flock
	closed bool
}

func (d *driverLocks) holds(run uint64) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.held[run] != nil
}

func (d *driverLocks) take(l *ledger.Ledger, state *projections.Run) error {
	if d.holds(state.ID) {
		return nil
	}
	path := lockPath(l, state)
	if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
	defer cancel()
	lock := flock.New(path)
	if _, err := lock.TryLockContext(ctx, time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("run %d: %w", state.ID, ErrBusy)
	} else if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return errors.Join(ledger.ErrClosed, lock.Close())
	}
	if d.held == nil {
		d.held = map[uint64]*flock.Flock{}
	}
	d.held[state.ID] = lock
	return nil
}

func (d *driverLocks) release(run uint64) {
	d.mu.Lock()
	lock := d.held[run]
	delete(d.held, run)
	d.mu.Unlock()
	if lock != nil {
		_ = lock.Close() // the file holds nothing
		_ = os.Remove(lock.Path())
	}
}

// close leaves the files, as a kill would.
func (d *driverLocks) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, lock := range d.held {
		_ = lock.Close()
	}
	clear(d.held)
	d.closed = true
}
