package console

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/audit"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/internal/report/page"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections/findings"
)

const (
	eventsPerPage   = 200
	findingsPerPage = 100
	// A timeline leaves a payload to the event's own page if it is past the first limit, or would take the page past the second.
	maxListedPayload = 1 << 20
	maxListedBytes   = 8 << 20
)

// notListed stands in a row where the state of a payload would.
const notListed event.PayloadState = "too long here"

type runPage struct {
	Run     heading
	Excerpt page.Excerpt
	Pager   pager
	// Shortened says that some payload is notListed.
	Shortened bool
}

func timelineLink(run, seq uint64) string {
	if seq < eventsPerPage {
		return fmt.Sprintf("%s#e%d-%d", runLink(run), run, seq)
	}
	return fmt.Sprintf("%s?from=%d#e%d-%d", runLink(run), seq-seq%eventsPerPage, run, seq)
}

func stretch(first, last, total uint64) string {
	return fmt.Sprintf("%s to %s of %s", output.Number(first), output.Number(last), output.Number(total))
}

// pageOf returns the page of a list on which the query's "from" stands, or the last.
func (v *visit) pageOf(total, size uint64) (begin, end uint64, p pager, err error) {
	from, err := v.number("from", 0)
	if err != nil || total == 0 {
		return 0, 0, pager{}, err
	}
	last := (total - 1) / size * size
	begin = min(from-from%size, last)
	end = min(begin+size, total)
	link := func(from uint64) string { return fmt.Sprintf("?from=%d", from) }
	if p.Place = stretch(begin+1, end, total); begin > 0 {
		p.First, p.Previous = link(0), link(begin-size)
	}
	if end < total {
		p.Next, p.Last = link(end), link(last)
	}
	return begin, end, p, nil
}

// run returns the run that the path names.
func (v *visit) run(limit effort) (heading, error) {
	id, err := v.number("run", 0)
	if err != nil {
		return heading{}, err
	}
	return v.heading(id, limit)
}

func (h heading) title() string {
	if h.Name == "" {
		return fmt.Sprint("Run ", h.ID)
	}
	return fmt.Sprintf("Run %d: %s", h.ID, h.Name)
}

// forExcerpt returns the run with its findings, if those are known, and without events.
func (h heading) forExcerpt() audit.Run {
	r := h.judgement.Run
	r.ID, r.Name, r.Mode = h.ID, h.Name, h.Mode
	return r
}

func (v *visit) timeline() error {
	h, err := v.run(forOneRun)
	if err != nil {
		return err
	}
	begin, end, pages, err := v.pageOf(h.Events, eventsPerPage)
	if err != nil {
		return err
	}
	if err := v.memory.Reserve(h.ID, Judging); err != nil {
		return err
	}
	judged := h.forExcerpt()
	p, room := runPage{Run: h, Pager: pages}, maxListedBytes
	p.Pager.Place = fmt.Sprintf("Events %s to %s, of %s", output.Number(begin), output.Number(end-1), output.Number(h.Events))
	for e, err := range v.Ledger.Events(h.ID, ledger.Read{From: begin}) {
		if err := cmp.Or(v.r.Context().Err(), unlessDamage(err)); err != nil {
			return err
		}
		if err != nil {
			p.Run.Problem = err
			break
		}
		if size := len(e.Payload.Bytes); size > min(maxListedPayload, room) {
			e.Payload, p.Shortened = event.Payload{State: notListed}, true
		} else {
			room -= size
		}
		if judged.History = append(judged.History, e); e.Seq+1 == end {
			break
		}
	}
	isListed := func(seq uint64) bool { return begin <= seq && seq < end }
	judged.Findings = only(judged.Findings, func(f findings.Finding) bool { return slices.ContainsFunc(f.Events, isListed) })
	judged.Matches = only(judged.Matches, func(m findings.Match) bool { return isListed(m.Action) })
	judged.Sealed = h.Sealed && end == h.Events
	p.Excerpt = page.NewExcerpt(judged)
	return v.show("timeline", h.title(), p)
}

// only leaves the list as it is, since other requests read it too.
func only[T any](list []T, wanted func(T) bool) (selected []T) {
	for _, element := range list {
		if wanted(element) {
			selected = append(selected, element)
		}
	}
	return selected
}

func (v *visit) findings() error {
	h, err := v.run(inFull)
	if err != nil {
		return err
	}
	judged := h.forExcerpt()
	begin, end, pages, err := v.pageOf(uint64(len(judged.Findings)), findingsPerPage)
	if err != nil {
		return err
	}
	worstFirst := slices.SortedStableFunc(slices.Values(judged.Findings), func(a, b findings.Finding) int { return b.Severity.Rank() - a.Severity.Rank() })
	judged.Findings, judged.Matches = worstFirst[begin:end], nil
	excerpt := page.NewExcerpt(judged)
	excerpt.Sourced = h.judgement.sourced && h.Mode != event.Governed
	return v.show("findings", "Findings of "+h.title(), runPage{Run: h, Excerpt: excerpt, Pager: pages})
}
