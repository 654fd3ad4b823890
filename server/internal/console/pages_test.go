package console

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/verify"
)

const runNames, nextLink = `<a class="text"[^>]*><bdi>([^<]*)`, `href="([^"]*)" rel="next"`

func TestRunsComeNewestFirstAndNewOnesShiftNoPage(t *testing.T) {
	s := newSite(t)
	var names []string
	for i := range 2*runsPerPage + 7 {
		names = append(names, fmt.Sprint("Job & ", i))
		s.observed(names[i])
	}
	slices.Reverse(names)
	for _, first := range []string{home, "/console/?q=jOB+%26"} {
		var listed []string
		for links := []string{first}; links != nil; {
			page := s.get(links[0]).shows()
			listed, links = append(listed, page.all(runNames)...), page.all(nextLink)
			s.observed(fmt.Sprint("late", s.ledger.Status().Size))
		}
		if !slices.Equal(listed, names) {
			t.Errorf("%s lists %q", first, listed)
		}
	}
	s.get("/console/?q=late").shows("6 runs found")
	s.get("/console/?q=107").shows("1 run found", "Job & 106")
	s.get("/console/?q=nothing").shows("No run has that")
}

func TestWhatIsErasedLeavesEveryPage(t *testing.T) {
	s := newSite(t)
	run := s.observed("secret", event.Draft{Body: event.ToolCall{}, Payload: []byte(`{"tool":"secret"}`)}, event.Draft{Body: event.RunSealed{End: event.Ended}})
	paths := []string{home, "/console/?q=secr", "/console/runs/1", "/console/runs/1/findings", "/console/runs/1/state?at=1"}
	for _, path := range paths {
		s.get(path).shows("secret")
	}
	_, err := s.ledger.Erase(ctx, ledger.Erasure{Run: run, Reason: "asked"})
	testkit.Check(t, err)
	for _, path := range paths {
		s.get(path).shows().lacks("secret")
	}
	s.get("/console/?q=secr").shows("0 runs")
	s.get("/console/runs/1/events/1/payload").is(http.StatusNotFound, "erased")
}

func TestALongRunIsPagedAndItsFindingsLeadToTheirEvents(t *testing.T) {
	s := newSite(t)
	run := s.observed("long", slices.Repeat([]event.Draft{said("hello")}, int(forOneRun.events))...)
	s.append(run, slices.Repeat([]event.Draft{stray}, findingsPerPage+1)...)
	s.get(home).shows("evaluate")
	if rows := s.get("/console/runs/1?from=250").shows("Events 200 to 399, of 10,102", "not marked").all(`<tr id="([^"]*)`); len(rows) != eventsPerPage || rows[0] != "e1-200" {
		t.Errorf("the rows are %q", rows)
	}
	links := s.get("/console/runs/1/findings?from=100").shows("101 to 101 of 101", "result_without_call").all(`href="([^"]*#e[^"]*)"`)
	if !slices.Equal(links, []string{"/console/runs/1?from=10000#e1-10101"}) {
		t.Fatalf("the links are %q", links)
	}
	if s.get(links[0]).shows("result_without_call").lacks("not marked").all(`id="(e1-10101)"`) == nil {
		t.Error("the event is not on that page")
	}
	s.append(run, stray)
	s.get("/console/runs/1/findings").shows("1 to 100 of 102")
}

func TestASpanIsListedByItsName(t *testing.T) {
	s := newSite(t)
	s.observed("r", event.Draft{Body: event.SourceRecord{}, Payload: []byte(`{"traceId":"a","name":"plan","startTimeUnixNano":1e9,"endTimeUnixNano":3e9}`)})
	s.get("/console/runs/1").shows("plan (2s)")
}

func TestTheStateIsThatAfterTheChosenEvent(t *testing.T) {
	s := newSite(t)
	s.observed("r", event.Draft{Body: event.ToolCall{Tool: "find"}, Payload: []byte(`{"tool":"find"}`)},
		event.Draft{Body: event.ToolResult{Call: 1, Status: event.StatusFailed}, Payload: []byte{0xff, 0}})
	s.get("/console/runs/1/state?at=1").shows("State after event 1", "1, of which 1 open", "1 find no result", "0, of which 0 failed")
	s.get("/console/runs/1/state").shows("State after event 2", "1, of which 1 failed", "base64", "/wA=").lacks("no result")
	s.get("/console/runs/1/state?at=3").is(http.StatusNotFound, "its last is 2")
	s.get("/console/runs/1/state?at=-1").is(http.StatusBadRequest, "no number")
	s.get("/console/runs/0").is(http.StatusNotFound)
}

func TestALargePayloadIsLeftToItsOwnPageAndDownloadsWhole(t *testing.T) {
	s := newSite(t)
	large := "<h1>" + strings.Repeat("x", maxListedPayload)
	s.observed("r", said(large), said("small"))
	s.get("/console/runs/1").shows("small", string(notListed)).lacks("xxx")
	s.get("/console/runs/1/state?at=1").shows("<h1>xxx", "more bytes")
	if file := s.get("/console/runs/1/events/1/payload"); file.body != large || !strings.HasPrefix(file.header.Get("Content-Disposition"), "attachment") {
		t.Errorf("%d bytes, %v", len(file.body), file.header)
	}
}

func TestADownloadedCapsuleVerifies(t *testing.T) {
	s := newSite(t)
	s.observed("r", said("secret"))
	trustFile, err := s.ledger.TrustFile()
	testkit.Check(t, err)
	trust, err := verify.ParseTrust(strings.NewReader(trustFile))
	testkit.Check(t, err)
	for query, withheld := range map[string]uint64{"": 0, "?withhold": 2} {
		result, err := verify.Evidence(strings.NewReader(s.get("/console/runs/1/capsule"+query).body), trust, verify.Options{})
		if err != nil || len(result.Runs) != 1 || result.Runs[0].Withheld != withheld {
			t.Errorf("%q: %+v, %v", query, result, err)
		}
	}
}

func (s *site) call(name, tool, arguments string, want error) *engine.Run {
	s.t.Helper()
	run, err := s.engine.Start(ctx, name)
	testkit.Check(s.t, err)
	if _, err := run.Call(ctx, tool, json.RawMessage(arguments)); !errors.Is(err, want) {
		s.t.Fatalf("%s: %v", name, err)
	}
	return run
}

func TestPendingShowsExactArgumentsAndTheCommandForThatCall(t *testing.T) {
	s := newSite(t)
	s.get("/console/pending").shows("Nothing waits")
	id := s.call("$(reboot)", "pay", `{"amount":12345678901234567890.10,"to":"a`+"\u202e\u00ad"+`<b>"}`, engine.ErrAwaitingApproval).State().ID
	requests, err := engine.Requests(s.ledger, id)
	testkit.Check(t, err)
	command := fmt.Sprintf(`docket approve %d --call %d --dir '/srv/it'\''s here' --key FILE`, id, requests[0].Call)
	for _, path := range []string{"/console/pending", runLink(id) + "/pending"} {
		s.get(path).shows("Has 0 of 1 approval", `"amount": 12345678901234567890.10`, `"a\u202e\u00ad<b>"`, command).lacks("\u202e", "\u00ad")
	}
	s.get(home).shows("waiting for approval")
	s.get(runLink(id)).shows(`a\u202e\u00ad`).lacks("\u202e", "\u00ad")
	s.get(runLink(id)+"/state").shows("pay awaiting approval", "0 of 50")

	ruling, err := requests[0].Sign(event.Approve, s.person, time.Now().Add(time.Hour))
	testkit.Check(t, err)
	_, err = engine.Submit(ctx, s.ledger, id, ruling, "")
	testkit.Check(t, err)
	s.get("/console/pending").shows("Nothing waits")
	s.get(home).shows().lacks("waiting for approval")

	s.call("doubt", "send", `{}`, engine.ErrInDoubt)
	s.get("/console/pending").shows("In doubt", "the line broke", "--happened", "--not-happened")
}

func TestAPauseAfterARestoreIsNotCalledAFinding(t *testing.T) {
	s := newSite(t)
	id := s.call("job", "pay", `{}`, engine.ErrAwaitingApproval).State().ID
	s.append(id, event.Draft{Body: event.RunRestored{}})
	s.get("/console/pending").shows("paused after a restore", "To let the run go on").lacks("finding")
	s.get(runLink(id) + "/state").shows("Paused")
}

func TestNoCommandStandsBesideArgumentsThatAreNotShownWhole(t *testing.T) {
	s := newSite(t)
	long := strings.Repeat("x", maxShown) + "end"
	id := s.call("long", "pay", `{"note":"`+long+`"}`, engine.ErrAwaitingApproval).State().ID
	s.get("/console/pending").shows("Read them whole").lacks("xxx", "docket approve")
	s.get(runLink(id)+"/pending").shows(long, "docket approve")
}

func TestAShellReadsQuotedWordsBack(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip(err)
	}
	words := []string{"", "a b", "it's", "$(echo x)", "`echo x`", "~", "*", "a;b", "x\n", `\`, "=a", "/plain-1.0"}
	out, err := exec.Command("sh", "-c", shellLine(append([]string{"printf", "%s|"}, words...))).Output()
	if err != nil || string(out) != strings.Join(words, "|")+"|" {
		t.Errorf("%q, %v", out, err)
	}
}

func TestPagesHoldWhileTheLedgerGrows(t *testing.T) {
	s := newSite(t)
	id := s.call("first", "pay", `{}`, engine.ErrAwaitingApproval).State().ID
	var readers sync.WaitGroup
	for _, path := range []string{home, "/console/?q=r", "/console/pending", runLink(id), runLink(id) + "/findings"} {
		readers.Go(func() {
			for range 10 {
				if page := s.get(path); page.status != http.StatusOK || strings.Contains(strings.ToLower(page.text()), "verified") {
					t.Errorf("%s: %d %s", path, page.status, page.text())
				}
			}
		})
	}
	for i := range 10 {
		s.call(fmt.Sprint("r", i), "pay", `{}`, engine.ErrAwaitingApproval)
	}
	readers.Wait()
	if shown := s.get("/console/pending").all(`<article (class)`); len(shown) != 11 {
		t.Errorf("%d requests are shown", len(shown))
	}
}

func TestARunWithAPartThatWasNotReadIsNotCalledClean(t *testing.T) {
	s := newSite(t)
	run := s.observed("odd", said("pay"), event.Draft{Body: event.Custom{Name: event.Unread}, Payload: []byte("why")})
	s.get(runLink(run)+"/findings").shows("in what it could read", "degenerate_loop was not evaluated in full")
	s.get(home).shows("not all evaluated").lacks("none")
	clean := s.observed("fine", said("hello"))
	s.get(runLink(clean) + "/findings").shows("No rule found anything.").lacks("not evaluated")
}

func TestACorrectedRunIsMarkedOnceItsCorrectionIsWhole(t *testing.T) {
	s := newSite(t)
	start := func(opening ledger.Opening, details string) uint64 {
		opening.Details = []byte(`{"format":"openai-chat","file":"a.json"` + details + `}`)
		started, err := s.ledger.Start(ctx, opening)
		testkit.Check(t, err)
		return started.Run
	}
	seal := event.Draft{Body: event.RunSealed{End: event.Ended}}
	old := start(ledger.Opening{Events: []event.Draft{seal}}, "")
	start(ledger.Opening{Continues: old, Served: true, Events: []event.Draft{seal}}, `,"corrects":1,"reader":2`)
	correction := start(ledger.Opening{Continues: old}, `,"corrects":1,"reader":2`)
	s.get(home).lacks("corrected")
	s.append(correction, seal)
	s.get(home).shows(fmt.Sprint("corrected by run ", correction))
	s.get(runLink(old)).shows(fmt.Sprintf("Run %d corrects it", correction))
	s.get(runLink(correction)).lacks("misread")
}
