package importer

import (
	"regexp"
	"strconv"
	"time"

	"github.com/docket-ledger/docket/internal/provider"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// fork finds the copy of its parent with which a forked or spawned rollout begins. The copy's lines have
// the time of the fork, but the id of a turn holds the time at which the turn really began.
type fork struct {
	id string
	// created is when the rollout's thread was made, and written when its first line was.
	created, written time.Time
	// named says that the rollout names a parent, and headed that the parent's own first line has come.
	named, headed bool
	// inOldTurn says that the turn at hand began before the fork, and ended that the copy is over.
	inOldTurn, ended bool
	lines            int
}

// copyTime bounds how long Codex takes to write the copy. No model answers that fast.
const copyTime = time.Second

// copied takes the rollout's next line, and reports whether it is the parent's.
func (f *fork) copied(lineType string, payload rawjson.Value, at time.Time) bool {
	if f.ended {
		return false
	}
	p := payload.Pick("id", "forked_from_id", "turn_id", "timestamp", "type")
	if f.lines++; f.lines == 1 {
		f.id, f.named, f.written, f.ended = p[0].Scalar(), p[1].Exists(), at, lineType != "session_meta"
		if f.created = timeInID(p[0]); f.created.IsZero() {
			f.created = provider.Time(p[3])
		}
		if f.created.IsZero() {
			f.created = at
		}
		return false
	}
	if lineType == "session_meta" && p[0].Scalar() != f.id && (f.named || f.lines == 2) {
		f.headed = true
	}
	if f.ended = !f.named && !f.headed; f.ended {
		return false
	}
	if lineType == "turn_context" || p[4].ShortText() == "task_started" {
		began := timeInID(p[2])
		dated := !began.IsZero() && !f.created.IsZero()
		f.inOldTurn, f.ended = dated && began.Before(f.created), dated && !began.Before(f.created)
	}
	atOnce := !at.IsZero() && at.Sub(f.written).Abs() < copyTime
	return !f.ended && (f.inOldTurn || f.named && f.headed && atOnce)
}

var uuid7 = regexp.MustCompile(`^([[:xdigit:]]{8})-([[:xdigit:]]{4})-7[[:xdigit:]]{3}-`)

// timeInID returns the time in a UUID of version 7, and the zero time for another id.
func timeInID(id rawjson.Value) time.Time {
	match := uuid7.FindStringSubmatch(id.ShortText())
	if match == nil {
		return time.Time{}
	}
	milliseconds, _ := strconv.ParseInt(match[1]+match[2], 16, 64)
	return time.UnixMilli(milliseconds)
}
