package mirror

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"sync"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger/internal/objects"
	"github.com/docket-ledger/docket/ledger/internal/store"
	"github.com/docket-ledger/docket/merkle"
)

// Source is the log that is mirrored.
type Source struct {
	Ledger event.Hash
	Secret []byte
	// Entries and Tile give only what has been checked, since nothing can be taken back.
	Entries func(begin, end uint64) iter.Seq2[store.Entry, error]
	Tile    func(merkle.TileID) ([]merkle.Hash, error)
	Modules Modules
	// Owns reports whether a checkpoint is of this log, and Sign makes one of its first events. A repair needs them.
	Owns func(checkpoint string) bool
	Sign func(ctx context.Context, size uint64) ([]byte, error)
	// Progress is called whenever a segment is up.
	Progress func()
}

// Writer extends a mirror. It has one caller at a time, except for Purge.
type Writer struct {
	mirror Mirror
	source Source
	id     string
	tip    Tip
	// pending are the segments of the next step, and uploaded how many of them are up. One that failed is
	// tried again with the same bounds, so that this writer leaves no file that its step does not name.
	pending  []Segment
	uploaded int
	// unsure is a step that may have landed. Nothing else is tried until that is known.
	unsure *Step
	// lastStep and lastPayloads are the last writes to each place. They show whether it has been rolled back.
	lastStep     []byte
	lastPayloads file
	// modules are those that need not be sent, or nil if that is not known. newModules were sent since the last step.
	modules    map[event.Hash]bool
	newModules []file
}

// Claim makes id the mirror's writer, by a step after tip that adds no events. If another took that step first, it
// returns nil. After a loss it also looks for payloads behind delete markers.
func (m Mirror) Claim(ctx context.Context, source Source, id string, tip Tip, mode Mode, afterLoss bool) (*Writer, error) {
	w := &Writer{mirror: m, source: source, id: id, lastPayloads: file{m.Payloads, secretFile}}
	step := Step{Number: tip.Steps, Ledger: source.Ledger, Writer: id, State: tip.State}
	step.Mode = mode
	// A wrong place for the payloads is found before anyone is stopped.
	if tip.Size > 0 {
		if err := m.keepSecret(ctx, source.Secret, false); err != nil {
			return nil, err
		}
	}
	// If the step is still free after this listing, all that was uploaded for it, for a takeover before it or for
	// a later step that the mirror has lost is a former writer's, and will never be named.
	unnamed, err := m.uploadsFrom(ctx, step.Number-tip.takeovers, afterLoss)
	if err != nil {
		return nil, err
	}
	if won, err := m.createStep(ctx, step); !won {
		return nil, err
	}
	if w.land(step); tip.Size == 0 {
		if err := m.keepSecret(ctx, source.Secret, true); err != nil {
			return nil, err
		}
	}
	if err := m.remove(ctx, unnamed); err != nil {
		return nil, err
	}
	if step.Number == 0 {
		return w, nil
	}
	return w, m.checkFiles(ctx, file{m.Log, numbered(stepsFolder, step.Number-1)})
}

func (w *Writer) land(s Step) {
	w.tip = Tip{Steps: s.Number + 1, Ledger: s.Ledger, Writer: s.Writer, State: s.State}
	w.pending, w.uploaded, w.unsure, w.newModules, w.lastStep = nil, 0, nil, nil, s.encode()
	if last := len(s.Segments) - 1; last >= 0 {
		w.lastPayloads.name = s.payloadFile(s.Segments[last]).String()
	}
}

// Tip returns the last step that is known to have landed.
func (w *Writer) Tip() Tip { return w.tip }

// Settle finds out what became of a step whose write failed, by repeating it.
func (w *Writer) Settle(ctx context.Context) error {
	if w.unsure == nil {
		return nil
	}
	if err := w.checkLastStep(ctx); err != nil {
		return err
	}
	return w.tryStep(ctx)
}

// tryStep takes a step for landed only if a reader could reach it: the mirror may have been rolled back just before.
func (w *Writer) tryStep(ctx context.Context) error {
	s := *w.unsure
	won, err := w.mirror.createStep(ctx, s)
	switch {
	case err != nil:
		return err
	case !won:
		return w.fenced(ctx)
	}
	if err := w.checkEnd(ctx, append(w.mirror.filesOf(s, s.Segments...), w.newModules...)...); err != nil {
		return err
	}
	w.land(s)
	return nil
}

// fenced takes back the payloads that went up in vain. If that fails, the winner's next erasure removes them.
func (w *Writer) fenced(ctx context.Context) error {
	// A step that does not follow this writer's last may be one of its own, which a rollback has brought back.
	if err := w.checkLastStep(ctx); err != nil {
		return err
	}
	for _, segment := range w.pending {
		_ = w.mirror.Payloads.Remove(ctx, payloadFile{w.tip.Steps, segment.First, segment.End, w.id}.String())
	}
	return fmt.Errorf("%w, at step %d of its mirror", ErrFenced, w.tip.Steps)
}

// Poll returns ErrFenced if the next step is another writer's, and ErrLost after a rollback. The writer must be settled.
func (w *Writer) Poll(ctx context.Context) error {
	switch _, err := w.mirror.step(ctx, w.tip.Steps); {
	case err == nil:
		return w.fenced(ctx)
	case errors.Is(err, objects.ErrMissing):
		return w.checkEnd(ctx)
	default:
		return err
	}
}

// Reach returns the least size that the next step can have.
func (w *Writer) Reach() uint64 {
	if len(w.pending) == 0 {
		return w.tip.Size
	}
	return w.pending[len(w.pending)-1].End
}

// Upload writes the files of the events up to size, which is at least Reach, and the modules that those may name.
// No reader finds the events before Commit.
func (w *Writer) Upload(ctx context.Context, size uint64) error {
	if err := w.SendModules(ctx); err != nil {
		return err
	}
	// A step after a rollback would leave a gap.
	stepErr := make(chan error, 1)
	go func() { stepErr <- w.checkLastStep(ctx) }()
	err := w.upload(ctx, size)
	return cmp.Or(<-stepErr, err)
}

func (w *Writer) upload(ctx context.Context, size uint64) error {
	for _, err := range ahead(ctx, w.cut(size), (*files).weight, w.put) {
		if err != nil {
			return err
		}
		w.uploaded++
		w.source.Progress()
	}
	return nil
}

// Commit writes the step that names what was uploaded. The state's size is Reach.
func (w *Writer) Commit(ctx context.Context, state State) error {
	if w.unsure != nil || w.uploaded != len(w.pending) || state.Size != w.Reach() {
		return errors.New("a step of the mirror would name files that are not there")
	}
	// A crash before the step lands leaves files that the next writer's claim removes.
	w.unsure = &Step{Number: w.tip.Steps, Ledger: w.source.Ledger, Writer: w.id, State: state, Segments: w.pending}
	return w.tryStep(ctx)
}

// MarkPurged writes a step that says that the erasures within size are done. Uploads that wait are for this very
// step, so with any it only makes sure that the step is still free, and leaves the mark to their Commit.
func (w *Writer) MarkPurged(ctx context.Context, size uint64) error {
	if err := w.Poll(ctx); err != nil {
		return err
	}
	if len(w.pending) > 0 {
		w.tip.Purged = size
		return nil
	}
	state := w.tip.State
	state.Purged = size
	return w.Commit(ctx, state)
}

// files is a segment in memory.
type files struct {
	Segment
	envelopes, payloads, tiles []byte
}

func (f *files) weight() int {
	// One with a huge payload goes up alone.
	return min(window, 1+(len(f.envelopes)+len(f.payloads))/(2<<20))
}

// cut yields the segments that are not up yet, and notes each as pending.
func (w *Writer) cut(size uint64) iter.Seq2[*files, error] {
	return func(yield func(*files, error) bool) {
		for i := w.uploaded; i < len(w.pending) || w.Reach() < size; i++ {
			first, end, limit := w.Reach(), min(size, w.Reach()+segmentEvents), segmentBytes
			if i < len(w.pending) {
				first, end, limit = w.pending[i].First, w.pending[i].End, largeFile
			}
			f, err := w.read(first, end, limit)
			if err == nil {
				err = w.seal(f)
			}
			if err == nil && i == len(w.pending) {
				w.pending = append(w.pending, f.Segment)
			}
			if !yield(f, err) || err != nil {
				return
			}
		}
	}
}

// read takes events from first on, up to end or until they have limit bytes.
func (w *Writer) read(first, end uint64, limit int) (*files, error) {
	f := &files{Segment: Segment{First: first, End: first}}
	for entry, err := range w.source.Entries(first, end) {
		if err != nil {
			return nil, err
		}
		f.envelopes, f.payloads = appendEnvelope(f.envelopes, &entry), appendPayload(f.payloads, &entry)
		if f.End++; len(f.envelopes)+len(f.payloads) >= limit {
			break
		}
	}
	return f, nil
}

// seal adds the tiles and the hashes.
func (w *Writer) seal(f *files) error {
	for _, id := range tilesFilled(f.First, f.End) {
		hashes, err := w.source.Tile(id)
		if err != nil {
			return err
		}
		f.tiles = appendTile(f.tiles, merkle.Tile{ID: id, Hashes: hashes})
	}
	if f.Envelopes = sha256.Sum256(f.envelopes); f.tiles != nil {
		f.Tiles = sha256.Sum256(f.tiles)
	}
	f.Large = max(len(f.envelopes), len(f.payloads)+sha256.Size) > smallFile
	return nil
}

func (w *Writer) payloadsOf(f *files, name string) []byte {
	return append(f.payloads, checksum(w.source.Secret, name, f.payloads)...)
}

// put never overwrites, so a request that arrives late cannot undo an erasure.
func (w *Writer) put(ctx context.Context, f *files) (struct{}, error) {
	step := w.tip.Steps
	var envelopesErr, tilesErr error
	var group sync.WaitGroup
	group.Go(func() {
		envelopesErr = create(ctx, w.mirror.Log, hashedName(envelopesFolder, step, f.Envelopes), f.envelopes)
	})
	if f.tiles != nil {
		group.Go(func() { tilesErr = create(ctx, w.mirror.Log, hashedName(tilesFolder, step, f.Tiles), f.tiles) })
	}
	name := payloadFile{step, f.First, f.End, w.id}.String()
	err := create(ctx, w.mirror.Payloads, name, w.payloadsOf(f, name))
	group.Wait()
	return struct{}{}, cmp.Or(err, envelopesErr, tilesErr)
}
