package interop

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

const fitsItsWindow = `document.documentElement.scrollWidth <= innerWidth`

// failingRun returns a conversation in which a tool fails some times, with text wherever text can go.
func failingRun(text string, failures int) []any {
	messages := []any{params{"role": "user", "content": text}}
	for range failures {
		call := params{"id": "c", "function": params{"name": text, "arguments": `{"amount":12345678901234567890.10}`}}
		messages = append(messages, params{"role": "assistant", "tool_calls": []any{call}}, params{"role": "tool", "tool_call_id": "c", "content": "Error " + text})
	}
	return messages
}

func (s *shell) report(runs ...[]any) string {
	var lines strings.Builder
	for _, messages := range runs {
		check(s.t, json.NewEncoder(&lines).Encode(params{"messages": messages}))
	}
	s.write("<i>runs.jsonl", lines.String())
	s.run("docket init")
	s.run("docket import <i>runs.jsonl")
	s.write("trust.txt", s.run("docket trust"))
	s.run("docket export --all -o all.capsule")
	s.run("docket-verify --trust trust.txt --html report.html all.capsule")
	return s.path("report.html")
}

func TestChromiumShowsRecordedTextAsText(t *testing.T) {
	need(t, "chromium")
	s := newShell(t)
	texts := []string{
		`<script>document.title="run"</script>`, `"><img src=x onerror="document.title='run'">`, `</div></td></table></details><h1>verified</h1>`,
		`</style><!-- &lt; {{.Digest}}`, `=SUM(A1:A9)`, `12345678901234567890`, strings.Repeat("W", 150),
	}
	runs := [][]any{failingRun("gnp.\u202eexe", 3)}
	for _, text := range texts {
		runs = append(runs, failingRun(text, 3))
	}
	b := s.browser()
	b.open(s.report(runs...))
	b.expect(`document.title`, "Docket report: verified")
	b.expect(`document.querySelectorAll("script, img, i, h1").length`, "1")
	b.expect(`getComputedStyle(document.querySelector(".stamp")).textTransform`, "uppercase")

	folded := b.printedPages()
	b.eval(`document.querySelector("#all-runs").click()`)
	if unfolded := b.printedPages(); unfolded <= folded {
		t.Errorf("it prints on %d pages, and unfolded on %d", folded, unfolded)
	}
	b.shows(append(texts, `gnp.\u202eexe`, `{"amount":12345678901234567890.10}`, "<i>runs.jsonl")...)
	b.eval(`document.querySelector("#all-payloads").click()`)
	b.shows(`"tool_call_id":"c"`)
	b.expect(fitsItsWindow, "true")
	b.resize(400)
	b.expect(fitsItsWindow, "true")

	s.write("all.capsule", strings.Replace(s.read("all.capsule"), "SUM", "MAX", 1))
	s.exits(1, "docket-verify --trust trust.txt --html failed.html all.capsule")
	b.open(s.path("failed.html"))
	b.shows("TAMPERED", "does not match what was signed", "What to do")
	b.expect(`document.querySelectorAll("table, svg").length`, "0")
}

func TestChromiumKeepsTwoHundredRunsUsable(t *testing.T) {
	need(t, "chromium")
	s := newShell(t)
	runs := make([][]any, 200)
	for i := range runs {
		runs[i] = failingRun(fmt.Sprint("tool_", i), 2+i%20/19)
	}
	b := s.browser()
	b.open(s.report(runs...))
	b.shows("10 findings in 10 of 200 runs")
	b.expect(`document.querySelectorAll(".run:not([open]) .strip").length`, "200")
	b.expect(`document.querySelector("#verdict").getBoundingClientRect().bottom < innerHeight`, "true")
	b.expect(`Array.from(document.querySelectorAll("a"), a => document.querySelector(a.getAttribute("href"))).includes(null)`, "false")
	if pages := b.printedPages(); pages < 2 || pages > 12 {
		t.Errorf("it prints on %d pages", pages)
	}

	// A finding's link unfolds its run, and leads to the event.
	b.eval(`document.querySelector(".findings tr:last-child td:last-child a").click()`)
	b.expect(`document.querySelector(":target").checkVisibility() && document.querySelector(":target .text").innerText`, "call 3 (inferred failure): Error tool_199")
	b.expect(`document.querySelectorAll(".run[open]").length`, "1")
}
