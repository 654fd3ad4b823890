package page

import (
	"cmp"

	"github.com/docket-ledger/docket/internal/audit"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/projections/findings"
	"github.com/docket-ledger/docket/verify"
)

// verdict is the top of the page, for a reader who has never heard of Docket.
type verdict struct {
	// Tone is good, warned, plain or bad.
	Tone              string
	Headline, Meaning string
	// Advice is set for a failure, and the rest for a capsule that is authentic.
	Advice, Conduct, Scope string
	InDoubt, Erred         int
}

var failures = map[verify.Verdict]verdict{
	verify.Tampered: {
		Headline: "This record does not match what was signed",
		Meaning:  "A hash, a proof or a signature does not match, or the signed log contradicts itself. The file was changed or damaged, or its maker kept two histories.",
		Advice:   "Keep this file as it is. Ask the operator for a fresh export and for an explanation, and check both against any checkpoint that you kept.",
	},
	verify.Unreadable: {
		Headline: "This file could not be read as evidence",
		Meaning:  "It is not evidence, is cut short, is past a limit, or needs a newer verifier. That says nothing for or against the runs.",
		Advice:   "Check that you have the whole file and a current verifier, or ask the operator for the file again.",
	},
	verify.Untrusted: {
		Headline: "Nobody that you trust vouches for this record",
		Meaning:  "It is not signed by the keys and witnesses that the trust file names, or it uses a policy, an approver or a device that the trust file does not accept.",
		Advice:   "Check that this is the right trust file. Do not take a new one from whoever sent the evidence without confirming it by another way.",
	},
	verify.Incomplete: {
		Headline: "Something is missing from this record",
		Meaning:  "An event, a run or a proof is not there. What was left out could change the whole picture.",
		Advice:   "Ask the operator for an export that has what the reason names.",
	},
}

// authenticFailures are those that are reported in full.
var authenticFailures = map[verify.Verdict]verdict{
	verify.Incomplete: {
		Headline: "The evidence is genuine, and falls short of what you demand",
		Meaning:  "It is what was signed, so it is reported in full. It does not pass.",
		Advice:   "Ask the operator for evidence that meets each demand, or to account for the runs that fall short.",
	},
	verify.Unlawful: {
		Headline: "The record is genuine, and shows that the rules were broken",
		Meaning:  "It is what was signed, so it is reported in full. A run, or the ledger itself, did what its rules do not allow.",
		Advice:   "Keep the evidence: it is signed proof of each breach. Ask the operator to account for the events that are named here.",
	},
}

var conducts = map[verify.Conduct]string{
	verify.Lawful:           "Every action had the decision, the approvals and the budget that your pinned policy demands.",
	verify.LawfulAsDeclared: "Every action kept to what its run declares. In at least one run, the policy or a tool's risk is only the operator's word.",
	verify.Breached:         "The record shows at least one breach.",
	verify.AsRecorded:       "Every action had a recorded decision. In at least one run, the decisions could not be checked against the policy.",
	verify.NotJudged:        "This does not say that the agents behaved well: at least one run was not judged against any policy.",
}

var scopes = map[verify.Scope]string{
	verify.ScopeAll:    "No run of the log is missing.",
	verify.ScopeRange:  "These are the runs that opened in one stretch of the log.",
	verify.ScopePeriod: "No run with an event in the period is missing.",
	verify.ScopeRuns:   "The log may hold other runs.",
}

func verdictOf(a *audit.Audit) verdict {
	r := a.Report
	v := cmp.Or(failures[r.Verdict], authenticFailures[r.Verdict])
	if r.Authentic {
		v = authenticFailures[r.Verdict]
	}
	if v.Tone = "bad"; v.Headline == "" {
		v = passOf(a)
	}
	if r.Scope == nil {
		return v
	}
	v.Conduct, v.Scope, v.InDoubt, v.Erred = conducts[*r.Conduct], scopes[*r.Scope], r.InDoubt, int(r.Erred)
	if r.Restored() {
		v.Scope = "The ledger was restored from a copy, so runs may be lost."
	}
	if r.Withheld+r.Erased > 0 {
		v.Meaning += " The content of some events is withheld or erased."
	}
	if r.Succeeds != nil {
		v.Meaning += " This ledger took over from an earlier one, of which it proves nothing."
	}
	if a.Basis == audit.OwnKey {
		v.Meaning += " This is the ledger's check of itself, under its own key."
	}
	return v
}

func passOf(a *audit.Audit) verdict {
	r := a.Report
	switch {
	case a.Basis == audit.Unsigned:
		return verdict{Tone: "plain", Headline: "These files were read, and not verified", Meaning: "They carry no signature. The findings say what the files show, and not that the files are true."}
	case *r.Kind == verify.KindCheckpoint:
		return verdict{Tone: "good", Headline: "This checkpoint is genuine", Meaning: "It fixes the size and content of the log at one moment, and shows no event."}
	case *r.Kind == verify.KindReceipt:
		return verdict{Tone: "good", Headline: "This event is in the signed log", Meaning: "A receipt proves that one event was logged. It shows neither its content nor the rest of its run."}
	}
	v := verdict{Tone: "good", Headline: "The record is intact and complete"}
	v.Meaning = "Nothing in these runs was changed since it was signed, and no recorded event was left out."
	switch {
	case r.Compact:
		v.Headline, v.Meaning = "The record is intact", "Nothing in these runs was changed since it was signed. The log could hold a second version of them."
	case r.OpenRuns > 0:
		v.Headline = "The record is intact, and complete so far"
		v.Meaning += " Not every run had ended."
	}
	if len(r.Warnings) > 0 {
		v.Tone, v.Headline = "warned", "The record is intact, with "+output.Count(len(r.Warnings), "warning")
		v.Meaning = "Nothing in these runs was changed since it was signed. Read each warning before you rely on it."
	}
	return v
}

var meanings = map[findings.Rule]string{
	findings.LowOutput:             "A step went on and produced almost nothing",
	findings.LongRunning:           "A step, cycle or tool call took long",
	findings.TransientReadError:    "A read error interrupted the collection of events",
	findings.DuplicateRunner:       "Two runners were active at once",
	findings.OverlappingCycles:     "A cycle started before an earlier one had finished",
	findings.OverlappingSteps:      "A step started again while it was open",
	findings.MissingStepEnd:        "A step never ended",
	findings.EmptyCycle:            "A cycle did no work",
	findings.OrphanCommand:         "A command ran outside any step that had started",
	findings.NonzeroExit:           "A command failed",
	findings.UnexpandedTemplateVar: "A command ran with a placeholder left in it",
	findings.DegenerateLoop:        "The same step or tool failed again and again",
	findings.SandboxDenied:         "The sandbox refused something",
	findings.IncarnationBoundary:   "The process restarted during the run",
	findings.CallWithoutResult:     "A tool was called, and no result was recorded",
	findings.ResultWithoutCall:     "A result was recorded for no call",
	findings.UnexpectedAction:      "A process did something that was not announced",
	findings.IntentWithoutAction:   "Something was announced and not done",
	findings.ObservationLost:       "The observer missed some actions",
}
