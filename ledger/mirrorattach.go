package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger/internal/mirror"
	"github.com/docket-ledger/docket/ledger/internal/store"
	"github.com/docket-ledger/docket/merkle"
)

// claimAttempts bounds the race for the first step against a writer that is still at work.
const claimAttempts = 8

// configureMirror does no I/O.
func (l *local) configureMirror(dir string, config config, options Options) error {
	if config.Mirror == nil {
		return nil
	}
	remote, err := config.Mirror.open(dir, options)
	if err != nil {
		return fmt.Errorf("%s: %w", filepath.Join(dir, configFile), err)
	}
	absolute, _ := filepath.Abs(dir) // open has done the same
	l.mirror = &mirroring{
		remote: remote, binding: binding{To: config.Mirror.from(absolute).To, Mode: config.Mirror.mode()},
		maxLag: *cmp.Or(config.Mirror.MaxLag, new(uint64(DefaultMaxLag))), id: mirror.NewWriterID(),
		turn: make(turn, 1), wake: make(chan struct{}, 1), opened: event.MaxInteger,
	}
	return nil
}

func (l *local) claimPath() string   { return filepath.Join(l.signing.dir, claimFile) }
func (l *local) bindingPath() string { return filepath.Join(l.checkpoints.guard.dir, bindingFile) }
func (l *local) saveClaim() error    { return writeJSON(l.signing.files, l.claimPath(), l.claim) }

// checkBinding refuses to write without a mirror that says that it has all released checkpoints.
func (l *local) checkBinding() error {
	var bound binding
	if err := cmp.Or(readJSON(l.signing.files, l.bindingPath(), &bound), readJSON(l.signing.files, l.claimPath(), &l.claim)); err != nil {
		return err
	}
	if bound != (binding{}) && bound.Mode.Strength() == 0 {
		return fmt.Errorf("%w: %s has the mode %.40q", ErrNewer, l.bindingPath(), bound.Mode)
	}
	if bound.Mode.Fences() && (l.mirror == nil || l.mirror.To != bound.To) {
		return fmt.Errorf("%w: %s is this ledger's guard, and %s does not name it; write once with it in the mode copy, or remove %s if nobody can restore from there any more",
			ErrMirrorUnfit, bound.To, configFile, l.bindingPath())
	}
	switch m := l.mirror; {
	case m == nil:
	case m.To == l.claim.Fenced:
		return fmt.Errorf("%w, as %s records", ErrFenced, l.claimPath())
	case m.To == bound.To:
		m.bound, l.claim.Mirrored = bound.Mode, min(l.claim.Mirrored, l.store.Size())
		if m.presumed.Store(l.claim.Mirrored); bound.Mode.Fences() {
			m.presumed.Store(l.Status().Signed)
		}
	default:
		l.claim.Mirrored = 0 // that was another place
	}
	return nil
}

// attachAtOpen lets a ledger open while its mirror is away, unless it would break a promise that the mirror has made.
func (l *local) attachAtOpen() error {
	m := l.mirror
	if m == nil {
		return nil
	}
	if l.claim.Restored == 0 {
		m.opened = l.store.Size()
	}
	err := l.withMirror(context.Background(), func(context.Context) error { return nil })
	switch {
	case !errors.Is(err, ErrMirror):
		return err
	case l.claim.Restored > 0:
		return fmt.Errorf("a restored ledger must first stop the old writer: %w", err)
	case m.bound.Strength() > m.Mode.Strength():
		return fmt.Errorf("the mirror must first learn that its mode is no longer %s: %w", m.bound, err)
	}
	return nil
}

// attach makes this process the mirror's writer. The caller has the mirror's turn.
func (l *local) attach(ctx context.Context) error {
	m := l.mirror
	for range claimAttempts {
		tip, err := m.remote.Tip(ctx)
		if err != nil {
			return err
		}
		if tip.Steps == 0 && m.bound != "" {
			return fmt.Errorf("%w: %s is empty, and has held this ledger; if it is to be filled again, remove %s", ErrMirror, m.To, l.bindingPath())
		}
		sent := sentTo(tip, l.claim, l.Status().Signed)
		if err := l.checkTip(tip, l.claim, sent); err != nil {
			return err
		}
		if err := m.remote.Prepare(ctx, tip.Steps == 0, m.Mode.Fences()); err != nil {
			return err
		}
		m.suspect = m.suspect || tip.Size < sent
		repaired, err := l.repairMirror(ctx, tip)
		if m.repairing = m.repairing || repaired || tip.Size < sent; err != nil {
			return err
		}
		if m.repairing {
			tip.Purged = 0 // what has been rolled back may have erased payloads again
		}
		if tip.Size < sent {
			// Until it has caught up, the mirror must not say that it has all that was released.
			tip.Mode, m.opened = mirror.Copy, max(m.opened, sent)
		}
		// The id is durable before its step is tried, since that may land after a crash.
		if err := l.rememberWriter(tip); err != nil {
			return err
		}
		mode, err := l.promise(tip, tip.Size)
		if err != nil {
			return err
		}
		if m.writer, err = m.remote.Claim(ctx, l.mirrorSource(), m.id, tip, mode, m.suspect); err != nil {
			m.writer = nil
			return err
		} else if m.writer != nil {
			if m.repairing {
				m.repairs.Add(1)
			}
			m.suspect, m.repairing = false, false
			m.nudge()
			return m.writer.SendModules(ctx)
		}
	}
	return fmt.Errorf("%w: its steps come faster than they can be read", ErrMirror)
}

// checkTip refuses a mirror that this store cannot extend, or that another folder has written to since this one did.
// One that has fewer events than were sent has been rolled back, perhaps to a writer that this folder has forgotten.
func (l *local) checkTip(tip mirror.Tip, own claim, sent uint64) error {
	switch {
	case tip.Steps == 0:
		return nil
	case tip.Ledger != l.id:
		return fmt.Errorf("%w: %s holds another ledger", ErrMirrorUnfit, l.mirror.To)
	case tip.Size >= sent && !slices.Contains(own.Writers, tip.Writer):
		return fmt.Errorf("%w: step %d of the mirror is not this folder's", ErrFenced, tip.Steps-1)
	case tip.Size == 0:
		return nil
	}
	if _, err := l.ownCheckpoint([]byte(tip.Checkpoint)); err != nil {
		return fmt.Errorf("%w: the mirror's checkpoint %w", ErrFenced, err)
	}
	return nil
}

func (l *local) rememberWriter(tip mirror.Tip) error {
	id := l.mirror.id
	others := slices.DeleteFunc(slices.Clone(l.claim.Writers), func(w string) bool { return w == id || w == tip.Writer })
	l.claim.Writers = slices.Compact(append(others[max(0, len(others)-knownWriters):], cmp.Or(tip.Writer, id), id))
	return l.saveClaim()
}

// promise returns the mode for a step of that size. What happened under a weaker mode must be within the step before
// a stronger one is true. The guard's folder learns of a stronger mode before the mirror does.
func (l *local) promise(tip mirror.Tip, size uint64) (mirror.Mode, error) {
	m := l.mirror
	mode := m.Mode
	if before := cmp.Or(tip.Mode, mirror.Copy); size < m.opened && before.Strength() < mode.Strength() {
		mode = before
	}
	if mode.Fences() && mode.Strength() > m.bound.Strength() {
		return mode, l.bind(mode)
	}
	return mode, nil
}

func (l *local) bind(mode mirror.Mode) error {
	if err := writeJSON(l.signing.files, l.bindingPath(), binding{To: l.mirror.To, Mode: mode}); err != nil {
		return fmt.Errorf("%w: %w", ErrGuardWrite, err)
	}
	l.mirror.bound = mode
	return nil
}

func (l *local) mirrorSource() mirror.Source {
	return mirror.Source{
		Ledger: l.id, Secret: l.store.Secret(), Entries: l.provenEntries, Progress: l.mirror.progress,
		Modules: l.modules, Sign: l.signPrefix,
		Owns: func(checkpoint string) bool {
			_, err := l.ownCheckpoint([]byte(checkpoint))
			return err == nil
		},
		Tile: func(id merkle.TileID) ([]merkle.Hash, error) { return l.store.Tree().Tiles.ReadTile(id) },
	}
}

// provenEntries yields only entries that match their envelope and the tree, and so vouches for their tiles too.
func (l *local) provenEntries(begin, end uint64) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		tiles := provenTiles{tree: l.store.Tree()}
		for entry, err := range l.store.Range(begin, end, store.All(store.Everything)) {
			var e event.Event
			if err == nil {
				e, err = eventOf(entry)
			}
			if err == nil {
				err = damaged(entry, tiles.checkLeaf(e))
			}
			if !yield(entry, err) || err != nil {
				return
			}
		}
	}
}
