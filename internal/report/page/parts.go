package page

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"html/template"
	"strings"
	"time"

	"github.com/docket-ledger/docket/internal/audit"
	"github.com/docket-ledger/docket/internal/output"
)

// Links say where a site shows a run, and an event within its timeline.
type Links struct {
	Run   func(run uint64) string
	Event func(run, seq uint64) string
}

// Parts returns a new set of the templates in parts.html.
// Its function "exact" marks the characters that a reader could miss.
// Those of an event's row may be defined anew: its number "seq", its words "said", and its "payload".
func Parts(links Links) (*template.Template, error) {
	return template.New("").Funcs(template.FuncMap{
		"line": output.Line, "lines": output.Lines, "exact": exact,
		"words":  func(term any) string { return strings.ReplaceAll(fmt.Sprint(term), "_", " ") },
		"number": output.Number[int], "count": output.Count[int],
		"when":    func(t time.Time) string { return t.UTC().Format(time.DateTime) },
		"base64":  base64.StdEncoding.EncodeToString,
		"runLink": links.Run, "eventLink": links.Event,
	}).ParseFS(sources, "parts.html")
}

// Style returns the style sheet that the parts need.
func Style() string { return style }

// Policy returns a content security policy that allows one inline style sheet, and loads and runs nothing.
func Policy(sheet string) string {
	digest := sha256.Sum256([]byte(sheet))
	return fmt.Sprintf("default-src 'none'; style-src 'sha256-%s'; base-uri 'none'", base64.StdEncoding.EncodeToString(digest[:]))
}

// Excerpt is a stretch of a run, as the templates take it: Picture for "picture",
// Listing for "events" and Findings for "findings". It has no rulings, as nobody has checked their signatures.
type Excerpt struct{ *run }

// NewExcerpt takes a run whose History is any stretch of its events.
func NewExcerpt(judged audit.Run) Excerpt { return Excerpt{newRun(judged, audit.OwnKey)} }

// Findings returns all of the run's.
func (e Excerpt) Findings() any { return e.findings() }
