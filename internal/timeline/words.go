package timeline

import (
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// Words returns an event's label and what it says, for other layouts than the
// terminal's. The text is as recorded, so the caller must make it safe.
func Words(e event.Event, mode event.Mode) (label, text string, isForReading bool) {
	described := describeIn(mode, e)
	return described.label, described.text, described.lines > dataLines
}

// Action returns the tool and the whole arguments of a call, as recorded, or says in their place that they are not at hand.
func Action(e event.Event) (tool, arguments string) {
	body, _ := e.Body.(event.ToolCall)
	action, _ := rawjson.Parse(e.Payload.Bytes)
	if tool := action.Get("tool"); tool.IsString() && body.Hidden == nil {
		return tool.Text(), string(action.Get("arguments").Bytes())
	}
	return body.Tool, payloadText(e)
}

// Said returns what a message or a result says, as recorded.
func Said(e event.Event) string { return spokenText(e) }

// Brief is [Words] for a layout that has the payload at hand too: of a span or an imported record, it gives the gist.
func Brief(e event.Event, mode event.Mode) (label, text string, isForReading bool) {
	if brief, shorter := gist(e); shorter {
		return brief.label, brief.text, brief.lines > dataLines
	}
	return Words(e, mode)
}
