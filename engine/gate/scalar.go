package gate

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

const blanks = " \t\n"

var (
	// properties matches the anchor and the tag before a scalar.
	properties = regexp.MustCompile(`^(?:[&!]\S*\s+(?:#.*\s+)*)*`)
	// escape matches one of a scalar in double quotes. Its group is set if it stands for a blank or for nothing.
	escape = regexp.MustCompile(`^\\(?:([ \t\ntn]|(?:x|u00|U000000)(?:20|0[9aA]))|x..|u.{4}|U.{8}|.)`)
)

// lineStart is where a line of the file begins in a scalar's value, at its first character that is not blank.
type lineStart struct{ line, offset int }

// lineStarts reads a scalar's source beside its value, for the library does not say where it has folded lines.
// Folding changes only blanks, so all other characters come in the same order in both.
func (n node) lineStarts(text string) (starts []lineStart) {
	source := n.source(text)
	source = source[len(properties.FindString(source)):]
	switch {
	case n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		_, source, _ = strings.Cut(source, "\n")
	case n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 && source != "":
		source = source[1:]
	}
	line, last := 1+strings.Count(text[:len(text)-len(source)], "\n"), 0
	for offset, r := range n.Value {
		for blank := strings.ContainsRune(blanks, r); !blank && source != ""; {
			written, isBlank := n.firstCharacter(source)
			source, line = source[len(written):], line+strings.Count(written, "\n")
			if isBlank {
				continue
			}
			if line > last {
				starts, last = append(starts, lineStart{line, offset}), line
			}
			break
		}
	}
	return starts
}

// firstCharacter returns how the next character of a scalar is written in its source.
func (n node) firstCharacter(source string) (written string, isBlank bool) {
	if n.Style&yaml.DoubleQuotedStyle != 0 && source[0] == '\\' {
		if match := escape.FindStringSubmatch(source); match != nil {
			return match[0], match[1] != ""
		}
	}
	if n.Style&yaml.SingleQuotedStyle != 0 && strings.HasPrefix(source, "''") {
		return "''", false
	}
	r, size := utf8.DecodeRuneInString(source)
	return source[:size], strings.ContainsRune(blanks, r)
}

// source returns the file from where a node begins.
func (n node) source(text string) string {
	for range n.Line - 1 {
		_, text, _ = strings.Cut(text, "\n")
	}
	for column := 1; column < n.Column && !strings.HasPrefix(text, "\n"); column++ {
		_, size := utf8.DecodeRuneInString(text)
		text = text[size:]
	}
	return text
}
