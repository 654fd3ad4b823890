package ledger

import (
	"cmp"
	"context"
	"crypto"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"reflect"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/ledger/internal/objects"
)

// Options say how to open a ledger. The zero value opens it for writing, with the key in its folder.
type Options struct {
	// Origin, if set, is the origin that the ledger must have. Opening another is [ErrOtherLedger], and nothing
	// creates a missing one. Set it wherever an empty folder could stand in for the ledger's, as a mount point can.
	Origin string
	// ReadOnly needs no key, and works on a store that is damaged or that its guard refuses: see [Status].
	// It changes the folder only to finish an erasure or a rebuild that a crash interrupted.
	ReadOnly bool
	// Shared joins the process that holds the folder, through a socket there that only their user can use. If none
	// holds it, this one does, and lets others join. When the holder ends, the next call takes the folder over with
	// these Options, or joins the process that has. A read-only holder gives way to a writer. Open waits ten
	// seconds for a holder that does not share, and a call thirty for the next holder; the error is then [ErrLocked].
	Shared bool
	// Key signs checkpoints in place of the key file.
	Key crypto.Signer
	// KeyLost opens the ledger without its key, so that [Ledger.Rotate] can give it another.
	KeyLost bool
	// GuardLost lets a restore go on without the guard's list of erasures, although erased data may then come back.
	GuardLost bool
	// Offline asks no witness or timestamp authority. Evidence carries what they have given already.
	// A check then leaves the mirror unread.
	Offline bool
	// Passphrase is called if the key file is encrypted. Create encrypts a new key file with it.
	Passphrase func() ([]byte, error)
	// Now is the ledger's clock, which must be safe for concurrent use. The default is time.Now.
	Now func() time.Time
	// CacheSize bounds a writer's cache with its write buffers, for a process that holds many ledgers.
	// It is kept between 8 MiB and the default of 64 MiB.
	CacheSize int64

	limits     limits
	fs         vfs.FS
	wrapMirror func(objects.Store) objects.Store
	// probe stops an open for writing just before it would record or sign anything.
	probe bool
}

func (o Options) withDefaults() Options {
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.fs == nil {
		o.fs = vfs.Default
	}
	o.limits = cmp.Or(o.limits, defaultLimits)
	return o
}

// Open opens the ledger in a folder. For writing, the store must reach its guard and agree with it.
func Open(dir string, options Options) (*Ledger, error) {
	l, err := newHandle(dir, options)
	if err != nil {
		return nil, err
	}
	if options.Shared {
		s, err := l.find(context.Background(), dir, time.Now().Add(l.options.limits.join))
		if err != nil {
			return nil, err
		}
		if l.begin(s); s.peer != nil && options.Origin != "" {
			if err := l.checkHoldersOrigin(); err != nil {
				return nil, errors.Join(err, l.Close())
			}
		}
		return l, nil
	}
	held, err := openLocal(dir, options)
	if err != nil {
		return nil, err
	}
	return l.begin(l.holding(held)), nil
}

func (l *Ledger) checkHoldersOrigin() error {
	status, err := opStatus.call(context.Background(), l, none{})
	if err != nil {
		return err
	}
	return l.options.checkOrigin(l.dir, status.Origin)
}

func (o Options) checkOrigin(dir, origin string) error {
	if o.Origin != "" && o.Origin != origin {
		return fmt.Errorf("%w: %s holds %q, and %q is expected", ErrOtherLedger, dir, origin, o.Origin)
	}
	return nil
}

// Dir returns the absolute path of the ledger's folder.
func (l *Ledger) Dir() string { return l.dir }

// Create makes a ledger in a folder, and opens it. It makes the folder if need be, but not the folder's parent.
// After a crash it can be called again; [ErrExists] then means that the ledger is whole, and ready for [Open].
//
// With [Options.Shared] it opens a ledger that is there already, or that another process is creating,
// provided that setup asks for nothing but that ledger's origin.
func Create(dir string, setup Setup, options Options) (*Ledger, error) {
	if options.Origin != "" {
		return nil, invalid("Options.Origin expects a ledger that exists; Setup.Origin names a new one")
	}
	l, err := newHandle(dir, options)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(l.options.limits.join); ; time.Sleep(movePause) {
		held, err := createLocal(dir, setup, options)
		if errors.Is(err, ErrLocked) {
			err = cmp.Or(checkVacant(l.options.fs, dir), err)
		}
		switch {
		case err == nil:
			return l.begin(l.holding(held)), nil
		case options.Shared && errors.Is(err, ErrExists):
			return openExisting(dir, setup, options, err)
		case !options.Shared || !errors.Is(err, ErrLocked) || time.Now().After(deadline):
			return nil, err
		}
	}
}

// openExisting returns exists if the ledger may not be the one that setup asks for.
func openExisting(dir string, setup Setup, options Options, exists error) (*Ledger, error) {
	origin := setup.Origin
	if setup.Origin = ""; !reflect.ValueOf(setup).IsZero() {
		return nil, exists
	}
	l, err := Open(dir, options)
	if err == nil && origin != "" && l.Status().Origin != origin {
		return nil, errors.Join(exists, l.Close())
	}
	return l, err
}

func openLocal(dir string, options Options) (*local, error) {
	options = options.withDefaults()
	if !hasStore(options.fs, dir) {
		if options.Origin != "" {
			return nil, fmt.Errorf("%w in %s, where %q is expected", ErrNoLedger, dir, options.Origin)
		}
		return nil, fmt.Errorf("%w in %s", ErrNoLedger, dir)
	}
	lock, err := lockFolder(options.fs, dir)
	if err != nil {
		return nil, err
	}
	return openLocked(dir, options, lock)
}

func lockFolder(files vfs.FS, dir string) (io.Closer, error) {
	// Within one process, locks are told apart by path alone.
	path := dir
	if absolute, err := filepath.Abs(dir); err == nil {
		if resolved, err := filepath.EvalSymlinks(absolute); err == nil {
			path = resolved
		}
	}
	lock, err := files.Lock(filepath.Join(path, lockFile))
	if _, unreachable := errors.AsType[*fs.PathError](err); err != nil && !unreachable {
		return nil, errLocked(dir)
	}
	return lock, err
}

func errLocked(dir string) error {
	if name, shares := sharer(dir); shares {
		return fmt.Errorf("%w: %s holds %s, and this needs the folder alone; whatever does not can join it with Options.Shared", ErrLocked, name, dir)
	}
	return fmt.Errorf("%w: %s is held by another process or handle, which does not share it with Options.Shared or Ledger.Share", ErrLocked, dir)
}

// Backup is [Ledger.Backup] for a folder. It needs no key, and works while another process writes to
// the ledger. Unless both share it, it then ends at that writer's latest checkpoint, which it waits a second for.
func Backup(ctx context.Context, dir string, w io.Writer, options Options) (result BackedUp, _ error) {
	options = options.withDefaults()
	options.ReadOnly = true
	options.limits.join = time.Second
	wait := time.After(time.Second)
	l, err := Open(dir, options)
	if errors.Is(err, ErrLocked) {
		select {
		case <-wait:
			return backupLive(ctx, dir, w, options)
		case <-ctx.Done():
			return result, ctx.Err()
		}
	}
	if err != nil {
		return result, err
	}
	result, err = l.Backup(ctx, w)
	return result, cmp.Or(err, l.Close())
}
