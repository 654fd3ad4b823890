package ledger

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger/internal/store"
)

// MaxSubjects bounds the subject tags of one run.
const MaxSubjects = 256

// Opening describes a new run.
type Opening struct {
	// Name, if given, must be unique in the ledger. It and Details go into the opening's payload.
	Name    string
	Details json.RawMessage
	// Subjects are tags, such as a customer's number, by which [Ledger.Erase] finds the run. Each
	// is formed like a name. Only keyed hashes of them are kept, outside the log and its evidence.
	Subjects []string
	// Tags give subjects to earlier runs.
	Tags []Tag
	// Charter makes the run governed.
	Charter *event.Charter
	// Continues is an earlier run that this one continues or corrects, or 0. It then has that run's subject tags
	// and hold too, and is erased with it.
	Continues uint64
	// Served lets the clients of a server write to the run.
	Served bool
	// Owner is the name of the client that started the run, if it has one. See [Ledger.OwnerTag].
	Owner string
	// Events follow the opening, atomically with it.
	Events []event.Draft
	// Key makes the call safe to repeat. It is unique among the ledger's openings.
	Key string
}

// Batch is one or more events that are appended to a run together or not at all.
type Batch struct {
	Events []event.Draft
	// Tags give subjects to this run, or to earlier ones.
	Tags []Tag
	// ExpectSeq, unless 0, is the sequence number that the first event must get.
	ExpectSeq uint64
	// Key makes the call safe to repeat: the same key and events return the
	// first result, and other events a [KeyConflictError]. It is unique within the run.
	Key string
}

// Appended says where events went. They have consecutive numbers and indexes.
type Appended struct {
	// Seq and Index are those of the first event.
	Run, Seq, Index, Count uint64
	// Repeated says that an earlier call with the same key appended them.
	Repeated bool
}

func (l *local) Start(ctx context.Context, opening Opening) (Appended, error) {
	if err := l.enter(); err != nil {
		return Appended{}, err
	}
	defer l.writers.Done()
	drafts, err := l.openingDrafts(opening)
	if err != nil {
		return Appended{}, err
	}
	for {
		appended, err := l.start(ctx, opening, drafts)
		if err == nil {
			return appended, l.awaitMirror(ctx, appended, nil)
		}
		if !errors.Is(err, errLabelRace) && !errors.Is(err, ErrStaleTime) {
			return appended, err
		}
	}
}

func (l *local) start(ctx context.Context, opening Opening, drafts []event.Draft) (Appended, error) {
	if err := ctx.Err(); err != nil {
		return Appended{}, err
	}
	searched := l.store.Size()
	// The name is looked up first, so that a twin call that lands between the two lookups shows as a repeat.
	var nameErr error
	var labels []store.Label
	if opening.Name != "" {
		labels = append(labels, l.store.Label(labelName, 0, opening.Name))
		if run, err := l.RunNamed(opening.Name); err == nil {
			nameErr = fmt.Errorf("%w: run %d is called %q", ErrNameTaken, run, opening.Name)
		} else if !errors.Is(err, ErrNotFound) {
			return Appended{}, err
		}
	}
	if opening.Key != "" {
		label := l.store.Label(labelStartKey, 0, opening.Key)
		if first, err := l.repeatStart(label, drafts, opening.Subjects); err != nil || first.Repeated {
			return first, err
		}
		labels = append(labels, label)
	}
	if nameErr != nil {
		return Appended{}, nameErr
	}
	if err := l.upgrade(); err != nil {
		return Appended{}, err
	}
	labels, err := l.withTags(labels, opening.Tags)
	if err != nil {
		return Appended{}, err
	}
	c := l.newComposer(l.store.Size(), event.Head{})
	c.request.searched = searched
	c.request.subjects = slices.Compact(slices.Sorted(slices.Values(opening.Subjects)))
	if err := c.addAll(drafts); err != nil {
		return Appended{}, err
	}
	appended, err := c.commit(ctx, labels)
	if err == nil && !c.head.Sealed {
		l.rememberHead(ctx, appended.Run, c.head)
	}
	return appended, err
}

// rememberHead spares a new run's next append from reading its end, unless another caller has extended it already.
func (l *local) rememberHead(ctx context.Context, run uint64, head event.Head) {
	slot, err := l.runs.acquire(ctx, run)
	if err != nil {
		return
	}
	defer l.runs.release(run, slot)
	if length, err := l.store.RunLength(run); err == nil && length == head.Events {
		slot.head = head
	}
}

func (l *local) openingDrafts(opening Opening) ([]event.Draft, error) {
	body := event.RunOpened{
		Ledger: l.id, Rules: event.RulesVersion, Mode: event.Observed,
		Continues: opening.Continues, Charter: opening.Charter, Served: opening.Served, Owner: l.ownerTag(opening.Owner),
	}
	if opening.Charter != nil {
		body.Mode = event.Governed
	}
	if opening.Continues != 0 {
		if _, err := l.length(opening.Continues); err != nil {
			return nil, err
		}
	}
	if opening.Name != "" {
		if err := event.CheckName(opening.Name); err != nil {
			return nil, err
		}
	}
	if err := checkSubjects(opening.Subjects); err != nil {
		return nil, err
	}
	first := event.Draft{Body: body}
	if opening.Name != "" || len(opening.Details) > 0 {
		var heading bytes.Buffer
		encoder := json.NewEncoder(&heading)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(event.Heading{Name: opening.Name, Details: opening.Details}); err != nil {
			return nil, invalid("the run's details: %w", err)
		}
		first.Payload = bytes.TrimSpace(heading.Bytes())
	}
	return append([]event.Draft{first}, opening.Events...), nil
}

func checkSubjects(subjects []string) error {
	if len(subjects) > MaxSubjects {
		return fmt.Errorf("%w: a run takes %d subject tags at most", event.ErrLimit, MaxSubjects)
	}
	for _, subject := range subjects {
		if err := event.CheckName(subject); err != nil {
			return fmt.Errorf("a subject tag: %w", err)
		}
	}
	return nil
}

func (l *local) Append(ctx context.Context, run uint64, batch Batch) (Appended, error) {
	return whileStale(func() (Appended, error) { return l.appendOnce(ctx, run, batch) })
}

func (l *local) appendOnce(ctx context.Context, run uint64, batch Batch) (Appended, error) {
	return l.extend(ctx, run, func(c *Composer) (Appended, error) {
		var labels []store.Label
		if batch.Key != "" {
			labels = []store.Label{l.store.Label(labelAppendKey, run, batch.Key)}
			if index, used, err := l.store.FindIn(run, labels[0]); err != nil {
				return Appended{}, err
			} else if used {
				return l.repeat(index, batch.Events)
			}
		}
		if next := c.head.Events; batch.ExpectSeq != 0 && batch.ExpectSeq != next && !c.head.Sealed {
			return Appended{}, &SequenceError{Run: run, Expected: batch.ExpectSeq, Next: next}
		}
		if err := c.addAll(batch.Events); err != nil {
			return Appended{}, fmt.Errorf("run %d: %w", run, err)
		}
		labels, err := l.withTags(labels, batch.Tags)
		if err != nil {
			return Appended{}, err
		}
		return c.commit(ctx, labels)
	})
}

func (l *local) Compose(ctx context.Context, run uint64, compose func(*Composer) error) (Appended, error) {
	return l.extend(ctx, run, func(c *Composer) (Appended, error) {
		if err := compose(c); err != nil || len(c.request.entries) == 0 {
			return Appended{}, err
		}
		return c.commit(ctx, c.labels())
	})
}

func (l *local) extend(ctx context.Context, run uint64, write func(*Composer) (Appended, error)) (Appended, error) {
	if run == event.LedgerRun {
		return Appended{}, invalid("run 0 is the ledger's own, and takes no events from callers")
	}
	if err := l.enter(); err != nil {
		return Appended{}, err
	}
	defer l.writers.Done()
	return l.withRunAndMirror(ctx, run, write)
}

// record appends to run 0.
func (l *local) record(drafts ...event.Draft) error {
	return l.recordIf(func(time.Time) error { return nil }, drafts...)
}

// recordIf is record, unless admit refuses the time that the events would get.
func (l *local) recordIf(admit func(time.Time) error, drafts ...event.Draft) error {
	ctx := context.Background()
	write := func(c *Composer) (Appended, error) {
		if err := admit(c.Time()); err != nil {
			return Appended{}, err
		}
		if err := c.addAll(drafts); err != nil {
			return Appended{}, err
		}
		appended, err := c.commit(ctx, nil)
		for i := 0; err == nil && i < len(drafts); i++ {
			l.custody.note(drafts[i].Body, appended.Index+uint64(i))
		}
		return appended, err
	}
	_, err := whileStale(func() (Appended, error) { return l.withRun(ctx, event.LedgerRun, write) })
	return err
}

func (l *local) withRun(ctx context.Context, run uint64, write func(*Composer) (Appended, error)) (Appended, error) {
	if err := ctx.Err(); err != nil {
		return Appended{}, err
	}
	slot, err := l.runs.acquire(ctx, run)
	if err != nil {
		return Appended{}, err
	}
	defer l.runs.release(run, slot)
	if slot.head.Events == 0 {
		if slot.head, err = l.Head(run); err != nil {
			return Appended{}, err
		}
	}
	c := l.newComposer(run, slot.head)
	appended, err := write(c)
	if err == nil {
		slot.head = c.head
	}
	return appended, err
}
