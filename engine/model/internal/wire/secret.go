package wire

import (
	"regexp"
	"strings"

	"github.com/docket-ledger/docket/internal/provider"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// shortestSecret keeps a placeholder, such as the key "ollama", from being struck out of what a model says.
const shortestSecret = 12

// secret is a key, which is struck out of whatever a server says.
type secret string

func (s secret) strike(text string) string {
	if len(s) < shortestSecret {
		return text
	}
	// Some servers escape each slash in JSON.
	text = strings.ReplaceAll(text, string(s), "[key]")
	return strings.ReplaceAll(text, strings.ReplaceAll(string(s), "/", `\/`), "[key]")
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// strikeFromJSON finds the key in any string, however that is escaped. All else keeps its bytes.
func (s secret) strikeFromJSON(text []byte) []byte {
	if len(s) < shortestSecret {
		return text
	}
	return jsonString.ReplaceAllFunc(text, func(literal []byte) []byte {
		value, _ := rawjson.Parse(literal)
		held := value.Text()
		if struck := s.strike(held); struck != held {
			return provider.EncodeJSON(struck)
		}
		return literal
	})
}

// strikeFromError also strikes out a short key, where it stands as a word of its own.
func (s secret) strikeFromError(text string) string {
	if s == "" || len(s) >= shortestSecret {
		return s.strike(text)
	}
	return regexp.MustCompile(`(^|\W)`+regexp.QuoteMeta(string(s))+`(\b|\W|$)`).ReplaceAllString(text, "${1}[key]${2}")
}
