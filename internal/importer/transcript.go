package importer

import (
	"iter"
	"strings"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/chat"
	"github.com/docket-ledger/docket/internal/rawjson"
)

const (
	formatName      = "openai-chat"
	expectedRecord  = `expected a list of chat messages, or a record with one under "messages" or "traj"`
	expectedMessage = `expected a chat message: an object with "role" and "content" or "tool_calls"`
	foreignBlocks   = "this has the tool blocks of Anthropic Messages; expected OpenAI chat messages"
)

// transcript is what becomes one run.
type transcript struct {
	// stretch is all of it in the file. If it is a record, list is its member that holds the messages.
	stretch, list rawjson.Value
	items         iter.Seq[item]
	// unread says that it is no conversation, but one item with a problem.
	unread bool
}

// transcripts finds the conversations among a file's values.
func transcripts(whole rawjson.Value, top iter.Seq[item]) iter.Seq[transcript] {
	return func(yield func(transcript) bool) {
		if holds(top) == messages {
			yield(conversation(whole, rawjson.Value{}, top))
			return
		}
		for it := range top {
			parts := elements(it.Value)
			if holds(parts) != conversations {
				parts = one(it)
			}
			for part := range parts {
				if !yield(transcriptOf(part)) {
					return
				}
			}
		}
	}
}

type content int

const (
	nothing content = iota
	messages
	conversations
)

func holds(items iter.Seq[item]) content {
	found := nothing
	for it := range items {
		if messageList(it.Value).Exists() || hasRecord(it.Value) {
			return conversations
		}
		if found == nothing && chat.IsMessage(it.Value) {
			found = messages
		}
	}
	return found
}

func hasRecord(array rawjson.Value) bool {
	for element := range array.Elements() {
		if messageList(element).Exists() {
			return true
		}
	}
	return false
}

// messageList returns v if it is a list of messages, or the one that it holds if it is a record.
func messageList(v rawjson.Value) rawjson.Value {
	for _, list := range append(v.Pick("messages", "traj"), v) {
		for element := range list.Elements() {
			if chat.IsMessage(element) {
				return list
			}
		}
	}
	return rawjson.Value{}
}

func transcriptOf(it item) transcript {
	if it.problem != nil {
		return unreadTranscript(it)
	}
	list := messageList(it.Value)
	if !list.Exists() {
		return unreadTranscript(unusable(it.Value, expectedRecord))
	}
	return conversation(it.Value, list, elements(list))
}

func conversation(stretch, list rawjson.Value, items iter.Seq[item]) transcript {
	// Read as OpenAI messages, these would seem to have called no tool.
	for it := range items {
		if chat.HasToolBlocks(it.Value) {
			return unreadTranscript(item{stretch, &problem{it.Start, foreignBlocks}})
		}
	}
	return transcript{stretch: stretch, list: list, items: func(yield func(item) bool) {
		for it := range items {
			if it.problem == nil && !chat.IsMessage(it.Value) {
				it = unusable(it.Value, expectedMessage)
			}
			if !yield(it) {
				return
			}
		}
	}}
}

func unreadTranscript(it item) transcript {
	return transcript{stretch: it.Value, items: one(it), unread: true}
}

func one(it item) iter.Seq[item] { return func(yield func(item) bool) { yield(it) } }

func elements(array rawjson.Value) iter.Seq[item] {
	return func(yield func(item) bool) {
		for element := range array.Elements() {
			if !yield(item{Value: element}) {
				return
			}
		}
	}
}

// fields yields a record's members but its messages.
func (t transcript) fields() iter.Seq2[rawjson.Value, rawjson.Value] {
	return func(yield func(key, value rawjson.Value) bool) {
		if t.unread {
			return
		}
		for key, value := range t.stretch.Members() {
			if value.Start != t.list.Start && !yield(key, value) {
				return
			}
		}
	}
}

// sourceID returns the record's own id, if it has one that can name a run.
func (t transcript) sourceID() string {
	if t.unread {
		return ""
	}
	for _, id := range t.stretch.Pick("id", "run_id", "conversation_id", "session_id", "trace_id") {
		text := id.ShortText()
		if id.Size() <= event.MaxNameSize && strings.Trim(string(id.Bytes()), "0123456789") == "" {
			text = string(id.Bytes())
		}
		if event.CheckName(text) == nil {
			return text
		}
	}
	return ""
}

// identity is the digest of the parsed content, wherever it stood and however it was laid out.
func (t transcript) identity() rawjson.Digest {
	var fields [][2]rawjson.Digest
	for key, value := range t.fields() {
		fields = append(fields, [2]rawjson.Digest{key.Digest(), value.Digest()})
	}
	sum := rawjson.DigestMembers(fields)
	for it := range t.items {
		if it.IsValue() {
			sum = rawjson.Join(sum, it.Digest())
		} else {
			sum = rawjson.Join(sum, rawjson.DigestBytes(it.Bytes()))
		}
	}
	return sum
}
