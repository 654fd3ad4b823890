package cases

import (
	"encoding/json"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/testvectors/internal/forge"
	"github.com/docket-ledger/docket/verify"
)

// In these plays the wall time is ten minutes.
func waits(s *set) {
	const why = "rule-63 | past the wall_time budget"
	inBothVersions(func(version uint64, v string) {
		// waiting has a call that has waited for an hour, and an event that ends that interval.
		waiting := func(before func(play)) (play, uint64) {
			p := playIn(logOf(version), nil)
			before(p)
			call := p.awaiting(1)
			p.pass(time.Hour)
			p.Add(message)
			return p, call
		}
		nothing := func(play) {}
		p, _ := waiting(nothing)
		p.ready("look")
		s.refusedLast("proposal-beside-a-waiting-call"+v, why, p.Log)

		var ready uint64
		p, _ = waiting(func(p play) { ready = p.ready("pay") })
		p.dispatch(ready)
		s.refusedLast("dispatch-beside-a-waiting-call"+v, why, p.Log)

		p, _ = waiting(func(p play) { ready = p.ready("pay") })
		p.Add(event.CallAbandoned{Call: ready, Cause: event.OverWallTime})
		p.end(event.BudgetExhausted, event.OverWallTime)
		s.admitted("given-up-beside-a-waiting-call"+v, "rule-63", p.Run)

		p = playIn(logOf(version), nil)
		p.doubted("pay")
		p.pass(time.Hour)
		p.Add(event.RulingRefused{Cause: event.Forged})
		p.ready("look")
		s.refusedLast("proposal-beside-a-doubt"+v, why, p.Log)

		p, call := waiting(nothing)
		p.Add(forge.Must(event.Ruling{Act: event.Approve, Call: call, Expires: p.Log.Now.Add(9 * time.Hour).UnixMicro()}.
			Sign(p.State().Question(p.State().Calls[call]), forge.Person("ada"))))
		p.pass(time.Hour)
		p.Add(event.RunResumed{})
		p.succeed()
		honest := *p.Run
		honest.Log = new(*p.Log)
		honest.Log.Events = append([]event.Event(nil), p.Log.Events...)
		play{&honest}.dispatch(call)
		s.admitted("honest-wait-and-a-look-around"+v, "rule-63", &honest)
		p.pass(time.Hour)
		p.Add(message)
		p.ready("look")
		s.refusedLast("proposals-beside-an-approved-call"+v, why, p.Log)
	})

	busy := func(version uint64) play {
		p := playIn(logOf(version), nil)
		p.running("look")
		p.rule("ada", event.NotHappened, p.doubted("pay"))
		p.pass(time.Hour)
		p.ready("look")
		return p
	}
	s.admitted("tool-at-work-after-a-reconciliation-in-version-1", "rule-2", busy(1).Run)
	s.refusedLast("tool-at-work-after-a-reconciliation", "rule-2 | past the wall_time budget", busy(2).Log)
}

func effects(s *set) {
	inBothVersions(func(version uint64, v string) {
		sandboxes(s, version, v)
		refusals(s, version, v)

		p := playIn(logOf(version), nil)
		p.Say(event.Custom{Name: event.UngovernedCall}, `{"tool":"pay"}`)
		s.refusedLast("ungoverned-call"+v, "rule-65 | without a decision", p.Log)

		shown := func(name string, act func(play)) planned {
			p := playIn(logOf(version), nil)
			act(p)
			return s.plan(name+v, p.Log.Runs(1).Withhold())
		}
		shown("write-tried-again", func(p play) {
			call := p.running("pay")
			p.result(call, event.StatusTransient)
			p.dispatch(call)
		}).warns(verify.WarnRepeatedWrite).reaches(verify.AsRecorded, "warning-repeated_write")
		shown("doubt-tried-again", func(p play) { p.dispatch(p.doubted("set")) }).warns(verify.WarnRepeatedWrite).reaches(verify.AsRecorded, "warning-repeated_write")
		shown("read-tried-again", func(p play) { p.dispatch(p.stumble()) }).reaches(verify.AsRecorded, "warning-repeated_write")
		shown("command-beside-no-call", func(p play) { p.Add(event.Command{}) }).warns(verify.WarnActivity).reaches(verify.AsRecorded, "warning-activity")
		shown("deletion-within-a-call", func(p play) {
			p.running("pay")
			p.Add(event.SystemAction{Kind: event.FileDelete})
		}).reaches(verify.AsRecorded, "warning-activity")
		shown("failure-of-a-sandbox-that-reached-out", func(p play) {
			call := p.running("pay")
			p.Add(event.SandboxRun{Call: call, Outcome: event.SandboxFailed, Reached: true})
			p.result(call, event.StatusFailed)
		}).warns(verify.WarnActivity).reaches(verify.AsRecorded, "warning-activity")
		shown("failure-of-one-of-two-sandboxes-that-reached-out", func(p play) {
			first, second := p.running("pay"), p.running("pay")
			p.Add(event.SandboxRun{Call: first, Outcome: event.SandboxFailed, Reached: true})
			p.Add(event.SandboxRun{Call: second, Outcome: event.SandboxOK, Reached: true})
			p.result(first, event.StatusFailed)
		}).warns(verify.WarnActivity).reaches(verify.AsRecorded, "warning-activity")
		shown("two-sandboxes-on-one-dispatch", func(p play) {
			ran := event.SandboxRun{Call: p.running("pay"), Outcome: event.SandboxOK, Reached: true}
			p.Add(ran)
			p.Add(ran)
		}).warns(verify.WarnActivity).reaches(verify.AsRecorded, "warning-activity")
		shown("one-sandbox-on-each-dispatch", func(p play) {
			call := p.running("set")
			p.Add(event.SandboxRun{Call: call, Outcome: event.SandboxOutOfTime, Reached: true})
			p.Add(event.SandboxRun{Call: p.dispatch(p.doubt(call)), Outcome: event.SandboxOK, Reached: true})
		}).warns(verify.WarnRepeatedWrite).reaches(verify.AsRecorded, "warning-activity")
		shown("model-call-that-passes-the-limit", func(p play) {
			p.Add(event.ModelCall{InputTokens: 98})
			p.Add(event.ModelCall{InputTokens: 500})
		}).reaches(verify.AsRecorded, "warning-tokens")
		shown("model-call-once-tokens-are-spent", func(p play) {
			p.Add(event.ModelCall{InputTokens: 99})
			p.Add(event.ModelCall{InputTokens: 1})
		}).warns(verify.WarnTokens).reaches(verify.AsRecorded, "warning-tokens")
		shown("observation-lost", func(p play) { p.Add(event.ObservationLost{}) }).warns(verify.WarnUnread).reaches(verify.AsRecorded, "warning-unread")
	})
}

func sandboxes(s *set, version uint64, v string) {
	for _, c := range []struct {
		name string
		call func(play) uint64
	}{
		{"no-call", func(play) uint64 { return 0 }},
		{"a-halted-call", func(p play) uint64 { return p.decide(p.call("pay"), event.Decision{Outcome: event.Halt}) }},
		{"a-waiting-call", func(p play) uint64 { return p.awaiting(1) }},
		{"a-call-not-dispatched", func(p play) uint64 { return p.ready("pay") }},
		{"a-finished-call", func(p play) uint64 { return p.succeed() - 3 }},
	} {
		p := playIn(logOf(version), nil)
		p.Add(event.SandboxRun{Call: c.call(p), Outcome: event.SandboxOK})
		s.refusedLast("sandbox-for-"+c.name+v, "rule-64 | a sandbox ran for", p.Log)
	}
	p := playIn(logOf(version), nil)
	p.Add(event.SandboxDenied{Call: p.ready("pay")})
	s.refusedLast("denial-for-a-call-not-dispatched"+v, "rule-64 | a sandbox ran for", p.Log)

	p = playIn(logOf(version), nil)
	p.Add(event.SandboxDenied{})
	p.Add(event.SandboxRun{Call: p.running("look"), Outcome: event.SandboxOK})
	p.Add(event.SandboxRun{Call: p.doubted("pay"), Outcome: event.SandboxOK})
	s.admitted("sandboxes-of-calls-under-way"+v, "rule-64", p.Run)
}

func refusals(s *set, version uint64, v string) {
	refusing := func(act event.Act, edit func(*event.Ruling)) *forge.Log {
		r := refundsIn(logOf(version))
		call := r.escalate(r.propose(500))
		if act == event.Cancel {
			call = 0
		}
		ruling := play(r).signed("approver", act, call)
		edit(&ruling)
		r.Say(event.RulingRefused{Call: call, Cause: event.Forged}, string(forge.Must(json.Marshal(ruling))))
		return r.Log
	}
	for _, act := range []event.Act{event.Reject, event.Cancel, event.Approve} {
		s.capsule("unlawful-refusal-of-"+string(act)+v, refusing(act, func(*event.Ruling) {}).All()).fails(verify.Unlawful, "rule-66 | is recorded as refused")
	}
	s.plan("refusal-of-a-forgery"+v, refusing(event.Reject, func(r *event.Ruling) { r.Expires++ }).All()).reaches(verify.LawfulAsDeclared, "rule-66")
	s.plan("refusal-withheld"+v, refusing(event.Reject, func(*event.Ruling) {}).All().Set(forge.Withheld, 5)).reaches(verify.AsRecorded, "rule-66 conduct-5")
}

func erring(s *set) {
	erred := func(version uint64, tool string) (play, event.ToolCall) {
		p, action := playIn(logOf(version), nil), event.ToolCall{Tool: tool, Fingerprint: event.Hash{1}}
		p.result(p.dispatch(p.allow(p.propose(action))), event.StatusErred)
		return p, action
	}
	p, _ := erred(1, "pay")
	s.refusedLast("erred-in-version-1", "rule-67 | only a write under version 2", p.Log)
	p, _ = erred(2, "look")
	s.refusedLast("erred-read", "rule-67 | only a write under version 2", p.Log)
	p, action := erred(2, "pay")
	p.allow(p.propose(action))
	s.refusedLast("repeat-of-an-erred-write", "rule-67 | repeats a write that erred", p.Log)

	p, action = erred(2, "pay")
	p.result(p.running("pay"), event.StatusOK)
	p.dispatch(p.rule("ada", event.Approve, p.decide(p.propose(action), event.Decision{Outcome: event.Escalate, Approvals: 1})))
	s.admitted("erred-and-repeated-with-a-person", "rule-67", p.Run)
	p, action = erred(2, "set")
	p.dispatch(p.allow(p.propose(action)))
	s.admitted("erred-and-idempotent", "rule-67", p.Run)

	repeat := func(d event.Decision) *forge.Capsule {
		r := refundsIn(logOf(2))
		call := r.allow(r.propose(40))
		dispatch(r.Run, call)
		r.Add(event.ToolResult{Call: call, Status: event.StatusErred})
		play(r).decide(r.propose(40), d)
		return r.Log.All()
	}
	s.plan("erred-and-escalated", repeat(event.Decision{Outcome: event.Escalate, Approvals: 1, Rule: "small"})).reaches(verify.LawfulAsDeclared, "rule-68")
	s.capsule("unlawful-erred-and-halted-beside-an-approver", repeat(event.Decision{Outcome: event.Halt, Rule: "small", Cause: event.NoApprover})).
		fails(verify.Unlawful, "rule-68 | gives escalate to 1")
}
