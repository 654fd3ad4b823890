package simulation

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/verify"
)

// evidence is what an auditor who pins the policy learns from one ledger's capsule.
type evidence struct {
	*verify.Result
	verdict verify.Verdict
	// jobs and restored are what really happened in that ledger.
	jobs     []*job
	restored bool
}

func (s *simulation) keepEvidence(l *ledger.Ledger) {
	if len(s.jobsIn()) == 0 {
		// No capsule can be made of a ledger without a run, but its first event still says whether it succeeds another.
		creation, _ := must(l.Event(event.LedgerRun, 0)).Body.(event.LedgerCreated)
		s.evidence = append(s.evidence, evidence{Result: &verify.Result{Succeeds: creation.Succeeds}, verdict: verify.Verified})
		return
	}
	var capsule bytes.Buffer
	must(l.Export(ctx, &capsule, ledger.Selection{All: true}))
	trust := must(verify.ParseTrust(strings.NewReader(fmt.Sprintf("%s\npolicy %s\n", must(l.TrustFile()), policy.Digest()))))
	result, err := verify.Evidence(&capsule, trust, verify.Options{Judge: gate.NewJudge(), Keep: func(uint64) bool { return true }})
	if failure, failed := errors.AsType[*verify.Failure](err); failed && failure.Result != nil {
		result = failure.Result
	} else {
		testkit.Check(s.t, err)
	}
	s.evidence = append(s.evidence, evidence{Result: result, verdict: verify.VerdictOf(err), jobs: s.jobsIn(), restored: s.restored})
	for _, run := range result.Runs {
		for _, e := range run.History {
			s.saw(e.Body.Type())
			if seal, seals := e.Body.(event.RunSealed); seals && run.Mode == event.Governed {
				s.saw(string(seal.End))
				s.saw(string(seal.Reason))
			}
		}
	}
}

// account is what a run's events say of its writes, to a reader who knows no rule.
type account struct {
	// done, erred and inDoubt hold idempotency keys.
	done, erred, inDoubt map[string]bool
	seal                 event.RunSealed
}

func accountOf(run verify.Run) account {
	a := account{done: map[string]bool{}, erred: map[string]bool{}, inDoubt: map[string]bool{}}
	opening, _ := run.History[0].Body.(event.RunOpened)
	ref := event.RunRef{Ledger: opening.Ledger, Run: run.ID, Opening: run.History[0].Hash}
	note := func(set map[string]bool, call uint64) {
		if proposal, _ := run.History[call].Body.(event.ToolCall); proposal.Tool != "look" {
			set[event.IdempotencyKey(ref, run.History[call].Hash).String()] = true
		}
	}
	for _, e := range run.History {
		switch body := e.Body.(type) {
		case event.ToolResult:
			if body.Status.Succeeded() {
				note(a.done, body.Call)
			} else if body.Status == event.StatusErred {
				note(a.erred, body.Call)
			}
		case event.Ruling:
			if body.Act == event.Happened {
				note(a.done, body.Call)
			}
		case event.RunSealed:
			a.seal = body
			for _, call := range body.InDoubt {
				note(a.inDoubt, call)
			}
		}
	}
	return a
}

// shows reports whether any payload is that text.
func (e evidence) shows(text string) bool {
	for _, run := range e.Runs {
		for _, recorded := range run.History {
			if string(recorded.Payload.Bytes) == text {
				return true
			}
		}
	}
	return false
}
