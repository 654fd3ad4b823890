package verify

import (
	"errors"
	"fmt"
	"slices"
)

// Verdict is what the verifier says of a piece of evidence.
type Verdict string

// The verdicts.
const (
	// Verified means that everything claimed was proved.
	Verified Verdict = "verified"
	// Unreadable means not evidence, cut short, past a limit, or of a newer version.
	Unreadable Verdict = "unreadable"
	// Untrusted means not vouched for by the keys, witnesses, policies or approvers that the trust file pins.
	Untrusted Verdict = "untrusted"
	// Tampered means that a hash, proof or signature does not match, or that signed evidence breaks the log's structure.
	Tampered Verdict = "tampered"
	// Incomplete means that an event, a run, or a proof that was asked for is missing.
	Incomplete Verdict = "incomplete"
	// Unlawful means that the record is true, and shows that a run or the ledger broke its rules.
	Unlawful Verdict = "unlawful"
)

// precedence orders the faults of evidence that is not authentic.
var precedence = []Verdict{Unreadable, Untrusted, Tampered, Incomplete}

// Failure is every verdict but [Verified], with its reason.
type Failure struct {
	Verdict Verdict
	// Reason names the run, the event and the cause. It may quote the evidence, so treat it as untrusted text.
	Reason string
	// Result is set if the evidence is authentic and whole all the same: it is unlawful, or fails only a demand.
	Result *Result
}

func (f *Failure) Error() string { return string(f.Verdict) + ": " + f.Reason }

func failure(verdict Verdict, format string, args ...any) *Failure {
	return &Failure{Verdict: verdict, Reason: fmt.Sprintf(format, args...)}
}

// VerdictOf returns the verdict that an error of this package stands for. Only nil is [Verified].
func VerdictOf(err error) Verdict {
	if err == nil {
		return Verified
	}
	return asFailure(err).Verdict
}

func asFailure(err error) *Failure {
	if f, ok := errors.AsType[*Failure](err); ok {
		return f
	}
	return failure(Unreadable, "%v", err)
}

// faults keeps the first failure of the verdict that takes precedence.
type faults struct{ worst *Failure }

func (f *faults) add(err error) {
	if err == nil {
		return
	}
	next := asFailure(err)
	if f.worst == nil || slices.Index(precedence, next.Verdict) < slices.Index(precedence, f.worst.Verdict) {
		f.worst = next
	}
}

func (f *faults) addf(verdict Verdict, format string, args ...any) {
	f.add(failure(verdict, format, args...))
}

func (f *faults) err() error {
	if f.worst == nil {
		return nil
	}
	return f.worst
}
