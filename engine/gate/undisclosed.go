package gate

import (
	"github.com/docket-ledger/docket/engine/internal/action"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/projections"
	"github.com/docket-ledger/docket/verify"
)

// undisclosedJudge follows a run whose opening does not show its policy. It keeps
// the decisions that it could evaluate, in case another run of the capsule does.
type undisclosedJudge struct {
	charter   *event.Charter
	rules     uint64
	undecided map[uint64]proposal
	decided   []decided
}

type decided struct {
	seq uint64
	question
}

// beginUndisclosed shares one charter among equal runs, since each is kept to the capsule's end.
func (j *judge) beginUndisclosed(opening event.RunOpened) (verify.RunJudge, error) {
	charter := *opening.Charter
	charter.Agent = event.Hash{}
	encoded, err := event.MarshalCBOR(charter)
	if err != nil {
		return nil, err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.charters[string(encoded)] == nil {
		if len(j.charters) == cached {
			clear(j.charters)
		}
		j.charters[string(encoded)] = &charter
	}
	return &undisclosedJudge{charter: j.charters[string(encoded)], rules: opening.Rules}, nil
}

func (j *undisclosedJudge) Assess() verify.Assessment { return verify.Assessment{} }

func (j *undisclosedJudge) Judge(e event.Event, state *projections.Run) error {
	switch body := e.Body.(type) {
	case event.ToolCall:
		if e.Payload.State != event.Present || body.Hidden != nil {
			break
		}
		if a, err := action.Read(e.Payload.Bytes); err == nil {
			if j.undecided == nil {
				j.undecided = map[uint64]proposal{}
			}
			j.undecided[e.Seq] = proposal{body, a}
		}
	case event.CallAbandoned:
		delete(j.undecided, body.Call)
	case event.Decision:
		// The scope is in the opening too.
		if p, disclosed := j.undecided[body.Call]; disclosed && body.Cause != event.OutOfScope {
			j.decided = append(j.decided, decided{e.Seq, newQuestion(p, body, state)})
		}
		delete(j.undecided, body.Call)
	}
	return nil
}

func (j *undisclosedJudge) Recheck(discloser verify.RunJudge) (breaches []verify.Breach) {
	other, isOurs := discloser.(*runJudge)
	if !isOurs {
		return nil
	}
	note := func(seq uint64, err error) {
		if err != nil {
			breaches = append(breaches, verify.Breach{Seq: seq, Reason: err.Error() + "; another run discloses that policy"})
		}
	}
	note(0, other.policy.checkOpening(j.charter, j.rules))
	for _, d := range j.decided {
		note(d.seq, other.policy.checkDecision(d.question, action.Terms{}, j.charter, &verify.Assessment{}))
	}
	return breaches
}
