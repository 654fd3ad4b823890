package ledger

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger/internal/store"
	"github.com/docket-ledger/docket/signer"
)

// ErrBackup marks a backup that is damaged, cut short or of a newer version, or input that is none.
var ErrBackup = store.ErrBackup

// ErrUnguarded marks a restore that could bring erased data back, since the guard is not there. See [Options.GuardLost].
var ErrUnguarded = errors.New("a restore without the guard could bring erased data back")

// Restored describes a restored ledger.
type Restored struct {
	Origin string
	// Events counts the whole log, and Signed the events under a checkpoint. Runs leaves run 0 out.
	Events, Signed, Runs uint64
	// Modules counts the sandbox's modules.
	Modules uint64
	// Erased counts the payloads that the backup held, and that the guard's list kept from coming back.
	Erased uint64
	// Unguarded says that there was no such list, so what was erased after the copy may be back.
	// That takes [Options.GuardLost].
	Unguarded bool
	// InDoubt says that the source may lack dispatches. Open counts the open governed runs, which are then paused.
	InDoubt bool
	Open    uint64
	// ReadOnly is why the ledger cannot be written to, if it cannot.
	ReadOnly error
	// NeedsKey says that the restore had no log key to try, as with one in a KMS. Nothing else keeps the ledger from being written to.
	NeedsKey bool
}

// Restore makes a store from a backup, in a folder that has none. The store appears only once all of it has been
// checked, and what the guard lists as erased is never written. Of setup, KeyFile and Guard say where those
// are, if neither in the folder nor in its config.yaml. Restore changes neither. Without the guard it
// fails with [ErrUnguarded].
//
// Dispatches may have followed the backup. So if it has any governed run, the first open for writing
// pauses those that are open, and no new one opens until [SettleRestore].
func Restore(ctx context.Context, dir string, backup io.Reader, setup Setup, options Options) (Restored, error) {
	options = options.withDefaults()
	if setup != (Setup{KeyFile: setup.KeyFile, Guard: setup.Guard}) {
		return Restored{}, errors.New("a restore takes only the places of the key and the guard")
	}
	source, err := store.NewBackupReader(backup)
	if err != nil {
		return Restored{}, err
	}
	return restore(ctx, dir, setup, options, backupSource{source})
}

func restore(ctx context.Context, dir string, setup Setup, options Options, source restoreSource) (Restored, error) {
	existed := exists(options.fs, dir)
	if err := makeFolder(options.fs, dir); err != nil {
		return Restored{}, err
	}
	lock, err := lockFolder(options.fs, dir)
	if err != nil {
		return Restored{}, err
	}
	r := &restoration{dir: dir, options: options, source: source}
	if err := errors.Join(r.run(ctx, setup), lock.Close()); err != nil {
		if !existed {
			// One by one, so that nothing goes that is not ours.
			_, _ = options.fs.Remove(filepath.Join(dir, lockFile)), options.fs.Remove(dir)
		}
		return Restored{}, err
	}
	if r.ReadOnly == nil {
		r.ReadOnly = probe(dir, options)
	}
	// A key of the caller's own leaves no trace in the folder, so a file that nobody has named is no sign of a loss.
	unnamed := r.config.Key == "" && errors.Is(r.ReadOnly, fs.ErrNotExist)
	if errors.Is(r.ReadOnly, errKeyFile) && (unnamed || errors.Is(r.ReadOnly, signer.ErrPassphrase)) {
		r.ReadOnly, r.NeedsKey = nil, true
	}
	return r.Restored, nil
}

// restoreSource is a backup or a mirror.
type restoreSource interface {
	// open returns the key of the labels.
	open(context.Context, *restoration) (secret []byte, _ error)
	// isGuard reports whether the source has every erasure that was ever finished.
	isGuard(*restoration) bool
	// copy gives the restoration every entry and module, and returns their checkpoint.
	copy(context.Context, *restoration, *staging) (checkpoint []byte, _ error)
	adopt(*restoration) error
	// damaged is the error for a source that fails the check.
	damaged() error
}

type restoration struct {
	Restored
	dir     string
	options Options
	config  config
	source  restoreSource
	guard   guard
	modules moduleFolder // staged

	governs      bool // the log has a governed run, open or not
	guardHasList bool
	// listed is the guard's list by run. Of that, applied is what belongs to this history, and erasures the same by run.
	listed   map[uint64][]listedErasure
	applied  []listedErasure
	erasures map[uint64][]event.Erasure
	// lacking are the erasures that the entries show, and that their log is known to lack.
	lacking []listedErasure
}

func (r *restoration) run(ctx context.Context, setup Setup) error {
	files, staged := r.options.fs, filepath.Join(r.dir, stagedFolder)
	if err := checkVacant(files, r.dir); err != nil {
		return err
	}
	before, err := readConfig(files, r.dir)
	if err != nil {
		return err
	}
	if r.config, err = before.with(r.dir, setup); err != nil {
		return err
	}
	if setup.Mirror != nil {
		r.config.Mirror = r.config.Mirror.completedBy(before.Mirror, r.dir)
	}
	r.guard = guard{fs: files, dir: r.config.guardFolder(r.dir)}
	secret, err := r.source.open(ctx, r)
	if err != nil {
		return err
	}
	r.modules = moduleFolder{files, filepath.Join(r.dir, stagedModulesFolder)}
	if err := files.RemoveAll(r.modules.dir); err != nil {
		return err
	}
	err = stage(files, r.dir, secret, func(s *staging) error { return r.fill(ctx, s) })
	if err == nil {
		err = inspectStaged(r.dir, r.guard, r.options, func(l *local) error { return r.check(ctx, l) })
	}
	if errors.Is(err, ErrCorrupt) {
		err = fmt.Errorf("%w: %v", r.source.damaged(), err) //nolint:errorlint // it is no store of the caller's that is damaged
	} else if errors.Is(err, ErrNewer) {
		err = fmt.Errorf("%w: %w", r.source.damaged(), err)
	}
	if err == nil {
		err = r.modules.moveTo(modulesIn(files, r.dir))
	}
	if err == nil {
		err = r.source.adopt(r)
	}
	if err == nil && r.config != before {
		err = r.config.write(files, r.dir)
	}
	if err != nil {
		return errors.Join(err, files.RemoveAll(staged), files.RemoveAll(r.modules.dir))
	}
	// Until the rename, a crash leaves no ledger.
	return renameDurably(files, staged, filepath.Join(r.dir, storeFolder))
}

func (r *restoration) fill(ctx context.Context, s *staging) error {
	listed, found, err := r.guard.readErasures(s.Store)
	if err != nil {
		return err
	}
	r.guardHasList, r.listed, r.erasures = found, map[uint64][]listedErasure{}, map[uint64][]event.Erasure{}
	for _, x := range listed {
		r.listed[x.Run] = append(r.listed[x.Run], x)
	}
	// Without a guard, no payload reaches the disk.
	if err := r.checkGuarded(0); err != nil {
		return err
	}
	checkpoint, err := r.source.copy(ctx, r, s)
	if err == nil {
		err = s.flush()
	}
	if err != nil {
		return err
	}
	if len(checkpoint) == 0 {
		return fmt.Errorf("%w: it has no checkpoint", r.source.damaged())
	}
	for _, x := range r.applied {
		if x.index >= s.Size() && !slices.Contains(r.lacking, x) {
			r.lacking = append(r.lacking, x)
		}
	}
	if err := s.remember(r.lacking); err != nil {
		return err
	}
	_, size := claimOf(checkpoint)
	if err := r.checkGuarded(size); err != nil {
		return err
	}
	return s.PutCheckpoint(max(size, 1), checkpoint)
}

// checkGuarded wants a guard that knows of every checkpoint and erasure since the source had signed that many events.
func (r *restoration) checkGuarded(signed uint64) error {
	note, _ := r.guard.read() // the check of the store reports a guard that cannot be read
	var cause error
	switch _, guarded := claimOf(note); {
	case r.source.isGuard(r):
	case 0 < guarded && guarded < signed:
		// Not even with GuardLost: the store would reach this guard, and sign over what the real one has released.
		return fmt.Errorf("%w: %s is an old copy of it, with %d of the %d events that were signed", ErrGuard, r.guard.dir, guarded, signed)
	case !r.guardHasList:
		cause = fmt.Errorf("%w: there is no list of erasures in %s", ErrUnguarded, r.guard.dir)
	}
	if r.Unguarded = cause != nil; r.options.GuardLost {
		return nil
	}
	return cause
}

func (r *restoration) addModule(wasm []byte) error {
	r.Modules++
	return r.modules.add(wasm)
}

// add stages an entry without what the guard lists as erased.
func (r *restoration) add(s *staging, entry store.Entry) error {
	if entry.Run == entry.Index {
		r.governs = r.governs || opensGoverned(entry)
		for _, x := range r.listed[entry.Run] {
			if x.opening == entry.Leaf().Envelope {
				r.erasures[x.Run], r.applied = append(r.erasures[x.Run], x.Erasure), append(r.applied, x)
			}
		}
	}
	if state := entry.State; entry.Scrub(r.erasures[entry.Run]) && entry.State != state {
		r.Erased++
	}
	return s.add(entry)
}

func (r *restoration) check(ctx context.Context, l *local) error {
	a, err := l.audit(ctx)
	switch {
	case err != nil:
		return err
	case len(a.Damage) > 0:
		return a.Err()
	case a.agreed == nil:
		return fmt.Errorf("%w: it has no checkpoint", r.source.damaged())
	case a.guarded == nil && !r.guardHasList && exists(r.guard.fs, r.guard.path()):
		// With a list of erasures that bears this ledger's seal, the guard is its own, and refusing it would bring those back.
		return a.Guard
	}
	if err := l.loadSuccessor(r.options.fs, r.dir, r.guard.dir); err != nil {
		return err
	}
	r.ReadOnly = l.succeeded
	open, err := l.openGovernedRuns()
	r.Origin, r.Events, r.Signed, r.Runs, r.Open = l.origin, a.Events, a.Signed, a.Runs, uint64(len(open))
	return err
}

type backupSource struct{ *store.BackupReader }

func (b backupSource) open(context.Context, *restoration) ([]byte, error) { return b.Secret, nil }
func (backupSource) isGuard(*restoration) bool                            { return false }
func (backupSource) damaged() error                                       { return ErrBackup }

// adopt treats a backup like a mirror that may lack dispatches: the guard knows of none that no checkpoint covered.
func (backupSource) adopt(r *restoration) error {
	if r.config.Mirror == nil && !r.governs {
		return nil
	}
	var own claim
	path := filepath.Join(r.dir, claimFile)
	if err := readJSON(r.options.fs, path, &own); err != nil {
		return err
	}
	own.Restored, own.InDoubt, r.InDoubt = r.Events, true, true
	return writeJSON(r.options.fs, path, own)
}

func (b backupSource) copy(ctx context.Context, r *restoration, s *staging) (_ []byte, err error) {
	if r.lacking, err = parseErasures(s.Store, bytes.NewReader(b.Erasures)); err != nil {
		return nil, fmt.Errorf("%w: its header is damaged", ErrBackup)
	}
	for range b.Entries {
		entry, err := b.Next()
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if err := r.add(s, entry); err != nil {
			return nil, err
		}
	}
	if err := b.ReadModules(r.addModule); err != nil {
		return nil, err
	}
	return b.Checkpoint, b.Close()
}
