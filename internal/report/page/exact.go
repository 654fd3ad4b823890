package page

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html/template"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const brailleBlank = 0x2800

// isHidden reports whether a reader could miss r, or take it for a plain space.
func isHidden(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' && r != '\n' || r == 0x7f
	}
	return !unicode.IsPrint(r) || r == brailleBlank || unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// exact returns text with a marked escape for each character that would be hidden. The mark tells it from one that was typed.
func exact(text string) template.HTML {
	var safe strings.Builder
	for marking := false; len(text) > 0 || marking; {
		r, size := utf8.DecodeRuneInString(text)
		broken := r == utf8.RuneError && size == 1
		if hidden := broken || isHidden(r); hidden && !marking {
			safe.WriteString("<mark>")
			marking = true
		} else if !hidden && marking {
			safe.WriteString("</mark>")
			marking = false
		}
		switch {
		case broken:
			fmt.Fprintf(&safe, `\x%02x`, text[0])
		case marking:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&safe, `\u%04x`, unit)
			}
		default:
			safe.WriteString(template.HTMLEscapeString(text[:size]))
		}
		text = text[size:]
	}
	return template.HTML(safe.String())
}

// Indented changes only the white space between the tokens of JSON, and nothing of other text.
func Indented(text []byte) string {
	// Deep nesting would indent a small text into a huge one.
	nesting := bytes.Count(text, []byte("[")) + bytes.Count(text, []byte("{"))
	var laidOut bytes.Buffer
	if len(text)*min(nesting, 10_000) > 32<<20 || json.Indent(&laidOut, text, "", "  ") != nil {
		return string(text)
	}
	return laidOut.String()
}
