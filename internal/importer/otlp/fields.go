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

// slot is a field of a span.
type slot int

const (
	traceSlot slot = iota
	idSlot
	bareIDSlot
	contextSlot
	parentSlot
	referencesSlot
	nameSlot
	kindSlot
	attributesSlot
	tagsSlot
	startNanoSlot
	startSlot
	timestampSlot
	endNanoSlot
	endSlot
	durationSlot
	statusSlot
	statusCodeSlot
	statusMessageSlot
	slots
)

// spellings has the names that OTLP, Jaeger, Zipkin and the SDKs' dumps give each field.
var spellings = [slots][]string{
	traceSlot:         {"traceId", "trace_id", "traceID", "TraceID"},
	idSlot:            {"spanId", "span_id", "spanID", "SpanID"},
	bareIDSlot:        {"id"},
	contextSlot:       {"context", "spanContext", "_spanContext", "SpanContext"},
	parentSlot:        {"parentSpanId", "parent_span_id", "parentSpanID", "parent_id", "parentId", "parent", "Parent", "parentSpanContext"},
	referencesSlot:    {"references"},
	nameSlot:          {"name", "operationName", "Name"},
	kindSlot:          {"kind", "SpanKind"},
	attributesSlot:    {"attributes", "Attributes"},
	tagsSlot:          {"tags"},
	startNanoSlot:     {"startTimeUnixNano", "start_time_unix_nano"},
	startSlot:         {"start_time", "startTime", "StartTime"},
	timestampSlot:     {"timestamp"},
	endNanoSlot:       {"endTimeUnixNano", "end_time_unix_nano"},
	endSlot:           {"end_time", "endTime", "EndTime"},
	durationSlot:      {"duration"},
	statusSlot:        {"status", "Status"},
	statusCodeSlot:    {"status_code"},
	statusMessageSlot: {"status_message"},
}

var slotNamed = func() map[string]slot {
	all := map[string]slot{}
	for s, names := range spellings {
		for _, name := range names {
			all[name] = slot(s)
		}
	}
	return all
}()

// layout is a span's fields, found in one pass.
type layout [slots]rawjson.Value

func layoutOf(span rawjson.Value) (l layout) {
	for key, value := range span.Members() {
		if s, known := slotNamed[key.ShortText()]; known && value.Exists() {
			l[s] = value
		}
	}
	return l
}

func member(v rawjson.Value, names ...string) rawjson.Value {
	return rawjson.First(v.Pick(names...)...)
}

// TraceID identifies a trace.
type TraceID [16]byte

func (id TraceID) String() string { return hex.EncodeToString(id[:]) }

// TraceOf returns the trace that a span belongs to, if it names one.
func TraceOf(span rawjson.Value) (id TraceID, ok bool) {
	raw, ok := idOf(member(span, spellings[traceSlot]...), len(id))
	if !ok {
		// Other records have a context, or a number for a trace, too.
		if l := layoutOf(span); l.id() != 0 {
			raw, ok = dumpedID(rawjson.First(l[traceSlot], member(l[contextSlot], spellings[traceSlot]...)), len(id))
		}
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

func (l *layout) id() uint64 {
	return linkOf(rawjson.First(l[idSlot], member(l[contextSlot], spellings[idSlot]...), l[bareIDSlot]))
}

func (l *layout) parent() uint64 {
	if parent := l[parentSlot]; parent.IsObject() {
		return linkOf(member(parent, spellings[idSlot]...))
	} else if parent.Exists() {
		return linkOf(parent)
	}
	for reference := range l[referencesSlot].Elements() {
		if reference.Get("refType").ShortText() == "CHILD_OF" {
			return linkOf(member(reference, spellings[idSlot]...))
		}
	}
	return 0
}

// IsRoot reports whether a span has no parent.
func IsRoot(span rawjson.Value) bool {
	l := layoutOf(span)
	return l.parent() == 0
}

func (l *layout) attributes() rawjson.Value { return rawjson.First(l[attributesSlot], l[tagsSlot]) }

// attributesOf returns those of a span or a resource.
func attributesOf(v rawjson.Value) rawjson.Value {
	l := layoutOf(v)
	return l.attributes()
}

// StartOf returns when a span began, in nanoseconds since 1970, or 0.
func StartOf(span rawjson.Value) uint64 {
	l := layoutOf(span)
	return l.start()
}

func (l *layout) start() uint64 {
	if nanoseconds, ok := l[startNanoSlot].Uint(); ok {
		return nanoseconds
	}
	return dumpedTime(rawjson.First(l[startSlot], l[timestampSlot]))
}

func (l *layout) end() uint64 {
	if nanoseconds, ok := l[endNanoSlot].Uint(); ok {
		return nanoseconds
	}
	microseconds, lasts := decimal(l[durationSlot])
	if start := l.start(); !l[endSlot].Exists() && start != 0 && lasts && microseconds < 1e15 {
		return start + uint64(microseconds*1000)
	}
	return dumpedTime(l[endSlot])
}

func decimal(v rawjson.Value) (_ float64, ok bool) {
	if !v.Exists() || v.Size() > 64 {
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
	status := s.layout[statusSlot]
	code := rawjson.First(member(status, "code", "status_code", "Code"), s.layout[statusCodeSlot], s.attributes[statusCode].plain(), status)
	number, _ := code.Uint()
	text := member(status, "message", "description", "Description")
	message = rawjson.First(text, s.layout[statusMessageSlot], s.attributes[statusMessage].plain()).Text()
	isTagged := s.layout[tagsSlot].Exists() && s.has(errorTag) && !strings.EqualFold(s.text(errorTag), "false")
	return number == 2 || strings.HasSuffix(strings.ToUpper(code.ShortText()), "ERROR") || isTagged, message
}

// serves reports whether the span is of the kind SERVER.
func (s *Span) serves() bool {
	kind := rawjson.First(s.layout[kindSlot], s.attributes[kindTag].plain())
	number, _ := kind.Uint()
	return number == 2 || strings.HasSuffix(strings.ToUpper(kind.ShortText()), "SERVER")
}
