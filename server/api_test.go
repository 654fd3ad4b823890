package server

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/projections"
	"github.com/docket-ledger/docket/verify"
)

func TestAnObservedRunKeepsItsBytesAndTakesEachWriteOnce(t *testing.T) {
	f := newFixture(t, Config{})
	const events = "POST /v1/runs/1/events"
	for range 2 {
		f.want("POST /v1/runs", `{"mode":"observed","name":"n","subjects":["s"]}`, 200, `"id":1`)
		f.want(events, `{"key":"k","events":[{"type":"a.b"},{"type":"a.b","payload":""},{"type":"a.b","payload_json":[1.0,  "<\u00e9"]},
			{"type":"a.b","payload_base64":"/w=="},{"type":"tool_call","payload_json":{"tool":"two words"}}]}`, 200, `"seq":1,"count":5`)
	}
	c := f.client(f.admin)
	got := testkit.Collect(t, c.Events(t.Context(), 1, 1))
	for i, want := range []string{"", "", `[1.0,  "<\u00e9"]`, "\xff", `{"tool":"two words"}`} {
		if string(got[i].Payload.Bytes) != want || (got[i].Payload.State == event.Absent) != (i == 0) {
			t.Errorf("event %d has %+v", i+1, got[i].Payload)
		}
	}
	if got[4].Body != (event.ToolCall{}) {
		t.Errorf("the envelope has %+v", got[4].Body)
	}
	for _, bad := range []string{
		`{"type":"decision"}`, `{"type":"run_sealed"}`, `{"type":"run_opened"}`, `{"type":"erasure"}`, `{"type":"a.b","type":"a.b"}`, `{"Type":"a.b"}`,
		`{"type":"a.b","payload":"","payload_json":1}`, `{"type":"a.b","payload":"\ud800"}`, `{"type":"a.b","payload_json":NaN}`, "{\"type\":\"a.b\",\"payload\":\"\xff\"}",
		`{"type":"message","attributes":{"role":"king"}}`, `{"type":"a.b","attributes":{"x":1}}`, `{"type":"tool_call","attributes":{"tool":"a"},"payload_json":{"tool":"b"}}`,
	} {
		f.want(events, `{"key":"bad","events":[`+bad+`]}`, 400, `"invalid"`)
	}
	f.want(events, `{"events":[{"type":"a.b"}]}`, 400, "key")
	f.want(events, `{"key":"k","events":[{"type":"a.b"}]}`, 409, "key_conflict")
	f.want(events, `{"key":"l","expect_seq":2,"events":[{"type":"a.b"}]}`, 409, "sequence_conflict")
	f.want("POST /v1/runs/0/events", `{"key":"l","events":[{"type":"a.b"}]}`, 409, "wrong_mode")
	f.want("POST /v1/runs", `{"mode":"governed","name":"n"}`, 409, "name_taken")
	f.want("POST /v1/runs", `{"mode":"observed","name":"m","other_tools":true}`, 400, "observed")
	f.want("GET /v1/capsule?run=1&withold=true", "", 400, "not known")
	f.want("GET /v1/capsule", "", 400, "select")
	for range 2 {
		f.want("POST /v1/runs/1/seal", "", 200, `"events":7`)
	}
	f.want("POST /v1/runs/1/seal", `{"end":"failed"}`, 409, `"seal":{"end":"ended"}`)
	f.want("GET /v1/runs/1?at=2", "", 200, `"events":3`)
	f.want("GET /v1/runs/named?name=n", "", 200, `"id":1`)
	f.want("GET /v1/runs/1/events?limit=2&from=1&withhold=true", "", 200, `"next":3`)
	f.want("GET /v1/runs/1/findings", "", 200, `"findings":[`)
	f.want("GET /v1/runs/1/events/2/receipt", "", 200, "tlog-proof")
	f.want("GET /v1/log/checkpoint", "", 200, "\n8\n")
	f.want("GET /metrics", "", 200, `docket_unsigned_events{tenant="a"} 0`)
	published := t.TempDir()
	must(f.tenants["a"].ledger.ExportTiles(t.Context(), published))
	f.want("POST /v1/runs", `{"mode":"observed","key":"second"}`, 200, `"id":8`)
	f.want("GET /v1/runs?limit=1", "", 200, `"next":8`)
	testkit.Check(t, os.RemoveAll(f.tenants["a"].tilesDir()))
	for _, tile := range []string{"tile/0/000.p/8", "tile/entries/000.p/8"} {
		if f.want("GET /v1/log/"+tile, "", 200, "") != string(must(os.ReadFile(filepath.Join(published, tile)))) {
			t.Errorf("%s is not the one that was published at that size", tile)
		}
	}
	f.want("GET /v1/log/tile/0/000.p/10", "", 404, "")
	if _, stream := f.ask(f.admin, "GET /v1/tail?run=1", "", "Last-Event-ID", "5"); strings.Count(stream, `data: {"run":1`) != 2 || !strings.Contains(stream, "event: end") {
		t.Errorf("got the tail %s", stream)
	}
	f.want("POST /v1/runs/1/hold", "", 200, `"holds":[1]`)
	for _, notes := range []bool{false, true} {
		var capsule bytes.Buffer
		testkit.Check(t, f.client(f.admin).Export(t.Context(), &capsule, client.Selection{Runs: []uint64{1}, Notes: notes}))
		if bytes.Contains(capsule.Bytes(), []byte(`{"by":`)) != notes {
			t.Errorf("with notes=%t, the capsule is %q", notes, &capsule)
		}
	}
	f.want("GET /v1/capsule?run=1&notes=true&withhold=true", "", 400, "cannot both")
	f.want("POST /v1/erasures", `{"subject":"s","reason":"asked"}`, 409, `"held"`)
	for range 2 {
		f.want("POST /v1/runs/1/release", "", 200, `"holds":[]`)
		f.want("POST /v1/erasures", `{"subject":"s","reason":"asked"}`, 200, `"runs"`)
	}
	f.want("GET /v1/runs/1/events?from=3&limit=1", "", 200, `"erased"`)
}

func TestAGovernedCallSurvivesARestartAndIsLawful(t *testing.T) {
	f, ctx := newFixture(t, Config{}), t.Context()
	worker := f.token(Write, "a")
	c := f.client(worker)
	f.want("POST /v1/runs", `{"mode":"governed","name":"x","tools":[{"name":"pay","risk":"read"}]}`, 400, "policy")
	run := must(c.Start(ctx, client.Start{Mode: event.Governed, OtherTools: true})).ID
	f.want("POST /v1/runs/1/calls", `{"key":"h","tool":"wipe","claim":"c"}`, 200, `"halted"`)
	f.want("POST /v1/runs/1/events", `{"key":"r","events":[{"type":"tool_result"}]}`, 400, "invalid")
	call := must(c.Propose(ctx, run, client.Proposal{Tool: "pay", Arguments: []byte(`{"to":"<b>"}`), Claim: "early"}))
	if call.Stage != projections.AwaitingApproval || call.Grant != nil {
		t.Fatalf("got %+v", call)
	}
	f.want("GET /v1/pending", "", 200, `"to":"<b>"`)
	woken := make(chan client.Progress)
	go func() { woken <- must(c.Wait(ctx, call)) }()
	request := must(c.Requests(ctx, run))[0]
	ruling := must(request.Sign(event.Approve, f.person, time.Now().Add(time.Hour)))
	forged := ruling
	forged.Expires++
	for range 2 {
		if _, err := c.Submit(ctx, run, forged, ""); !errors.Is(err, client.ErrRulingRefused) {
			t.Errorf("got %v", err)
		}
		if state := must(c.Submit(ctx, run, ruling, "")); state.Events != call.Events+2 {
			t.Errorf("the run has %d events after %d", state.Events, call.Events)
		}
	}
	if now := <-woken; now.Stage != projections.Ready {
		t.Fatalf("got %+v", now)
	}
	path := fmt.Sprintf("POST /v1/runs/1/calls/%d/", call.Call)
	f.want(path+"dispatch", `{"claim":"mine"}`, 200, `"continuation"`)

	testkit.Check(t, f.Close())
	f.Server = must(Start(f.given))
	c = f.client(worker)
	if must(c.Dispatch(ctx, run, call.Call, "mine")).Grant == nil || must(c.Dispatch(ctx, run, call.Call, "another's")).Grant != nil {
		t.Error("the grant is not the claim's alone")
	}
	for range 2 {
		f.want(path+"result", `{"attempt":1,"outcome":"succeeded","payload":"paid"}`, 200, `"payload":"paid"`)
	}
	mail := must(c.Propose(ctx, run, client.Proposal{Tool: "mail"}))
	f.want(fmt.Sprintf("POST /v1/runs/1/calls/%d/poll", mail.Call), `{"claim":"p"}`, 200, `"first":{"tool":"mail"`)
	if now := must(c.RecordStatement(ctx, run, mail.Call, client.Statement{Claim: "p", Voter: "first", Yes: true, Confidence: 1})); now.Stage != projections.Ready {
		t.Errorf("got %+v", now)
	}
	must(c.Abandon(ctx, run, mail.Call))
	must(c.Seal(ctx, run, event.Completed, ""))
	var capsule bytes.Buffer
	testkit.Check(t, f.client(f.admin).Export(ctx, &capsule, client.Selection{Runs: []uint64{run}}))
	trust := must(verify.ParseTrust(bytes.NewReader(must(c.TrustFile(ctx)))))
	if result := must(verify.Evidence(&capsule, trust, verify.Options{Judge: gate.NewJudge()})); fmt.Sprint(result.Conduct) != "lawful-as-declared" {
		t.Errorf("the run is %v", result.Conduct)
	}
}

func TestATailFollowsTheLogUntilItsTokenIsRevoked(t *testing.T) {
	f := newFixture(t, Config{})
	reader, seen := f.token(Read, "a"), 0
	for e, err := range f.client(reader).Tail(t.Context(), 0) {
		if err != nil {
			if seen != 3 || !errors.Is(err, client.ErrUnauthorized) {
				t.Errorf("got %v after %d events", err, seen)
			}
			break
		}
		if seen++; e.Index == 2 {
			must(f.given.Tokens.Revoke(reader))
		}
		f.want("POST /v1/runs", fmt.Sprintf(`{"mode":"observed","key":"%d"}`, seen), 200, "")
	}
}
