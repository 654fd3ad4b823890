package server

import (
	"cmp"
	"errors"
	"iter"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
	"github.com/docket-ledger/docket/projections/findings"
)

const (
	defaultPage, maxPage = 100, 1000
	// maxPageBytes ends a page of events early. One event may still be larger.
	maxPageBytes = 4 << 20
)

// events sets memory aside, and stops when the request does.
func (x *exchange) events(run uint64, read ledger.Read) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		if err := x.reserveFor(run, costOf(read)); err != nil {
			yield(event.Event{}, err)
			return
		}
		for e, err := range x.tenant.ledger.Events(run, read) {
			if err = cmp.Or(err, x.ctx.Err()); !yield(e, err) || err != nil {
				return
			}
		}
	}
}

func (x *exchange) stateOf(run, at uint64) (*projections.Run, error) {
	return projections.Replay(projections.Until(at, x.events(run, ledger.Read{SkipPayloads: true})))
}

func (x *exchange) replay() (any, error) {
	at, wait, after := x.number("at", event.MaxInteger), x.patience(), x.number("after", 0)
	if x.wrong != nil {
		return nil, x.wrong
	}
	if wait > 0 {
		head, err := x.tenant.ledger.Head(x.run)
		if !x.query.Has("after") {
			after = head.Events
		}
		ctx, cancel := x.holding(wait)
		defer cancel()
		if err := cmp.Or(err, x.await(ctx, x.run, after)); err != nil {
			return nil, err
		}
	}
	state, err := x.stateOf(x.run, at)
	if err == nil && x.query.Has("at") && at >= state.Events {
		err = refuse(client.ErrNotFound, "run %d has no event %d: its last is %d", x.run, at, state.Events-1)
	}
	return state, err
}

func (x *exchange) findRun() (any, error) {
	if x.query.Get("name") == "" {
		return nil, invalid("give the run's name as ?name=NAME")
	}
	run, err := x.tenant.ledger.RunNamed(x.query.Get("name"))
	reaches := false
	if err == nil {
		reaches, err = x.reaches(run)
	}
	if err != nil && !errors.Is(err, ledger.ErrNotFound) {
		return nil, err
	}
	if !reaches {
		return nil, refuse(client.ErrNotFound, "a run called %.256q was not found", x.query.Get("name"))
	}
	return x.stateOf(run, event.MaxInteger)
}

func (x *exchange) page() (from uint64, limit int) {
	wanted := x.number("limit", defaultPage)
	if wanted < 1 || wanted > maxPage {
		x.expect("limit", "from 1 to 1000", x.query.Get("limit"))
	}
	return x.number("from", 0), int(min(wanted, maxPage))
}

// runsFrom finds a later page's runs in the log, so that paging through all of them reads it once.
func (x *exchange) runsFrom(first uint64) iter.Seq2[uint64, error] {
	if first <= event.LedgerRun+1 {
		return x.tenant.ledger.Runs()
	}
	return func(yield func(uint64, error) bool) {
		for e, err := range x.tenant.ledger.Log(ledger.Read{From: first, SkipPayloads: true}) {
			if err = cmp.Or(err, x.ctx.Err()); (err != nil || e.Seq == 0) && !yield(e.Run, err) || err != nil {
				return
			}
		}
	}
}

func (x *exchange) listRuns() (any, error) {
	from, limit := x.page()
	if x.wrong != nil {
		return nil, x.wrong
	}
	if err := x.reserveForLog(from, costOfOpening); err != nil {
		return nil, err
	}
	page := struct {
		Runs []client.ListedRun `json:"runs"`
		Next uint64             `json:"next,omitempty"`
	}{Runs: []client.ListedRun{}}
	for run, err := range x.runsFrom(from) {
		if err := cmp.Or(err, x.ctx.Err()); err != nil {
			return nil, err
		}
		if len(page.Runs) == limit {
			page.Next = run
			break
		}
		s, err := x.stateOf(run, event.MaxInteger)
		row := client.ListedRun{Summary: s.Summary(), Opened: s.Opened}
		if err == nil {
			row.Summary, err = engine.Summarize(x.tenant.ledger, s)
		}
		row.ID = run // also if not even its opening can be read
		if mayPass(err) {
			return nil, err
		} else if err != nil {
			row.Unreadable = err.Error()
		}
		page.Runs = append(page.Runs, row)
	}
	return page, nil
}

func (x *exchange) listEvents() (any, error) {
	from, limit := x.page()
	withhold := x.flag("withhold")
	if x.wrong != nil {
		return nil, x.wrong
	}
	page := struct {
		Events []wireEvent `json:"events"`
		Next   uint64      `json:"next,omitempty"`
	}{Events: []wireEvent{}}
	size := 0
	for e, err := range x.events(x.run, ledger.Read{From: from, SkipPayloads: withhold}) {
		if err != nil {
			return nil, err
		}
		if size += len(e.Payload.Bytes); len(page.Events) == limit || len(page.Events) > 0 && size > maxPageBytes {
			page.Next = e.Seq
			break
		}
		page.Events = append(page.Events, x.payloads.wireEventOf(e, withhold))
	}
	return page, nil
}

func (x *exchange) findings() (any, error) {
	if err := x.reserveFor(x.run, costOfJudging); err != nil {
		return nil, err
	}
	r, err := findings.Of(x.events(x.run, ledger.Read{}), findings.Defaults())
	if err != nil {
		return nil, err
	}
	cutOff, err := engine.CutOffFindings(x.tenant.ledger, x.run)
	return findings.Result{Findings: listOf(append(r.Findings, cutOff...)), Matches: listOf(r.Matches), NotEvaluated: listOf(r.NotEvaluated)}, err
}

// listOf makes no list an empty one, which JSON would write as null.
func listOf[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}
