package simulation

import (
	"errors"
	"slices"
	"time"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/approval"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/projections"
)

// inbox is what the approvers are shown of one run.
type inbox []approval.Request

func (s *simulation) inboxOf(j *job) inbox {
	if !s.isOpen(j) {
		return nil
	}
	requests := must(engine.Requests(s.eng.Ledger(), j.run))
	for _, r := range requests {
		if r.Stage == projections.Doubtful {
			j.doubted = append(j.doubted, r.IdempotencyKey)
			j.giveUp(func(a *attempt) bool { return a.key == r.IdempotencyKey })
		}
	}
	return requests
}

// waitingCalls returns the keys of the calls that still need an answer.
func (in inbox) waitingCalls() (keys []string) {
	for _, r := range in {
		if r.Stage == projections.AwaitingApproval || r.Stage == projections.Doubtful {
			keys = append(keys, r.IdempotencyKey)
		}
	}
	return keys
}

// consult lets people answer some of a run's requests.
func (s *simulation) consult(j *job) {
	for _, r := range s.inboxOf(j) {
		signers := []string{"ada", "bo", "cy", "outsider"}
		s.random.Shuffle(len(approvers)+s.random.IntN(2), func(a, b int) { signers[a], signers[b] = signers[b], signers[a] })
		for _, person := range signers[:max(r.Needed, 1)] {
			if s.isOpen(j) && !s.oneIn(6) && (r.Stage != projections.Ready || s.oneIn(3)) && !s.answer(j, r, person) {
				break
			}
		}
	}
}

// answer tells the truth about a write in doubt. It reports whether another person may want to sign too.
func (s *simulation) answer(j *job, r approval.Request, person string) bool {
	act, note, expires := event.Approve, "", s.clock.now().Add(24*time.Hour)
	made := s.effectUnder(r.IdempotencyKey)
	switch {
	case s.oneIn(40):
		act = event.Cancel
	case r.Stage == projections.Doubtful && made != nil:
		act, note = event.Happened, made.receipt
	case r.Stage == projections.Doubtful:
		act = event.NotHappened
	case s.oneIn(14):
		act = event.Reject
	default:
		expires = s.clock.now().Add(pick(s, -time.Hour, 10*time.Minute, 10*time.Minute, time.Hour, 24*time.Hour, 24*time.Hour))
	}
	_, err := engine.Submit(ctx, s.eng.Ledger(), j.run, must(r.Sign(act, people[person], expires)), note)
	s.notef("%s: %s signs %s on call %d, which is %s, until %v: %v", j.name, person, act, r.Call, r.Stage, expires.Sub(s.clock.now()), err)
	if !errors.Is(err, engine.ErrRulingRefused) {
		testkit.Check(s.t, err)
		s.saw(string(act))
		j.noteAnswer()
	}
	entitled := slices.Contains(approvers, person) && (act != event.Approve || person != j.requester)
	if entitled && !expires.Before(s.clock.now()) {
		j.noteSignature(r, act, signature{person, r.IdempotencyKey, expires})
	}
	return act == event.Approve
}

// noteSignature keeps what an approver allowed or forbade, whatever the engine has made of it.
func (j *job) noteSignature(r approval.Request, act event.Act, signed signature) {
	switch pause := r.Stage == projections.Paused; {
	case act == event.Approve && pause:
		j.paused = false
	case act == event.Approve:
		j.approvals = append(j.approvals, signed)
	case act == event.Reject && j.outlivesRejection && !pause:
		j.rejected = append(j.rejected, r.IdempotencyKey)
	case act == event.Reject || act == event.Cancel:
		j.stopped = true
	}
}
