package event

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/fxamacker/cbor/v2"
)

var encoder, decoder = cborModes()

func cborModes() (cbor.EncMode, cbor.DecMode) {
	options := cbor.CoreDetEncOptions()
	options.NilContainers = cbor.NilContainerAsEmpty
	enc, encErr := options.EncMode()
	dec, decErr := cbor.DecOptions{
		DupMapKey:       cbor.DupMapKeyEnforcedAPF,
		IndefLength:     cbor.IndefLengthForbidden,
		TagsMd:          cbor.TagsForbidden,
		MaxNestedLevels: MaxCBORDepth,
	}.DecMode()
	if err := errors.Join(encErr, decErr); err != nil {
		panic(err) // the options are constants
	}
	return enc, dec
}

// MarshalCBOR encodes v as deterministic CBOR (RFC 8949 section 4.2.1).
func MarshalCBOR(v any) ([]byte, error) {
	data, err := encoder.Marshal(v)
	if err != nil {
		return nil, malformed("%v", err)
	}
	return data, nil
}

// UnmarshalCBOR decodes data into v. It accepts only the bytes that MarshalCBOR
// gives for the result, so no value has two encodings and no field goes unseen.
func UnmarshalCBOR(data []byte, v any) error {
	if err := unmarshal(data, v); err != nil {
		return err
	}
	if !encodesAs(v, data) {
		return malformed("not the deterministic CBOR of the expected fields")
	}
	return nil
}

func unmarshal(data []byte, v any) error {
	err := decoder.Unmarshal(data, v)
	if _, deep := errors.AsType[*cbor.MaxNestedLevelError](err); deep {
		return fmt.Errorf("%w: the CBOR nesting limit is %d", ErrLimit, MaxCBORDepth)
	}
	if err != nil {
		return malformed("%v", err)
	}
	return nil
}

func encodesAs(v any, data []byte) bool {
	again, err := encoder.Marshal(v)
	return err == nil && bytes.Equal(again, data)
}

// checkPlain checks that data of unknown meaning is deterministic and has no floats or other simple values.
func checkPlain(data []byte) error {
	var value any
	if err := UnmarshalCBOR(data, &value); err != nil {
		return err
	}
	if !isPlain(value) {
		return malformed("an attribute holds a float or an unassigned value")
	}
	return nil
}

func isPlain(value any) bool {
	switch value := value.(type) {
	case nil, bool, uint64, int64, string, []byte, cbor.ByteString:
		return true
	case []any:
		for _, element := range value {
			if !isPlain(element) {
				return false
			}
		}
		return true
	case map[any]any:
		for key, element := range value {
			if !isPlain(key) || !isPlain(element) {
				return false
			}
		}
		return true
	}
	return false
}
