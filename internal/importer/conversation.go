package importer

import (
	"iter"
	"slices"
	"sync"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/provider"
	"github.com/docket-ledger/docket/internal/rawjson"
)

const (
	expectedRecord  = `expected a list of chat messages, or a record with one under "messages", "contents" or "input"`
	expectedMessage = `expected a chat message of a known format, such as an object with "role" and "content"`
)

// The members of a record that may hold its messages. Those of an exchange are words that any file may have.
var (
	recordKeys   = []string{"messages", "traj"}
	exchangeKeys = []string{"contents", "input", "output", "history", "events", "items", "data"}
)

func isRecord(v rawjson.Value) bool { return slices.ContainsFunc(v.Pick(recordKeys...), isMessageList) }
func isExchange(v rawjson.Value) bool {
	return slices.ContainsFunc(v.Pick(exchangeKeys...), isMessageList)
}

// messageLists returns v if it is a list of messages, or the ones that it holds if it is a record.
func messageLists(v rawjson.Value) []rawjson.Value {
	for _, list := range append(v.Pick(recordKeys...), v) {
		if isMessageList(list) {
			return []rawjson.Value{list}
		}
	}
	// A log of the Responses API has what was asked and what was answered.
	if both := v.Pick("input", "output"); isMessageList(both[0]) && isMessageList(both[1]) {
		return both
	}
	for _, list := range v.Pick(exchangeKeys...) {
		if isMessageList(list) && !isMessage(v) {
			return []rawjson.Value{list}
		}
	}
	return nil
}

func isMessageList(list rawjson.Value) bool {
	for element := range list.Elements() {
		if isMessage(element) {
			return true
		}
	}
	return false
}

// isMessage leaves out the notices among messages, which are too like other JSON to tell a format by.
func isMessage(v rawjson.Value) bool {
	m, _ := provider.Read(v)
	spoken := m.Role != "" && (m.Role != event.RoleOther || v.Get("role").Exists())
	return spoken || m.Session.Exists() || m.Has(provider.CallPart) || m.Has(provider.ResultPart)
}

// conversation reads messages of any format. If whole is a record, lists are its members that hold them.
func conversation(whole rawjson.Value, lists []rawjson.Value, items iter.Seq[item]) transcript {
	about := whole.Pick("id", "run_id", "conversation_id", "session_id", "trace_id", "sessionId", "system", "model", "usage")
	system, model, usage := about[6], about[7], about[8]
	format := sync.OnceValue(func() string { return dialectOf(items, system) })
	// Gemini CLI writes these anew as a session grows.
	closes := func(key rawjson.Value) bool {
		return slices.Contains([]string{"lastUpdated", "summary", "memoryScratchpad", "directories"}, key.ShortText()) &&
			format() == string(provider.GeminiCLI)
	}
	isList := func(value rawjson.Value) bool {
		return slices.ContainsFunc(lists, func(list rawjson.Value) bool { return list.Start == value.Start })
	}
	t := transcript{
		family: chatFamily, format: format, id: usableID(about[:6]...), items: items, fits: fits(whole),
		fields:  members{of: whole, wanted: func(key, value rawjson.Value) bool { return !isList(value) && !closes(key) }},
		closing: members{of: whole, wanted: func(key, _ rawjson.Value) bool { return closes(key) }, closes: true},
	}
	if t.id == "" {
		t.id = sessionOf(items)
	}
	t.newReader = func() reader {
		begun := false
		return func(c *converter, v rawjson.Value) {
			if !begun {
				if begun = true; usage.IsObject() {
					c.emit(c.usage(model.ShortText(), usage), nil)
				}
				checkFields(c, t.fields)
			}
			readMessage(c, v, usage.IsObject())
		}
	}
	return t
}

// checkFields looks for calls beside a record's messages. A record whose messages
// have calls often lists them again, so then only a model's reply is suspected.
func checkFields(c *converter, fields members) {
	for key, value := range fields.all() {
		name := key.ShortText()
		if c.whole == nil || !provider.MemberHoldsCall(name, value) {
			continue
		}
		if slices.Contains([]string{"response", "choices", "candidates", "output", "completion", "message"}, name) || c.whole().calls == 0 {
			c.add(admission(value, "a field beside the messages looks like a call or a result"))
		}
	}
}

// sessionOf returns the name of the session that the first value opens, or "".
func sessionOf(items iter.Seq[item]) string {
	for it := range items {
		if it.IsValue() {
			m, _ := provider.Read(it.Value)
			return usableID(m.Session)
		}
	}
	return ""
}

// readMessage leaves out a message's usage if the record has a total.
func readMessage(c *converter, v rawjson.Value, totalled bool) {
	m, ok := provider.Read(v)
	if !ok {
		c.unparsed(v, expectedMessage)
		return
	}
	if totalled {
		m.Usage = nil
	}
	if m.Unread == "" && !m.Revised && m.HasCallInText() {
		m.Unread = provider.CallInText
	}
	c.time = m.Time
	c.measured(v, m)
	for inner := range m.Restated() {
		if !totalled && inner.Usage != nil && inner.ID != "" && !c.seen.again("usage", inner.ID) {
			c.checkCounts(inner.Counts)
			c.emit(*inner.Usage, nil)
		}
	}
}

func dialectOf(items iter.Seq[item], system rawjson.Value) string {
	plain := provider.OpenAIChat
	if system.Exists() {
		plain = provider.Anthropic
	}
	for it := range items {
		m, _ := provider.Read(it.Value)
		if m.Format != "" {
			return string(m.Format)
		}
		if m.Role == event.RoleSystem {
			plain = provider.OpenAIChat
		}
	}
	return string(plain)
}
