package timeline

import (
	"fmt"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/output"
)

// Retention puts a retention period into words.
func Retention(period time.Duration) string {
	const day, after = 24 * time.Hour, " after a run's last event"
	switch {
	case period == 0:
		return "none"
	case period%day == 0:
		return output.Count(int64(period/day), "day") + after
	}
	return period.String() + after
}

// noteText says who recorded an event of run 0, and why.
func noteText(e event.Event) string {
	note := e.Note()
	if note.By == "" {
		return payloadText(e)
	}
	return join("by "+note.By, note.Reason)
}

// LedgerWords is [Words] for an event of run 0 of which only the note is at hand.
func LedgerWords(body event.Body, note event.Note) (label, text string) {
	described := describe(event.Event{Body: body})
	if note.By != "" {
		note.By = "by " + note.By
	}
	return described.label, join(described.text, note.By, note.Reason)
}

// Succession says, in words that are safe for a terminal, which ledger a new one takes over from and what was lost.
func Succession(s *event.Succession) string {
	if s == nil {
		return ""
	}
	old := "a ledger that can no longer be read"
	if s.Origin != "" {
		old = output.Line(s.Origin)
	}
	loss := words(s.Loss)
	if s.Loss == event.LossClock {
		loss = "its time was far ahead of the clock"
	}
	text := fmt.Sprintf("succeeds %s (%s): ", old, loss)
	if s.Signed == 0 {
		return text + "no checkpoint of it is left"
	}
	return text + fmt.Sprintf("it can still prove %s of the %s that it is known to have signed", output.Number(s.Kept), output.Count(s.Signed, "event"))
}
