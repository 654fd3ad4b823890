package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/provider"
	"github.com/docket-ledger/docket/internal/unread"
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
	Within string `json:"within,omitempty"`
	// Corrects is the last of the runs that have the same source misread.
	Corrects uint64 `json:"corrects,omitempty"`
	Reader   int    `json:"reader"`
}

// target is a run to write to.
type target struct {
	key       string
	continues uint64
	corrects  uint64
	// run and head are zero until it is open.
	run  uint64
	head event.Head
}

// writer appends the events of one run. After a failure it takes no more, and seal says why.
type writer struct {
	*recording
	target
	ctx context.Context
	// subjects and tags are what the content adds to the opening.
	subjects []string
	tags     []ledger.Tag
	// seq is the number of the next event that is added, and recorded that of the next that the run lacks.
	seq, recorded uint64
	pending       []step
	bytes         int
	done          int64
	err           error
}

func (r *recording) newWriter(ctx context.Context, to target) *writer {
	return &writer{recording: r, target: to, ctx: ctx, seq: 1, recorded: to.head.Events}
}

// add takes events that go into one append, and returns the number of the first, or 0 after a failure.
func (w *writer) add(steps ...step) uint64 {
	size := 0
	for _, s := range steps {
		size += len(s.Payload)
	}
	if len(w.pending) > 0 && (len(w.pending)+len(steps) > batchEvents || w.bytes+size > batchBytes) {
		w.pass()
	}
	if w.err != nil {
		return 0
	}
	first := w.seq
	for _, s := range steps {
		if w.seq >= w.recorded {
			w.pending, w.bytes = append(w.pending, s), w.bytes+len(s.Payload)
		} else if w.seq == w.recorded-1 {
			w.checkPlace(s)
		}
		w.seq++
	}
	// A large payload is let go before the next one is read.
	if w.bytes > batchBytes {
		w.pass()
	}
	return first
}

// pass appends a batch that is full.
func (w *writer) pass() {
	w.flush()
	w.progress(w.file, w.file.done+w.done)
}

// checkPlace makes sure that an interrupted run goes on exactly where it stopped.
func (w *writer) checkPlace(last step) {
	var same bool
	if same, w.err = w.holds(w.run, w.seq, last); !same {
		w.err = cmp.Or(w.err, w.misplaced())
	}
}

var errMisplaced = errors.New("its last event is not what this file gives in that place")

func (w *writer) misplaced() error {
	return fmt.Errorf("run %d is unfinished, and %w", w.run, errMisplaced)
}

// seal ends the run. What closes it goes into the same append, so that no open run has it.
func (w *writer) seal(closing ...step) error {
	if w.seq < w.recorded {
		return cmp.Or(w.err, w.ctx.Err(), w.file.err(), w.misplaced())
	}
	w.add(append(closing, step{Draft: event.Draft{Body: event.RunSealed{End: event.Ended}}})...)
	if len(w.pending) > 0 {
		w.flush()
	}
	return w.err
}

func (w *writer) flush() {
	// After an interrupt or a failed read the transcript looks shorter than it is, and must not be sealed.
	if w.err = cmp.Or(w.err, w.ctx.Err(), w.file.err()); w.err != nil {
		return
	}
	drafts := make([]event.Draft, len(w.pending))
	for i, s := range w.pending {
		drafts[i] = s.Draft
	}
	var appended ledger.Appended
	if w.run == 0 {
		appended, w.err = w.open(drafts)
	} else {
		appended, w.err = w.Ledger.Compose(w.ctx, w.run, func(c *ledger.Composer) error { return w.extend(c, drafts) })
	}
	if w.err == nil {
		w.run, w.recorded = appended.Run, appended.Seq+appended.Count
		w.count(appended)
	}
	clear(w.pending)
	w.pending, w.bytes = w.pending[:0], 0
}

func (w *writer) open(drafts []event.Draft) (ledger.Appended, error) {
	name, err := freeName(w.Ledger, w.name())
	if err != nil {
		return ledger.Appended{}, err
	}
	details := provider.EncodeJSON(origin{w.transcript.format(), baseName(w.file.name), w.number, w.transcript.within, w.corrects, unread.Reader})
	return w.Ledger.Start(w.ctx, ledger.Opening{
		Name: name, Details: details, Continues: w.continues, Events: drafts, Key: w.key,
		Subjects: slices.Concat(w.Subjects, w.subjects), Tags: w.tags,
	})
}

// extend runs while nothing else, not even an erasure, can change the run.
func (w *writer) extend(c *ledger.Composer, drafts []event.Draft) error {
	run, err := w.runWith(w.key)
	if err == nil && run != w.run {
		return fmt.Errorf("run %d was erased while it was being imported, and is left unfinished", w.run)
	}
	if next := c.Head().Events; err == nil && next != w.recorded {
		return &ledger.SequenceError{Run: w.run, Expected: w.recorded, Next: next}
	}
	for i := 0; i < len(drafts) && err == nil; i++ {
		err = c.Add(drafts[i], nil)
	}
	return err
}

func (w *writer) count(appended ledger.Appended) {
	w.Summary.Events += appended.Count
	if appended.Seq == 0 && !w.transcript.unread {
		if w.Summary.Runs++; w.corrects != 0 {
			w.Summary.Corrected++
		} else if w.continues != 0 {
			w.Summary.Continued++
		}
	}
	for _, s := range w.pending {
		switch s.Body.(type) {
		case event.ToolCall:
			w.Summary.ToolCalls++
		case event.ToolResult:
			w.Summary.ToolResults++
		case event.Unparsed:
			if w.Summary.Skipped++; w.Warn != nil {
				w.warn("%s; kept unparsed in run %d", w.file.describe(s.problem), w.run)
			}
		case event.Custom:
			if isAdmission(s) {
				w.noteUnread(s.problem, w.run)
			}
		}
	}
}

func (r *recording) noteUnread(p *problem, run uint64) {
	if r.Summary.Unread++; r.Warn != nil {
		r.warn("%s; run %d cannot be evaluated in full", r.file.describe(p), run)
	}
}
