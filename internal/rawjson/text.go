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

func unquote(quoted []byte) []byte {
	if len(quoted) < 2 {
		return nil
	}
	rest := quoted[1 : len(quoted)-1]
	var text []byte
	for {
		plain, escaped, found := bytes.Cut(rest, []byte{'\\'})
		if !found && text == nil {
			return plain
		}
		if text = append(text, plain...); !found {
			return text
		}
		if i := strings.IndexByte(`"\/bfnrt`, escaped[0]); i >= 0 {
			text, rest = append(text, "\"\\/\b\f\n\r\t"[i]), escaped[1:]
			continue
		}
		r := hexRune(escaped[1:5])
		if rest = escaped[5:]; bytes.HasPrefix(rest, []byte(`\u`)) {
			if pair := utf16.DecodeRune(r, hexRune(rest[2:6])); pair != utf8.RuneError {
				r, rest = pair, rest[6:]
			}
		}
		text = AppendRune(text, r)
	}
}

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
