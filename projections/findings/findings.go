// Package findings says what went wrong in a run: its anomalies, and where what
// its processes did differs from what was announced. It reads no clock and does no I/O.
//
// [Of] judges a whole run, in order of time: the ledger's if it is governed, and else its source's. A [Watcher] applies
// the same rules to one event at a time, and tells each finding as soon as no
// later event can undo it.
//
// A rule never guesses. Where it needs a payload that is withheld or erased, it
// reports what it can tell without, and a [Gap]. So it does where an observed run holds
// a part of its source that was not read.
package findings

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docket-ledger/docket/event"
)

// MaxCited bounds the events that one finding cites.
const MaxCited = 100

// Finding is one thing that a rule found.
type Finding struct {
	Rule       Rule       `json:"rule"`
	Severity   Severity   `json:"severity"`
	Escalation Escalation `json:"escalation"`
	// Message quotes payloads, so it must stay out of envelopes.
	Message string `json:"message"`
	// At is the time of the event at fault.
	At time.Time `json:"at"`
	// Events are the sequence numbers of the events that show it, in rising order.
	Events []uint64 `json:"events"`
}

func (f *Finding) cite(seq uint64) {
	if at, cited := slices.BinarySearch(f.Events, seq); !cited && len(f.Events) < MaxCited {
		f.Events = slices.Insert(f.Events, at, seq)
	}
}

// Match is an action, and the intent that explains it best.
type Match struct {
	// Intent and Action are sequence numbers.
	Intent uint64           `json:"intent"`
	Action uint64           `json:"action"`
	Kind   event.ActionKind `json:"kind"`
	Target string           `json:"target"`
	At     time.Time        `json:"at"`
	// Strength is above 0, and is 1 for the very target, from the same process, at once.
	Strength float64 `json:"strength"`
	DelayMS  int64   `json:"delay_ms"`
	// Failed says that the action is known to have had no effect.
	Failed bool `json:"failed,omitempty"`
}

// Gap says that a rule was not evaluated in full, for want of payloads or because a part of the source was not read.
type Gap struct {
	Rule Rule `json:"rule"`
	// Missing counts the events that it could not judge. First and At are the sequence number and time of the first.
	Missing uint64    `json:"missing"`
	First   uint64    `json:"first"`
	At      time.Time `json:"at"`
	// Unread counts, among the Missing, those that stand for a part of the source that was not read.
	Unread uint64 `json:"unread,omitempty"`
}

// Result is what the rules say of some events.
type Result struct {
	Findings     []Finding `json:"findings"`
	Matches      []Match   `json:"matches"`
	NotEvaluated []Gap     `json:"not_evaluated"`
}

// tally gathers what the rules say. A rule may go on adding to a finding that it has made.
type tally struct {
	limits  Thresholds
	found   []*Finding
	matches []Match
	gaps    map[Rule]Gap
}

func (t *tally) report(rule Rule, culprit mark, message string, others ...uint64) *Finding {
	f := &Finding{Rule: rule, Severity: rule.Severity(), Escalation: rule.Escalation(), Message: message, At: culprit.at}
	f.cite(culprit.seq)
	for _, seq := range others {
		f.cite(seq)
	}
	t.found = append(t.found, f)
	return f
}

func (t *tally) cannotJudge(f *fact, rules ...Rule) {
	for _, rule := range rules {
		gap, known := t.gaps[rule]
		if !known || f.seq < gap.First {
			gap.Rule, gap.First, gap.At = rule, f.seq, f.at
		}
		if gap.Missing++; f.unread {
			gap.Unread++
		}
		t.gaps[rule] = gap
	}
}

// quote keeps recorded text apart from a message's own words, and the message short.
func quote(text string) string {
	const half = 100
	if len(text) > 2*half {
		text = strings.ToValidUTF8(text[:half], "") + "…" + strings.ToValidUTF8(text[len(text)-half:], "")
	}
	return strconv.Quote(text)
}

func seconds(d time.Duration) string {
	return fmt.Sprintf("%s s", strconv.FormatFloat(float64(d.Microseconds())/1e6, 'f', -1, 64))
}
