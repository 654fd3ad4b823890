package provider

import (
	"strings"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// Time reads ISO 8601, as UTC if it names no zone, or seconds or milliseconds since 1970.
// It returns the zero time for anything else.
func Time(v rawjson.Value) time.Time {
	if !v.Exists() {
		return time.Time{}
	}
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
