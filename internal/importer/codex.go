package importer

import (
	"iter"
	"regexp"
	"strings"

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
	t.newReader = func() reader { return new(codexReader).read }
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
}

func (r *codexReader) read(c *converter, v rawjson.Value) {
	m := v.Pick("type", "payload", "timestamp")
	c.time = provider.Time(m[2])
	lineType, payload := m[0].ShortText(), m[1]
	switch {
	case lineType == "turn_context":
		r.model = payload.Get("model").ShortText()
	case lineType == "response_item" && readCodexItem(c, v, payload), !payload.Exists() && readCodexItem(c, v, v):
		return
	case lineType == "event_msg" || lineType == "token_usage_record":
		if usage, isNew := r.usage(lineType, payload); isNew {
			c.emit(usage, v.Bytes())
			return
		}
	}
	c.keep(v, codexLine)
}

// usage returns what a response cost, the first time that a line tells it.
func (r *codexReader) usage(lineType string, payload rawjson.Value) (usage event.ModelCall, isNew bool) {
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
	usage = provider.Usage(r.model, counts)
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

// readCodexItem records a line whose item is a message, a call or a result, and reports whether it was.
func readCodexItem(c *converter, line, item rawjson.Value) bool {
	m := item.Pick("type", "role", "call_id", "id", "name", "arguments", "input", "action", "output")
	call := provider.Call{ID: rawjson.First(m[2], m[3]).Scalar(), Tool: m[4].Text(), Arguments: rawjson.First(m[5:8]...)}
	switch m[0].ShortText() {
	case "message":
		c.message(line, provider.ReadAs(item, m[1].ShortText()))
	case "local_shell_call":
		call.Tool = "local_shell"
		fallthrough
	case "function_call", "custom_tool_call":
		c.call(call, c.emit(event.SourceRecord{}, line.Bytes()))
	case "function_call_output", "custom_tool_call_output", "local_shell_call_output":
		c.result(provider.Part{Call: call, Status: codexStatus(m[8]), Raw: line}, 0)
	default:
		return false
	}
	return true
}

var failedExit = regexp.MustCompile(`(?m)^(Exit code:|Process exited with code) -?[1-9]`)

// codexStatus also infers a failure from the exit code that Codex puts before or beside a command's output.
func codexStatus(output rawjson.Value) event.Status {
	start := provider.Opening(output, 256)
	header, _, hasHeader := strings.Cut(start, "\nOutput:")
	status := provider.Status(string(output.Get("success").Bytes()) == "false", output)
	failed := hasHeader && failedExit.MatchString(header)
	if strings.HasPrefix(start, `{"output"`) {
		wrapped, _ := rawjson.Parse([]byte(output.Text()))
		code := wrapped.Get("metadata").Get("exit_code")
		failed = code.Exists() && code.Scalar() != "0"
	}
	if failed && status == event.StatusOK {
		return event.StatusInferred
	}
	return status
}
