package server

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
)

func (f *fixture) writer(name string) string {
	secret, _, err := f.given.Tokens.CreateNamed(name, Write, "a", "")
	return must(secret, err)
}

// as is want for another token.
func (f *fixture) as(token, line, body string, status int, part string) string {
	f.t.Helper()
	defer func(admin string) { f.admin = admin }(f.admin)
	f.admin = token
	return f.want(line, body, status, part)
}

func TestAWriteTokenFindsNoRunButThoseOfItsName(t *testing.T) {
	f := newFixture(t, Config{})
	ann, bob, unnamed, l := f.writer("ann"), f.writer("bob"), f.token(Write, "a"), f.tenants["a"].ledger
	f.as(ann, "POST /v1/runs", `{"mode":"governed","name":"anns","other_tools":true}`, 200, `"id":1`)
	f.as(ann, "POST /v1/runs/1/calls", `{"key":"k","tool":"pay","arguments":{}}`, 200, "awaiting_approval")
	f.as(unnamed, "POST /v1/runs", `{"mode":"observed","name":"defaults"}`, 200, "")
	runs := map[string]uint64{"anns": 1, "defaults": must(l.RunNamed("defaults"))}
	runs["imported"] = must(l.Start(t.Context(), ledger.Opening{Name: "imported"})).Run
	size := l.Status().Size
	for token, own := range map[string]string{ann: "anns", f.writer("ann"): "anns", bob: "", unnamed: "defaults"} {
		for name, run := range runs {
			if name == own {
				f.as(token, "GET /v1/runs/named?name="+name, "", 200, name)
				f.as(token, fmt.Sprintf("GET /v1/runs/%d/events", run), "", 200, name)
				continue
			}
			// Each answer is the one for a run that is not there.
			alike := func(line, body, there, absent string) {
				t.Helper()
				got := f.as(token, strings.ReplaceAll(line, "{run}", there), strings.ReplaceAll(body, "{run}", there), 404, "")
				want := f.as(token, strings.ReplaceAll(line, "{run}", absent), strings.ReplaceAll(body, "{run}", absent), 404, "")
				if got != strings.ReplaceAll(want, absent, there) {
					t.Errorf("%s: got %s, and for no run %s", line, got, want)
				}
			}
			alike("GET /v1/runs/named?name={run}", "", name, "nobodys")
			for _, mode := range []string{"observed", "governed"} {
				alike("POST /v1/runs", `{"mode":"`+mode+`","key":"next","continues":{run}}`, fmt.Sprint(run), "999")
				answer := f.as(token, "POST /v1/runs", `{"mode":"`+mode+`","name":"`+name+`"}`, 409, "name_taken")
				if strings.ContainsAny(answer, "0123456789") {
					t.Errorf("a name that is taken gives its run away: %s", answer)
				}
			}
			for _, r := range routes {
				if strings.Contains(r.path, "{run}") && slices.Contains(r.roles, Write) {
					alike(r.method+" "+strings.NewReplacer("{call}", "2", "{seq}", "0").Replace(r.path), "", fmt.Sprint(run), "999")
				}
			}
		}
	}
	if l.Status().Size != size {
		t.Error("a refused request was recorded")
	}
	f.want("POST /v1/runs/1/cancel", "", 200, "cancelled")
}

func TestKeysOfOpeningsAreEachNamesOwn(t *testing.T) {
	f := newFixture(t, Config{})
	for _, mode := range []string{"observed", "governed"} {
		start, seen := `{"mode":"`+mode+`","key":"`+mode+`"}`, map[string]bool{}
		for _, name := range []string{"ann", "bob", DefaultTokenName} {
			first := f.as(f.writer(name), "POST /v1/runs", start, 200, "")
			if again := f.as(f.writer(name), "POST /v1/runs", start, 200, ""); again != first || seen[first] {
				t.Errorf("%s got %s, and then %s", name, first, again)
			}
			seen[first] = true
		}
	}
}

func TestOwnershipOutlivesAnErasureAndARestore(t *testing.T) {
	f := newFixture(t, Config{})
	ann, bob, l := f.writer("annabel"), f.writer("bob"), f.tenants["a"].ledger
	f.as(ann, "POST /v1/runs", `{"mode":"observed","name":"n"}`, 200, `"id":1`)
	f.want("POST /v1/erasures", `{"run":1,"reason":"asked"}`, 200, "")
	other := f.tenants["b"].ledger
	if bytes.Contains(must(l.Event(1, 0)).Envelope, []byte("annabel")) || must(l.OwnerTag("annabel")) == must(other.OwnerTag("annabel")) {
		t.Error("the envelope has the name, or a hash of it that anybody can make")
	}
	var backup bytes.Buffer
	must(l.Backup(t.Context(), &backup))
	dir, old := t.TempDir(), f.tenants["a"].engine
	setup := ledger.Setup{KeyFile: must(l.KeyFile()), Guard: filepath.Join(old.Dir(), "guard")}
	testkit.Check(t, errors.Join(f.Close(), old.Close()))
	must(ledger.Restore(t.Context(), dir, &backup, setup, ledger.Options{}))
	restored := must(engine.Open(dir, engine.Config{}))
	defer restored.Close()
	f.given.Tenants = map[string]*engine.Engine{"a": restored}
	f.Server = must(Start(f.given))
	defer f.Close()
	f.as(ann, "GET /v1/runs/1/events", "", 200, "erased")
	f.as(bob, "GET /v1/runs/1/events", "", 404, "")
	f.as(f.token(Write, "a"), "GET /v1/runs/1/events", "", 404, "")
}
