package sandbox

import (
	"fmt"

	"github.com/docket-ledger/docket/event"
)

// player answers from a recording, and never from the real world.
type player struct {
	recording
	outcome event.SandboxOutcome

	played     int
	stopped    bool
	difference string
}

// cutOff reports whether the recorded execution ended at a moment that does not follow from its answers.
func (p *player) cutOff() bool {
	return p.outcome == event.SandboxOutOfTime || p.outcome == event.SandboxInterrupted
}

func (p *player) answer(x *execution, ask string, _ func() answer) answer {
	if p.played == len(p.Exchanges) {
		p.differ(x, "it asks %.200s, after the last recorded question", ask)
	}
	recorded := p.Exchanges[p.played]
	if p.played++; ask != recorded.Ask {
		p.differ(x, "its question %d is %.200s, and was %.200s", p.played, ask, recorded.Ask)
	}
	if recorded.Stopped && !p.cutOff() && p.outcome != event.SandboxStopped && p.outcome != event.SandboxHostLimit {
		p.differ(x, "its question %d has no answer, though it ended as %s", p.played, p.outcome)
	}
	if p.stopped = recorded.Stopped || p.cutOff() && p.played == len(p.Exchanges); p.stopped {
		x.stop(p.outcome, "")
	}
	return recorded.answer
}

func (p *player) differ(x *execution, format string, args ...any) {
	p.difference = fmt.Sprintf(format, args...)
	x.stop(event.SandboxFailed, "")
}

// compare returns the first difference between a finished execution and the recording.
func (p *player) compare(x *execution) string {
	switch {
	case p.difference != "":
		return p.difference
	case x.outcome != p.outcome:
		return fmt.Sprintf("it ends as %s, and ended as %s", x.outcome, p.outcome)
	case p.played < len(p.Exchanges):
		return fmt.Sprintf("it ends after %d of the %d recorded questions", p.played, len(p.Exchanges))
	case p.cutOff():
		return ""
	case x.outputDigest() != p.Output:
		return fmt.Sprintf("its output has the SHA-256 %s, and had %s", x.outputDigest(), p.Output)
	case x.messages() != p.Stderr:
		return fmt.Sprintf("its standard error is %.200q, and was %.200q", x.messages(), p.Stderr)
	}
	return ""
}
