package testvectors

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/engine/shadow"
	"github.com/docket-ledger/docket/testvectors/internal/cases"
	"github.com/docket-ledger/docket/verify"
)

var update = flag.Bool("update", false, "write the vectors anew")

// optionsOf is the one place where a vector's options become the verifier's.
func optionsOf(t *testing.T, o cases.Options) verify.Options {
	return verify.Options{
		Judge: gate.NewJudge(), Proofs: shadow.Verifier{},
		From: read(t, o.From), Entry: read(t, o.Entry), Anchor: read(t, o.Anchor), RequireKey: o.RequireKey,
		AllowCompact: o.AllowCompact, AllowErased: o.AllowErased,
		RequireAll: o.RequireAll, RequireSealed: o.RequireSealed, RequireConduct: o.RequireConduct,
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	if path == "" {
		return nil
	}
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

func TestCommittedFilesAreWhatTheGeneratorMakes(t *testing.T) {
	files := cases.Generate()
	if *update {
		must(t, os.RemoveAll("data"))
		for path, content := range files {
			must(t, os.MkdirAll(filepath.Dir(path), 0o755))
			must(t, os.WriteFile(path, content, 0o644))
		}
	}
	for path, content := range files {
		if !bytes.Equal(read(t, path), content) {
			t.Errorf("%s differs from what the generator makes", path)
		}
	}
	must(t, fs.WalkDir(os.DirFS("."), "data", func(path string, entry fs.DirEntry, err error) error {
		if _, made := files[path]; err == nil && !entry.IsDir() && !made {
			t.Errorf("the generator does not make %s", path)
		}
		return err
	}))
}

func TestEveryVectorGetsItsVerdict(t *testing.T) {
	var vectors []cases.Vector
	must(t, json.Unmarshal(read(t, "manifest.json"), &vectors))
	names, verdicts := map[string]bool{}, map[verify.Verdict]bool{}
	for _, v := range vectors {
		if names[v.Name] {
			t.Errorf("two vectors are named %s", v.Name)
		}
		names[v.Name], verdicts[v.Verdict] = true, true
		t.Run(v.Name, func(t *testing.T) {
			result, err := check(t, v, optionsOf(t, v.Options))
			switch {
			case verify.VerdictOf(err) != v.Verdict:
				t.Errorf("got %s (%v), want %s", verify.VerdictOf(err), err, v.Verdict)
			case err != nil && (result != nil || v.Reason == "" || !strings.Contains(err.Error(), v.Reason)):
				t.Errorf("got %v and %q, want no result and the reason %q", result, err, v.Reason)
			case err == nil && summary(result) != *v.Result:
				t.Errorf("got %+v, want %+v", summary(result), *v.Result)
			case err == nil && (result.Extends != nil) != (v.Options.From != ""):
				t.Errorf("the result extends %v, given %q", result.Extends, v.Options.From)
			}
			if failure, failed := errors.AsType[*verify.Failure](err); failed {
				result = failure.Result
			}
			if result != nil {
				checkDetails(t, v, result)
			} else if v.Verdict == verify.Unlawful || len(v.Warnings) > 0 {
				t.Error("authentic evidence comes without what it shows")
			}
		})
	}
	if len(verdicts) != 6 {
		t.Errorf("the vectors have the verdicts %v, and there are six", verdicts)
	}
}

func checkDetails(t *testing.T, v cases.Vector, result *verify.Result) {
	var codes []verify.WarningCode
	for _, warning := range result.Warnings {
		codes = append(codes, warning.Code)
	}
	if codes = slices.Compact(slices.Sorted(slices.Values(codes))); !slices.Equal(codes, v.Warnings) && (v.Warnings != nil || v.Verdict != verify.Unlawful) {
		t.Errorf("got the warnings %v, want %v", result.Warnings, v.Warnings)
	}
	var breaches [][2]uint64
	for _, breach := range result.Breaches {
		breaches = append(breaches, [2]uint64{breach.Run, breach.Seq})
	}
	if v.Breaches != nil && !slices.Equal(breaches, v.Breaches) || (breaches != nil) != (v.Verdict == verify.Unlawful) {
		t.Errorf("got the breaches %v, want %v", result.Breaches, v.Breaches)
	}
	if v.Verdict != verify.Verified && v.Verdict != verify.Unlawful && (v.Verdict != verify.Incomplete || len(result.Unmet) == 0) {
		t.Errorf("evidence that is %s comes with values", v.Verdict)
	}
}

func TestWithoutThePlugInAVectorThatNeedsItIsNotJudgedAndNoOtherChanges(t *testing.T) {
	var vectors []cases.Vector
	must(t, json.Unmarshal(read(t, "manifest.json"), &vectors))
	for _, v := range vectors {
		options := optionsOf(t, v.Options)
		if options.Proofs = nil; v.Needs != "" {
			options.RequireConduct, v.Verdict, v.Result = verify.NotJudged, verify.Verified, &cases.Result{Conduct: verify.NotJudged}
		}
		if result, err := check(t, v, options); verify.VerdictOf(err) != v.Verdict || err == nil && result.Conduct != v.Result.Conduct {
			t.Errorf("%s: got %+v and %v", v.Name, result, err)
		}
	}
}

func check(t *testing.T, v cases.Vector, options verify.Options) (*verify.Result, error) {
	var trust *verify.Trust
	if v.Trust != "" {
		var err error
		if trust, err = verify.ParseTrust(bytes.NewReader(read(t, v.Trust))); err != nil {
			return nil, err
		}
	}
	return verify.Evidence(bytes.NewReader(read(t, v.File)), trust, options)
}

func summary(r *verify.Result) cases.Result {
	sum := cases.Result{
		Kind: r.Kind, Size: r.Size, Witnesses: len(r.Witnesses), Index: r.Index,
		Scope: r.Scope, Conduct: r.Conduct, Runs: len(r.Runs), Ignored: r.Ignored,
	}
	if r.Custody != verify.Software {
		sum.Custody = r.Custody
	}
	if r.Timestamp != nil {
		sum.NoLaterThan = r.Timestamp.NoLaterThan.Unix()
	}
	if r.Succeeds != nil {
		sum.Succeeds = r.Succeeds.Loss
	}
	for _, run := range r.Runs {
		sum.Events += run.Events
		sum.Withheld += run.Withheld
		sum.Erased += run.Erased
		if !run.Sealed {
			sum.Open++
		}
	}
	return sum
}
