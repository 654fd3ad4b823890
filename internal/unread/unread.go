// Package unread tells, from its events alone, where an observed run may lack a call or a result that its source has.
// Whoever judges such a run must say that it was not evaluated in full.
package unread

import (
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/importer/otlp"
	"github.com/docket-ledger/docket/internal/provider"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// Reader is the version of the importer's readers, which an imported run has in its opening as "reader".
// The first version wrote none, and passed over what it did not understand.
const Reader = 2

// ByFirstReader reports whether the first version of the readers recorded the run that an event opens.
func ByFirstReader(opening event.Event) bool {
	details, _ := rawjson.Parse(opening.Heading().Details)
	d := details.Pick("file", "format", "reader")
	return d[0].IsString() && d[1].IsString() && !d[2].Exists()
}

// Detector follows one run. The zero value awaits its first event.
type Detector struct {
	observed, incomplete bool
	// format is set if the first reader recorded the run, whose payloads are then read again.
	format         string
	continues      bool
	called, paired bool
	// trace is set if the first reader recorded a trace.
	trace *otlp.Tally
}

// Incomplete reports whether calls or results are missing so far, so that one without the other shows nothing.
func (d *Detector) Incomplete() bool { return d.incomplete }

// Observe takes the run's next event, and reports whether it stands for something that was not read.
func (d *Detector) Observe(e event.Event) bool {
	if opening, opens := e.Body.(event.RunOpened); opens {
		// A governed run's calls all pass the gate, so none can be in what was not read.
		d.observed, d.continues = opening.Mode == event.Observed, opening.Continues != 0
		if ByFirstReader(e) {
			details, _ := rawjson.Parse(e.Heading().Details)
			d.format = details.Get("format").ShortText()
		}
		if d.format == "otlp-json" || opening.Rules == 1 && string(e.Heading().Details) == otlp.LiveDetails {
			d.trace = &otlp.Tally{}
		}
	}
	if !d.observed {
		return false
	}
	if _, broken := e.Body.(event.Unparsed); broken {
		// Plain lines have no calls, and their first reader named each line that it could not read.
		return d.format != "plain"
	}
	switch custom, _ := e.Body.(event.Custom); {
	case custom.Name == event.Unread:
	case d.trace != nil:
		return d.misreadTrace(e)
	case d.format == "":
		return false
	case !d.passedOver(e):
		return missedFailure(e)
	}
	d.incomplete = true
	return true
}

// misreadTrace reports, at the seal, whether the spans are on record otherwise than they read.
func (d *Detector) misreadTrace(e event.Event) bool {
	_, seals := e.Body.(event.RunSealed)
	if e.Payload.State != event.Present && e.Payload.State != event.Absent && !seals {
		d.trace, d.format = nil, "" // the rest cannot be judged without it
		return false
	}
	if seals {
		// The spans that are known may be in the run that this one continues.
		return d.trace.Plan().Misread || !d.continues && d.trace.Unread() != ""
	}
	var span *otlp.Span
	payload, _ := rawjson.Parse(e.Payload.Bytes)
	if _, isSpan := otlp.TraceOf(payload); isSpan {
		span = otlp.Read(payload)
	}
	d.trace.Recorded(e, span)
	return false
}

// passedOver reports whether the first reader missed a call or a result in an event.
func (d *Detector) passedOver(e event.Event) bool {
	isChat := d.format == string(provider.OpenAIChat) || d.format == string(provider.Anthropic)
	switch body := e.Body.(type) {
	case event.Message:
		if d.format == "atif" {
			step, _ := rawjson.Parse(e.Payload.Bytes)
			return provider.HasLooseObservation(step)
		}
		m, _ := provider.Recorded(e.Payload.Bytes)
		known := m.Format == provider.OpenAIChat || m.Format == provider.Anthropic
		return m.Unread != "" || isChat && m.HasCallInText() || !known && (m.Has(provider.CallPart) || m.Has(provider.ResultPart))
	case event.ToolCall:
		d.called = true
		action, _ := rawjson.Parse(e.Payload.Bytes)
		return body.Tool == "" && action.IsObject() && action.Get("tool").TextStart(8) == ""
	case event.ToolResult:
		d.paired = d.paired || body.Call != 0
		return isChat && d.called && !d.paired && !d.continues
	}
	return false
}

// missedFailure reports whether the first reader took a failure for a success.
func missedFailure(e event.Event) bool {
	if body, isResult := e.Body.(event.ToolResult); !isResult || !body.Status.Succeeded() {
		return false
	}
	result, known := provider.RecordedResult(e.Payload.Bytes)
	return known && !result.Status.Succeeded()
}
