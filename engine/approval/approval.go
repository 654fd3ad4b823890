// Package approval is what a person is asked, and how they answer.
//
// A [Request] is a call or a paused run that waits for somebody. Pending, of package engine or of
// a client, lists them. The person reads one, and [Request.Sign] makes their ruling with their own
// SSH key. Submit then hands it to the run, where the signature is the authority.
//
// The package needs neither the engine nor the ledger, so a key can stay on a machine that has neither.
package approval

import (
	"encoding/json"
	"errors"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/engine/internal/action"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/projections"
	"github.com/docket-ledger/docket/projections/findings"
)

// Request is a call that waits for a person: for approval, or to be reconciled because it is in doubt.
// At the stage [projections.Paused] it is the run that waits: Call is the number of its intervention, and there is no Tool.
type Request struct {
	Run   uint64            `json:"run"`
	Name  string            `json:"name"`
	Agent string            `json:"agent"`
	Call  uint64            `json:"call"`
	Stage projections.Stage `json:"stage"`

	Tool string `json:"tool"`
	// Arguments are exactly what runs, or ran. A hidden call in doubt has none, and the Tool [event.ShadowTool].
	Arguments json.RawMessage            `json:"arguments"`
	Scope     map[string]json.RawMessage `json:"scope,omitempty"`
	// Reason says why a person is needed. It may quote a tool, so treat it as untrusted text.
	Reason string    `json:"reason"`
	Since  time.Time `json:"since"`
	// Review is set if the call went through one. Its reasons are the voters' own text, and untrusted too.
	Review *projections.Minutes `json:"review,omitempty"`
	// Intervention is set for a pause. Findings are the first 100 that an approval lifts; their messages are untrusted too.
	Intervention *event.Intervention `json:"intervention,omitempty"`
	Findings     []findings.Finding  `json:"findings,omitempty"`
	// Restored is set for a pause after a restore, which has no Intervention unless a finding came later.
	Restored bool `json:"restored,omitempty"`
	// Unrecorded is set for a write whose driver is gone, if whoever listed it could not record the doubt.
	// There is nothing to sign yet, so list it again from a ledger, or with a token, that can write.
	Unrecorded bool `json:"unrecorded,omitempty"`
	// IdempotencyKey is what the tool was or will be given, to look the effect up by.
	IdempotencyKey string `json:"idempotency_key"`

	// OutlivesRejection says that a rejection refuses this call only, and the run goes on.
	OutlivesRejection bool `json:"outlives_rejection,omitempty"`
	// Needed is how many approvals the call needs, and ApprovedBy names those that it has.
	Needed     uint64   `json:"needed"`
	ApprovedBy []string `json:"approved_by"`
	// Approvers are those of the policy. They do not travel: a request from a server has none.
	Approvers []gate.Approver `json:"-"`

	// Question is what a ruling on this request answers.
	Question event.Question `json:"question"`
	// Envelope, Salt and Payload are those of the call's event. They tie Tool and Arguments to the Question.
	Envelope []byte `json:"envelope"`
	Salt     []byte `json:"salt"`
	Payload  []byte `json:"payload"`
}

// Sign returns a person's ruling on the request, for Submit. It needs no ledger, and
// no trust in whoever sent the request: it refuses one whose Run, Tool, Arguments or Intervention
// are not what the signature would cover. The other fields are the sender's word.
func (r Request) Sign(act event.Act, person ssh.Signer, expires time.Time) (event.Ruling, error) {
	ruling, question := event.Ruling{Act: act, Call: r.Call, Expires: expires.UnixMicro()}, r.Question
	if act == event.Cancel {
		ruling.Call, question = 0, event.Question{Run: question.Run, Scope: question.Scope}
	}
	if r.Unrecorded && act != event.Cancel {
		return event.Ruling{}, errors.New("the doubt is not on record yet; list the request from a ledger, or with a token, that can write")
	}
	if question.Run.Run != r.Run || act != event.Cancel && !r.showsItsProposal() {
		return event.Ruling{}, errors.New("the request shows another run or call than the signature would cover")
	}
	return ruling.Sign(question, person)
}

func (r Request) showsItsProposal() bool {
	if r.Intervention != nil || r.Stage == projections.Paused {
		return r.showsItsIntervention()
	}
	e, err := event.Decode(r.Envelope)
	call, proposes := e.Body.(event.ToolCall)
	if err != nil || !proposes || e.Hash != r.Question.Proposal || e.Seq != r.Call || call.Tool != "" && call.Tool != r.Tool {
		return false
	}
	if len(r.Salt) != len(event.Salt{}) || e.Payload.Disclose(event.Salt(r.Salt), r.Payload) != nil {
		return false
	}
	recorded, err := action.Read(r.Payload)
	if err != nil || !recorded.IsUnambiguous() {
		return false
	}
	shown, err := action.New("", r.Tool, r.Arguments)
	return err == nil && shown.Same(recorded)
}

func (r Request) showsItsIntervention() bool {
	var shown event.Body = event.RunRestored{}
	if r.Intervention != nil {
		shown = *r.Intervention
	} else if !r.Restored {
		return false
	}
	e, err := event.Decode(r.Envelope)
	return err == nil && e.Hash == r.Question.Proposal && e.Seq == r.Call && e.Body == shown &&
		r.Stage == projections.Paused && r.Tool == ""
}
