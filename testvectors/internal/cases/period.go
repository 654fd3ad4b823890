package cases

import (
	"github.com/docket-ledger/docket/testvectors/internal/forge"
	"github.com/docket-ledger/docket/verify"
)

// In busy, alpha is at 1, 2, 4, 6 and 7; beta at 3, 5 and 9; run 0 at 8; and gamma at 10 and 11.
func periods(s *set) {
	l := fill(logOf(2))
	s.plan("period", l.Period(5, 8, alpha, beta)).reaches(verify.NotJudged, "C27")
	s.plan("period-after-it", l.Period(8, 12, beta, gamma)).reaches(verify.NotJudged, "C27")
	s.plan("period-with-a-run-that-is-silent-in-it", l.Period(6, 8, alpha, beta)).reaches(verify.NotJudged, "C27")
	s.capsule("period-without-an-earlier-run", l.Period(5, 8, beta)).fails(verify.Incomplete, "C27 | run 1 has an event within the period")
	s.capsule("period-without-a-run-that-opens-in-it", l.Period(2, 5, alpha)).fails(verify.Incomplete, "C6 | run 3 is in the log")
	s.capsule("period-with-a-skip", l.Period(7, 10, alpha).Set(forge.Skipped, 9)).fails(verify.Incomplete, "C2 | are left out")
	s.capsule("period-past-the-checkpoint", l.Period(10, 13, gamma)).fails(verify.Incomplete, "C20 | claims the log up to index 12")
	s.capsule("period-without-an-index", l.Period(10, 10, gamma)).fails(verify.Unreadable, "E1 | claim is malformed")
	s.capsule("period-with-a-leaf-of-run-0", busy().Period(8, 10, beta)).fails(verify.Incomplete, "C8 | run 0")

	s.plan("range-after-an-open-run", busy().Range(3, 4)).warns(verify.WarnRunsNotShown).reaches(verify.NotJudged, "warning-runs_not_shown")
	s.plan("range-from-the-first-index", busy().Range(1, 4)).reaches(verify.NotJudged, "warning-runs_not_shown")

	l = busy()
	thief := busy()
	l.Rotate(ecdsaKey)
	from := Options{From: s.file("data/from/rotated.checkpoint", l.Checkpoint())}
	thief.Put(last(l))
	stolen := thief.Open("stolen")
	s.capsule("retired-key-goes-on", thief.Runs(stolen.ID).Set(forge.Skipped, 12)).with(from).fails(verify.Untrusted, "F5 | shows as retired")
	thief.Ledger.Head = last(l).Head()
	thief.Rotate(thirdKey)
	s.capsule("retired-key-hands-over-again", thief.Runs(stolen.ID).Set(forge.Skipped, 12)).with(from).fails(verify.Untrusted, "F5 | shows as retired")
	later := l.Open("honest")
	s.plan("rotated-before-the-earlier-checkpoint", l.Runs(later.ID)).with(from).reaches(verify.NotJudged, "F5")
}
