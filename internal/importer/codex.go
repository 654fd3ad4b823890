package importer

import (
	"iter"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/provider"
	"github.com/docket-ledger/docket/internal/rawjson"
)

func isCodexLine(v rawjson.Value) bool {
	m := v.Pick("type", "payload", "record_type", "id", "timestamp", "instructions")
	switch m[0].ShortText() {
	case "session_meta", "response_item", "event_msg", "turn_context":
		return m[1].IsObject()
	}
	// The first rollouts had a header, states, and items with nothing around them.
	return m[2].ShortText() == "state" || m[3].IsString() && m[4].IsString() && m[5].IsValue()
}

// rollout reads a whole file as one run: a fork or a resumption repeats session_meta within it.
func rollout(whole rawjson.Value, lines iter.Seq[item]) transcript {
	t := transcript{family: codexFamily, format: named("codex-rollout"), items: lines, fits: fits(whole)}
	t.newReader = func() reader { return (&codexReader{failed: map[group]bool{}}).read }
	for it := range lines {
		if m := it.Pick("type", "payload", "id"); m[0].ShortText() == "session_meta" {
			t.id = usableID(m[1].Get("id"))
		} else if !m[0].Exists() {
			t.id = usableID(m[2])
		}
		break
	}
	return t
}

type codexReader struct {
	model string
	// total is the latest running total, which Codex repeats whenever its rate limits change.
	total rawjson.Digest
	// unpaired is the latest usage, and the type of its line, until a line of the other type repeats it.
	unpaired     event.ModelCall
	unpairedType string
	// failed has the calls that an event has called failures, until their output comes, which does not say so.
	failed map[group]bool
	fork   fork
}

func (r *codexReader) read(c *converter, v rawjson.Value) {
	m := v.Pick("type", "payload", "timestamp")
	c.time = provider.Time(m[2])
	lineType, payload := m[0].ShortText(), m[1]
	copied := r.fork.copied(lineType, payload, c.time)
	switch lineType {
	case "turn_context":
		r.model = payload.Get("model").ShortText()
	case "event_msg", "token_usage_record":
		if usage, isNew := r.usage(c, lineType, payload); isNew && !copied {
			c.emit(usage, v.Bytes())
			return
		}
		if !copied {
			r.readEvent(c, payload)
		}
	case "session_meta", "compacted":
	default:
		if lineType != "response_item" && !payload.Exists() {
			payload = v
		}
		if !copied {
			r.readItem(c, v, payload)
			return
		}
	}
	c.emit(event.SourceRecord{}, v.Bytes())
}

// usage returns what a response cost, the first time that a line tells it.
func (r *codexReader) usage(c *converter, lineType string, payload rawjson.Value) (usage event.ModelCall, isNew bool) {
	p := payload.Pick("type", "info", "usage")
	counts := p[2]
	if lineType == "event_msg" {
		info := p[1].Pick("last_token_usage", "total_token_usage")
		if p[0].ShortText() != "token_count" || !info[0].IsObject() {
			return usage, false
		}
		total := info[1].Digest()
		if info[1].Exists() && total == r.total {
			return usage, false
		}
		counts, r.total = info[0], total
	}
	usage = c.usage(r.model, counts)
	if usage.InputTokens+usage.OutputTokens == 0 {
		return usage, false
	}
	if r.unpairedType != "" && r.unpairedType != lineType && usage == r.unpaired {
		r.unpairedType = ""
		return usage, false
	}
	r.unpaired, r.unpairedType = usage, lineType
	return usage, true
}

// uncounted are the items by which a model searches or draws on its provider's side, and does nothing on the machine.
var uncounted = []string{"web_search_call", "tool_search_call", "tool_search_output", "image_generation_call"}

// readItem records a line that may hold an item of the Responses API.
func (r *codexReader) readItem(c *converter, line, item rawjson.Value) {
	about := item.Pick("type", "role")
	kind := about[0].ShortText()
	m, _ := provider.Read(item)
	switch {
	case kind == "message":
		c.message(line, provider.ReadAs(item, about[1].ShortText()))
	case slices.Contains(uncounted, kind):
		c.emit(event.SourceRecord{}, line.Bytes())
	case m.Format == provider.Responses && m.Role == "":
		for i, p := range m.Parts {
			if id := byID(p.Call.ID); p.Kind == provider.ResultPart && r.failed[id] {
				m.Parts[i].Status = event.StatusFailed
				delete(r.failed, id)
			}
		}
		c.message(line, m)
	case item.Start != line.Start && provider.LooksLikeCall(item):
		c.add(admission(line, "the item looks like a call or a result, and is of no known type"))
		c.emit(event.SourceRecord{}, line.Bytes())
	default:
		c.keep(line, codexLine)
	}
}

// readEvent takes note of an event that ends a call. The call and its output are items of their own.
func (r *codexReader) readEvent(c *converter, payload rawjson.Value) {
	if payload.Get("type").ShortText() == "item_completed" {
		payload = payload.Get("item")
	}
	e := payload.Pick("type", "call_id", "id", "result", "success", "status", "source")
	switch e[0].ShortText() {
	case "mcp_tool_call_end", "patch_apply_end", "McpToolCall", "FileChange":
		result := rawjson.First(e[3].Get("Ok"), e[3]).Pick("Err", "isError", "is_error")
		failed := result[0].Exists() || result[1].IsTrue() || result[2].IsTrue() || e[4].Scalar() == "false" || e[5].ShortText() == "failed"
		if call := (provider.Call{ID: rawjson.First(e[1], e[2]).Scalar()}); failed && c.open.has(call) {
			r.failed[byID(call.ID)] = true
		}
	case "exec_command_end", "CommandExecution":
	default:
		return
	}
	if c.calls == 0 && e[6].ShortText() != "user_shell" && c.whole != nil && c.whole().calls == 0 {
		c.add(admission(payload, "an event tells of a call, and the rollout has no item for any"))
	}
}
