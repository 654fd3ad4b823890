package provider

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// Reply is a model's answer to a [Request].
type Reply struct {
	Said
	// Model is the server's name for the model that answered.
	Model string
	// InputTokens include the CachedTokens, which were read from the prompt cache. OutputTokens include reasoning.
	InputTokens, CachedTokens, OutputTokens uint64
	// Fault is empty unless the reply is not to be used, and Detail then says why.
	Fault  event.ModelFault
	Detail string
}

// Said is the message in a reply.
type Said struct {
	Text string
	// Calls are those for the client to make, and not those that the provider has made itself.
	Calls []ToolCall
	// raw is the message as it came, and reasons says that it has a part of reasoning.
	raw     rawjson.Value
	reasons bool
}

const (
	reachedLimit = "the reply reached its limit of tokens"
	filtered     = "the provider's content filter stopped the reply"
	declined     = "the model declined to reply"
)

// saidIn collects a message's text, and those calls that isCall picks.
func saidIn(m Message, isCall func(Part) bool) (Said, error) {
	if len(m.Parts) >= maxParts {
		return Said{}, errors.New("the reply has too many parts")
	}
	said := Said{raw: m.Raw, reasons: m.Has(ReasoningPart)}
	var text strings.Builder
	for _, p := range m.Parts {
		if p.Kind == TextPart {
			text.WriteString(p.Content.Text())
		} else if c := p.Call; p.Kind == CallPart && isCall(p) {
			said.Calls = append(said.Calls, ToolCall{validText(c.ID), validText(c.Tool), validText(c.Arguments.Scalar())})
		}
	}
	said.Text = validText(text.String())
	return said, nil
}

func anyCall(Part) bool { return true }

// validText replaces a lone surrogate, which a record could not keep.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func (r *Reply) count(usage rawjson.Value) {
	counted, o := Usage("", usage), objectOf(usage)
	r.InputTokens, r.OutputTokens = counted.InputTokens, counted.OutputTokens
	// Gemini's thoughts are in the total alone.
	if total, _ := o.get("total_tokens").Uint(); total > r.InputTokens+r.OutputTokens {
		r.OutputTokens = min(total-r.InputTokens, event.MaxInteger)
	}
	details := o.get("prompt_tokens_details", "input_tokens_details").Get("cached_tokens")
	cached, _ := rawjson.First(details, o.get("cache_read_input_tokens", "prompt_cache_hit_tokens")).Uint()
	r.CachedTokens = min(cached, r.InputTokens)
}

// Origin says where a reply came from, which decides where it can go back to as it came.
type Origin struct {
	Format Format `json:"format"`
	Server string `json:"server"`
	Model  string `json:"model"`
	// Prefix is the digest of all that the model had read. Anthropic takes reasoning back only after the same.
	Prefix string `json:"prefix,omitempty"`
}

// keptReply is the form of a [Turn.Opaque].
type keptReply struct {
	Origin
	Reply json.RawMessage `json:"reply"`
}

// Opaque returns what a later request needs to send the message back as it came.
func (o Origin) Opaque(said Said) json.RawMessage {
	if !said.raw.Exists() {
		return nil
	}
	if !said.reasons {
		o.Prefix = ""
	}
	return EncodeJSON(keptReply{o, said.raw.Bytes()})
}

// original returns a turn as it came, if it can go back so. It cannot go to another provider, which
// would refuse members that it does not know, nor if the caller has changed the turn's text or calls.
func (r Request) original(turn Turn, format Format, read func(rawjson.Value) (Said, error)) (Said, Origin, bool) {
	var kept keptReply
	if json.Unmarshal(turn.Opaque, &kept) != nil || kept.Format != format || kept.Server != r.Server && kept.Model != r.Model {
		return Said{}, Origin{}, false
	}
	if r.Repair == placeholders && (kept.Server != r.Server || kept.Model != r.Model) {
		return Said{}, Origin{}, false
	}
	value, err := rawjson.Parse(kept.Reply)
	if err != nil {
		return Said{}, Origin{}, false
	}
	said, err := read(value)
	// A call that came without an id has been given one since.
	same := func(came, is ToolCall) bool { return came == is || came == ToolCall{"", is.Tool, is.Arguments} }
	return said, kept.Origin, err == nil && said.Text == turn.Text && slices.EqualFunc(said.Calls, turn.Calls, same)
}
