package timeline

import (
	"fmt"
	"strings"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/importer/otlp"
	"github.com/docket-ledger/docket/internal/provider"
	"github.com/docket-ledger/docket/internal/rawjson"
)

func isImport(opening event.Event) bool {
	details, _ := rawjson.Parse(opening.Heading().Details)
	return details.Get("file").IsString() || string(details.Bytes()) == otlp.LiveDetails
}

func describeOrigin(details rawjson.Value) string {
	d := details.Pick("record", "file", "format", "within", "corrects")
	text := fmt.Sprintf("imported from record %s of %s", d[0].Bytes(), d[1].Text())
	if d[2].IsString() {
		text += " (" + d[2].Text() + ")"
	}
	if d[3].IsString() {
		text += ", a subagent of " + d[3].Text()
	}
	if d[4].Exists() {
		text += ", as a correction"
	}
	return text
}

// spokenText returns what a message or result of a known format says, and any other payload as it is.
func spokenText(e event.Event) string {
	payload, _ := rawjson.Parse(e.Payload.Bytes)
	if _, isSpan := otlp.TraceOf(payload); isSpan && otlp.HasAttributes(payload) && !payload.Get("role").Exists() {
		return otlp.Read(payload).Output()
	}
	if text, known := provider.Text(payload); known {
		return text
	}
	return payloadText(e)
}

// gist returns an entry that says what an imported record is, where its JSON would drown the conversation.
func gist(e event.Event) (_ entry, shorter bool) {
	usage, isModel := e.Body.(event.ModelCall)
	if _, isRecord := e.Body.(event.SourceRecord); !isModel && !isRecord {
		return entry{}, false
	}
	payload, _ := rawjson.Parse(e.Payload.Bytes)
	_, isSpan := otlp.TraceOf(payload)
	kind, said := provider.Gist(payload)
	switch origin := otlp.Origin(payload); {
	case isModel && (isSpan || kind != ""):
		brief := describe(event.Event{Body: usage})
		if span := otlp.Read(payload); isSpan {
			brief.text, brief.lines = strings.TrimSpace(brief.text+", in "+span.Title()+"\n"+span.Output()), speechLines
		}
		return brief, true
	case isModel:
	case isSpan:
		span := otlp.Read(payload)
		return entry{"span", join(span.Title(), span.Output()), 1}, true
	case origin != "":
		return entry{"service", origin, 1}, true
	case kind != "":
		return entry{"source", join(kind, said), 1}, true
	}
	return entry{}, false
}
