package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/crypto/ssh"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/approval"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/internal/timeline"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
)

// rulingFlags is what the commands share with which a person rules.
type rulingFlags struct {
	key, note string
	call      uint64
	yes       bool
	valid     time.Duration
}

func (a *app) rulingCommand(use, short string, f *rulingFlags, action func(ref string) error) *cobra.Command {
	command := a.command(use, short, 1, 1, func(args []string) error { return action(args[0]) })
	flags := command.Flags()
	flags.StringVar(&f.key, "key", "", "your private key `FILE`, or its public half to sign through ssh-agent")
	flags.StringVar(&f.note, "reason", "", "a `TEXT` to record beside it")
	flags.BoolVarP(&f.yes, "yes", "y", false, "do not ask")
	// Only an approval waits to be used. The others take effect as they are recorded.
	f.valid = event.TokenLifetime
	if command.Name() != "cancel" {
		flags.Uint64Var(&f.call, "call", 0, "rule only on the call or pause with this `ID`, as docket pending lists it")
	}
	return command
}

func (a *app) approveCommand() *cobra.Command {
	var f rulingFlags
	command := a.rulingCommand("approve RUN --key FILE", "Sign an approval of the call or the paused run that waits", &f, func(ref string) error {
		if f.valid <= 0 {
			return usage("--expires takes a duration above zero")
		}
		return a.ruleOnCall(ref, event.Approve, "Approve this call?", f)
	})
	command.Flags().DurationVar(&f.valid, "expires", 24*time.Hour, "the `TIME` for which the approval is good")
	return command
}

func (a *app) rejectCommand() *cobra.Command {
	var f rulingFlags
	return a.rulingCommand("reject RUN --key FILE", "Sign a rejection of what waits, which ends the run unless it outlives one", &f, func(ref string) error {
		return a.ruleOnCall(ref, event.Reject, "Reject this call and end the run?", f)
	})
}

func (a *app) reconcileCommand() *cobra.Command {
	var f rulingFlags
	var happened, notHappened bool
	command := a.rulingCommand("reconcile RUN --key FILE --happened | --not-happened", "Sign your finding on a call in doubt", &f, func(ref string) error {
		switch {
		case happened == notHappened:
			return usage("give either --happened or --not-happened")
		case happened:
			return a.ruleOnCall(ref, event.Happened, "Confirm that this call had its effect?", f)
		}
		return a.ruleOnCall(ref, event.NotHappened, "Confirm that this call had no effect, and never will?", f)
	})
	command.Flags().BoolVar(&happened, "happened", false, "the call had its effect")
	command.Flags().BoolVar(&notHappened, "not-happened", false, "the call had no effect")
	return command
}

var stagesFor = map[event.Act][]projections.Stage{
	event.Approve:     {projections.AwaitingApproval, projections.Paused},
	event.Reject:      {projections.AwaitingApproval, projections.Ready, projections.Paused},
	event.Happened:    {projections.Doubtful},
	event.NotHappened: {projections.Doubtful},
}

var pauseQuestions = map[event.Act]string{event.Approve: "Let the run go on?", event.Reject: "End the run?"}

// ruleOnCall does not hold the ledger while the person reads. If the run moves on meanwhile, the ruling is stale.
func (a *app) ruleOnCall(ref string, act event.Act, question string, f rulingFlags) error {
	var requests []approval.Request
	list := func(l *ledger.Ledger, run uint64) (err error) {
		requests, err = engine.Requests(l, run)
		requests = slices.DeleteFunc(requests, func(r approval.Request) bool {
			return !slices.Contains(stagesFor[act], r.Stage) || f.call != 0 && r.Call != f.call
		})
		return err
	}
	err := a.readingTarget(ref, list)
	// The doubt about a write that was cut off goes on record first, since the ruling answers it.
	if err == nil && len(requests) == 1 && requests[0].Unrecorded {
		err = a.writing(func(l *ledger.Ledger) error { return list(l, requests[0].Run) })
	}
	switch {
	case err != nil:
		return err
	case len(requests) == 0:
		return hinted{fmt.Errorf("run %s has no such call waiting for that ruling", ref), "docket pending lists what waits"}
	case len(requests) > 1:
		return hinted{fmt.Errorf("run %s has %d calls waiting", ref, len(requests)), "name one with --call"}
	}
	request := requests[0]
	if request.Stage == projections.Paused {
		question = pauseQuestions[act]
	} else if act == event.Reject && request.OutlivesRejection {
		question = "Reject this call? The run goes on."
	}
	if err := a.confirm(describeRequest(request), question, f.yes); err != nil {
		return err
	}
	return a.submit(request, act, f)
}

func (a *app) submit(request approval.Request, act event.Act, f rulingFlags) error {
	var approvers []event.PersonKey
	for _, approver := range request.Approvers {
		approvers = append(approvers, approver.Key)
	}
	var ruling event.Ruling
	err := a.withPerson(f.key, approvers, func(person ssh.Signer) (err error) {
		ruling, err = request.Sign(act, person, time.Now().Add(f.valid))
		return err
	})
	if err != nil {
		return err
	}
	return a.writing(func(l *ledger.Ledger) error {
		state, err := engine.Submit(a.ctx, l, request.Run, ruling, f.note)
		if err != nil {
			return err
		}
		return a.ruled(act, request.Call, state)
	})
}

func (a *app) ruled(act event.Act, call uint64, state *projections.Run) error {
	text := fmt.Sprintf("Recorded. Run %d is now %s.\n", state.ID, strings.ReplaceAll(string(state.Phase), "_", " "))
	if open := state.Calls[call]; open.Stage == projections.AwaitingApproval {
		text = fmt.Sprintf("Recorded. Call %d has %d of %s.\n", call, len(open.Approvals), output.Count(open.Needed, "approval"))
	} else if state.Phase == projections.Running {
		text = fmt.Sprintf("Recorded. Run %d goes on when its agent takes it up.\n", state.ID)
	}
	inDoubt := append([]uint64{}, state.Unsettled()...)
	for _, id := range inDoubt {
		warn("call %d of %s may or may not have had its effect; the record says so", id, state.Calls[id].Tool)
	}
	return a.result(map[string]any{"run": state.ID, "act": act, "call": call, "phase": state.Phase, "in_doubt": inDoubt}, text)
}

func (a *app) cancelCommand() *cobra.Command {
	var f rulingFlags
	return a.rulingCommand("cancel RUN [--key FILE]", "End a governed run, with your signature if you give a key", &f, func(ref string) error {
		var state *projections.Run
		err := a.readingTarget(ref, func(l *ledger.Ledger, run uint64) (err error) {
			state, err = currentState(l, run)
			return err
		})
		switch {
		case err != nil:
			return err
		case state.Sealed:
			return &engine.EndedError{Run: state.ID, RunSealed: *state.Seal}
		case state.Governance == nil:
			return fmt.Errorf("run %d is not a governed run", state.ID)
		}
		if err := a.confirm(timeline.State(state), "Cancel this run?", f.yes); err != nil {
			return err
		}
		if f.key != "" {
			return a.submit(approval.Request{Run: state.ID, Question: state.Question(projections.Call{})}, event.Cancel, f)
		}
		return a.writing(func(l *ledger.Ledger) error {
			if state, err = engine.Cancel(a.ctx, l, state.ID, f.note); err != nil {
				return err
			}
			return a.ruled(event.Cancel, 0, state)
		})
	})
}
