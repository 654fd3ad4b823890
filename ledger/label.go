package ledger

import (
	"cmp"
	"fmt"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger/internal/store"
)

// The kinds of label.
const (
	labelName      = 'n'
	labelStartKey  = store.ContentLabel
	labelAppendKey = 'a'
	labelSubject   = store.SubjectLabel
	// labelGuard is no label of an event. It seals the lines of the guard's list of erasures.
	labelGuard = 'g'
	// labelOwner is none either. It keeps the tags of owners, which have the same key, apart from labels.
	labelOwner = 'o'
)

func (l *local) RunNamed(name string) (uint64, error) {
	run, found, err := l.store.Find(l.store.Label(labelName, 0, name))
	if err == nil && !found {
		err = fmt.Errorf("a run called %.256q was %w", name, ErrNotFound)
	}
	return run, err
}

func (l *local) RunStartedWith(key string) (uint64, error) {
	run, found, err := l.store.Find(l.store.Label(labelStartKey, 0, key))
	if err == nil && !found {
		err = fmt.Errorf("a run started with that key was %w", ErrNotFound)
	}
	return run, err
}

// repeatStart is repeat for an opening, which must not seem to have given a run a subject that it lacks.
func (l *local) repeatStart(key store.Label, drafts []event.Draft, subjects []string) (Appended, error) {
	index, found, err := l.store.Find(key)
	if !found {
		return Appended{}, err
	}
	first, err := l.repeat(index, drafts)
	if !first.Repeated {
		return first, err
	}
	for _, subject := range subjects {
		if tagged, err := l.HasSubject(first.Run, subject); !tagged {
			first.Repeated = false
			return Appended{}, cmp.Or(err, error(&KeyConflictError{First: first}))
		}
	}
	return first, nil
}

// commitsTo also holds for an envelope that cannot be decoded, so that its damage is reported.
func commitsTo(entry store.Entry, payload []byte) bool {
	e, err := event.Decode(entry.Envelope)
	return err != nil || e.Payload.Disclose(entry.Salt, payload) == nil
}

// repeat returns, marked Repeated, what an earlier use of a key appended at index, if those are the same events.
func (l *local) repeat(index uint64, drafts []event.Draft) (Appended, error) {
	var first Appended
	for entry, err := range l.store.Range(index, index+uint64(max(len(drafts), 1)), store.All(store.LabelsOnly)) {
		if err != nil {
			return Appended{}, err
		}
		if entry.Index == index {
			first = appendedAt(entry)
		}
		// A large payload is not read: the commitment tells whether the draft has the same.
		if entry.State == event.Present && entry.Payload == nil {
			if first.Count != uint64(len(drafts)) || !commitsTo(entry, drafts[entry.Index-index].Payload) {
				return Appended{}, &KeyConflictError{First: first}
			}
			entry.Payload = drafts[entry.Index-index].Payload
		}
		e, err := eventOf(entry)
		if err != nil {
			return Appended{}, err
		}
		if first.Count != uint64(len(drafts)) || !e.Records(underRulesOf(e, drafts[entry.Index-index])) {
			return Appended{}, &KeyConflictError{First: first}
		}
	}
	first.Repeated = true
	return first, nil
}

// underRulesOf lets a start be repeated across an upgrade: the version of the rules is not the caller's choice.
func underRulesOf(first event.Event, draft event.Draft) event.Draft {
	if opening, opens := draft.Body.(event.RunOpened); opens {
		earlier, _ := first.Body.(event.RunOpened)
		opening.Rules = earlier.Rules
		draft.Body = opening
	}
	return draft
}
