// Package output writes what the programs print and save, so that recorded text stays text.
package output

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// isUnsafe reports whether a terminal might act on r, or reorder or hide text for it.
func isUnsafe(r rune) bool {
	if ' ' <= r && r < 0x7f {
		return false
	}
	return unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) ||
		0xe0000 <= r && r <= 0xe007f || r == 0x200b || r == 0x2060 || r == 0xfeff
}

// Line returns text as one line that is safe for a terminal, with escapes in place of what is not.
func Line(text string) string {
	var safe strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if isUnsafe(r) || r == utf8.RuneError && size == 1 {
			quoted := strconv.QuoteToASCII(text[:size])
			safe.WriteString(quoted[1 : len(quoted)-1])
		} else {
			safe.WriteString(text[:size])
		}
		text = text[size:]
	}
	return safe.String()
}

// Lines is [Line] for a page: it keeps line ends and tabs.
func Lines(text string) string {
	var safe strings.Builder
	for text = strings.ReplaceAll(text, "\r\n", "\n"); ; {
		end := strings.IndexAny(text, "\n\t")
		if end < 0 {
			return safe.String() + Line(text)
		}
		safe.WriteString(Line(text[:end]) + text[end:end+1])
		text = text[end+1:]
	}
}

// Clip returns at most limit bytes of text, without splitting a character, and says what it left out.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for least := max(limit-utf8.UTFMax, 0); limit > least && !utf8.RuneStart(text[limit]); {
		limit--
	}
	return text[:limit] + "… (" + Count(len(text)-limit, "more byte") + ")"
}

// JSONLine writes value as one line of JSON that is safe for a terminal too.
func JSONLine(w io.Writer, value any) error {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	line := make([]byte, 0, encoded.Len())
	for _, r := range encoded.String() {
		if r == '\n' || !isUnsafe(r) {
			line = utf8.AppendRune(line, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			line = fmt.Appendf(line, `\u%04x`, unit)
		}
	}
	_, err := w.Write(line)
	return err
}

// Number returns n with commas between thousands.
func Number[T int | int64 | uint64](n T) string {
	digits := fmt.Sprint(n)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Count returns n and the noun, in the plural unless n is 1.
func Count[T int | int64 | uint64](n T, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}
