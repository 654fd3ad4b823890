package event

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/fxamacker/cbor/v2"
)

// Body is an event's type and attributes. The types of this package implement it, as values.
type Body interface {
	// Type returns the name of the event type.
	Type() string
	// valid reports whether each attribute has a value that the format allows.
	valid() bool
}

// Custom is an event of a type that the rules do not know, and so ignore. To
// record one, give it a name with a dot, such as "acme.review"; names without
// one are reserved. Its content goes into the payload.
type Custom struct {
	Name string `cbor:"-" json:"-"`
}

// Type implements [Body].
func (c Custom) Type() string { return c.Name }
func (c Custom) valid() bool  { return IsIdentifier(c.Name) && strings.Contains(c.Name, ".") }

var vocabulary = typesByName(
	[]Body{LedgerCreated{}, LedgerUpgraded{}, LedgerRestarted{}, Erasure{}, Hold{}, HoldReleased{}, Retention{}, KeyRotated{}},
	[]Body{RunOpened{}, RunSealed{}, Message{}, ModelCall{}, ToolCall{}, ToolResult{}, SourceRecord{}, Unparsed{}},
	[]Body{FingerprintKey{}, RunResumed{}, Decision{}, Ruling{}, RulingRefused{}, ApprovalExpired{}},
	[]Body{Dispatch{}, Doubt{}, CallAbandoned{}, Breaker{}, Intervention{}},
	reviewTypes, sandboxTypes, activityTypes, restoreTypes,
)

func typesByName(groups ...[]Body) map[string]reflect.Type {
	types := map[string]reflect.Type{}
	for _, body := range slices.Concat(groups...) {
		types[body.Type()] = reflect.TypeOf(body)
	}
	return types
}

// CheckBody reports whether the format allows the body.
func CheckBody(body Body) error {
	// Pointers and embedding types satisfy Body too, and would be read back as another type.
	if body == nil || reflect.TypeOf(body).Kind() != reflect.Struct {
		return malformed("an event's body must be a value of one of this package's types, not %T", body)
	}
	if custom, ok := body.(Custom); ok {
		if !custom.valid() {
			return malformed("the custom event type %q must be an identifier with a dot, such as acme.review", custom.Name)
		}
		return nil
	}
	if vocabulary[body.Type()] != reflect.TypeOf(body) || !body.valid() {
		return malformed("a %s event has an attribute with a value that the format does not allow", body.Type())
	}
	return nil
}

func decodeBody(wire *wireEnvelope) (Body, []int64, error) {
	bodyType, known := vocabulary[wire.Type]
	switch {
	case !known && wire.Critical:
		return nil, nil, fmt.Errorf("the critical event type %q %w", wire.Type, ErrUnsupported)
	case !known:
		_, err := splitAttributes(wire.Attributes)
		return Custom{Name: wire.Type}, nil, err
	case !wire.Critical:
		return nil, nil, malformed("a %s event is marked ignorable", wire.Type)
	}
	if body, ok := decodeKnown(wire.Type, wire.Attributes); ok {
		return body, nil, CheckBody(body)
	}
	attributes, ignored, err := dropUnknown(wire, bodyType)
	if err != nil {
		return nil, nil, err
	}
	body, err := decodeAs(bodyType, attributes)
	if err != nil {
		return nil, nil, fmt.Errorf("the attributes of a %s event: %w", wire.Type, err)
	}
	return body, ignored, CheckBody(body)
}

// decodeKnown reads the body of a known type that has no unknown attribute.
func decodeKnown(name string, attributes []byte) (Body, bool) {
	bodyType, known := vocabulary[name]
	if !known {
		return nil, false
	}
	body, err := decodeAs(bodyType, attributes)
	return body, err == nil
}

func decodeAs(bodyType reflect.Type, attributes []byte) (Body, error) {
	target := reflect.New(bodyType)
	err := UnmarshalCBOR(attributes, target.Interface())
	body, _ := target.Elem().Interface().(Body)
	return body, err
}

func splitAttributes(data []byte) (map[int64]cbor.RawMessage, error) {
	if err := checkPlain(data); err != nil {
		return nil, err
	}
	var attributes map[int64]cbor.RawMessage
	err := UnmarshalCBOR(data, &attributes)
	return attributes, err
}

// dropUnknown removes the attributes that bodyType lacks. Negative keys are ignorable, the others critical.
func dropUnknown(wire *wireEnvelope, bodyType reflect.Type) (known []byte, ignored []int64, err error) {
	attributes, err := splitAttributes(wire.Attributes)
	if err != nil {
		return nil, nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(attributes)) {
		if hasAttribute(bodyType, key) {
			continue
		}
		if key >= 0 {
			return nil, nil, fmt.Errorf("the critical attribute %d of a %s event %w", key, wire.Type, ErrUnsupported)
		}
		ignored = append(ignored, key)
		delete(attributes, key)
	}
	known, err = MarshalCBOR(attributes)
	return known, ignored, err
}

func hasAttribute(bodyType reflect.Type, key int64) bool {
	prefix := strconv.FormatInt(key, 10) + ","
	for field := range bodyType.Fields() {
		if strings.HasPrefix(field.Tag.Get("cbor"), prefix) {
			return true
		}
	}
	return false
}

func inRange(numbers ...uint64) bool { return slices.Max(numbers) <= MaxInteger }

func oneOf[T comparable](value T, allowed ...T) bool { return slices.Contains(allowed, value) }

func optionalIdentifier(name string) bool { return name == "" || IsIdentifier(name) }

func all[T any](values []T, valid func(T) bool) bool {
	return !slices.ContainsFunc(values, func(value T) bool { return !valid(value) })
}
