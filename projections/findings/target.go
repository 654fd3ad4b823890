package findings

import (
	"path"
	"strings"

	"github.com/docket-ledger/docket/event"
)

const wildcards = `*?[]\`

// target is what an intent names: one thing, or a glob.
type target struct {
	text string
	// glob is text in the syntax of [path.Match], or empty if text is only itself.
	glob string
}

// canonical keeps "/work/../etc/passwd" from passing for something under /work.
func canonical(kind event.ActionKind, text string) string {
	if kind == event.NetworkConnect || text == "" {
		return text
	}
	return path.Clean(text)
}

// addressEscapes keeps the brackets of an IPv6 address from being read as a class.
var addressEscapes = strings.NewReplacer("[", `\[`, "]", `\]`)

func newTarget(body event.Intent, text string) target {
	t := target{text: canonical(body.Kind, text)}
	switch {
	case body.Literal || !strings.ContainsAny(t.text, wildcards):
	case body.Kind == event.NetworkConnect:
		t.glob = addressEscapes.Replace(t.text)
	default:
		t.glob = t.text
	}
	return t
}

// ends returns how everything that t covers begins and ends.
func (t target) ends() (prefix, suffix string) {
	if t.glob == "" {
		return t.text, ""
	}
	// "**/" may stand for no folder at all, and then takes its slash along.
	return t.text[:strings.IndexAny(t.text, wildcards)], strings.TrimPrefix(t.text[strings.LastIndexAny(t.text, wildcards)+1:], "/")
}

// agreement is 1 for the very name, less for a glob the more it leaves open, and 0 if t does not cover name.
func (t target) agreement(name string) float64 {
	switch {
	case name == "":
		return 0
	case name == t.text:
		return 1
	case t.glob == "" || !matchSegments(strings.Split(t.glob, "/"), strings.Split(name, "/")):
		return 0
	}
	prefix, suffix := t.ends()
	return 0.5 + 0.4*float64(min(len(prefix)+len(suffix), len(name)))/float64(len(name))
}

// matchSegments lets the segment "**" stand for any number of segments, and at the end for at least one.
func matchSegments(pattern, name []string) bool {
	p, n, retryP, retryN := 0, 0, -1, 0
	for n < len(name) {
		switch {
		case p < len(pattern) && pattern[p] == "**":
			p, retryP, retryN = p+1, p+1, n
		case p < len(pattern) && matchSegment(pattern[p], name[n]):
			p, n = p+1, n+1
		case retryP >= 0:
			retryN++
			p, n = retryP, retryN
		default:
			return false
		}
	}
	return p == len(pattern)
}

func matchSegment(pattern, name string) bool {
	matched, _ := path.Match(pattern, name) // a broken pattern covers nothing
	return matched
}
