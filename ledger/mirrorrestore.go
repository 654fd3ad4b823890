package ledger

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger/internal/mirror"
	"github.com/docket-ledger/docket/ledger/internal/store"
	"github.com/docket-ledger/docket/merkle"
)

// MirrorRestore says how to restore from a mirror.
type MirrorRestore struct {
	// Mirror is the source. It becomes the restored ledger's own. A config.yaml in the folder that names the same place gives what is unset.
	Mirror Mirror
	// KeyFile and Guard are as in [Setup].
	KeyFile, Guard string
	// From, if set, is a checkpoint that the log must extend. It shows that the mirror is not another's, or rolled back before it.
	From []byte
	// TakeOver stops the mirror's writer for good, once the copy has caught up with it. Otherwise the restore
	// writes nothing to the mirror, and the ledger's first write takes over if the old writer has not gone on.
	TakeOver bool
}

// RestoreMirror makes a ledger from a mirror, in a folder that has no store. As with [Restore], the store appears only once
// all of it has been checked. If the mirror was the guard, the same log goes on, and needs no other guard.
// Otherwise it fails with [ErrUnguarded] if the guard is not there.
//
// The first open for writing records the restore. Unless the mirror's mode was [MirrorDispatch], it also
// pauses each open governed run, and no new one opens until [SettleRestore].
func RestoreMirror(ctx context.Context, dir string, how MirrorRestore, options Options) (Restored, error) {
	options = options.withDefaults()
	source := &mirrorSource{MirrorRestore: how, id: mirror.NewWriterID()}
	setup := Setup{KeyFile: how.KeyFile, Guard: how.Guard, Mirror: &how.Mirror}
	if _, size := claimOf(how.From); how.From != nil && size == 0 {
		return Restored{}, errors.New("what the log must extend is not a checkpoint")
	}
	return restore(ctx, dir, setup, options, source)
}

type mirrorSource struct {
	MirrorRestore
	id     string
	reader *mirror.Reader
	steps  uint64
	mode   mirror.Mode // that of the last tip

	erasures  map[uint64][]event.Erasure
	sawErased bool
	frontier  merkle.Frontier
	extends   bool
}

func (s *mirrorSource) open(ctx context.Context, r *restoration) ([]byte, error) {
	remote, err := r.config.Mirror.open(r.dir, r.options)
	if err != nil {
		return nil, err
	}
	tip, err := remote.Tip(ctx)
	if err == nil && tip.Size == 0 {
		err = fmt.Errorf("%w: there is no ledger in %s", ErrMirrorUnfit, s.Mirror.To)
	}
	if err == nil {
		s.reader, err = remote.NewReader(ctx)
	}
	if err != nil {
		return nil, err
	}
	s.steps, s.mode, s.erasures = tip.Steps, tip.Mode, map[uint64][]event.Erasure{}
	return s.reader.Secret, nil
}

// isGuard is false under the mode copy, since a ledger can drop such a mirror and go on erasing.
func (s *mirrorSource) isGuard(r *restoration) bool { return r.config.Mirror.believed(s.mode).Fences() }

func (s *mirrorSource) copy(ctx context.Context, r *restoration, staged *staging) ([]byte, error) {
	if err := s.catchUp(ctx, r, staged); err != nil {
		return nil, err
	}
	if s.From != nil && !s.extends {
		return nil, fmt.Errorf("%w: its %d events do not extend the given checkpoint", ErrMirrorUnfit, s.reader.Tip.Size)
	}
	if err := s.reader.ReadModules(ctx, r.addModule); err != nil {
		return nil, err
	}
	if s.TakeOver {
		if err := s.takeOver(ctx, r, staged); err != nil {
			return nil, err
		}
		// The old writer may have sent more.
		r.Modules = 0
		if err := s.reader.ReadModules(ctx, r.addModule); err != nil {
			return nil, err
		}
	}
	return []byte(s.reader.Tip.Checkpoint), staged.finishErasures(s.erasures)
}

// catchUp reads on for as long as a payload that it found gone may have been erased by a later step.
func (s *mirrorSource) catchUp(ctx context.Context, r *restoration, staged *staging) error {
	for {
		s.sawErased = false
		err := s.reader.Read(ctx, s.steps, func(entry store.Entry) error {
			s.note(entry)
			return r.add(staged, entry)
		})
		if err != nil || !s.sawErased {
			return err
		}
		if err := s.findTip(ctx); err != nil {
			return err
		}
	}
}

func (s *mirrorSource) findTip(ctx context.Context) error {
	tip, err := s.reader.Mirror.Tip(ctx)
	s.steps, s.mode = tip.Steps, tip.Mode
	return err
}

func (s *mirrorSource) note(entry store.Entry) {
	s.sawErased = s.sawErased || entry.State == event.Erased
	if entry.Run == event.LedgerRun {
		e, _ := event.Decode(entry.Envelope) // the reader has done the same
		if erasure, erases := e.Body.(event.Erasure); erases {
			s.erasures[erasure.Run] = append(s.erasures[erasure.Run], erasure)
		}
	}
	if s.From != nil && !s.extends {
		s.frontier.Append(hashLeaf(entry.Leaf()))
		if _, size := claimOf(s.From); size == s.frontier.Size() {
			s.extends = mirror.States(string(bytes.ReplaceAll(s.From, []byte("\r\n"), []byte("\n"))), s.frontier.Head())
		}
	}
}

// takeOver comes late, so that a mirror with a damaged file stops nobody.
func (s *mirrorSource) takeOver(ctx context.Context, r *restoration, staged *staging) error {
	tip, err := s.reader.Mirror.Tip(ctx)
	if err != nil {
		return err
	}
	if !r.config.Mirror.believed(tip.Mode).Fences() {
		return fmt.Errorf("%w for a takeover: its mode is copy, so its writer may have released checkpoints that it lacks", ErrMirrorUnfit)
	}
	if err := s.reader.TakeOver(ctx, tip, s.id); err != nil {
		return err
	}
	if err = s.findTip(ctx); err == nil {
		err = s.catchUp(ctx, r, staged)
	}
	if err == nil && s.reader.Tip.Writer != s.id {
		return fmt.Errorf("%w, during this restore", ErrFenced)
	}
	return err
}

// adopt comes after the check, and before the store appears.
func (s *mirrorSource) adopt(r *restoration) error {
	tip, files := s.reader.Tip, r.options.fs
	settings := *r.config.Mirror
	r.InDoubt = settings.believed(tip.Mode) != mirror.Dispatch
	fences := settings.believed(tip.Mode).Fences()
	settings.Mode, r.config.Mirror = cmp.Or(settings.Mode, MirrorMode(tip.Mode)), &settings
	err := writeJSON(files, filepath.Join(r.dir, claimFile), claim{Writers: []string{tip.Writer}, Restored: tip.Size, InDoubt: r.InDoubt})
	if err != nil || !fences {
		return err
	}
	// The mirror was the guard, so its checkpoint is the last that was released.
	if err := makeFolder(files, r.guard.dir); err != nil {
		return err
	}
	if err := writeJSON(files, filepath.Join(r.guard.dir, bindingFile), binding{To: settings.To, Mode: tip.Mode}); err != nil || exists(files, r.guard.path()) {
		return err
	}
	return r.guard.write([]byte(tip.Checkpoint))
}

func (*mirrorSource) damaged() error { return ErrMirrorUnfit }

// finishErasures destroys what a mirror still had of the erasures in its own log.
func (s *staging) finishErasures(byRun map[uint64][]event.Erasure) error {
	if err := s.flush(); err != nil {
		return err
	}
	for run, erasures := range byRun {
		unfinished := false
		for _, x := range append([]event.Erasure{{}}, erasures...) {
			for entry, err := range s.Run(run, x.FirstSeq, x.LastSeq+1, store.All(store.Everything)) {
				if err != nil {
					return err
				}
				unfinished = entry.Scrub(erasures) || unfinished
			}
		}
		for i := 0; unfinished && i < len(erasures); i++ {
			s.Hide(erasures[i])
		}
	}
	if !s.Hiding() {
		return nil
	}
	return s.Purge()
}
