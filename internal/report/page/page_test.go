package page

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/audit"
	"github.com/docket-ledger/docket/internal/audit/audittest"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/projections/findings"
	"github.com/docket-ledger/docket/verify"
)

func render(t *testing.T, a *audit.Audit, parts ...string) string {
	t.Helper()
	var page strings.Builder
	testkit.Check(t, Write(&page, a))
	for _, part := range parts {
		if !strings.Contains(page.String(), part) {
			t.Errorf("the page lacks %q", part)
		}
	}
	return page.String()
}

func TestRecordedTextIsNeverMarkup(t *testing.T) {
	const markup = `"><marquee>`
	text := event.Activity{Step: markup, Command: markup, Target: markup, Error: markup + "\u202e"}
	a := audittest.Of(t, markup, false, text.Draft(event.Command{}), text.Draft(event.ReadError{}), text.Draft(event.SystemAction{Kind: event.FileRead}))
	a.Sources = []string{markup}
	if page := render(t, a, "&lt;marquee&gt;", `\u202e`); strings.Contains(page, "<marquee") || strings.Contains(page, "\u202e") {
		t.Error(page)
	}
}

func TestEachFailureHasItsOwnWordsAndNoRun(t *testing.T) {
	for _, v := range []verify.Verdict{verify.Tampered, verify.Unreadable, verify.Untrusted, verify.Incomplete, verify.Unlawful} {
		a, err := audit.New(nil, &verify.Failure{Verdict: v, Reason: "<why>"}, findings.Defaults())
		testkit.Check(t, err)
		if page := render(t, a, `class="verdict bad"`, "&lt;why&gt;", "What to do"); strings.Contains(page, `id="runs"`) || strings.Contains(page, "What is proved") {
			t.Errorf("%s: %s", v, page)
		}
	}
}

func TestThePageSaysWhatItCouldNotRead(t *testing.T) {
	a := audittest.Of(t, "secret", true, event.Activity{Step: "secret"}.Draft(event.StepStarted{}), event.Draft{Body: event.CycleStarted{}})
	page := render(t, a, "complete so far", "withheld or erased", `lacks withheld">withheld`, "no payload", "<code>missing_step_end</code> in 1 run", "in what it could read")
	if strings.Contains(page, "secret") {
		t.Error(page)
	}
}

func TestUnsignedFilesAreNeverCalledVerified(t *testing.T) {
	a := audittest.Of(t, "", false, event.Draft{Body: event.ReadError{}})
	origin := *a.Report.Origin
	a.OfFiles([]string{"logs"}, 2)
	page := render(t, a, "not verified", "2 skipped files", "The source gives no times")
	for _, claim := range []string{"What is proved", "intact", origin, a.Runs[0].History[0].Time.Format(time.DateOnly)} {
		if strings.Contains(page, claim) {
			t.Errorf("the page says %q", claim)
		}
	}
}

func TestALongRunIsShortenedToWhatFindingsCite(t *testing.T) {
	filler := slices.Repeat([]event.Draft{{Body: event.SourceRecord{}}}, maxEvents+100)
	filler[maxEvents+49] = event.Draft{Body: event.ReadError{}}
	page := render(t, audittest.Of(t, "", false, filler...), `id="e1-4999"`, `id="e1-5050"`, `id="e1-5100"`, "Left out here: 50 events", "Left out here: 49 events")
	if marks := strings.Count(page, "<circle"); strings.Contains(page, `id="e1-5000"`) || marks > plotWidth {
		t.Errorf("it lists all, or has %d marks", marks)
	}
}

func TestThePictureGoesBySourceTime(t *testing.T) {
	at := func(second int64, body event.Body) event.Draft {
		draft := event.Activity{Step: "a"}.Draft(body)
		draft.SourceTime = time.Unix(second, 0)
		return draft
	}
	a := audittest.Of(t, "", false, at(9, event.StepFinished{}), at(1, event.StepStarted{}))
	steps := newRun(a.Runs[0], a.Basis).Picture.Lanes[1]
	if steps.Name != "Steps" || len(steps.Bars) != 1 || steps.Marks[0].Seq != 2 || steps.Bars[0].X != steps.Marks[0].X {
		t.Errorf("%+v", steps)
	}
}

func TestApprovalsShowWhatThePersonSawAndWhetherTheyCounted(t *testing.T) {
	long := strings.Repeat("x", 3000)
	page := render(t, audittest.Payments(t, long+"a\u200db"), long+`a<mark>\u200d</mark>b`,
		"Why it was asked: ", "Approved, as one of 2", "It was overruled by the rejection at event 5.",
		"An approval, one of 2 needed, that has not counted yet", "It had 1 of the 2 approvals that it needed.")
	if green := strings.Count(page, `class="approve"`); green != 2 {
		t.Errorf("%d approvals are shown as counted", green)
	}
}

func TestACallThatCanBeReadInTwoWaysIsShownWhole(t *testing.T) {
	for _, second := range []string{"arguments", "ARGUMENTS"} {
		a := audittest.Payments(t, "")
		call := a.Runs[0].Calls.Rulings[0].Call
		a.Runs[0].History[call].Payload.Bytes = []byte(`{"tool":"pay","arguments":{"n":111},"` + second + `":{"n":999}}`)
		shown := requestsOf(newRun(a.Runs[0], a.Basis))[0].Arguments
		if !strings.Contains(shown, "111") || !strings.Contains(shown, "999") {
			t.Errorf("with a member %s, only %s is shown", second, shown)
		}
	}
}

func TestAGovernedRunGoesByTheLedgersTime(t *testing.T) {
	a := audittest.Payments(t, "")
	history := a.Runs[0].History
	history[len(history)-2].SourceTime = time.Date(2019, 1, 1, 0, 0, 0, 0, time.UTC)
	if page := render(t, a, "when the ledger recorded each event"); strings.Contains(page, "2019-") || strings.Contains(page, "source gave") {
		t.Error(page)
	}
	if !slices.IsSortedFunc(inOrderOfTime(newRun(a.Runs[0], a.Basis)), func(a, b event.Event) int { return int(a.Seq) - int(b.Seq) }) {
		t.Error("the picture is out of order")
	}
}

func TestHiddenCharactersAreMarkedAndOthersStay(t *testing.T) {
	for text, want := range map[string]string{
		"é 中 א 😀 <&> \\u200d\n":        "é 中 א 😀 &lt;&amp;&gt; \\u200d\n",
		"a\u200d\u2066b\u00a0":         `a<mark>\u200d\u2066</mark>b<mark>\u00a0</mark>`,
		"\u3164\ufe0f\u2800\u034f\r\t": `<mark>\u3164\ufe0f\u2800\u034f\u000d\u0009</mark>`,
		"\U000e0041\xff\ufffd":         `<mark>\udb40\udc41\xff</mark>` + "\ufffd",
	} {
		if got := string(exact(text)); got != want {
			t.Errorf("%q gives %q", text, got)
		}
	}
}
