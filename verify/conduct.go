package verify

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/projections"
)

// undisclosed is a run that has ended without its policy, which another run may yet disclose.
type undisclosed struct {
	id     uint64
	policy event.Hash
	judge  RunJudge
}

// noteBreach records a breach, and the run whose conduct it is.
func (w *walk) noteBreach(culprit uint64, breach Breach) {
	w.breached.add(culprit)
	// A run under terms that the auditor does not pin is refused for that, whatever it did.
	w.provesBreach = w.provesBreach || !w.unpinnedRuns.has(culprit)
	w.result.Breaches = append(w.result.Breaches, breach)
}

func (w *walk) breachf(run *runCheck, seq uint64, format string, args ...any) {
	w.noteBreach(run.ID, Breach{Run: run.ID, Seq: seq, Reason: fmt.Sprintf(format, args...)})
}

// judge puts the event through the rules and the plug-ins. After a breach it goes on from what the record says happened.
func (w *walk) judge(run *runCheck, e event.Event) {
	state := run.state
	if state == nil {
		return
	}
	var breach error
	if state.Governance != nil {
		breach = w.foresee(run, e)
	}
	refusal := state.Apply(e)
	if _, violates := errors.AsType[*projections.Violation](refusal); violates {
		state.Force(e)
	} else if refusal != nil {
		w.failAt(Tampered, run.ID, e.Seq, refusal)
		run.state = nil
		return
	}
	if state.Governance == nil {
		return
	}
	w.checkRestored(run, e)
	var judged, proved error
	switch {
	case e.Seq == 0:
		judged = w.beginJudging(run, e)
	case run.judge != nil:
		judged = run.judge.Judge(e, state)
	}
	if refusal == nil {
		proved = w.checkProof(run, e)
	}
	if err := cmp.Or(refusal, breach, judged, proved); err != nil {
		w.breachf(run, e.Seq, "%v", err)
	}
}

// foresee does what needs the state before a governed run's event, and returns the breach that it finds.
func (w *walk) foresee(run *runCheck, e event.Event) error {
	w.watchEffects(run, e)
	switch e.Body.(type) {
	case event.ToolCall:
		run.lacks = run.lacks || isMissing(e.Payload)
	case event.RulingRefused:
		run.lacks = run.lacks || isMissing(e.Payload)
		var ruling event.Ruling
		if json.Unmarshal(e.Payload.Bytes, &ruling) == nil && run.state.Admits(ruling, e) {
			return fmt.Errorf("a valid ruling (%s) by %s is recorded as refused", ruling.Act, ruling.Key)
		}
	case event.RunSealed:
		if calls := underWay(run.state); len(calls) > 0 {
			w.awaited[run.ID] = calls
		}
	}
	return run.state.Breach(e)
}

func isMissing(payload event.Payload) bool {
	return payload.State == event.Withheld || payload.State == event.Erased
}

func (w *walk) beginJudging(run *runCheck, opening event.Event) error {
	run.lacksOpening = isMissing(opening.Payload)
	// Once the evidence is not authentic, nothing that a Judge finds is reported.
	if w.options.Judge == nil || w.worst != nil {
		return nil //nolint:nilerr // that fault is reported already
	}
	judge, err := w.options.Judge.Begin(opening)
	if errors.Is(err, event.ErrUnsupported) {
		return nil
	}
	if run.judge = judge; judge == nil || !judge.Assess().HasPolicy {
		return err
	}
	charter := run.state.Governance.Charter
	run.underPinnedPolicy = err == nil && w.trust.pins(charter)
	if w.disclosers[charter.Policy] == nil {
		w.disclosers[charter.Policy] = judge
		for _, flaw := range judge.Assess().Flaws {
			w.warnf(WarnPolicy, run.ID, "the policy of run %d may not mean what it seems to: %s", run.ID, flaw)
		}
	}
	return err
}

// assess gives a governed run that has come to its end its conduct, breaches aside.
func (w *walk) assess(run *runCheck) {
	charter := run.state.Governance.Charter
	var found Assessment
	if run.judge != nil {
		if found = run.judge.Assess(); !found.HasPolicy {
			w.undisclosed = append(w.undisclosed, undisclosed{run.ID, charter.Policy, run.judge})
		}
	}
	run.Conduct, run.ButForErasure, run.Shortfall = Lawful, Lawful, ""
	if !w.trust.pins(charter) || w.unpinnedRuns.has(run.ID) {
		run.fallShort(LawfulAsDeclared, "the trust file does not pin its policy or its approvers")
	}
	if found.UsedHostsWord {
		run.fallShort(LawfulAsDeclared, "a rule read a tool's risk or capabilities that only its host stated")
	}
	if run.lacksOpening || run.lacks || found.LacksPayload {
		run.lackPayload("a payload that the policy needs is")
	}
	switch {
	case charter.OwnGate:
		run.fallShort(AsRecorded, "its operator's own code decided")
	case run.lacksOpening:
	case run.judge == nil:
		run.fallShort(NotJudged, "this verifier cannot evaluate its policy")
	case !found.HasPolicy:
		run.fallShort(AsRecorded, "its opening holds no policy")
	}
	if found.RulesOnHidden || run.Hidden > 0 && !found.HasPolicy {
		run.fallShort(AsRecorded, "the policy's rules could not be applied to its hidden calls")
	}
	if run.Hidden > 0 && run.Proofs != ProofsCount {
		run.fallShort(NotJudged, "the proofs of its hidden calls do not count")
	}
}

func (r *Run) fallShort(level Conduct, why string) {
	if level == r.Conduct && r.Shortfall != "" {
		r.Shortfall += ", and " + why
	} else if level.rank() < r.Conduct.rank() {
		r.Conduct, r.Shortfall = level, why
	}
	r.ButForErasure = weaker(r.ButForErasure, level)
}

// lackPayload is fallShort for what an erasure on record can excuse.
func (r *Run) lackPayload(what string) {
	if r.Withheld > 0 {
		r.fallShort(AsRecorded, what+" withheld or erased")
		return
	}
	unerased := r.ButForErasure
	r.fallShort(AsRecorded, what+" erased")
	r.ButForErasure = unerased
}

// sumUpConduct needs the result's runs in order.
func (w *walk) sumUpConduct() {
	for _, run := range w.undisclosed {
		if discloser := w.disclosers[run.policy]; discloser != nil {
			for _, breach := range run.judge.Recheck(discloser) {
				breach.Run = run.id
				w.noteBreach(run.id, breach)
			}
		}
	}
	result := &w.result
	for i := range result.Runs {
		if run := &result.Runs[i]; w.breached.has(run.ID) {
			run.Conduct, run.ButForErasure, run.Shortfall = Breached, Breached, ""
		}
	}
	result.inheritConduct()
	if result.Conduct = Lawful; len(result.Breaches) > 0 {
		result.Conduct = Breached
	}
	for i := range result.Runs {
		result.Conduct = weaker(result.Conduct, result.Runs[i].Conduct)
	}
	slices.SortStableFunc(result.Breaches, func(a, b Breach) int { return cmp.Or(cmp.Compare(a.Run, b.Run), cmp.Compare(a.Seq, b.Seq)) })
	slices.SortStableFunc(result.Warnings, func(a, b Warning) int { return cmp.Compare(a.Run, b.Run) })
}

// run finds one of the sorted runs, or returns nil.
func (r *Result) run(id uint64) *Run {
	if i, found := slices.BinarySearchFunc(r.Runs, id, func(run Run, id uint64) int { return cmp.Compare(run.ID, id) }); found {
		return &r.Runs[i]
	}
	return nil
}
