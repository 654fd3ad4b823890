package engine

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
)

// Propose records a call with its decision, as [Run.Call] does, and runs nothing. Given [WithKey], a repeat
// finds the first call again; without it, each is a new call. Unless claim is empty, it goes on as [External.Dispatch].
//
// A halt, a wait and a doubt are no errors, but stages. An error says why the run cannot act now, and asks for a repeat of
// Propose: [ErrAwaitingApproval] while the run is paused, or a [BlockedError] for a write while another is in doubt.
// After an [EndedError] or [ErrErased] no repeat helps.
func (x *External) Propose(ctx context.Context, tool string, arguments json.RawMessage, claim string, options ...CallOption) (Progress, error) {
	p, err := newProposal(tool, arguments, options)
	if err != nil {
		return Progress{}, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	if err := x.run.checkHideable(p); err != nil {
		return Progress{}, err
	}
	return inTurn(ctx, x, func() (Progress, error) {
		if claim != "" {
			if err := x.becomeHost(); err != nil {
				return Progress{}, err
			}
		}
		for {
			progress, err := x.propose(ctx, p, claim)
			if !errors.Is(err, errCountersMoved) {
				return progress, err
			}
		}
	})
}

func (x *External) propose(ctx context.Context, p *proposal, claim string) (Progress, error) {
	r := x.run
	fingerprintKey, err := r.journal.fingerprintKey()
	if err != nil {
		return Progress{}, err
	}
	if _, used := r.journal.calls.byKey[p.key]; used {
		id, err := r.findEarlier(p)
		if err != nil {
			return Progress{}, err
		}
		return x.dispatch(ctx, id, claim)
	}
	if x.unusable != nil {
		return Progress{}, x.unusable
	}
	r.describe(p, fingerprintKey)
	var id uint64
	// A proposal through another handle moves the counters, so no key is used twice.
	err = r.transactDecided(ctx, p, func(tx *transaction, decision event.Decision, reason string) (err error) {
		if err := checkUnpaused(tx.state); err != nil {
			return fmt.Errorf("this call was not proposed, since %w", err)
		}
		if terms, _ := r.charter.Tool(p.action.Tool); terms.Risk == event.Write {
			if err := checkNoDoubt(tx.state); err != nil {
				return err
			}
		}
		if id, err = tx.propose(p, decision, reason); err != nil {
			return err
		}
		if err := tx.tallyIfDue(id); err != nil || claim == "" {
			return err
		}
		_, err = r.prepare(tx, id, claimDigest(claim))
		return err
	})
	if _, used := r.journal.calls.byKey[p.key]; used && errors.Is(err, event.ErrSealed) {
		return Progress{}, errCountersMoved
	}
	if end, ok := errors.AsType[*EndedError](err); ok {
		end.unlisted = true
	}
	if err != nil {
		return Progress{}, err
	}
	return x.progress(id, claim)
}

// claimDigest is what the log keeps of a claim, so that reading the log gives nobody another's grant.
func claimDigest(claim string) []byte {
	digest := sha256.Sum256([]byte("docket/claim/v1\x00" + claim))
	return hex.AppendEncode(nil, digest[:])
}

// holds reports whether the call's latest dispatch or poll was made under the claim.
func (x *External) holds(id uint64, claim string) bool {
	return claim != "" && bytes.Equal(x.run.journal.calls.claims[id].Payload.Bytes, claimDigest(claim))
}

// hasUsed keeps a late repeat of an old claim from taking an attempt that nobody would carry out.
func (x *External) hasUsed(id uint64, claim string) bool {
	return x.holds(id, claim) || slices.Contains(x.run.journal.calls.usedClaims[id], string(claimDigest(claim)))
}

// Dispatch records the next attempt of a call, if all allows it. The host may run the tool exactly
// if the result has a Grant. claim is a random string that the host makes for this one attempt: a
// repeat with it is granted again while the attempt is under way, and no other claim ever is.
func (x *External) Dispatch(ctx context.Context, call uint64, claim string) (Progress, error) {
	if claim == "" {
		return Progress{}, fmt.Errorf("%w: a dispatch needs a claim", ErrInvalid)
	}
	return inTurn(ctx, x, func() (Progress, error) {
		if err := x.becomeHost(); err != nil {
			return Progress{}, err
		}
		return x.dispatch(ctx, call, claim)
	})
}

func (x *External) dispatch(ctx context.Context, id uint64, claim string) (Progress, error) {
	next := &attempt{}
	err := x.run.transact(ctx, func(tx *transaction) (err error) {
		if _, open := tx.state.Calls[id]; !open || claim == "" || x.hasUsed(id, claim) || x.run.journal.calls.conflicted[id] {
			return nil
		}
		if x.unusable != nil {
			return x.unusable
		}
		next, err = x.run.prepare(tx, id, claimDigest(claim))
		return err
	})
	if err != nil && !errors.Is(err, event.ErrSealed) {
		return Progress{}, err
	}
	if next.held != nil {
		return Progress{}, next.held
	}
	if !next.dispatched && x.holds(id, claim) {
		if err := x.run.journal.confirmMirrored(ctx); err != nil {
			return Progress{}, err
		}
	}
	return x.progress(id, claim)
}

// Progress returns how far a call has come.
func (x *External) Progress(ctx context.Context, call uint64) (Progress, error) {
	return inTurn(ctx, x, func() (Progress, error) {
		if err := x.run.journal.catchUp(); err != nil {
			return Progress{}, err
		}
		return x.progress(call, "")
	})
}

// Abandon gives up a call that has had no effect and is not under way. Any other stays as it is.
func (x *External) Abandon(ctx context.Context, call uint64) (Progress, error) {
	return inTurn(ctx, x, func() (Progress, error) {
		err := x.run.transact(ctx, func(tx *transaction) error {
			if c, open := tx.state.Calls[call]; !open || c.Stage == projections.Dispatched || c.Stage == projections.Doubtful {
				return nil
			}
			return tx.abandon(call, event.CallerDecision)
		})
		if err != nil && !errors.Is(err, event.ErrSealed) {
			return Progress{}, err
		}
		return x.progress(call, "")
	})
}

// Report records what came of an attempt. Whoever finds one under way whose host is gone reports
// [projections.AttemptUnknown]. A success that comes after that settles the doubt, and so does the effect's
// receipt, once a host has looked it up. A result that the run can no longer take goes into a new run that refers to it.
func (x *External) Report(ctx context.Context, call, attempt uint64, report Report) (Progress, error) {
	report, err := report.checked()
	if err != nil {
		return Progress{}, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	// What happened must be recorded, whatever has become of the context.
	ctx = context.WithoutCancel(ctx)
	return inTurn(ctx, x, func() (Progress, error) {
		key, taken := fmt.Sprintf("report/%d/%d/%s", call, attempt, report.Outcome), false
		first, err := x.once(ctx, key, func(tx *transaction) (err error) {
			taken, err = x.take(tx, call, attempt, report)
			return err
		})
		switch {
		case err != nil && !errors.Is(err, event.ErrSealed):
		case first.Repeated:
			err = x.checkRepeated(first.Seq+uint64(len(report.Events)), call, report)
		case attempt == 0 || attempt > x.run.journal.calls.attempts[call]:
			err = fmt.Errorf("%w: call %d has had no attempt %d", ErrInvalid, call, attempt)
		case !taken:
			err = x.run.recordLate(ctx, call, report, fmt.Sprintf("%s/%s", x.run.state().Governance.Ref.Opening, key))
		}
		if err != nil {
			return Progress{}, err
		}
		return x.progress(call, "")
	})
}

func (x *External) take(tx *transaction, id, attempt uint64, report Report) (taken bool, _ error) {
	switch call := tx.state.Calls[id]; {
	case call.Stage == projections.Dispatched && call.Attempts == attempt:
		return true, tx.settle(call, report)
	case 0 < attempt && attempt <= call.Attempts:
		return tx.settleLate(id, report, x.run.journal.calls.conflicted[id])
	}
	return false, nil
}

// checkRepeated refuses a second, different result of one attempt. Words for why there is none may differ.
func (x *External) checkRepeated(seq, call uint64, report Report) error {
	if report.Outcome != projections.AttemptSucceeded {
		return nil
	}
	e, err := x.run.journal.event(seq)
	if err != nil && !errors.Is(err, ledger.ErrNotFound) {
		return err
	}
	// After a conflict of keys, a success is kept as a doubt.
	_, isResult := e.Body.(event.ToolResult)
	_, isDoubt := e.Body.(event.Doubt)
	if !isResult && !isDoubt || e.Payload.State == event.Present && !bytes.Equal(e.Payload.Bytes, report.Result) {
		return fmt.Errorf("that attempt of call %d has another result on record: %w", call, ErrKeyConflict)
	}
	return nil
}
