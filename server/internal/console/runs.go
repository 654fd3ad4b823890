package console

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/importer/otlp"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/internal/rawjson"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
	"github.com/docket-ledger/docket/projections/findings"
)

const runsPerPage = 50

// pager leads through a list. A link that is empty leads nowhere.
type pager struct {
	Place                       string
	First, Previous, Next, Last string
}

type runsPage struct {
	Query string
	Total int
	Rows  []heading
	Pager pager
}

// heading is what the list and a run's own pages say of it.
type heading struct {
	ID, Continues, CorrectedBy uint64
	Name                       string
	// Service is where a trace began to come from, since its name is only an id.
	Service string
	Mode    event.Mode
	Opened  time.Time
	event.Head
	Phase   projections.Phase
	Asks    bool
	InDoubt int
	// Problem is why it cannot be read or replayed.
	Problem error

	// Judged says that the rest is known.
	Judged         bool
	Findings, Gaps int
	Worst          findings.Severity
	judgement      judgement
}

func runLink(run uint64) string { return fmt.Sprintf("%sruns/%d", home, run) }

// unlessDamage lets a page go on past one run that is damaged, or of a newer version.
func unlessDamage(err error) error {
	if errors.Is(err, ledger.ErrCorrupt) || errors.Is(err, event.ErrUnsupported) {
		return nil
	}
	return err
}

// runs pages by id, so that new runs do not shift a page.
func (v *visit) runs() error {
	before, err := v.number("before", math.MaxUint64)
	if err != nil {
		return err
	}
	p := runsPage{Query: strings.TrimSpace(v.r.URL.Query().Get("q"))}
	var ids []uint64
	if p.Query == "" {
		ids, err = v.catalog().runs(v.r.Context())
	} else {
		id, _ := strconv.ParseUint(p.Query, 10, 64)
		ids, err = v.catalog().search(v.r.Context(), v.admitOpening, p.Query, id)
	}
	if err != nil {
		return err
	}
	end, _ := slices.BinarySearch(ids, before)
	if end == 0 {
		end = min(runsPerPage, len(ids))
	}
	begin := max(end-runsPerPage, 0)
	for _, id := range slices.Backward(ids[begin:end]) {
		row, err := v.heading(id, inPassing)
		if unlessDamage(err) != nil {
			return err
		} else if err != nil {
			row = heading{ID: id, Problem: err}
		}
		p.Rows = append(p.Rows, row)
	}
	endingAt := func(end int) string {
		query := url.Values{}
		if p.Query != "" {
			query.Set("q", p.Query)
		}
		if end < len(ids) {
			query.Set("before", fmt.Sprint(ids[end]))
		}
		return (&url.URL{Path: home, RawQuery: query.Encode()}).String()
	}
	p.Total, p.Pager.Place = len(ids), stretch(uint64(len(ids)-end+1), uint64(len(ids)-begin), uint64(len(ids)))
	if end < len(ids) {
		p.Pager.First, p.Pager.Previous = endingAt(len(ids)), endingAt(end+runsPerPage)
	}
	if begin > 0 {
		p.Pager.Next, p.Pager.Last = endingAt(begin), endingAt(min(begin, runsPerPage))
	}
	return v.show("runs", "Runs", p)
}

func (v *visit) admitOpening(run uint64) error { return v.memory.Reserve(run, Naming) }

func (v *visit) heading(id uint64, limit effort) (heading, error) {
	if id == event.LedgerRun {
		return heading{}, fmt.Errorf("run 0 is the ledger's own, and was %w here; docket show 0 shows it", ledger.ErrNotFound)
	}
	if err := v.admitOpening(id); err != nil {
		return heading{}, err
	}
	head, err := v.Ledger.Head(id)
	if err != nil {
		return heading{}, err
	}
	opening, err := v.Ledger.Event(id, 0)
	if err != nil {
		return heading{}, err
	}
	body, _ := opening.Body.(event.RunOpened)
	h := heading{ID: id, Continues: body.Continues, Name: opening.Heading().Name, Mode: body.Mode, Opened: opening.Time, Head: head, Phase: projections.Running}
	h.Service = v.serviceOf(opening)
	if h.CorrectedBy, err = v.catalog().correctionOf(v.r.Context(), v.admitOpening, opening); err != nil {
		return heading{}, err
	}
	if head.Sealed {
		last, err := v.envelopeOf(id, head.Events-1)
		if err != nil {
			return heading{}, err
		}
		seal, _ := last.Body.(event.RunSealed)
		h.Phase, h.InDoubt = projections.Phase(seal.End), len(seal.InDoubt)
		v.catalog().forget(id)
	} else if h.Mode == event.Governed {
		h.Phase, h.Asks, h.Problem = v.catalog().standing(v.r.Context(), id, head)
	}
	// A run that cannot be judged is the one that most needs to be seen.
	judged, err := v.catalog().judge.run(v.r.Context(), v.memory, id, head, limit)
	if errors.Is(err, client.ErrBusy) {
		return heading{}, err
	}
	if h.Problem = errors.Join(h.Problem, err); judged != nil {
		h.judgement = *judged
		// No event shows that a driver is gone, so this finding is not kept with the judgement.
		if h.Phase == projections.InDoubt {
			cutOff, err := engine.CutOffFindings(v.Ledger, id)
			h.judgement.Findings, h.Problem = slices.Concat(judged.Findings, cutOff), errors.Join(h.Problem, err)
		}
		h.Judged, h.Findings, h.Gaps = true, len(h.judgement.Findings), len(judged.NotEvaluated)
		for _, f := range h.judgement.Findings {
			if f.Severity.Rank() > h.Worst.Rank() {
				h.Worst = f.Severity
			}
		}
	}
	return h, v.r.Context().Err()
}

func (v *visit) envelopeOf(run, seq uint64) (event.Event, error) {
	for e, err := range v.Ledger.Events(run, ledger.Read{From: seq, SkipPayloads: true}) {
		return e, err
	}
	return event.Event{}, fmt.Errorf("event %d of run %d was %w", seq, run, ledger.ErrNotFound)
}

func (v *visit) serviceOf(opening event.Event) string {
	if details, _ := rawjson.Parse(opening.Heading().Details); !otlp.IsFormat(details.Get("format").ShortText()) {
		return ""
	}
	first, _ := v.eventOf(opening.Run, 1) // the timeline tells of an event that cannot be read
	context, _ := rawjson.Parse(first.Payload.Bytes)
	return output.Clip(otlp.Origin(context), event.MaxNameSize)
}
