package cmd

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/verify"
)

// reported is what docket-verify says of one piece of evidence, in all four ways.
type reported struct {
	Verdict, Conduct, Kind string
	Authentic              bool
	Breaches               []verify.Breach
	Unmet                  []string
	Warnings               []verify.Warning
	Runs                   []struct {
		Run, Events   int
		Name, Conduct string
	} `json:"run_list"`

	// exit is the code of docket-verify, and text, page and rows are its other reports.
	exit       int
	text, page string
	rows       []map[string]string
}

// runIn returns a program's output and exit code.
func runIn(t *testing.T, dir, name string, args ...string) (stdout string, exit int) {
	t.Helper()
	program := exec.Command(name, args...)
	program.Dir, program.Stderr = dir, t.Output()
	out, err := program.Output()
	if program.ProcessState == nil {
		t.Fatal(err)
	}
	return string(out), program.ProcessState.ExitCode()
}

func reportOn(t *testing.T, dir string, args ...string) (r reported) {
	t.Helper()
	page, sheet := filepath.Join(t.TempDir(), "r.html"), filepath.Join(t.TempDir(), "r.csv")
	read := func(path string) string {
		content, err := os.ReadFile(path)
		testkit.Check(t, err)
		return strings.TrimPrefix(string(content), "\ufeff")
	}
	object, _ := runIn(t, dir, "docket-verify", append([]string{"--json"}, args...)...)
	testkit.Check(t, json.Unmarshal([]byte(object), &r))
	r.text, r.exit = runIn(t, dir, "docket-verify", append([]string{"--html", page, "--csv", sheet}, args...)...)
	r.page = html.UnescapeString(read(page))
	table, err := csv.NewReader(strings.NewReader(read(sheet))).ReadAll()
	testkit.Check(t, err)
	for _, cells := range table[1:] {
		row := map[string]string{}
		for i, column := range table[0] {
			row[column] = cells[i]
		}
		r.rows = append(r.rows, row)
	}
	return r
}

// count returns how many rows of the CSV have these columns and values.
func (r reported) count(pairs ...any) (n int) {
	for _, row := range r.rows {
		fits := true
		for pair := range slices.Chunk(pairs, 2) {
			fits = fits && row[fmt.Sprint(pair[0])] == fmt.Sprint(pair[1])
		}
		if fits {
			n++
		}
	}
	return n
}

func (r reported) warns(code verify.WarningCode) bool {
	return slices.ContainsFunc(r.Warnings, func(w verify.Warning) bool { return w.Code == code })
}

var verdictsByExit = []string{"verified", "tampered", "unreadable", "untrusted", "incomplete", "unlawful"}

// checkAudit holds docket audit to what docket-verify said with the same arguments.
func (r reported) checkAudit(t *testing.T, dir string, args ...string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "audit.html")
	text, exit := runIn(t, dir, "docket", append([]string{"audit", "--html", path}, args...)...)
	page, err := os.ReadFile(path)
	testkit.Check(t, err)
	if html.UnescapeString(string(page)) != r.page {
		t.Error("docket audit makes another page")
	}
	if exit != min(r.exit, 1) || r.Authentic && !strings.HasPrefix(text, r.text) || !r.Authentic && text != "" {
		t.Errorf("docket audit exits with %d, and says:\n%s", exit, text)
	}
}

// checkAgreement holds the text, the page and the CSV to the JSON.
func (r reported) checkAgreement(t *testing.T) {
	t.Helper()
	demand := func(holds bool, what string, args ...any) {
		t.Helper()
		if !holds {
			t.Errorf(what+" in:\n%s", append(args, r.text)...)
		}
	}
	headline, _, _ := strings.Cut(r.text, "Proved:")
	pageHead, _, _ := strings.Cut(r.page, "</section>")
	inHeadlines := func(words string) bool {
		return strings.Contains(headline, output.Line(words)) && strings.Contains(pageHead, output.Line(words))
	}
	demand(r.exit == slices.Index(verdictsByExit, r.Verdict), "exit code %d", r.exit)
	demand(r.Warnings != nil && r.Breaches != nil && r.Unmet != nil, "a list is null")
	demand(strings.HasPrefix(r.text, r.Verdict+": ") && strings.Contains(pageHead, `"stamp">`+r.Verdict+"<") && r.rows[0]["type"] == r.Verdict, "another verdict")
	demand(strings.Contains(pageHead, `"verdict good"`) == (r.Verdict == "verified" && len(r.Warnings) == 0), "the wrong colour")
	demand(r.Authentic == (r.Verdict == "verified" || len(r.Breaches)+len(r.Unmet) > 0), "no breach or demand to explain it")
	if !r.Authentic {
		demand(len(r.rows) == 1 && strings.Count(r.text, "\n") == 1 && !strings.Contains(r.page, `id="runs"`), "values that are not proved")
	}
	for _, w := range r.Warnings {
		demand(inHeadlines(w.Message) && r.count("record", "warning", "type", w.Code, "run", w.Run) > 0, "no warning %v", w)
	}
	for _, unmet := range r.Unmet {
		demand(inHeadlines(unmet) && r.count("record", "unmet") == len(r.Unmet), "no demand %q", unmet)
	}
	for _, b := range r.Breaches {
		demand(inHeadlines(b.Reason) && r.count("record", "breach", "run", b.Run, "seq", b.Seq) > 0, "no breach %v", b)
		marked := strings.Contains(r.page, fmt.Sprintf(`id="e%d-%d" class="breach"`, b.Run, b.Seq))
		demand(marked && r.count("severity", "breach", "run", b.Run, "seq", b.Seq) == 1, "no mark at %v", b)
	}
	for _, run := range r.Runs {
		demand(r.count("record", "run", "run", run.Run, "type", run.Conduct) == 1 && r.count("record", "event", "run", run.Run) == run.Events, "no rows of %v", run)
		demand(strings.Contains(r.page, fmt.Sprintf(`id="e%d-%d"`, run.Run, run.Events-1)), "no timeline of %v", run)
		demand(r.Verdict == "verified" || strings.Contains(r.text, fmt.Sprintf("\n  - run %d, ", run.Run)), "no line on %v", run)
	}
}

func TestEveryReportOnAVectorHasItsBreachesAndWarnings(t *testing.T) {
	t.Parallel()
	var vectors []struct {
		Name, File, Trust, Verdict string
		Options                    map[string]any
		Warnings                   []verify.WarningCode
		Breaches                   []any
	}
	manifest, err := os.ReadFile("../testvectors/manifest.json")
	testkit.Check(t, err)
	testkit.Check(t, json.Unmarshal(manifest, &vectors))
	for _, v := range vectors {
		if len(v.Warnings) == 0 && v.Verdict != "unlawful" && v.Verdict != "incomplete" && !strings.Contains(v.Name, "period") {
			continue
		}
		t.Run(v.Name, func(t *testing.T) {
			t.Parallel()
			args := []string{"--trust=" + v.Trust, v.File}
			for name, value := range v.Options {
				args = append(args, fmt.Sprintf("--%s=%v", strings.ReplaceAll(name, "_", "-"), value))
			}
			r := reportOn(t, "../testvectors", args...)
			unwarned := func(code verify.WarningCode) bool { return !r.warns(code) }
			if r.Verdict != v.Verdict || slices.ContainsFunc(v.Warnings, unwarned) || len(r.Breaches) < len(v.Breaches) {
				t.Errorf("want %+v, got:\n%s", v, r.text)
			}
			r.checkAgreement(t)
		})
	}
}

func TestAnAuditReportsWhatTheVerifierDoes(t *testing.T) {
	t.Parallel()
	for name, verdict := range map[string]string{
		"waiting-for-people": "verified", "unlawful-approval-expired": "unlawful", "withheld": "incomplete",
	} {
		args := []string{"--trust=data/trust/log.txt", "--require-conduct=as-recorded", "data/capsule/" + name + ".capsule"}
		r := reportOn(t, "../testvectors", args...)
		if r.Verdict != verdict || !r.Authentic {
			t.Errorf("%s: want %s, got:\n%s", name, verdict, r.text)
		}
		r.checkAudit(t, "../testvectors", args...)
	}
}

func TestReportsSayWhyAnApprovalDidNotCount(t *testing.T) {
	t.Parallel()
	for capsule, want := range map[string]string{
		"waiting-for-people":                    "It expired unused",
		"unlawful-approval-expired":             "The call was dispatched later",
		"unlawful-approvals-at-different-times": "without the others that it needed",
		"unlawful-approval-by-a-stranger":       "Not proved to be from",
		"unlawful-refusal-of-approve-v2":        "It was valid, and the operator refused it",
		"refusal-of-a-forgery-v2":               "The operator refused it, and says that its signature does not answer",
	} {
		r := reportOn(t, "../testvectors", "--trust=data/trust/log.txt", "data/capsule/"+capsule+".capsule")
		if !strings.Contains(r.page, want) || r.count("counted", "no") == 0 {
			t.Errorf("%s: the page lacks %q, or the CSV counts every ruling", capsule, want)
		}
		if strings.HasPrefix(capsule, "unlawful") && strings.Contains(r.page, `class="approve"`) {
			t.Errorf("%s: an approval is shown as counted", capsule)
		}
	}
}

// The cases are evidence that the first release made or misjudged. They lie beside the corpus.
func TestEachCaseOfEvidenceGetsItsResultInEveryReport(t *testing.T) {
	t.Parallel()
	cases := testkit.Corpus(t, "../cases/evidence")
	if _, err := os.Stat(cases); errors.Is(err, fs.ErrNotExist) {
		t.Skip("there are no cases beside the corpus")
	}
	for _, c := range []struct {
		name, flags, verdict, conduct string
		warning                       verify.WarningCode
	}{
		{"fail-open", "", "unlawful", "unlawful", ""},
		{"wall-time-live", "", "unlawful", "unlawful", ""},
		{"sandbox-run-undispatched", "", "unlawful", "unlawful", ""},
		{"erased-under-hold", "", "unlawful", "unlawful", ""},
		{"rejection-refused", "", "unlawful", "unlawful", ""},
		{"opening-wrong-type", "", "unlawful", "unlawful", ""},
		{"opening-withheld", "", "unlawful", "unlawful", ""},
		{"demand-hides-breach", "", "unlawful", "unlawful", ""},
		{"demand-hides-breach", "--require-conduct lawful", "unlawful", "unlawful", ""},
		{"late-result", "", "verified", "lawful", ""},
		{"undeclared-read-live", "", "incomplete", "lawful-as-declared", ""},
		{"undeclared-read-live", "--require-conduct lawful-as-declared", "verified", "lawful-as-declared", ""},
		{"retired-key", "--from from.checkpoint", "untrusted", "", ""},
		{"restore-live", "", "verified", "lawful", verify.WarnRestored},
		{"restore-live", "--require-all", "incomplete", "lawful", verify.WarnRestored},
		{"range-earlier-run", "", "verified", "lawful", verify.WarnRunsNotShown},
		{"retries-live", "", "verified", "lawful", verify.WarnRepeatedWrite},
		{"idempotent", "", "verified", "lawful", verify.WarnRepeatedWrite},
		{"backdated", "", "verified", "lawful", verify.WarnClock},
		{"policy-comment", "", "verified", "lawful", verify.WarnPolicy},
		{"policy-invisible", "", "verified", "lawful", verify.WarnPolicy},
		{"source-time", "", "verified", "lawful", ""},
		{"two-names", "", "verified", "not-judged", ""},
	} {
		t.Run(c.name+c.flags, func(t *testing.T) {
			dir, args := filepath.Join(cases, c.name), append(strings.Fields(c.flags), "--trust", "trust.txt", "e.capsule")
			r := reportOn(t, dir, args...)
			r.checkAudit(t, dir, args...)
			if r.Verdict != c.verdict || r.Conduct != c.conduct || c.warning != "" && !r.warns(c.warning) {
				t.Errorf("want %+v, got:\n%s", c, r.text)
			}
			r.checkAgreement(t)
			if (r.warns(verify.WarnRestored) || r.warns(verify.WarnRunsNotShown)) && strings.Contains(r.text+r.page, "No run") {
				t.Errorf("it says that no run is missing:\n%s", r.text)
			}
			dated2019 := func(row map[string]string) bool { return strings.HasPrefix(row["time"], "2019") }
			if strings.Contains(r.page, "2019-") || slices.ContainsFunc(r.rows, dated2019) {
				t.Error("a report goes by the source's time")
			}
			// Members are matched exactly, as the verifier in the browser matches them.
			if c.name == "two-names" && (r.Runs[0].Name != "refund-4711" || r.count("record", "run", "name", "refund-4711") != 1) {
				t.Errorf("the run is named %q", r.Runs[0].Name)
			}
		})
	}
}
