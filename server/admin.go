package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger"
)

// actor is how run 0 names the caller. Without a token it is empty: only the server's own user can reach the socket.
func (x *exchange) actor() string {
	if x.tokenID == "" {
		return ""
	}
	return fmt.Sprintf("token %s (%s)", x.name, x.tokenID)
}

func (x *exchange) acting() context.Context { return ledger.WithActor(x.ctx, x.actor()) }

func (x *exchange) erase() (any, error) {
	var r client.Erasure
	if err := x.read(&r); err != nil {
		return nil, err
	}
	if r.Run == 0 && r.Subject == "" {
		return nil, invalid("give a run other than 0, or a subject")
	}
	if r.Seqs != nil && len(r.Seqs) == 0 {
		return nil, invalid("seqs is empty; leave it out to erase the whole run")
	}
	erased, err := x.tenant.ledger.Erase(x.acting(), ledger.Erasure{Run: r.Run, Seqs: r.Seqs, Subject: r.Subject, Reason: r.Reason, Partial: r.Partial, DryRun: r.DryRun})
	x.tenant.forgetErased()
	// An erasure takes the tag along, so this is what its repeat finds once every erasure is finished.
	if r.Subject != "" && errors.Is(err, ledger.ErrNotFound) {
		err = nil
	}
	runs := make([]client.Erased, len(erased))
	for i, e := range erased {
		if runs[i] = (client.Erased{Run: e.Run, Payloads: e.Payloads, Open: e.Open, Continues: e.Continues}); e.Kept != nil {
			runs[i].Kept = codeOf(e.Kept)
		}
	}
	return map[string]any{"runs": runs}, err
}

func (x *exchange) hold() (any, error) {
	var request reasoned
	if err := x.read(&request); err != nil {
		return nil, err
	}
	x.tenant.holds.Lock()
	defer x.tenant.holds.Unlock()
	held, err := x.isHeldFor(request.Reason)
	if err == nil && !held {
		err = x.tenant.ledger.Hold(x.acting(), x.run, request.Reason)
	}
	return x.holdsAfter(err)
}

// isHeldFor tells a repeat from a second hold, which has another reason or is another's.
func (x *exchange) isHeldFor(reason string) (held bool, _ error) {
	if holds, err := x.tenant.ledger.Holds(); !slices.Contains(holds, x.run) {
		return false, err
	}
	for e, err := range x.events(event.LedgerRun, ledger.Read{}) {
		if err != nil {
			return false, err
		}
		switch body := e.Body.(type) {
		case event.Hold:
			note := e.Note()
			held = held || body.Run == x.run && note.Reason == reason && note.By == cmp.Or(x.actor(), note.By)
		case event.HoldReleased:
			held = held && body.Run != x.run
		}
	}
	return held, nil
}

func (x *exchange) release() (any, error) {
	var request reasoned
	_, err := x.tenant.ledger.Head(x.run)
	if err := cmp.Or(x.read(&request), err); err != nil {
		return nil, err
	}
	if err = x.tenant.ledger.Release(x.acting(), x.run, request.Reason); errors.Is(err, ledger.ErrNotFound) {
		err = nil
	}
	return x.holdsAfter(err)
}

func (x *exchange) holdsAfter(err error) (any, error) {
	if err != nil {
		return nil, err
	}
	return x.holds()
}

func (x *exchange) holds() (any, error) {
	holds, err := x.tenant.ledger.Holds()
	return map[string]any{"holds": listOf(holds)}, err
}

func (x *exchange) setRetention() (any, error) {
	var request struct {
		Period string `json:"period"`
		reasoned
	}
	if err := x.read(&request); err != nil {
		return nil, err
	}
	period, err := ledger.ParsePeriod(request.Period)
	if err != nil {
		return nil, invalid("period: %v", err)
	}
	if err := x.tenant.ledger.SetRetention(x.acting(), period, request.Reason); err != nil {
		return nil, err
	}
	return x.retention()
}

func (x *exchange) retention() (any, error) {
	period, err := x.tenant.ledger.Retention()
	return map[string]any{"seconds": period.Seconds()}, err
}

func (x *exchange) backup() (any, error) {
	// A backup of a ledger with a fault may lack events, and a stream has no place for a warning.
	if fault := x.tenant.ledger.Status().Fault; fault != nil {
		return nil, refuse(client.ErrUnavailable, "%v; docket backup saves what there is", fault)
	}
	result, err := x.tenant.ledger.Backup(x.ctx, x.download())
	return nil, cmp.Or(err, result.Fault, result.DamagedModules)
}
