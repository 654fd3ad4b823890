package otlp

import (
	"strconv"
	"strings"

	"github.com/docket-ledger/docket/internal/provider"
	"github.com/docket-ledger/docket/internal/rawjson"
)

var pythonWords = strings.NewReplacer("True", "true", "False", "false", "None", "null")

// fromPython reads a value as Python prints it, if it is made only of what JSON has too.
func fromPython(text string) (_ rawjson.Value, ok bool) {
	converted := make([]byte, 0, len(text))
	for {
		at := strings.IndexAny(text, `'"`)
		if at < 0 {
			v, err := rawjson.Parse(append(converted, pythonWords.Replace(text)...))
			return v, err == nil
		}
		converted = append(converted, pythonWords.Replace(text[:at])...)
		var content string
		if content, text, ok = pythonString(text[at+1:], text[at]); !ok {
			return rawjson.Value{}, false
		}
		converted = append(converted, provider.EncodeJSON(content)...)
	}
}

// pythonString reads up to the closing quote. The escapes that Python prints are Go's too.
func pythonString(text string, quote byte) (content, rest string, ok bool) {
	var b strings.Builder
	for text != "" && text[0] != quote {
		char, _, tail, err := strconv.UnquoteChar(text, quote)
		if err != nil {
			return "", "", false
		}
		b.WriteRune(char)
		text = tail
	}
	rest, ok = strings.CutPrefix(text, string(quote))
	return b.String(), rest, ok
}
