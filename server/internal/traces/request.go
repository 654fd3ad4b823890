package traces

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/importer/otlp"
	"github.com/docket-ledger/docket/internal/importer/otlp/protobuf"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/internal/rawjson"
)

const (
	protobufType = "application/x-protobuf"
	jsonType     = "application/json"
)

// Limits of one request, beside the size of its body.
const (
	maxSpans = 100_000
	// maxText bounds it as JSON, and maxRecorded with the resource and scope repeated for each trace.
	maxText, maxRecorded = protobuf.MaxText, 256 << 20
	// maxValues bounds the JSON values in one span, and in one resource and scope.
	maxValues = 1 << 20
)

// refusal is an answer that is not about the ledger.
type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string { return r.message }

func refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

var errTooMuch = refuse(http.StatusRequestEntityTooLarge,
	"the request has more than %s, is more than 128 MiB as JSON, or takes more than 256 MiB to record; send smaller batches",
	output.Count(maxSpans, "span"))

// batch is a request's spans by trace.
type batch struct {
	order  []otlp.TraceID
	traces map[otlp.TraceID]*delivery
	// rejected counts the spans that are not among them, and remark says what was left out first.
	rejected int64
	remark   string
}

// delivery is what a request has of one trace.
type delivery struct {
	spans    []otlp.Part
	subjects otlp.Subjects
	size     int64
	// unread says of each span that was recorded and not read, why.
	unread []string
}

// unread tells of the spans that were recorded and not read, or returns "".
func (b *batch) unread() string {
	count, first := 0, ""
	for _, id := range b.order {
		for _, why := range b.traces[id].unread {
			count, first = count+1, cmp.Or(first, why)
		}
	}
	if count == 0 {
		return ""
	}
	return fmt.Sprintf("%s recorded and not read in full: %s", output.Count(count, "span"), first)
}

func mediaTypeOf(request *http.Request) string {
	mediaType, _, _ := mime.ParseMediaType(request.Header.Get("Content-Type"))
	return mediaType
}

func (r *Receiver) readBatch(w http.ResponseWriter, request *http.Request, body []byte, memory *account) (_ *batch, err error) {
	mediaType := mediaTypeOf(request)
	if mediaType != protobufType && mediaType != jsonType {
		return nil, refuse(http.StatusUnsupportedMediaType, "the content type is %.100q; expected %s or %s", mediaType, protobufType, jsonType)
	}
	switch encoding := strings.ToLower(strings.Join(request.Header.Values("Content-Encoding"), ", ")); encoding {
	case "", "identity":
	case "gzip":
		if body, err = gunzip(body, r.options.MaxBody, memory); err != nil {
			return nil, err
		}
	default:
		w.Header().Set("Accept-Encoding", "gzip")
		return nil, refuse(http.StatusUnsupportedMediaType, "the content encoding is %.100q; expected gzip or none", encoding)
	}
	if mediaType == protobufType {
		body, err = fromProtobuf(body, memory)
	}
	if err != nil || len(body) == 0 {
		return &batch{}, err
	}
	// The resources and scopes are copied, and parsed for their subjects, before they can be counted.
	if err := memory.reserve(memory.held + recordCopies*min(int64(len(body)), event.MaxPayloadSize)); err != nil {
		return nil, err
	}
	parsed, err := rawjson.Parse(body)
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "the body is not JSON: %v", err)
	}
	return r.batchOf(parsed, memory)
}

func fromProtobuf(wire []byte, memory *account) ([]byte, error) {
	text, err := protobuf.ToJSON(wire, memory.hold)
	switch {
	case errors.Is(err, protobuf.ErrMalformed):
		return nil, refuse(http.StatusBadRequest, "the body is %v", err)
	case errors.Is(err, protobuf.ErrTooLarge):
		return nil, refuse(http.StatusRequestEntityTooLarge, "the body is %v", err)
	}
	return text, err
}

// gunzip unpacks twice: first to learn the size, which takes no memory.
func gunzip(packed []byte, limit int64, memory *account) ([]byte, error) {
	var size int64
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err == nil {
		size, err = io.Copy(io.Discard, io.LimitReader(r, limit+1))
	}
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "the body is not gzip: %v", err)
	}
	if size > limit {
		return nil, refuse(http.StatusRequestEntityTooLarge, "the body is past the limit of %s after gzip", output.Count(limit, "byte"))
	}
	if err := memory.hold(size); err != nil {
		return nil, err
	}
	if err := r.Reset(bytes.NewReader(packed)); err != nil {
		return nil, err
	}
	body := make([]byte, size)
	_, err = io.ReadFull(r, body)
	return body, err
}

func (r *Receiver) batchOf(request rawjson.Value, memory *account) (*batch, error) {
	b := &batch{traces: map[otlp.TraceID]*delivery{}}
	var parts, contexts, size, largest int64
	var context []byte
	for part := range otlp.Parts(request) {
		if part.Malformed || !part.IsObject() {
			return nil, refuse(http.StatusBadRequest, `byte %d: expected objects, within the lists "resourceSpans", "scopeSpans" and "spans"`, part.Start)
		}
		id, named := otlp.TraceOf(part.Value)
		// Each scope's context is a copy of its own, and is recorded once for each trace.
		var copied, recorded int64
		if !isSame(part.Context, context) {
			if copied = int64(len(part.Context)); hasTooManyValues(part.Context) {
				return nil, refuse(http.StatusRequestEntityTooLarge, "a resource and scope have more than %s", output.Count(maxValues, "value"))
			}
		}
		if copied > 0 || named && !b.traces[id].endsIn(part.Context) {
			recorded = int64(len(part.Context))
		}
		parts, contexts, size, context = parts+1, contexts+copied, size+recorded+part.Size(), part.Context
		if parts > maxSpans || size > maxRecorded || request.Size()+contexts > maxText+event.MaxPayloadSize {
			return nil, errTooMuch
		}
		if err := memory.hold(spanCost + copied); err != nil {
			return nil, err
		}
		switch largest = max(largest, part.Size()+int64(len(part.Context))); {
		case part.Context == nil:
			b.passOver(part.Value)
		case !named:
			b.reject(part, "has no trace id of 16 bytes, or one of zeros")
		case part.Size() > event.MaxPayloadSize:
			b.reject(part, "is past the payload limit of 64 MiB")
		case hasTooManyValues(part.Bytes()):
			b.reject(part, "has more than "+output.Count(maxValues, "value"))
		default:
			b.add(id, part, r.options.SubjectAttributes)
		}
	}
	return b, memory.hold(costOfRecording(size, largest))
}

func hasTooManyValues(text []byte) bool {
	return len(text) > maxValues && rawjson.CountValues(text) > maxValues
}

// add rejects a span whose subject cannot be a tag, since an erasure of that subject would miss it.
func (b *batch) add(id otlp.TraceID, span otlp.Part, attributes []string) {
	d := b.traces[id]
	if d == nil {
		d = &delivery{subjects: otlp.Subjects{Attributes: attributes}}
	}
	subjects, size := d.subjects, span.Size()
	err := subjects.AddSpan(span.Value)
	if err == nil && !d.endsIn(span.Context) {
		size, err = size+int64(len(span.Context)), subjects.AddContext(span.Context)
	}
	if err != nil {
		b.reject(span, "is not recorded: "+err.Error())
		return
	}
	if d.spans == nil {
		b.order, b.traces[id] = append(b.order, id), d
	}
	d.spans, d.subjects, d.size = append(d.spans, span), subjects, d.size+size
}

// isSame reports whether two contexts are the very same, as those of one scope's spans are.
func isSame(a, b []byte) bool { return len(a) > 0 && len(b) > 0 && &a[0] == &b[0] }

func (d *delivery) endsIn(context []byte) bool {
	return d != nil && len(d.spans) > 0 && isSame(d.spans[len(d.spans)-1].Context, context)
}

func (b *batch) reject(span otlp.Part, reason string) {
	if b.rejected++; b.rejected == 1 {
		b.remark = fmt.Sprintf("the span %.100q %s", span.Get("name").ShortText(), reason)
	}
}

// passOver warns of an object that has no spans, unless it is empty. The protocol has receivers ignore unknown fields.
func (b *batch) passOver(object rawjson.Value) {
	for key, value := range object.Members() {
		if value.Exists() {
			b.remark = cmp.Or(b.remark, fmt.Sprintf("an object with %.100q has no list of spans that is known, and was not recorded", key.ShortText()))
			return
		}
	}
}
