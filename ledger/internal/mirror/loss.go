package mirror

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger/internal/objects"
	"github.com/docket-ledger/docket/merkle"
)

// A store can lose what it has acknowledged: a volume fails over to a replica that is behind, or files are deleted.
// A writer finds a rollback at its next step or poll, and other gaps by listing a stretch of steps at a time.

// ErrLost marks a mirror that lacks what its writer has sent. That writer is then of no more use: see [Mirror.Repair].
var ErrLost = errors.New("it has lost what was sent to it")

// Stretch is how many steps one page of each listing covers.
const Stretch = 500

func lost(name string) error { return fmt.Errorf("%w: %w, such as %s", ErrFailed, ErrLost, name) }

// file is a name in one of a mirror's two places.
type file struct {
	store objects.Store
	name  string
}

// filesOf returns the files that a step names. The last is one of payloads.
func (m Mirror) filesOf(s Step, segments ...Segment) (files []file) {
	for _, segment := range segments {
		files = append(files, file{m.Log, hashedName(envelopesFolder, s.Number, segment.Envelopes)})
		if segment.Tiles != (event.Hash{}) {
			files = append(files, file{m.Log, hashedName(tilesFolder, s.Number, segment.Tiles)})
		}
		files = append(files, file{m.Payloads, s.payloadFile(segment).String()})
	}
	return files
}

func each[T any](values []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, value := range values {
			if !yield(value, nil) {
				return
			}
		}
	}
}

func one[T any](T) int { return 1 }

// firstMissing returns "" if all the files are there.
func firstMissing(ctx context.Context, files []file) (string, error) {
	look := func(ctx context.Context, f file) (string, error) {
		if found, err := f.store.Exists(ctx, f.name); found || err != nil {
			return "", failed(f.name, err)
		}
		return f.name, nil
	}
	for name, err := range ahead(ctx, each(files), one, look) {
		if name != "" || err != nil {
			return name, err
		}
	}
	return "", nil
}

// missing tells a loss from a mirror that is not there at all, and so may only be away.
func (m Mirror) missing(ctx context.Context, name string) error {
	switch found, err := m.exists(ctx); {
	case err != nil:
		return err
	case !found:
		return fmt.Errorf("%w: its place is empty, and has held this ledger", ErrFailed)
	}
	return lost(name)
}

func (m Mirror) checkFiles(ctx context.Context, files ...file) error {
	name, err := firstMissing(ctx, files)
	if err != nil || name == "" {
		return err
	}
	return m.missing(ctx, name)
}

// checkLastStep fails unless the mirror still has this writer's last step. Another history may have one of that number.
func (w *Writer) checkLastStep(ctx context.Context) error {
	name := numbered(stepsFolder, w.tip.Steps-1)
	if len(w.lastStep) > smallFile {
		return w.mirror.checkFiles(ctx, file{w.mirror.Log, name})
	}
	text, err := w.mirror.Log.Get(ctx, name, smallFile)
	switch {
	case err == nil && bytes.Equal(text, w.lastStep):
		return nil
	case err == nil, errors.Is(err, objects.ErrMissing), errors.Is(err, objects.ErrTooLarge):
		return w.mirror.missing(ctx, name)
	}
	return failed(name, err)
}

// checkEnd fails unless the mirror has the last thing that was written to each of its places, and the given files.
// A rollback takes the latest writes first, so none has happened then.
func (w *Writer) checkEnd(ctx context.Context, files ...file) error {
	stepErr := make(chan error, 1)
	go func() { stepErr <- w.checkLastStep(ctx) }()
	err := w.mirror.checkFiles(ctx, append(files, w.lastPayloads)...)
	return cmp.Or(<-stepErr, err)
}

// Audit returns ErrLost unless the mirror has the steps from first up to end, and the files that they name.
func (m Mirror) Audit(ctx context.Context, first, end uint64) error {
	if name, err := firstMissing(ctx, []file{{m.Log, FormatFile}, {m.Payloads, secretFile}}); err != nil {
		return err
	} else if name != "" {
		return lost(name)
	}
	incomplete, err := m.incompleteSteps(ctx, first, end)
	if err != nil || len(incomplete) == 0 {
		return err
	}
	return lost(fmt.Sprintf("step %d or a file of it", incomplete[0]))
}

// incompleteSteps returns in order those from first up to end that are missing, or that name a file which is.
func (m Mirror) incompleteSteps(ctx context.Context, first, end uint64) (incomplete []uint64, _ error) {
	suspects, err := m.suspectSteps(ctx, first, end)
	if err != nil {
		return nil, err
	}
	isWhole := func(ctx context.Context, number uint64) (bool, error) {
		s, err := m.step(ctx, number)
		if errors.Is(err, objects.ErrMissing) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		name, err := firstMissing(ctx, m.filesOf(s, s.Segments...))
		return name == "", err
	}
	for whole, err := range ahead(ctx, each(suspects), one, isWhole) {
		if err != nil {
			return nil, err
		}
		if !whole {
			incomplete = append(incomplete, suspects[0])
		}
		suspects = suspects[1:]
	}
	return incomplete, nil
}

// listed is what the names of a step's files say of it.
type listed struct {
	steps, envelopes, tiles int
	payloads                []payloadFile
}

// suspectSteps spares reading most steps: the names of the payloads tell which events each has, and so how many other files.
func (m Mirror) suspectSteps(ctx context.Context, first, end uint64) (suspects []uint64, _ error) {
	stretch, err := m.listStretch(ctx, first, end)
	if err != nil {
		return nil, err
	}
	before, err := m.stateAfter(ctx, first)
	if err != nil {
		return nil, err
	}
	after, err := m.stateAfter(ctx, end)
	if err != nil {
		return nil, err
	}
	// Events that no file has belong to a step between the last that had any, and the next.
	size, since := before.Size, first
	suspectUpTo := func(end uint64) {
		for n := since; n < end; n++ {
			suspects = append(suspects, n)
		}
	}
	for n := first; n < end; n++ {
		step, tiles := stretch[n-first], 0
		slices.SortFunc(step.payloads, func(a, b payloadFile) int { return cmp.Compare(a.first, b.first) })
		for _, p := range step.payloads {
			if p.first != size {
				suspectUpTo(n + 1)
			}
			if size, since = p.end, n; p.first/merkle.TileWidth < p.end/merkle.TileWidth {
				tiles++
			}
		}
		if step.steps == 0 || step.payloads != nil && (step.envelopes != len(step.payloads) || step.tiles != tiles) {
			suspects = append(suspects, n)
		}
	}
	if size != after.Size {
		suspectUpTo(end)
	}
	slices.Sort(suspects)
	return slices.Compact(suspects), nil
}

func (m Mirror) listStretch(ctx context.Context, first, end uint64) ([]listed, error) {
	stretch := make([]listed, end-first)
	list := func(ctx context.Context, folder file) (none struct{}, _ error) {
		after := ""
		if first > 0 {
			after = numbered(folder.name, first-1)
		}
		for name, err := range folder.store.List(ctx, folder.name, after) {
			if errors.Is(err, fs.ErrNotExist) {
				break // what is not listed is looked for by its name
			} else if err != nil {
				return none, failed(folder.name, err)
			}
			if n, rest, ok := numberOf(folder.name, name); ok && n >= end {
				break
			} else if ok && n >= first {
				stretch[n-first].add(folder.name, name, rest)
			}
		}
		return none, nil
	}
	folders := []file{{m.Log, stepsFolder}, {m.Log, envelopesFolder}, {m.Log, tilesFolder}, {m.Payloads, payloadsFolder}}
	for _, err := range ahead(ctx, each(folders), one, list) {
		if err != nil {
			return nil, err
		}
	}
	return stretch, nil
}

// add changes another field for each folder, so they can be listed at once.
func (l *listed) add(folder, name, rest string) {
	isHashed := len(rest) == len("-")+len(event.Hash{}.String())
	switch p, isPayloads := parsePayloadFile(name); {
	case folder == stepsFolder && rest == "":
		l.steps++
	case folder == envelopesFolder && isHashed:
		l.envelopes++
	case folder == tilesFolder && isHashed:
		l.tiles++
	case folder == payloadsFolder && isPayloads:
		l.payloads = append(l.payloads, p)
	}
}

// stateAfter returns the last state that any of the first steps gives. It passes over those that are missing.
func (m Mirror) stateAfter(ctx context.Context, steps uint64) (State, error) {
	for n := steps; n > 0; n-- {
		if s, err := m.step(ctx, n-1); s.Mode != "" || err != nil && !errors.Is(err, objects.ErrMissing) {
			return s.State, err
		}
	}
	return State{}, nil
}
