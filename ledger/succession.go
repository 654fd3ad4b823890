package ledger

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/signer"
)

// UnknownRetention is the period of a successor whose predecessor's cannot be read. It is the longest
// there is, so that nothing is erased before someone has set the right one.
const UnknownRetention = maxRetention

// farAhead is how far a sound ledger's time must be ahead of the clock for it to be succeeded, and not waited for.
const farAhead = 10 * time.Minute

var errSound = errors.New("it is sound and has its key, so it needs no successor")

// predecessor is the ledger that a new one takes over from.
type predecessor struct {
	event.Succession
	retention time.Duration
	// folders are its own, and then its guard's.
	folders []string
	// keyLost is the caller's word that a key which is not at hand is gone for good.
	keyLost bool
}

// succeed examines the ledger that a new one in dir is to take over from.
func succeed(dir string, setup Setup, options Options) (*predecessor, error) {
	if err := checkVacant(options.fs, dir); err != nil {
		return nil, err
	}
	p, err := examine(setup, options)
	// A creation that was interrupted may have left the marks, and has left its store aside.
	if err == nil && !exists(options.fs, filepath.Join(dir, stagedFolder)) {
		err = p.checkNotSucceeded(options.fs)
	}
	if err != nil {
		return nil, fmt.Errorf("succeeding %s: %w", setup.Succeeds, err)
	}
	if p.Origin == setup.Origin {
		return nil, fmt.Errorf("the successor of %s needs an origin of its own: a second log under that name would be a fork", setup.Origin)
	}
	p.Checkpoint = citable([]byte(p.Checkpoint))
	return p, nil
}

// firstEvents returns what a ledger begins with. It takes a nil predecessor.
func (p *predecessor) firstEvents(creation event.LedgerCreated) []event.Draft {
	if p == nil {
		return []event.Draft{{Body: creation}}
	}
	creation.Succeeds = &p.Succession
	if p.retention == 0 {
		return []event.Draft{{Body: creation}}
	}
	reason := "carried over from the ledger that this one succeeds"
	if p.retention == UnknownRetention {
		reason = "the longest period, until that of the ledger which this one succeeds is set again"
	}
	return []event.Draft{{Body: creation}, because(context.Background(), event.Retention{Period: uint64(p.retention.Microseconds())}, reason)}
}

func examine(setup Setup, options Options) (*predecessor, error) {
	old := setup.Succeeds
	config, err := readConfig(options.fs, old)
	if err != nil {
		return nil, err
	}
	p := &predecessor{retention: UnknownRetention, folders: []string{old, config.guardFolder(old)}, keyLost: setup.OldKeyLost}
	options.ReadOnly = true
	l, err := openLocal(old, options)
	switch {
	case errors.Is(err, ErrNoLedger) || errors.Is(err, ErrCorrupt):
		err = p.examineGuard(options, err)
	case err == nil:
		err = p.examineStore(l, options)
	}
	if err != nil {
		return nil, err
	}
	// A guard that is ahead of the store knows better. Otherwise either may have the later period.
	for _, folder := range p.folders {
		if period, known := (guard{fs: options.fs, dir: folder}).readRetention(); known {
			p.learnRetention(period, p.Loss == event.LossRolledBack || p.Loss == event.LossDiverged)
		}
	}
	if config.Retention != "" {
		period, _ := ParsePeriod(config.Retention) // readConfig has checked it
		p.learnRetention(period, false)
	}
	return p, nil
}

func (p *predecessor) learnRetention(period time.Duration, isLater bool) {
	if isLater || p.retention == UnknownRetention || period > p.retention {
		p.retention = period
	}
}

// examineStore closes l.
func (p *predecessor) examineStore(l *local, options Options) error {
	a, err := l.audit(context.Background())
	status := l.standing()
	if l.readsRunZero() {
		p.retention = l.Retention()
	}
	if err := errors.Join(err, l.Close()); err != nil {
		return err
	}
	p.Origin, p.Ledger = l.origin, l.id
	if a.cited != nil {
		// What it can prove is what an export would be made under.
		p.Checkpoint, p.Signed, p.Kept = string(a.cited.note), a.cited.Size, min(a.Signed, status.Signed)
	}
	_, isDamaged := a.logDamage()
	switch {
	case isDamaged:
		p.Loss, p.Kept = event.LossDamaged, a.undamagedBelow(p.Kept)
	case a.diverged:
		p.Loss, p.Checkpoint, p.Signed = event.LossDiverged, string(a.guarded.note), a.guarded.Size
		p.Kept = 0 // a checkpoint of the store's own may be of the second history
	case a.guarded != nil && a.guarded.Size > a.Events || l.custody.behind != nil:
		p.Loss = event.LossRolledBack
	case len(a.Damage) > 0:
		return fmt.Errorf("rebuild it first, which may be all that it needs: %w", a.Err())
	case a.guarded == nil:
		p.Loss = event.LossGuard
	default:
		return p.examineSound(status.ClockBehind, options)
	}
	return nil
}

// readsRunZero reports whether all of run 0 is there, as far as the store knows.
func (l *local) readsRunZero() bool {
	for _, err := range l.Events(event.LedgerRun, Read{SkipPayloads: true}) {
		if err != nil {
			return false
		}
	}
	return !l.store.Lost()
}

// examineSound finds what keeps a ledger from going on whose store and guard are in order.
func (p *predecessor) examineSound(clockBehind time.Duration, options Options) error {
	err := findKey(p.folders[0], options)
	switch absent := errors.Is(err, ErrKeyAbsent); {
	case absent && p.keyLost:
		p.Loss, err = event.LossKey, nil
	case !absent && !errors.Is(err, errSound):
	case clockBehind > farAhead:
		p.Loss, err = event.LossClock, nil
	case clockBehind > 0:
		return fmt.Errorf("%w: the clock reaches its time in %v", err, clockBehind.Round(time.Second))
	}
	return err
}

// findKey returns errSound if the key file or the caller's key signs for a sound ledger, and ErrKeyAbsent if neither does.
// A loss is recorded for good, so no other refusal to open counts as one.
func findKey(old string, options Options) error {
	fromFile := options
	fromFile.Key, fromFile.Passphrase = nil, nil
	attempts := []Options{fromFile}
	if options.Key != nil {
		attempts = append(attempts, options)
	}
	for _, attempt := range attempts {
		switch err := probe(old, attempt); {
		case err == nil || errors.Is(err, signer.ErrPassphrase):
			return errSound
		case errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrWrongKey):
		case errors.Is(err, errKeyFile):
			return fmt.Errorf("%w; if the key is lost for good, move its file away", err)
		default:
			return err
		}
	}
	return ErrKeyAbsent
}

// examineGuard cites the guard of a ledger whose store does not open. Its keys went with the store, so the
// checkpoint is cited unchecked; the auditor has the old trust file.
func (p *predecessor) examineGuard(options Options, cause error) error {
	p.Loss = event.LossDamaged
	for _, folder := range slices.Backward(p.folders) {
		note, err := guard{fs: options.fs, dir: folder}.read()
		if err != nil {
			return err
		}
		if origin, size := claimOf(note); size > 0 {
			p.Origin, p.Checkpoint, p.Signed = origin, string(note), size
			return nil
		}
	}
	if errors.Is(cause, ErrNoLedger) {
		return cause
	}
	return nil
}

// claimOf returns what a checkpoint says of itself, unchecked, or a size of 0 if it is none.
func claimOf(note []byte) (origin string, size uint64) {
	lines := strings.SplitN(string(note), "\n", 3)
	if len(lines) < 3 || !utf8.Valid(note) || event.CheckName(lines[0]) != nil {
		return "", 0
	}
	size, err := strconv.ParseUint(lines[1], 10, 53)
	if err != nil {
		return "", 0
	}
	return lines[0], size
}
