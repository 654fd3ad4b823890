package importer

import (
	"iter"

	"github.com/docket-ledger/docket/internal/provider"
	"github.com/docket-ledger/docket/internal/rawjson"
)

const (
	expectedRecord  = `expected a list of chat messages, or a record with one under "messages" or "traj"`
	expectedMessage = `expected a chat message: an object with "role" and "content" or "tool_calls"`
)

// messageList returns v if it is a list of messages, or the one that it holds if it is a record.
func messageList(v rawjson.Value) rawjson.Value {
	for _, list := range append(v.Pick("messages", "traj"), v) {
		for element := range list.Elements() {
			if isMessage(element) {
				return list
			}
		}
	}
	return rawjson.Value{}
}

// conversation reads the messages of OpenAI and Anthropic alike. If whole is a record, list is its member that holds them.
func conversation(whole, list rawjson.Value, items iter.Seq[item]) transcript {
	about := whole.Pick("id", "run_id", "conversation_id", "session_id", "trace_id", "system", "model", "usage")
	system, model, usage := about[5], about[6], about[7]
	return transcript{
		family: chatFamily, format: func() string { return dialectOf(items, system) }, id: usableID(about[:5]...),
		fields: members{of: whole, wanted: func(_, value rawjson.Value) bool { return value.Start != list.Start }},
		items:  items, fits: fits(whole),
		newReader: func() reader {
			counted := !usage.IsObject()
			return func(c *converter, v rawjson.Value) {
				if !counted {
					c.emit(provider.Usage(model.ShortText(), usage), nil)
					counted = true
				}
				readMessage(c, v, usage.IsObject())
			}
		},
	}
}

func isMessage(v rawjson.Value) bool {
	_, ok := provider.Read(v)
	return ok
}

// readMessage leaves out a message's usage if the record has a total.
func readMessage(c *converter, v rawjson.Value, totalled bool) {
	m, ok := provider.Read(v)
	if !ok {
		c.unparsed(v, expectedMessage)
		return
	}
	c.time = m.Time
	c.message(v, m)
	if m.Usage != nil && !totalled {
		c.emit(*m.Usage, nil)
	}
}

func dialectOf(items iter.Seq[item], system rawjson.Value) string {
	for it := range items {
		if m, _ := provider.Read(it.Value); m.Format != "" {
			return string(m.Format)
		}
	}
	if system.Exists() {
		return string(provider.Anthropic)
	}
	return string(provider.OpenAIChat)
}
