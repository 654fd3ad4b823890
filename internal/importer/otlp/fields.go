package otlp

import (
	"encoding/binary"
	"encoding/hex"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/docket-ledger/docket/internal/provider"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// This file finds the fields of a span, under the names that OTLP, Jaeger, Zipkin and the SDKs' dumps give them.

func member(v rawjson.Value, names ...string) rawjson.Value {
	return rawjson.First(v.Pick(names...)...)
}

var (
	traceKeys   = []string{"traceId", "trace_id", "traceID", "TraceID"}
	spanKeys    = []string{"spanId", "span_id", "spanID", "SpanID"}
	contextKeys = []string{"context", "spanContext", "_spanContext", "SpanContext"}
)

// TraceID identifies a trace.
type TraceID [16]byte

func (id TraceID) String() string { return hex.EncodeToString(id[:]) }

// TraceOf returns the trace that a span belongs to, if it names one.
func TraceOf(span rawjson.Value) (id TraceID, ok bool) {
	raw, ok := idOf(member(span, traceKeys...), len(id))
	// Other records have a context, or a number for a trace, too.
	if !ok && idOfSpan(span) != 0 {
		written := rawjson.First(member(span, traceKeys...), member(member(span, contextKeys...), traceKeys...))
		raw, ok = dumpedID(written, len(id))
	}
	if !ok {
		return TraceID{}, false
	}
	return TraceID(raw), TraceID(raw) != TraceID{}
}

// dumpedID is idOf that also takes an id as Python writes it: after 0x, or as a number.
func dumpedID(v rawjson.Value, size int) (id []byte, ok bool) {
	if id, ok := idOf(v, size); ok || !v.Exists() || v.Size() > 64 {
		return id, ok
	}
	digits, base := strings.TrimSuffix(v.Scalar(), ".0"), 10
	if inHex, ok := strings.CutPrefix(digits, "0x"); ok {
		digits, base = inHex, 16
	}
	n, ok := new(big.Int).SetString(digits, base)
	if !ok || n.Sign() < 0 || n.BitLen() > 8*size {
		return nil, false
	}
	return n.FillBytes(make([]byte, size)), true
}

// linkOf returns a span's id as a number, which is 0 for none. An id of another form still links to its equals.
func linkOf(v rawjson.Value) uint64 {
	if id, ok := dumpedID(v, idSizes[spanID]); ok {
		return binary.BigEndian.Uint64(id)
	} else if !v.Exists() {
		return 0
	}
	return shortDigest(v.Digest())
}

func shortDigest(digest rawjson.Digest) uint64 { return binary.BigEndian.Uint64(digest[:]) | 1 }

func idOfSpan(span rawjson.Value) uint64 {
	id := member(span, spanKeys...)
	if !id.Exists() {
		id = rawjson.First(member(member(span, contextKeys...), spanKeys...), span.Get("id"))
	}
	return linkOf(id)
}

func parentOf(span rawjson.Value) uint64 {
	m := span.Pick("parentSpanId", "parent_span_id", "parentSpanID", "parent_id", "parentId",
		"parent", "Parent", "parentSpanContext", "references")
	if parent := rawjson.First(m[:8]...); parent.IsObject() {
		return linkOf(member(parent, spanKeys...))
	} else if parent.Exists() {
		return linkOf(parent)
	}
	for reference := range m[8].Elements() {
		if reference.Get("refType").ShortText() == "CHILD_OF" {
			return linkOf(member(reference, spanKeys...))
		}
	}
	return 0
}

// IsRoot reports whether a span has no parent.
func IsRoot(span rawjson.Value) bool { return parentOf(span) == 0 }

func nameOf(span rawjson.Value) rawjson.Value { return member(span, "name", "operationName", "Name") }

// attributesOf returns those of a span or a resource.
func attributesOf(v rawjson.Value) rawjson.Value {
	return member(v, "attributes", "tags", "Attributes")
}

// StartOf returns when a span began, in nanoseconds since 1970, or 0.
func StartOf(span rawjson.Value) uint64 {
	if nanoseconds, ok := member(span, "startTimeUnixNano", "start_time_unix_nano").Uint(); ok {
		return nanoseconds
	}
	return dumpedTime(member(span, "start_time", "startTime", "StartTime", "timestamp"))
}

func endOf(span rawjson.Value, start uint64) uint64 {
	if nanoseconds, ok := member(span, "endTimeUnixNano", "end_time_unix_nano").Uint(); ok {
		return nanoseconds
	}
	m := span.Pick("end_time", "endTime", "EndTime", "duration")
	if end := rawjson.First(m[:3]...); end.Exists() || start == 0 {
		return dumpedTime(end)
	}
	if microseconds, ok := decimal(m[3]); ok && microseconds < 1e15 {
		return start + uint64(microseconds*1000)
	}
	return 0
}

func decimal(v rawjson.Value) (_ float64, ok bool) {
	if v.Size() > 64 {
		return 0, false
	}
	x, err := strconv.ParseFloat(v.Scalar(), 64)
	return x, err == nil && x >= 0
}

// dumpedTime reads ISO 8601, JavaScript's seconds with nanoseconds, or a number, whose size tells its unit from 1974 on.
func dumpedTime(v rawjson.Value) (nanoseconds uint64) {
	if v.IsArray() {
		for part := range v.Elements() {
			n, _ := part.Uint()
			nanoseconds = nanoseconds*1e9 + n
		}
		return nanoseconds
	}
	x, isNumber := decimal(v)
	if !isNumber {
		if t := provider.Time(v); !t.IsZero() {
			return uint64(t.UnixNano())
		}
		return 0
	}
	unit := uint64(1)
	for unit < 1e9 && x*float64(unit) < 1e17 {
		unit *= 1000
	}
	if x*float64(unit) >= 1<<63 {
		return 0
	} else if whole, ok := v.Uint(); ok {
		return whole * unit
	}
	return uint64(x * float64(unit))
}

func timeOf(nanoseconds uint64) time.Time {
	if nanoseconds == 0 {
		return time.Time{}
	}
	return provider.Recordable(time.UnixMicro(int64(nanoseconds / 1000)))
}

// status returns whether the span's status is an error, and the status's message.
func (s *Span) status() (isError bool, message string) {
	m := s.raw.Pick("status", "Status", "status_code", "status_message", "tags")
	status := rawjson.First(m[0], m[1])
	code := rawjson.First(member(status, "code", "status_code", "Code"), m[2], s.attributes[statusCode].plain(), status)
	number, _ := code.Uint()
	message = rawjson.First(member(status, "message", "description", "Description"), m[3], s.attributes[statusMessage].plain()).Text()
	tag := s.attributes[errorTag].plain()
	isTagged := m[4].Exists() && tag.Exists() && !strings.EqualFold(tag.Scalar(), "false")
	return number == 2 || strings.HasSuffix(strings.ToUpper(code.ShortText()), "ERROR") || isTagged, message
}

// serves reports whether the span is of the kind SERVER.
func (s *Span) serves() bool {
	kind := rawjson.First(member(s.raw, "kind", "SpanKind"), s.attributes[kindTag].plain())
	number, _ := kind.Uint()
	return number == 2 || strings.HasSuffix(strings.ToUpper(kind.ShortText()), "SERVER")
}
