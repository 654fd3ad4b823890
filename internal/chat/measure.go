package chat

import (
	"strings"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// Usage reads token counts under the names of any format. Anthropic alone counts cached input apart.
func Usage(model string, usage rawjson.Value) event.ModelCall {
	u := usage.Pick("input_tokens", "prompt_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens", "completion_tokens")
	input := []rawjson.Value{u[0], u[2], u[3]}
	if u[1].Exists() {
		input = []rawjson.Value{u[1]}
	}
	return ModelCall(model, rawjson.First(u[4], u[5]), input...)
}

// ModelCall makes the event from a source's values. A count that is no whole number is taken as unknown.
func ModelCall(model string, output rawjson.Value, input ...rawjson.Value) event.ModelCall {
	tokens := func(v rawjson.Value) uint64 {
		n, _ := v.Uint()
		return min(n, event.MaxInteger)
	}
	call := event.ModelCall{Model: identifier(model), OutputTokens: tokens(output)}
	for _, part := range input {
		call.InputTokens = min(call.InputTokens+tokens(part), event.MaxInteger)
	}
	return call
}

// Time reads ISO 8601, as UTC if it names no zone, or seconds or milliseconds since 1970.
// It returns the zero time for anything else.
func Time(v rawjson.Value) time.Time {
	if !v.IsString() {
		// From 2001 to 2255 the two units cannot be mistaken for each other.
		switch n, _ := v.Uint(); {
		case 1e9 <= n && n < 1e10:
			return Recordable(time.Unix(int64(n), 0))
		case 1e12 <= n && n < 1e13:
			return Recordable(time.UnixMilli(int64(n)))
		}
		return time.Time{}
	}
	if t := ZonedTime(v); !t.IsZero() {
		return t
	}
	return parseTime(v, "2006-01-02T15:04:05")
}

// ZonedTime reads RFC 3339, also with the zone as date +%z writes it. It returns the zero time for anything else.
func ZonedTime(v rawjson.Value) time.Time {
	return parseTime(v, time.RFC3339, "2006-01-02T15:04:05Z0700")
}

func parseTime(v rawjson.Value, layouts ...string) time.Time {
	// RFC 3339 allows lower case and a space before the hour, and Go does not.
	text := strings.ToUpper(strings.Replace(v.ShortText(), " ", "T", 1))
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil {
			return Recordable(t)
		}
	}
	return time.Time{}
}

// Recordable returns t if an envelope can hold it, and otherwise the zero time.
func Recordable(t time.Time) time.Time {
	if micros := t.UnixMicro(); micros < 0 || micros > event.MaxInteger {
		return time.Time{}
	}
	return t
}
