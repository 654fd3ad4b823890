package ledger

import (
	"fmt"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger/internal/store"
)

// maxTags bounds those of one append.
const maxTags = 1 << 12

// Tag gives a subject to a run that has opened without it, as when a trace names its user only in its last span.
// It is kept with the first event of the append that brings it, and goes when that event is erased.
type Tag struct {
	Run     uint64
	Subject string
}

// withTags adds the labels of the tags that no event bears yet.
func (l *local) withTags(labels []store.Label, tags []Tag) ([]store.Label, error) {
	if len(tags) > maxTags {
		return nil, fmt.Errorf("%w: an append takes %d tags at most", event.ErrLimit, maxTags)
	}
	for _, tag := range tags {
		if tag.Run == event.LedgerRun {
			return nil, invalid("run 0 is the ledger's own, and takes no subject tag")
		}
		if err := checkSubjects([]string{tag.Subject}); err != nil {
			return nil, err
		}
		if _, err := l.length(tag.Run); err != nil {
			return nil, err
		}
		label := l.store.Label(labelSubject, tag.Run, tag.Subject)
		if _, found, err := l.store.Find(label); err != nil {
			return nil, err
		} else if !found && !slices.Contains(labels, label) {
			labels = append(labels, label)
		}
	}
	return labels, nil
}
