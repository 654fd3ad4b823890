package importer

import (
	"context"
	"iter"
	"slices"

	"github.com/docket-ledger/docket/internal/importer/otlp"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// kind is what a value of a file is. Its text is for people.
type kind string

const (
	unknown    kind = ""
	message    kind = "a chat message"
	document   kind = "a conversation or an ATIF trajectory"
	exchange   kind = "a request or a response"
	execLine   kind = "a line of codex exec"
	claudeLine kind = "a line of Claude Code"
	codexLine  kind = "a line of a Codex rollout"
	traces     kind = "a trace"
	plainLine  kind = "a line with run, type and time"
)

// kinds has a test for each kind, the most telling first, and the keys of which a value needs one to be worth the test.
var kinds = []struct {
	kind kind
	keys []string
	is   func(rawjson.Value) bool
}{
	{claudeLine, []string{"message"}, isClaudeMessage},
	{document, recordKeys, isRecord},
	{document, []string{"steps"}, isTrajectory},
	{codexLine, []string{"payload", "record_type", "instructions"}, isCodexLine},
	{traces, otlp.Keys(), func(v rawjson.Value) bool { return otlp.FormatOf(v) != "" }},
	{execLine, []string{"item", "thread_id", "session_id"}, isExecLine},
	{message, []string{"role"}, isMessage},
	{plainLine, []string{"run"}, isPlainLine},
	{message, []string{"type", "parts", "content", "projectHash"}, isMessage},
	{exchange, exchangeKeys, isExchange},
}

func kindOf(v rawjson.Value) kind {
	suspects := 0
	for key := range v.Members() {
		name := key.ShortText()
		for i, k := range kinds {
			if slices.Contains(k.keys, name) {
				suspects |= 1 << i
			}
		}
	}
	for i, k := range kinds {
		if suspects&(1<<i) != 0 && k.is(v) {
			return k.kind
		}
	}
	return unknown
}

// detect returns the kind of the first value that has one. Messages give way to
// any other, since a stray one must not make a single conversation of a whole file.
func detect(items iter.Seq[item], withinArrays bool) kind {
	found := unknown
	for it := range items {
		k := kindOf(it.Value)
		if it.IsArray() && withinArrays {
			if k = detect(elements(it.Value), false); k == message {
				k = document
			}
		} else if it.IsArray() && isMessageList(it.Value) {
			k = document
		}
		if k == message {
			found = message
		} else if k != unknown {
			return k
		}
	}
	return found
}

// records yields a file's values, and in the place of an array of records its elements.
func records(top iter.Seq[item]) iter.Seq[item] {
	return func(yield func(item) bool) {
		for it := range top {
			if k := detect(elements(it.Value), false); k == unknown || k == message {
				if !yield(it) {
					return
				}
				continue
			}
			for element := range it.Elements() {
				if !yield(item{Value: element}) {
					return
				}
			}
		}
	}
}

func transcripts(ctx context.Context, f *file, k kind, top iter.Seq[item]) (iter.Seq[transcript], error) {
	switch k {
	case message:
		return one(conversation(f.source.Whole(), nil, top)), nil
	case claudeLine:
		return claudeSessions(ctx, f, records(top))
	case codexLine:
		return one(rollout(f.source.Whole(), records(top))), nil
	case execLine:
		return execThreads(ctx, f, records(top))
	case traces:
		return tracesIn(ctx, f, records(top))
	case plainLine:
		return plainRuns(ctx, f, records(top))
	}
	return documents(records(top)), nil
}

// documents yields a transcript for each record that holds a whole run.
func documents(all iter.Seq[item]) iter.Seq[transcript] {
	return func(yield func(transcript) bool) {
		for it := range all {
			var more bool
			if isTrajectory(it.Value) && !isRecord(it.Value) {
				more = yieldTrajectories(it.Value, "", yield)
			} else if lists := messageLists(it.Value); lists != nil {
				more = yield(conversation(it.Value, lists, elements(lists...)))
			} else {
				more = yield(stray(it, expectedRecord))
			}
			if !more {
				return
			}
		}
	}
}

func one[T any](value T) iter.Seq[T] { return func(yield func(T) bool) { yield(value) } }

func elements(arrays ...rawjson.Value) iter.Seq[item] {
	return func(yield func(item) bool) {
		for _, array := range arrays {
			for element := range array.Elements() {
				if !yield(item{Value: element}) {
					return
				}
			}
		}
	}
}
