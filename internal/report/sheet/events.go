package sheet

import (
	"encoding/base64"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/audit"
	"github.com/docket-ledger/docket/internal/report"
	"github.com/docket-ledger/docket/internal/timeline"
	"github.com/docket-ledger/docket/verify"
)

// severities returns "breach" for each event that is one.
func severities(breaches []verify.Breach) map[uint64]string {
	bySeq := map[uint64]string{}
	for _, breach := range breaches {
		bySeq[breach.Seq] = "breach"
	}
	return bySeq
}

func addLedgerEvents(add func(row), r *report.Report) {
	severity := severities(r.BreachesIn(event.LedgerRun))
	for _, e := range r.Ledger {
		add(row{
			"record": "ledger_event", "run": fmt.Sprint(event.LedgerRun), "seq": fmt.Sprint(e.Seq), "time": instant(e.Time),
			"type": text(e.Type), "severity": severity[e.Seq], "text": text(e.Text),
		})
	}
}

func addEvents(add func(row), run audit.Run) {
	severity, rulings := severities(run.Breaches), map[uint64]*audit.Ruling{}
	for _, ruling := range run.Calls.Rulings {
		rulings[ruling.Seq] = ruling
	}
	for _, e := range run.History {
		cells := eventRow(run, e)
		cells["severity"] = severity[e.Seq]
		if cells.setCall(e, run.Calls.Of(e)); rulings[e.Seq] != nil {
			cells.setRuling(rulings[e.Seq])
		}
		add(cells)
	}
}

func eventRow(run audit.Run, e event.Event) row {
	_, words, _ := timeline.Words(e, run.Mode)
	cells := row{
		"record": "event", "run": fmt.Sprint(run.ID), "name": text(run.Name), "seq": fmt.Sprint(e.Seq),
		"time": instant(e.Time), "source_time": instant(e.SourceTime), "type": text(e.Body.Type()),
		"text": text(words), "payload_state": string(e.Payload.State),
	}
	_, isMessage := e.Body.(event.Message)
	switch payload := e.Payload.Bytes; {
	case !utf8.Valid(payload):
		cells["payload_base64"] = text(base64.StdEncoding.EncodeToString(payload))
	case isMessage && isScalar(payload):
		cells["payload"] = text(string(payload))
	default:
		cells["payload"] = data(payload)
	}
	return cells
}

// isScalar tells a message such as 1.10 or true, which is text, from one in JSON.
func isScalar(payload []byte) bool {
	start := strings.TrimSpace(string(payload[:min(len(payload), 64)]))
	return start != "" && !strings.ContainsAny(start[:1], `{["`)
}

// setCall gives every event of a call what came of that call in the end.
func (cells row) setCall(e event.Event, call *audit.Call) {
	if call != nil {
		cells["call"], cells["tool"], cells["outcome"] = fmt.Sprint(call.ID), text(call.Tool), string(call.Outcome)
		cells["rule"], cells["status"], cells["approver"] = text(call.Rule), string(call.Status), text(strings.Join(call.Approvers, ", "))
	} else if result, answers := e.Body.(event.ToolResult); answers {
		cells["status"] = string(audit.StatusOf(result))
	} else if e.Body.Type() == event.UngovernedCall {
		tool, _ := timeline.Action(e)
		cells["tool"], cells["status"] = text(tool), "ungoverned"
	}
}

func (cells row) setRuling(ruling *audit.Ruling) {
	if cells["approver"], cells["counted"] = text(ruling.Signer()), "no"; ruling.Counted {
		cells["counted"] = "yes"
	}
	if ruling.Signed {
		cells["key"] = ruling.Key
	}
}
