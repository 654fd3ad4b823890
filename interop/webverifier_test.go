package interop

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// inputs are what an auditor gives a verifier: a path for each file, and true for each switch. The keys are the ids
// of the page's inputs and, but for "evidence", the flags of docket-verify with _ for -.
type inputs map[string]any

// verdictShown is what a reader of verify.html sees.
type verdictShown struct {
	Verdict, Headline, Text string
	Facts                   map[string]string
}

// webVerifier is verify.html, opened from disk.
type webVerifier struct {
	*browser
	// fields are the DevTools ids of the inputs that have been used.
	fields map[string]string
}

func (s *shell) webVerifier() webVerifier {
	page := webVerifier{s.browser(), map[string]string{}}
	// Painting hundreds of verdicts would take longer than reaching them.
	page.call("Emulation.setDeviceMetricsOverride", params{"width": 1000, "height": 20, "deviceScaleFactor": 1, "mobile": false}, nil)
	page.open(must(filepath.Abs("../verify/web/verify.html")))
	return page
}

func (page webVerifier) choose(id, path string) {
	page.t.Helper()
	if page.fields[id] == "" {
		var input struct{ Result struct{ ObjectID string } }
		page.call("Runtime.evaluate", params{"expression": "document.getElementById('" + id + "')"}, &input)
		page.fields[id] = input.Result.ObjectID
	}
	page.call("DOM.setFileInputFiles", params{"objectId": page.fields[id], "files": []string{must(filepath.Abs(path))}}, nil)
}

func (page webVerifier) click(id string) { page.eval("document.getElementById('" + id + "').click()") }

func (page webVerifier) verify(given inputs) verdictShown {
	page.t.Helper()
	page.click("clear")
	for id, value := range given {
		if value == true {
			page.click(id)
		} else if id != "evidence" {
			page.choose(id, value.(string))
		}
	}
	page.choose("evidence", given["evidence"].(string))
	if given["trust"] == nil {
		page.click("verify")
	}
	return page.verdict()
}

// verdict waits for one.
func (page webVerifier) verdict() verdictShown {
	page.t.Helper()
	var answer struct{ Result struct{ Value verdictShown } }
	page.call("Runtime.evaluate", params{"awaitPromise": true, "returnByValue": true, "expression": `new Promise((resolve) => {
		const result = document.getElementById("result");
		const look = () => result.hidden ? new MutationObserver((_, self) => { self.disconnect(); look(); }).observe(result, {attributes: true}) : resolve({
			verdict: result.dataset.verdict, headline: result.querySelector("h2").innerText, text: result.innerText,
			facts: Object.fromEntries(Array.from(result.querySelectorAll("#facts dd"), (dd) => [dd.dataset.fact, dd.innerText])),
		});
		look();
	})`}, &answer)
	shown := answer.Result.Value
	if !strings.HasPrefix(strings.ToLower(shown.Headline), shown.Verdict) || strings.Contains(shown.Text, "stopped the check") {
		page.t.Fatalf("the page is confused about %q:\n%s", shown.Verdict, shown.Text)
	}
	if shown.Verdict != "verified" && len(shown.Facts) > 0 {
		page.t.Fatalf("the page shows values of evidence that is %s:\n%s", shown.Verdict, shown.Text)
	}
	return shown
}

var (
	shownStep = regexp.MustCompile(`step ([A-Z]\d+)\)`)
	// outranked are the steps that a breach, which the page cannot see, takes precedence over.
	outranked = regexp.MustCompile(`^(C17|C23|F2|F3|D\d)$`)
)

// agrees says whether the page's verdict is the right one for evidence within its scope. A record that fails only
// for its conduct is intact and complete, so there the page has to leave conduct out in its headline.
func (shown verdictShown) agrees(want programResult) bool {
	unjudged := shown.Headline == "Verified, but conduct not checked" && strings.Contains(shown.Text, "Conduct was not checked")
	switch steps := shownStep.FindAllStringSubmatch(shown.Text, -1); {
	case want.Verdict == "unlawful" && len(steps) > 0:
		return !slices.ContainsFunc(steps, func(step []string) bool { return !outranked.MatchString(step[1]) })
	case want.Verdict == "unlawful" || want.Verdict == "incomplete" && strings.HasPrefix(want.Reason, "the conduct of run"):
		return unjudged
	}
	return shown.Verdict == want.Verdict
}

func (shown verdictShown) demand(t *testing.T, verdict string, parts ...string) {
	t.Helper()
	if shown.Verdict != verdict {
		t.Fatalf("the verdict is %s, want %s:\n%s", shown.Verdict, verdict, shown.Text)
	}
	for _, part := range parts {
		if !strings.Contains(shown.Text, part) {
			t.Errorf("the page does not say %q:\n%s", part, shown.Text)
		}
	}
}

type programResult struct {
	Verdict, Reason, Root string
	Size, Runs, Events    int
}

// programVerdict is what docket-verify says of the same inputs.
func (s *shell) programVerdict(given inputs) (result programResult) {
	s.t.Helper()
	command := s.command("docket-verify --json")
	for id, value := range given {
		flag := "--" + strings.ReplaceAll(id, "_", "-")
		if value == true {
			command.Args = append(command.Args, flag)
		} else if id != "evidence" {
			command.Args = append(command.Args, flag, must(filepath.Abs(value.(string))))
		}
	}
	command.Args = append(command.Args, must(filepath.Abs(given["evidence"].(string))))
	output, err := command.Output()
	if json.Unmarshal(output, &result) != nil {
		s.t.Fatalf("%s: %v\n%s", command, err, output)
	}
	return result
}
