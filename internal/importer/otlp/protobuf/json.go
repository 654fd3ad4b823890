// Package protobuf rewrites OTLP in protobuf as OTLP/JSON, within fixed bounds of memory.
package protobuf

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// MaxDepth bounds the nesting of messages, and MaxText the size of one request as JSON.
const (
	MaxDepth = 100
	MaxText  = 128 << 20
)

// The reasons for which a request is refused.
var (
	ErrMalformed = errors.New("not protobuf of traces")
	ErrTooLarge  = errors.New("too large")
)

var errTooLong = fmt.Errorf("%w: it is more than 128 MiB as JSON; send smaller batches", ErrTooLarge)

// maxMerged bounds the copies for messages in pieces, which no exporter sends, and which nested messages would multiply.
const maxMerged = 1 << 20

// unknownFields is the key under which a message keeps, in base64, the fields of a newer protocol.
const unknownFields = "unknownProtobufFields"

// ToJSON rewrites an ExportTraceServiceRequest, which has the wire form of TracesData, as OTLP/JSON.
//
// It goes by the descriptors and not through protojson, which would drop unknown fields, write ids in base64,
// refuse a whole batch for one string that was cut within a character, and take 100 bytes for each byte of empty spans.
// It goes through twice: first to learn the size, for which it then calls hold.
func ToJSON(wire []byte, hold func(size int64) error) ([]byte, error) {
	descriptor := (*tracepb.TracesData)(nil).ProtoReflect().Descriptor()
	var measured transcoder
	if err := measured.message(wire, descriptor, 0); err != nil {
		return nil, err
	}
	if err := hold(int64(measured.size)); err != nil {
		return nil, err
	}
	t := transcoder{text: make([]byte, 0, measured.size)}
	err := t.message(wire, descriptor, 0)
	return t.text, err
}

// transcoder only counts while its text is nil.
type transcoder struct {
	text []byte
	size int
	// opened says that an object has just begun.
	opened bool
	// merged counts the bytes that were copied to join the pieces of messages.
	merged int
}

func (t *transcoder) write(text string) { put(t, text) }

func put[T string | []byte](t *transcoder, text T) {
	if t.size, t.opened = t.size+len(text), false; t.text != nil {
		t.text = append(t.text, text...)
	}
}

// Write implements [io.Writer].
func (t *transcoder) Write(text []byte) (int, error) {
	put(t, text)
	return len(text), nil
}

// key begins a member of the object that is being written.
func (t *transcoder) key(name string) {
	if !t.opened {
		t.write(",")
	}
	t.write(`"`)
	t.write(name)
	t.write(`":`)
}

// inBase64 writes a string of all that fill gives.
func (t *transcoder) inBase64(fill func(io.Writer)) {
	t.write(`"`)
	encoder := base64.NewEncoder(base64.StdEncoding, t)
	fill(encoder)
	_ = encoder.Close() // no write to a transcoder fails
	t.write(`"`)
}

// next takes one field off a message. A value of bytes comes without its length.
func next(wire []byte) (number protowire.Number, kind protowire.Type, value []byte, size int) {
	if number, kind, size = protowire.ConsumeField(wire); size < 0 {
		return 0, 0, nil, size
	}
	_, _, tag := protowire.ConsumeTag(wire)
	if value = wire[tag:size]; kind == protowire.BytesType {
		value, _ = protowire.ConsumeBytes(value)
	}
	return number, kind, value, size
}

func (t *transcoder) message(wire []byte, d protoreflect.MessageDescriptor, depth int) error {
	if depth > MaxDepth {
		return fmt.Errorf("%w: its messages are nested more than %d deep", ErrMalformed, MaxDepth)
	}
	unknown := false
	var present uint64
	for rest := wire; len(rest) > 0; {
		number, kind, _, size := next(rest)
		if size < 0 {
			return fmt.Errorf("%w: in a %s: %w", ErrMalformed, d.Name(), protowire.ParseError(size))
		}
		switch f := d.Fields().ByNumber(number); {
		case f == nil || !isWritable(f):
			unknown = true
		case kind != wireTypes[f.Kind()]:
			return fmt.Errorf("%w: %s has the wrong wire type", ErrMalformed, f.FullName())
		default:
			present |= 1 << f.Index()
		}
		rest = rest[size:]
	}
	t.write("{")
	t.opened = true
	for i := range d.Fields().Len() {
		if present&(1<<i) == 0 {
			continue
		}
		if err := t.field(wire, d.Fields().Get(i), depth); err != nil {
			return err
		}
	}
	if unknown {
		t.key(unknownFields)
		t.inBase64(func(w io.Writer) { copyUnknown(w, wire, d) })
	}
	t.write("}")
	return nil
}

// copyUnknown writes the fields of a checked message that are not written as JSON.
func copyUnknown(w io.Writer, wire []byte, d protoreflect.MessageDescriptor) {
	for len(wire) > 0 {
		number, _, _, size := next(wire)
		if f := d.Fields().ByNumber(number); f == nil || !isWritable(f) {
			_, _ = w.Write(wire[:size])
		}
		wire = wire[size:]
	}
}

var wireTypes = map[protoreflect.Kind]protowire.Type{
	protoreflect.MessageKind: protowire.BytesType, protoreflect.StringKind: protowire.BytesType, protoreflect.BytesKind: protowire.BytesType,
	protoreflect.BoolKind: protowire.VarintType, protoreflect.EnumKind: protowire.VarintType, protoreflect.Int32Kind: protowire.VarintType,
	protoreflect.Uint32Kind: protowire.VarintType, protoreflect.Int64Kind: protowire.VarintType,
	protoreflect.Fixed32Kind: protowire.Fixed32Type, protoreflect.Fixed64Kind: protowire.Fixed64Type, protoreflect.DoubleKind: protowire.Fixed64Type,
}

// isWritable holds for every field of today's protocol. Another, such as a packed list, would be kept as unknown.
func isWritable(f protoreflect.FieldDescriptor) bool {
	_, known := wireTypes[f.Kind()]
	return known && !f.IsPacked() && f.Index() < 64
}

// field writes all that a checked message has of one field. As the encoding demands,
// the pieces of a single message are merged, and of another single value the last counts.
func (t *transcoder) field(wire []byte, f protoreflect.FieldDescriptor, depth int) error {
	t.key(f.JSONName())
	var single []byte
	for count := 0; len(wire) > 0; {
		number, _, value, size := next(wire)
		if wire = wire[size:]; number != f.Number() {
			continue
		}
		switch count++; {
		case f.IsList():
			if count == 1 {
				t.write("[")
			} else {
				t.write(",")
			}
			if err := t.value(value, f, depth); err != nil {
				return err
			}
		case count > 1 && f.Kind() == protoreflect.MessageKind:
			if t.merged += len(single) + len(value); t.merged > maxMerged {
				return fmt.Errorf("%w: it has large messages that come in pieces; send each whole", ErrTooLarge)
			}
			single = append(single, value...)
		default:
			single = value[:len(value):len(value)]
		}
	}
	if f.IsList() {
		t.write("]")
		return nil
	}
	return t.value(single, f, depth)
}

func (t *transcoder) value(wire []byte, f protoreflect.FieldDescriptor, depth int) error {
	varint, _ := protowire.ConsumeVarint(wire)
	fixed, _ := protowire.ConsumeFixed64(wire)
	switch f.Kind() {
	case protoreflect.MessageKind:
		if err := t.message(wire, f.Message(), depth+1); err != nil {
			return err
		}
	case protoreflect.StringKind:
		t.quote(wire)
	case protoreflect.BytesKind:
		if strings.HasSuffix(string(f.Name()), "_id") {
			t.id(wire, f)
		} else {
			t.inBase64(func(w io.Writer) { _, _ = w.Write(wire) })
		}
	case protoreflect.BoolKind:
		t.write(strconv.FormatBool(varint != 0))
	case protoreflect.EnumKind, protoreflect.Int32Kind:
		t.write(strconv.FormatInt(int64(int32(varint)), 10))
	case protoreflect.Uint32Kind:
		t.write(strconv.FormatUint(uint64(uint32(varint)), 10))
	case protoreflect.Fixed32Kind:
		small, _ := protowire.ConsumeFixed32(wire)
		t.write(strconv.FormatUint(uint64(small), 10))
	case protoreflect.Int64Kind:
		t.write(`"` + strconv.FormatInt(int64(varint), 10) + `"`)
	case protoreflect.Fixed64Kind:
		t.write(`"` + strconv.FormatUint(fixed, 10) + `"`)
	case protoreflect.DoubleKind:
		t.write(doubleText(math.Float64frombits(fixed)))
	}
	if t.size > MaxText {
		return errTooLong
	}
	return nil
}

// id marks a trace id of another size, which a reader of JSON would take for one without its leading zeros.
func (t *transcoder) id(id []byte, f protoreflect.FieldDescriptor) {
	t.write(`"`)
	if f.Name() == "trace_id" && len(id) != 0 && len(id) != 16 {
		t.write("invalid:")
	}
	for part := range slices.Chunk(id, 4<<10) {
		t.write(hex.EncodeToString(part))
	}
	t.write(`"`)
}

func doubleText(x float64) string {
	switch {
	case math.IsNaN(x):
		return `"NaN"`
	case math.IsInf(x, 1):
		return `"Infinity"`
	case math.IsInf(x, -1):
		return `"-Infinity"`
	}
	return strconv.FormatFloat(x, 'g', -1, 64)
}

// quote keeps bytes that are not UTF-8, which encoding/json would replace.
func (t *transcoder) quote(text []byte) {
	const digits = "0123456789abcdef"
	t.write(`"`)
	plain := 0
	for i := 0; i < len(text) && t.size <= MaxText; i++ {
		c := text[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		put(t, text[plain:i])
		switch plain = i + 1; c {
		case '"', '\\':
			put(t, []byte{'\\', c})
		case '\n':
			t.write(`\n`)
		default:
			put(t, []byte{'\\', 'u', '0', '0', digits[c>>4], digits[c&15]})
		}
	}
	put(t, text[plain:])
	t.write(`"`)
}
