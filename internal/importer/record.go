package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger"
)

// Most runs fit one atomic append. A longer one goes in several, and is sealed by the last.
const (
	batchEvents = 1024
	batchBytes  = 4 << 20
)

// origin is the details in an imported run's opening.
type origin struct {
	Format string `json:"format"`
	File   string `json:"file"`
	Record int    `json:"record"`
}

// recording is the writing of one transcript.
type recording struct {
	*Importer
	file       file
	transcript transcript
	number     int
	key        string

	run, next uint64 // both 0 until the run is open
	pending   []step
	bytes     int
}

func (im *Importer) record(ctx context.Context, f file, t transcript, number int) error {
	r := &recording{Importer: im, file: f, transcript: t, number: number, key: fmt.Sprintf("import %x", t.identity())}
	if done, err := r.findEarlier(); done || err != nil {
		return err
	}
	recorded, seq := r.next, uint64(0)
	for step := range t.steps() {
		if seq++; seq < recorded {
			continue
		}
		if len(r.pending) == batchEvents || len(r.pending) > 0 && r.bytes+len(step.Payload) > batchBytes {
			if err := r.flush(ctx); err != nil {
				return err
			}
			im.progress(f, step.offset)
		}
		r.pending, r.bytes = append(r.pending, step), r.bytes+len(step.Payload)
	}
	return r.flush(ctx)
}

// findEarlier looks for the same content in the ledger, whole or as far as an interrupted import came.
func (r *recording) findEarlier() (done bool, err error) {
	run, err := r.Ledger.RunStartedWith(r.key)
	if errors.Is(err, ledger.ErrNotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	for _, subject := range r.Subjects {
		// Passing over it in silence would let an erasure by that tag miss the run.
		if tagged, err := r.Ledger.HasSubject(run, subject); !tagged {
			return false, cmp.Or(err, fmt.Errorf("it is already recorded as run %d without the subject tag %q, and a tag is given only at a run's start", run, subject))
		}
	}
	head, err := r.Ledger.Head(run)
	if head.Sealed && !r.transcript.unread {
		r.Summary.Known++
	}
	r.run, r.next = run, head.Events
	return head.Sealed, err
}

func (r *recording) flush(ctx context.Context) error {
	// After a failed read the transcript looks shorter than it is, and must not be sealed.
	if err := r.file.source.Err(); err != nil {
		return err
	}
	drafts := make([]event.Draft, len(r.pending))
	for i, step := range r.pending {
		drafts[i] = step.Draft
	}
	appended, err := r.write(ctx, drafts)
	if err != nil {
		return err
	}
	r.run, r.next = appended.Run, appended.Seq+appended.Count
	r.Summary.Events += appended.Count
	if appended.Seq == 0 && !r.transcript.unread {
		r.Summary.Runs++
	}
	for _, step := range r.pending {
		r.count(step)
	}
	r.pending, r.bytes = nil, 0
	return nil
}

func (r *recording) write(ctx context.Context, drafts []event.Draft) (ledger.Appended, error) {
	if r.next > 0 {
		return r.Ledger.Compose(ctx, r.run, func(c *ledger.Composer) error { return r.extend(c, drafts) })
	}
	name, err := freeName(r.Ledger, r.name())
	if err != nil {
		return ledger.Appended{}, err
	}
	details := encodeJSON(origin{Format: formatName, File: baseName(r.file.name), Record: r.number})
	return r.Ledger.Start(ctx, ledger.Opening{Name: name, Details: details, Subjects: r.Subjects, Events: drafts, Key: r.key})
}

// extend runs while nothing else, not even an erasure, can change the run.
func (r *recording) extend(c *ledger.Composer, drafts []event.Draft) error {
	run, err := r.Ledger.RunStartedWith(r.key)
	if errors.Is(err, ledger.ErrNotFound) || err == nil && run != r.run {
		return fmt.Errorf("run %d was erased while it was being imported, and is left unfinished", r.run)
	}
	if next := c.Head().Events; err == nil && next != r.next {
		return &ledger.SequenceError{Run: r.run, Expected: r.next, Next: next}
	}
	for i := 0; i < len(drafts) && err == nil; i++ {
		err = c.Add(drafts[i], nil)
	}
	return err
}

func (r *recording) count(step step) {
	switch step.Body.(type) {
	case event.ToolCall:
		r.Summary.ToolCalls++
	case event.ToolResult:
		r.Summary.ToolResults++
	case event.Unparsed:
		if r.Summary.Skipped++; r.Warn != nil {
			r.Warn(fmt.Sprintf("%s; kept unparsed in run %d", r.file.describe(step.problem), r.run))
		}
	}
}
