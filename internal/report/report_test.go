package report

import (
	"strings"
	"testing"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/verify"
)

func capsuleResult() *verify.Result {
	return &verify.Result{Kind: verify.KindCapsule, Scope: verify.ScopeAll, Custody: verify.Software, Runs: []verify.Run{{ID: 1, Sealed: true}}}
}

func TestTheHeadlineSaysThatAnEarlierLedgerLostEvents(t *testing.T) {
	for want, succession := range map[string]event.Succession{
		"succeeds one that lost 7 events":        {Loss: event.LossRolledBack, Signed: 12, Kept: 5},
		"succeeds one that may have lost events": {Loss: event.LossGuard, Signed: 12, Kept: 12},
		"succeeds one that lost its key":         {Loss: event.LossKey, Signed: 12, Kept: 12},
	} {
		result := capsuleResult()
		result.Succeeds = &succession
		if got := New(result, nil).Reason; !strings.HasSuffix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOnlyAProvedTPMIsAmongWhatIsProved(t *testing.T) {
	for _, custody := range []verify.Custody{verify.TPMClaimed, verify.TPMProved} {
		result := capsuleResult()
		result.Custody, result.TPM = custody, &verify.TPM{Root: "maker", Bound: true}
		proved := strings.Join(New(result, nil).Checked, "\n")
		if want := custody == verify.TPMProved; strings.Contains(proved, "TPM") != want || strings.Contains(proved, "PCR") != want {
			t.Errorf("%s: %s", custody, proved)
		}
	}
}

func TestABoundIsRoundedUp(t *testing.T) {
	result := capsuleResult()
	result.Timestamp = &verify.Timestamp{NoLaterThan: time.Date(2026, 1, 1, 0, 0, 0, 1000, time.UTC)}
	if got := New(result, nil).Text(); !strings.Contains(got, "no later than 2026-01-01T00:00:01Z") {
		t.Error(got)
	}
}

func TestAJudgedRunSaysWhoseWordAToolsRiskIs(t *testing.T) {
	for conduct, want := range map[verify.Conduct]bool{verify.Lawful: true, verify.LawfulAsDeclared: true, verify.AsRecorded: false} {
		result := capsuleResult()
		result.Runs[0].Mode, result.Runs[0].Conduct = event.Governed, conduct
		if got := strings.Join(New(result, nil).NotChecked, "\n"); strings.Contains(got, "risk and capabilities") != want {
			t.Errorf("%s: %s", conduct, got)
		}
	}
}

func TestOnlyAuthenticEvidenceIsReportedInFull(t *testing.T) {
	result := capsuleResult()
	result.Runs[0].Mode, result.Runs[0].Conduct, result.Conduct = event.Governed, verify.Breached, verify.Breached
	result.Runs[0].Hidden, result.Runs[0].Proofs = 1, verify.ProofsCount
	result.Breaches = []verify.Breach{{Run: 1, Seq: 3, Reason: "first\x1b[2J"}, {Run: 1, Seq: 5, Reason: "second"}}
	result.Unmet, result.Warnings = []string{"a demand"}, []verify.Warning{{Code: verify.WarnClock, Run: 1, Message: "late"}}
	r := New(nil, &verify.Failure{Verdict: verify.Unlawful, Reason: "why", Result: result})
	for _, want := range []string{"unlawful: why\n", "1 unlawful", `run 1, event 3: first\x1b[2J`, "run 1, event 5: second", "a demand", "clock: late"} {
		if !strings.Contains(r.Headline(), want) {
			t.Errorf("the headline lacks %q:\n%s", want, r.Headline())
		}
	}
	if proved := strings.Join(r.Checked, "\n"); strings.Contains(proved, "each effect") || strings.Contains(proved, "hidden call") {
		t.Errorf("it claims what the breach refutes:\n%s", proved)
	}
	forged := New(result, &verify.Failure{Verdict: verify.Tampered, Reason: "why"})
	if forged.Text() != "tampered: why\n" || forged.Runs != nil || forged.Warnings == nil || len(forged.Breaches) > 0 {
		t.Errorf("%+v", forged)
	}
}

func TestAPeriodCountsApartWhatOpenedBeforeItAndWhatWasErased(t *testing.T) {
	run := func(id uint64, conduct, butForErasure verify.Conduct) verify.Run {
		return verify.Run{ID: id, Mode: event.Governed, Conduct: conduct, ButForErasure: butForErasure}
	}
	result := capsuleResult()
	result.Scope, result.Begin, result.End = verify.ScopePeriod, 10, 20
	result.First, result.Last = time.Date(2026, 10, 1, 0, 0, 1, 0, time.UTC), time.Date(2026, 12, 31, 9, 0, 0, 0, time.UTC)
	result.Runs = []verify.Run{
		run(9, verify.Lawful, verify.Lawful), run(10, verify.Lawful, verify.Lawful),
		run(11, verify.AsRecorded, verify.Lawful), run(12, verify.AsRecorded, verify.AsRecorded),
	}
	text := New(result, nil).Text()
	for _, want := range []string{
		"opened in the period: 1 as-recorded, 1 as-recorded only through an erasure on record, 1 lawful.", "earlier period: 1 lawful.",
		"indexes 10 to 19", "2026-10-01 00:00:01 UTC", "2026-12-31 09:00:00 UTC", "was open and had no event in the period",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("it lacks %q:\n%s", want, text)
		}
	}
}

func TestRun0IsProvedWholeOrSaidNotToBe(t *testing.T) {
	for _, whole := range []bool{true, false} {
		result := capsuleResult()
		result.Ledger, result.WholeLedger = []verify.LedgerEvent{{Seq: 2, Body: event.Hold{Run: 1}}}, whole
		r := New(result, nil)
		proved, unproved := strings.Join(r.Checked, "\n"), strings.Join(r.NotChecked, "\n")
		if strings.Contains(proved, "run 0") != whole || strings.Contains(unproved, "run 0") == whole || !strings.Contains(r.Text(), "hold: run 1") {
			t.Error(r.Text())
		}
	}
}
