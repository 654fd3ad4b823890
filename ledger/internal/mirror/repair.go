package mirror

import (
	"context"
	"errors"
	"fmt"

	"github.com/docket-ledger/docket/ledger/internal/objects"
)

// Repair sends again what the steps from first up to end lack, and reports whether they lacked anything. The caller
// has found the tip to be its own, and claims the mirror next. What was lost after the tip is sent as new steps then.
func (m Mirror) Repair(ctx context.Context, source Source, first, end uint64) (repaired bool, _ error) {
	incomplete, err := m.incompleteSteps(ctx, first, end)
	if err != nil || len(incomplete) == 0 {
		return false, err
	}
	// Nothing is sent to a wrong place for the payloads.
	if err := m.keepSecret(ctx, source.Secret, false); err != nil {
		return false, err
	}
	if err := m.Log.Prepare(ctx, envelopesFolder, tilesFolder); err != nil {
		return false, failed("its folders", err)
	}
	for _, number := range incomplete {
		s, err := m.step(ctx, number)
		if errors.Is(err, objects.ErrMissing) {
			err = m.fillGap(ctx, source, number)
		} else if err == nil {
			err = m.refill(ctx, source, s)
		}
		if err != nil {
			return false, err
		}
		source.Progress()
	}
	return true, nil
}

// refill writes the files that a step names and the mirror lacks, without what has been erased since.
func (m Mirror) refill(ctx context.Context, source Source, s Step) error {
	w := &Writer{mirror: m, source: source, id: s.Writer, tip: Tip{Steps: s.Number}}
	for _, segment := range s.Segments {
		if name, err := firstMissing(ctx, m.filesOf(s, segment)); err != nil {
			return err
		} else if name == "" {
			continue
		}
		f, err := w.read(segment.First, segment.End, largeFile)
		if err != nil {
			return err
		}
		if err := w.seal(f); err != nil {
			return err
		}
		if f.Envelopes != segment.Envelopes || f.Tiles != segment.Tiles {
			return otherHistory(s.Number)
		}
		if _, err := w.put(ctx, f); err != nil {
			return err
		}
		source.Progress()
	}
	return nil
}

func otherHistory(step uint64) error {
	return unfit("%s is damaged, or of another history", numbered(stepsFolder, step))
}

// fillGap writes the missing steps around one. The first gets all their events, and the others are takeovers.
// Their own files stay behind. No step names them, but an erasure rewrites them like any other.
func (m Mirror) fillGap(ctx context.Context, source Source, missing uint64) error {
	first := missing
	for ; ; first-- {
		if first == 0 {
			return unfit("%s is missing", numbered(stepsFolder, 0))
		}
		if _, err := m.step(ctx, first-1); err == nil {
			break
		} else if !errors.Is(err, objects.ErrMissing) {
			return err
		}
	}
	before, err := m.stateAfter(ctx, first)
	if err != nil {
		return err
	}
	if before.Size > 0 && !source.Owns(before.Checkpoint) {
		return otherHistory(first - 1)
	}
	end, size, err := m.endOfGap(ctx, missing, before.Size)
	if err != nil {
		return err
	}
	w := &Writer{mirror: m, source: source, id: NewWriterID(), tip: Tip{Steps: first}}
	w.tip.State = before
	s := Step{Number: first, Ledger: source.Ledger, Writer: w.id}
	if size > before.Size {
		note, err := source.Sign(ctx, size)
		if err != nil {
			return err
		}
		if err := w.upload(ctx, size); err != nil {
			return err
		}
		s.State, s.Segments = State{Mode: Copy, Size: size, Checkpoint: string(note)}, w.pending
	}
	for ; s.Number < end; s = (Step{Number: s.Number + 1, Ledger: s.Ledger, Writer: s.Writer}) {
		if won, err := m.createStep(ctx, s); err != nil {
			return err
		} else if !won {
			return fmt.Errorf("%w: step %d appeared while it was being repaired", ErrFailed, s.Number)
		}
		source.Progress()
	}
	return nil
}

// endOfGap returns the first step that is there after a missing one, and the size that the log must have before it.
func (m Mirror) endOfGap(ctx context.Context, missing, sizeBefore uint64) (end, size uint64, _ error) {
	for name, err := range m.Log.List(ctx, stepsFolder, numbered(stepsFolder, missing)) {
		if err != nil {
			return 0, 0, failed(stepsFolder, err)
		}
		number, rest, ok := numberOf(stepsFolder, name)
		if !ok || rest != "" {
			continue
		}
		if end == 0 {
			end = number
		}
		s, err := m.step(ctx, number)
		if err != nil {
			return 0, 0, err
		}
		if s.Mode == "" {
			continue
		}
		if size = s.Size; len(s.Segments) > 0 {
			size = s.Segments[0].First
		}
		if size < sizeBefore {
			return 0, 0, otherHistory(number)
		}
		return end, size, nil
	}
	return 0, 0, lost(numbered(stepsFolder, missing))
}
