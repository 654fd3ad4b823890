package console

import (
	"errors"
	"fmt"
	"slices"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/approval"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/internal/report/page"
	"github.com/docket-ledger/docket/internal/timeline"
	"github.com/docket-ledger/docket/projections"
)

const waitingPerPage = 20

type pendingPage struct {
	// Run is nil on the page of all runs.
	Run      *heading
	Requests []request
	Problems []string
	Pager    pager
}

type request struct {
	approval.Request
	// Shown is the arguments whole, or nothing: a person must not sign on a part of them.
	Shown    string
	Size     int
	Votes    []string
	Commands []command
}

type command struct{ Purpose, Line string }

// pending lists the oldest runs first.
func (v *visit) pending() error {
	ids, err := v.catalog().waiting(v.r.Context(), v.admitOpening)
	if err != nil {
		return err
	}
	begin, end, pages, err := v.pageOf(uint64(len(ids)), waitingPerPage)
	if err != nil {
		return err
	}
	p, room := pendingPage{Pager: pages}, maxShown
	p.Pager.Place = "Runs " + p.Pager.Place
	for _, id := range ids[begin:end] {
		v.addRequests(&p, id, &room)
	}
	return v.show("pending", "Pending", p)
}

func (v *visit) pendingOfRun() error {
	h, err := v.run(inPassing)
	if err != nil {
		return err
	}
	p, room := pendingPage{Run: &h}, event.MaxPayloadSize
	if h.Mode == event.Governed {
		v.addRequests(&p, h.ID, &room)
	}
	return v.show("run-pending", "Pending in "+h.title(), p)
}

func (v *visit) addRequests(p *pendingPage, run uint64, room *int) {
	var requests []approval.Request
	err := v.memory.Reserve(run, Ruling)
	if err == nil {
		requests, err = engine.PeekRequests(v.Ledger, run)
	}
	if err != nil && !errors.Is(err, event.ErrSealed) {
		p.Problems = append(p.Problems, fmt.Sprintf("Run %d cannot be ruled on: %v", run, err))
	}
	for _, r := range requests {
		if r.Stage == projections.Ready {
			continue
		}
		shown := request{Request: r}
		if size := len(r.Arguments); size <= *room {
			shown.Shown, shown.Commands = page.Indented(r.Arguments), v.commandsFor(r)
			*room -= size
		}
		// The page is held while it is sent, and needs no more of them than it shows.
		shown.Size, shown.Arguments, shown.Payload = len(r.Arguments), nil, nil
		if r.Review != nil {
			for _, vote := range r.Review.Votes {
				shown.Votes = append(shown.Votes, timeline.Vote(vote.Vote)+" "+output.Clip(vote.Reason, 1000))
			}
		}
		p.Requests = append(p.Requests, shown)
	}
}

// commandsFor names the run and the call by number, so that no recorded text reaches a shell, and no other call is signed.
func (v *visit) commandsFor(r approval.Request) []command {
	line := func(verb string, more ...string) string {
		return shellLine(slices.Concat([]string{"docket", verb, fmt.Sprint(r.Run), "--call", fmt.Sprint(r.Call)}, more, v.Flags, []string{"--key", "FILE"}))
	}
	switch {
	case r.Stage == projections.Doubtful:
		return []command{{"If it had its effect", line("reconcile", "--happened")}, {"If it had none, and never will", line("reconcile", "--not-happened")}}
	case r.Stage == projections.Paused:
		return []command{{"To let the run go on", line("approve")}, {"To end the run", line("reject")}}
	case r.OutlivesRejection:
		return []command{{"To approve", line("approve")}, {"To reject this call", line("reject")}}
	}
	return []command{{"To approve", line("approve")}, {"To reject, which ends the run", line("reject")}}
}
