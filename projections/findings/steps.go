package findings

import (
	"fmt"

	"github.com/docket-ledger/docket/event"
)

// subject is what a rule keeps apart: a step and its item or, in the engine, a tool call.
type subject struct {
	step, item string
	call       *call
	hidden     bool
}

func (f *fact) subject() subject {
	if f.call != nil {
		return subject{call: f.call}
	}
	return subject{step: f.text.Step, item: f.text.Item, hidden: f.hidden}
}

func (s subject) String() string {
	switch {
	case s.call != nil:
		return s.call.String()
	case s.hidden || s.step+s.item == "":
		return "a step"
	case s.item == "":
		return "step " + quote(s.step)
	}
	return fmt.Sprintf("step %s, item %s", quote(s.step), quote(s.item))
}

type step struct {
	*span
	output uint64
	// quiet counts the heartbeats in a row that added little, and beats holds the latest of them.
	quiet uint64
	beats []uint64
	low   bool
	// unseen is the run's count of unreadable heartbeats when this step last had one.
	unseen uint64
}

type denial struct {
	finding *Finding
	first   string
	count   int
}

// steps finds overlapping_steps, missing_step_end, orphan_command, low_output and sandbox_denied.
type steps struct {
	*tally
	spans   *spans
	open    map[subject]*step
	started map[subject]bool
	denials map[subject]*denial
	// hiddenStart says that a step of unknown name has started, so that no command is surely an orphan.
	hiddenStart bool
	// hiddenEnd says that one has ended, so that open may lack some steps.
	hiddenEnd   bool
	unseenBeats uint64
}

func (s *steps) apply(f *fact) {
	switch body := f.body.(type) {
	case event.StepStarted:
		s.start(f)
	case event.StepFinished, event.StepSkipped:
		s.end(f)
	case event.Heartbeat:
		s.beat(f, body.OutputBytes)
	case event.Command:
		if f.hidden || s.hiddenStart && !s.started[f.subject()] {
			s.cannotJudge(f, OrphanCommand)
		} else if !s.started[f.subject()] {
			s.report(OrphanCommand, f.mark, fmt.Sprintf("%s ran in %s, which had not started", commandOf(f), f.subject()))
		}
	case event.SandboxDenied:
		s.deny(f)
	case event.RunSealed:
		for _, open := range s.open {
			s.report(MissingStepEnd, open.mark, open.name+" was still open when the run was sealed", f.seq)
		}
	}
}

func (s *steps) start(f *fact) {
	if f.hidden {
		s.hiddenStart = true
		s.cannotJudge(f, LongRunning, OverlappingSteps, MissingStepEnd)
		return
	}
	key := f.subject()
	// The new start takes the place of the old, so that one fault is one finding.
	if earlier := s.open[key]; earlier != nil {
		earlier.ended = true
		s.report(OverlappingSteps, f.mark, earlier.name+" started while it was open", earlier.seq)
	}
	s.open[key], s.started[key] = &step{span: s.spans.begin(f, key.String()), unseen: s.unseenBeats}, true
	delete(s.denials, key)
}

func (s *steps) end(f *fact) {
	if f.hidden {
		// It may have been any of them.
		s.cannotJudge(f, LongRunning, OverlappingSteps, MissingStepEnd)
		for _, open := range s.open {
			open.ended = true
		}
		s.open, s.hiddenEnd = map[subject]*step{}, true
	} else if open := s.open[f.subject()]; open != nil {
		s.finish(open.span, f)
		delete(s.open, f.subject())
	}
}

func (s *steps) beat(f *fact, total uint64) {
	open := s.open[f.subject()]
	if open == nil {
		if f.hidden {
			s.unseenBeats++
		}
		if f.hidden || s.hiddenStart || s.hiddenEnd {
			s.cannotJudge(f, LowOutput)
		}
		return
	}
	added := total
	if total >= open.output { // a total that falls is counted afresh
		added -= open.output
	}
	if open.output = total; added > s.limits.LowOutputBytes || open.unseen != s.unseenBeats {
		open.quiet, open.beats, open.low, open.unseen = 0, nil, false, s.unseenBeats
		return
	}
	open.quiet, open.beats = open.quiet+1, append(open.beats, f.seq)
	if uint64(len(open.beats)) > min(s.limits.LowOutputBeats, MaxCited) {
		open.beats = open.beats[1:]
	}
	if age := f.at.Sub(open.at); !open.low && open.quiet >= s.limits.LowOutputBeats && age >= s.limits.LowOutputAge {
		open.low = true
		message := fmt.Sprintf("%s was %s old, and %d heartbeats in a row had each added at most %d bytes", open.name, seconds(age), open.quiet, s.limits.LowOutputBytes)
		s.report(LowOutput, f.mark, message, append([]uint64{open.seq}, open.beats...)...)
	}
}

func (s *steps) deny(f *fact) {
	key := f.subject()
	if key.hidden {
		s.cannotJudge(f, SandboxDenied)
	}
	if earlier := s.denials[key]; earlier != nil {
		earlier.count++
		earlier.finding.Message = fmt.Sprintf("%s, the first of %d denials", earlier.first, earlier.count)
		earlier.finding.cite(f.seq)
		return
	}
	message := fmt.Sprintf("the sandbox denied %s to %s", quoteOr(f.text.Resource, "something"), key)
	s.denials[key] = &denial{finding: s.report(SandboxDenied, f.mark, message), first: message, count: 1}
}
