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
