// Package timeline shows runs to people.
package timeline

import (
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/output"
)

const (
	labelWidth = 9
	// indent is the width of the columns for number, time and label.
	indent   = 5 + 2 + 8 + 2 + labelWidth + 2
	minWidth = indent + 30
)

// Timeline writes a run's events, one after another.
type Timeline struct {
	Out   io.Writer
	Width int
	// Full shows long texts whole.
	Full bool
	// Shortened says that some text was not shown whole.
	Shortened bool

	mode       event.Mode
	day, clock string
	// sourced says that an event of an imported run had a time of its source.
	imported, sourced bool
}

// Write shows the next event. Recorded text never reaches the first columns, so it cannot pass for an event.
func (t *Timeline) Write(e event.Event) error {
	var page strings.Builder
	if opening, opens := e.Body.(event.RunOpened); opens {
		t.mode = opening.Mode
	}
	clock := t.clockOf(e, &page)
	entry := describeIn(t.mode, e)
	if brief, shorter := gist(e); shorter && !t.Full {
		entry, t.Shortened = brief, true
	}
	limit := entry.lines
	if t.Full {
		limit = -1
	}
	lines, left := wrap(entry.text, max(t.Width, minWidth)-indent, limit)
	if left > 0 {
		t.Shortened = true
		lines = append(lines, "… "+output.Count(left, "more byte"))
	}
	margin := fmt.Sprintf("%5d  %-8s  %-*s  ", e.Seq, clock, labelWidth, entry.label)
	for _, line := range lines {
		page.WriteString(strings.TrimRight(margin+line, " ") + "\n")
		margin = strings.Repeat(" ", indent)
	}
	_, err := io.WriteString(t.Out, page.String())
	return err
}

// clockOf returns the event's time if it differs from the last, and heads a new day. In an imported
// run the source's time comes first, and among such events the time of the import says nothing until the seal.
func (t *Timeline) clockOf(e event.Event, page *strings.Builder) string {
	at, whose := e.Time, ""
	t.imported = t.imported || e.Seq == 0 && t.mode != event.Governed && isImport(e)
	if _, seals := e.Body.(event.RunSealed); t.imported && !e.SourceTime.IsZero() {
		at, whose, t.sourced = e.SourceTime, ", by the source's clock", true
	} else if t.sourced && !seals {
		return ""
	}
	if day := at.Format(time.DateOnly) + " UTC" + whose; day != t.day {
		t.day, t.clock = day, ""
		fmt.Fprintf(page, "%5s  %s\n", "", day)
	}
	clock := at.Format(time.TimeOnly)
	if clock == t.clock {
		return ""
	}
	t.clock = clock
	return clock
}

// wrap returns up to limit safe lines (all if limit is negative, and one at least), and the bytes left over.
func wrap(text string, columns, limit int) (lines []string, left int) {
	text = strings.TrimRight(text, "\r\n")
	for len(lines) != limit && (text != "" || lines == nil) {
		var line string
		if line, text = cutLine(text, columns); line != "" || limit < 0 || text == "" {
			lines = append(lines, line)
		}
	}
	return lines, len(text)
}

func cutLine(text string, columns int) (line, rest string) {
	var shown strings.Builder
	used, breakAt, breakRest := 0, 0, ""
	for text != "" {
		if after, ended := strings.CutPrefix(strings.TrimPrefix(text, "\r"), "\n"); ended {
			return shown.String(), after
		}
		r, size := utf8.DecodeRuneInString(text)
		piece := output.Line(text[:size])
		if r == '\t' {
			piece = "  "
		}
		if r == ' ' && used > columns/2 {
			breakAt, breakRest = shown.Len(), text[size:]
		}
		if used += columnsOf(piece); used > columns {
			if breakAt > 0 {
				return shown.String()[:breakAt], breakRest
			}
			break
		}
		shown.WriteString(piece)
		text = text[size:]
	}
	return shown.String(), text
}

func columnsOf(text string) int {
	columns := 0
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.Is(unicode.Mn, r):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			columns += 2
		default:
			columns++
		}
	}
	return columns
}
