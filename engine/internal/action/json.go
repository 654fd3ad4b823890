package action

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxDepth = 1000
	// Schema validation computes with numbers exactly, which 1e999999999 would make endless.
	maxNumberLength = 400
)

// ParseJSON returns the value of a JSON text, with numbers as json.Number. It
// refuses what two readers could take differently: invalid UTF-8, numbers beyond
// a float64's range, and keys that repeat, even in another case.
func ParseJSON(text []byte) (any, error) { return parseJSON(text, 0) }

func parseJSON(text []byte, depth int) (any, error) {
	if !utf8.Valid(text) {
		return nil, errors.New("the JSON is not UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	value, err := parseValue(decoder, depth)
	if errors.Is(err, io.EOF) {
		return nil, errors.New("the JSON is cut short")
	}
	if err != nil {
		return nil, err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("there is more after the JSON value")
	}
	return value, nil
}

func parseValue(decoder *json.Decoder, depth int) (any, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case json.Number:
		return token, checkNumber(string(token))
	case json.Delim:
		if depth == maxDepth {
			return nil, errors.New("past the JSON nesting limit of 1,000")
		}
		if token == '{' {
			return parseObject(decoder, depth+1)
		}
		return parseArray(decoder, depth+1)
	}
	return token, nil
}

func checkNumber(literal string) error {
	_, power, scaled := strings.Cut(strings.ToLower(literal), "e")
	exponent, _ := strconv.Atoi(power)
	if _, err := strconv.ParseFloat(literal, 64); err != nil || len(literal) > maxNumberLength || scaled && max(exponent, -(exponent+1)) > maxNumberLength {
		return fmt.Errorf("the number %.40s is out of range", literal)
	}
	return nil
}

func parseArray(decoder *json.Decoder, depth int) (any, error) {
	array := []any{}
	for decoder.More() {
		element, err := parseValue(decoder, depth)
		if err != nil {
			return nil, err
		}
		array = append(array, element)
	}
	_, err := decoder.Token()
	return array, err
}

func parseObject(decoder *json.Decoder, depth int) (any, error) {
	object, seen := map[string]any{}, map[string]bool{}
	for decoder.More() {
		token, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		key, _ := token.(string)
		if seen[Fold(key)] {
			return nil, fmt.Errorf("the key %.80q comes twice", key)
		}
		seen[Fold(key)] = true
		if object[key], err = parseValue(decoder, depth); err != nil {
			return nil, err
		}
	}
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	return object, nil
}

// Fold makes keys equal that Go's own decoder would match to one field.
func Fold(key string) string {
	return strings.Map(func(r rune) rune { return unicode.ToUpper(unicode.ToLower(r)) }, key)
}

// Native returns parsed JSON with each number as a float64, or as an int64 or uint64
// if one holds it and it is written as an integer or is 2^53 or more in size.
func Native(value any) any {
	return mapNumbers(value, func(n json.Number) any {
		if whole, err := n.Int64(); err == nil {
			return whole
		}
		if large, err := strconv.ParseUint(string(n), 10, 64); err == nil {
			return large
		}
		fraction, _ := n.Float64() // ParseJSON has checked the range
		if math.Abs(fraction) < 1<<53 {
			return fraction
		}
		// From here on a float64 could pass for a neighbour of the number that the tool reads.
		switch exact, ok := new(big.Rat).SetString(string(n)); {
		case !ok || !exact.IsInt():
		case exact.Num().IsInt64():
			return exact.Num().Int64()
		case exact.Num().IsUint64():
			return exact.Num().Uint64()
		}
		return fraction
	})
}

func mapNumbers(value any, convert func(json.Number) any) any {
	switch value := value.(type) {
	case json.Number:
		return convert(value)
	case []any:
		array := make([]any, len(value))
		for i, element := range value {
			array[i] = mapNumbers(element, convert)
		}
		return array
	case map[string]any:
		object := make(map[string]any, len(value))
		for key, member := range value {
			object[key] = mapNumbers(member, convert)
		}
		return object
	}
	return value
}
