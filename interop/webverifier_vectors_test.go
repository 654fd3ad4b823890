package interop

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"
)

const vectorFolder = "../testvectors"

type testVector struct {
	Name, File, Trust, Verdict string
	Options, Result            map[string]any
}

func testVectors() (vectors []testVector) {
	manifest := must(os.ReadFile(filepath.Join(vectorFolder, "manifest.json")))
	if err := json.Unmarshal(manifest, &vectors); err != nil {
		panic(err)
	}
	return vectors
}

// inputs leaves out the demands on conduct and custody, which the page does not offer.
func (v testVector) inputs() (given inputs, whole bool) {
	given, whole = inputs{"evidence": filepath.Join(vectorFolder, v.File)}, true
	if v.Trust != "" {
		given["trust"] = filepath.Join(vectorFolder, v.Trust)
	}
	for option, value := range v.Options {
		switch {
		case option == "require_conduct" || option == "require_key" || option == "allow_erased":
			whole = false
		case value == true:
			given[option] = true
		default:
			given[option] = filepath.Join(vectorFolder, value.(string))
		}
	}
	return given, whole
}

var (
	annexLine     = regexp.MustCompile(`— docket-annex/v1 (\S+)\n`)
	tpmRootLine   = regexp.MustCompile(`(?m)^tpm-root `)
	stampRootLine = regexp.MustCompile(`(?m)^timestamp-root `)
)

// needsX509 says whether the verdict depends on an attestation, a maker of TPMs or a timestamp.
func (v testVector) needsX509() bool {
	var annex map[int]cbor.RawMessage
	if line := annexLine.FindSubmatch(must(os.ReadFile(filepath.Join(vectorFolder, v.File)))); line != nil {
		_ = cbor.Unmarshal(must(base64.StdEncoding.DecodeString(string(line[1])))[4:], &annex) // a malformed annex holds nothing
	}
	var trust []byte
	if v.Trust != "" {
		trust = must(os.ReadFile(filepath.Join(vectorFolder, v.Trust)))
	}
	return annex[2] != nil || tpmRootLine.Match(trust) || annex[3] != nil && stampRootLine.Match(trust)
}

func TestWebVerifierOnEveryVector(t *testing.T) {
	need(t, "chromium")
	s := newShell(t)
	page := s.webVerifier()
	outcomes := map[string]int{}
	for _, v := range testVectors() {
		given, whole := v.inputs()
		program := programResult{Verdict: v.Verdict}
		if !whole || v.Verdict == "incomplete" {
			program = s.programVerdict(given)
		}
		want := program.Verdict
		shown := page.verify(given)
		outcomes[want+" as "+shown.Verdict]++
		switch {
		case v.needsX509():
			if shown.Verdict == "verified" || shown.Verdict != "undecided" && shown.Verdict != want {
				t.Errorf("%s is %s and out of scope, but the page says:\n%s", v.Name, want, shown.Text)
			}
		case !shown.agrees(program):
			t.Errorf("%s is %s, but the page says:\n%s", v.Name, want, shown.Text)
		case v.Verdict == "verified":
			v.compareResult(t, shown)
		}
	}
	t.Log(outcomes)
}

func (v testVector) compareResult(t *testing.T, shown verdictShown) {
	for _, fact := range []string{"kind", "size", "witnesses", "ignored", "index", "scope", "runs", "open", "events", "withheld", "erased", "succeeds"} {
		got, want := "0", "0"
		if value, ok := shown.Facts[fact]; ok {
			got, _, _ = strings.Cut(value, ":")
		}
		if value, ok := v.Result[fact]; ok {
			want = fmt.Sprint(value)
		}
		if got != want {
			t.Errorf("%s: the page shows %s as %s, want %s", v.Name, fact, got, want)
		}
	}
	if conduct := v.Result["conduct"]; conduct != nil && conduct != "not-judged" && shown.Headline != "Verified, but conduct not checked" {
		t.Errorf("%s has a governed run, and the headline is %q", v.Name, shown.Headline)
	}
}

func corpusPath(t *testing.T, name string) string {
	if os.Getenv("DOCKET_CORPUS") == "" && os.Getenv("CI") != "true" {
		t.Skip("DOCKET_CORPUS is not set")
	}
	return must(filepath.Abs(filepath.Join(os.Getenv("DOCKET_CORPUS"), name)))
}

func TestWebVerifierOnTwoHundredRealRuns(t *testing.T) {
	need(t, "chromium")
	runs := corpusPath(t, "runs/openai-chat/tau-bench--gpt-4o-airline.json")
	s := newShell(t)
	check(t, os.Symlink(runs, s.path("runs.json")))
	s.run("docket init")
	s.run("docket import runs.json")
	s.write("trust.txt", s.run("docket trust"))
	s.run("docket export --all -o all.capsule")
	given := inputs{"evidence": s.path("all.capsule"), "trust": s.path("trust.txt"), "require_all": true, "require_sealed": true}

	page := s.webVerifier()
	page.eval(`window.steps = new Set(); new MutationObserver(([change]) => steps.add(change.target.value)).observe(progress, {attributeFilter: ["value"]})`)
	shown, want := page.verify(given), s.programVerdict(given)
	shown.demand(t, "verified", fmt.Sprintf("200 runs with %d events", want.Events), "No run of the ledger is missing")
	if shown.Facts["size"] != fmt.Sprint(want.Size) || shown.Facts["root"] != want.Root {
		t.Errorf("the page shows %v, and docket-verify %+v", shown.Facts, want)
	}
	page.expect(`document.querySelectorAll("#runs tr").length`, "200")
	page.expect(`steps.size > 10`, "true")

	sections := splitCapsule([]byte(s.read("all.capsule")))
	last := len(sections) - 1
	for sections[last].kind != payloadSection {
		last--
	}
	sections[last].body[16] ^= 1
	s.write("changed.capsule", string(joinCapsule(sections)))
	given["evidence"] = s.path("changed.capsule")
	page.verify(given).demand(t, "tampered", "the payload is not the one that was signed")
}
