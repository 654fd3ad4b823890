package rawjson

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const maxShortText = 4 << 10

// Text returns what a string holds, and "" for another value. A lone surrogate
// becomes its three bytes of WTF-8, so different strings give different texts.
func (v Value) Text() string {
	if !v.IsString() {
		return ""
	}
	return string(unquote(v.Bytes()))
}

// ShortText is Text for keys and names, whose size nobody has checked. It is "" for a long string.
func (v Value) ShortText() string {
	if v.Size() > maxShortText {
		return ""
	}
	return v.Text()
}

// TextStart returns up to size bytes from the start of what a string holds, and reads no more than it needs.
func (v Value) TextStart(size int) string {
	if !v.IsString() {
		return ""
	}
	var text []byte
	for rest := inner(v.Bytes()); len(rest) > 0 && len(text) < size; {
		text, rest = appendPiece(text, rest, size)
	}
	return string(text[:min(len(text), size)])
}

// Scalar returns what a string holds, and the spelling of another value but null. Sources write ids either way.
func (v Value) Scalar() string {
	if v.IsString() || !v.Exists() {
		return v.Text()
	}
	return string(v.Bytes())
}

// Uint returns a whole number that is not negative, however it is spelled, and also from within a string.
func (v Value) Uint() (uint64, bool) {
	if v.Size() > 64 {
		return 0, false
	}
	text := v.Scalar()
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return n, true
	}
	if number, err := Parse([]byte(text)); err != nil || number.first < '0' || number.first > '9' {
		return 0, false
	}
	digits, power, _ := strings.Cut(normalNumber(strings.TrimSpace(text)), "e")
	zeros, err := strconv.ParseUint(power, 10, 5)
	if err != nil {
		return 0, false
	}
	n, err := strconv.ParseUint(digits+strings.Repeat("0", int(zeros)), 10, 64)
	if err != nil {
		return 0, false
	}
	return n, true
}

func inner(quoted []byte) []byte {
	if len(quoted) < 2 {
		return nil
	}
	return quoted[1 : len(quoted)-1]
}

func unquote(quoted []byte) []byte {
	rest := inner(quoted)
	if bytes.IndexByte(rest, '\\') < 0 {
		return rest
	}
	text := make([]byte, 0, len(rest))
	for len(rest) > 0 {
		text, rest = appendPiece(text, rest, len(rest))
	}
	return text
}

// appendPiece undoes the escape that a string's content starts with, or copies up to limit bytes before the next.
func appendPiece(text, content []byte, limit int) (_, rest []byte) {
	if content[0] != '\\' {
		plain := content[:min(len(content), limit)]
		if end := bytes.IndexByte(plain, '\\'); end >= 0 {
			plain = plain[:end]
		}
		return append(text, plain...), content[len(plain):]
	}
	if c := escapes[content[1]]; c != 0 {
		return append(text, c), content[2:]
	}
	r := hexRune(content[2:6])
	if rest = content[6:]; utf16.IsSurrogate(r) && bytes.HasPrefix(rest, []byte(`\u`)) {
		if pair := utf16.DecodeRune(r, hexRune(rest[2:6])); pair != utf8.RuneError {
			r, rest = pair, rest[6:]
		}
	}
	return AppendRune(text, r), rest
}

var escapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

func hexRune(digits []byte) rune {
	n, _ := strconv.ParseUint(string(digits), 16, 16) // the scanner has checked them
	return rune(n)
}

// AppendRune appends r as UTF-8, and a lone surrogate as WTF-8 where UTF-8 would lose it.
func AppendRune(text []byte, r rune) []byte {
	if utf16.IsSurrogate(r) {
		return append(text, 0xe0|byte(r>>12), 0x80|byte(r>>6)&0x3f, 0x80|byte(r)&0x3f)
	}
	return utf8.AppendRune(text, r)
}
