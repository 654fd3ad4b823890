package importer

import (
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger"
)

// openings finds the runs that continue a run, for which the ledger has no index. It reads each opening once.
type openings struct {
	// runs are the ledger's, up to the last that was asked about.
	runs      []uint64
	continues map[uint64]uint64
}

// longestBefore returns the most events of any run that continues parent and was opened before child.
func (o *openings) longestBefore(l *ledger.Ledger, parent, child uint64) (events uint64, _ error) {
	if err := o.list(l, child); err != nil {
		return 0, err
	}
	from, _ := slices.BinarySearch(o.runs, parent+1)
	to, _ := slices.BinarySearch(o.runs, child)
	for _, run := range o.runs[from:to] {
		if _, known := o.continues[run]; !known {
			e, err := l.Event(run, 0)
			if err != nil {
				return 0, err
			}
			opening, _ := e.Body.(event.RunOpened)
			o.continues[run] = opening.Continues
		}
		if o.continues[run] != parent {
			continue
		}
		head, err := l.Head(run)
		if err != nil || !head.Sealed {
			return event.MaxInteger, err
		}
		events = max(events, head.Events)
	}
	return events, nil
}

// list learns the ids of the runs up to last.
func (o *openings) list(l *ledger.Ledger, last uint64) error {
	if o.runs == nil {
		o.continues = map[uint64]uint64{}
		for run, err := range l.Runs() {
			if err != nil {
				o.runs = nil
				return err
			}
			o.runs = append(o.runs, run)
		}
	}
	if len(o.runs) == 0 || o.runs[len(o.runs)-1] >= last {
		return nil
	}
	// A run's id is the index of its opening in the log.
	for e, err := range l.Log(ledger.Read{From: o.runs[len(o.runs)-1] + 1, SkipPayloads: true}) {
		if err != nil {
			return err
		}
		if e.Seq == 0 {
			if o.runs = append(o.runs, e.Run); e.Run >= last {
				break
			}
		}
	}
	return nil
}
