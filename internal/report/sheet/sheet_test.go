package sheet

import (
	"encoding/csv"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/audit/audittest"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/internal/testkit"
)

func TestTextStaysTextInASpreadsheet(t *testing.T) {
	for _, guarded := range []string{
		"=1+1", "+1", "-1", "@SUM(A1)", " =1", "＝1", `"=1"`, "'quoted", "#N/A", "$5",
		"12345678901234567890", "007", "1e5", ".5", "2024-05-01", "TRUE", "false", "SEPT2", "Mar 1", "EUR 5",
	} {
		if got := text(guarded); got != "'"+guarded {
			t.Errorf("%q gives %q", guarded, got)
		}
	}
	for recorded, want := range map[string]string{
		"": "", "close-T-1": "close-T-1", `{"n":12345678901234567890}`: `{"n":12345678901234567890}`, "été; ok": "été; ok",
		"a;=1": "a;'=1", `a; "@b`: `a;' "@b`, "a\n=1": `a\n=1`, "\t=1": `'\t=1`,
	} {
		if got := text(recorded); got != want {
			t.Errorf("%q gives %q, want %q", recorded, got, want)
		}
	}
}

func TestNoCellIsPastASpreadsheetsLimit(t *testing.T) {
	for _, piece := range []string{"a", "é", "\x00", ";=", "\u200b"} {
		if got := text(strings.Repeat(piece, 40_000)); utf8.RuneCountInString(got) > 32_767 || !strings.HasSuffix(got, "more bytes)") {
			t.Errorf("%q gives %d characters", piece, utf8.RuneCountInString(got))
		}
	}
}

func TestEachThingHasItsRow(t *testing.T) {
	var file strings.Builder
	testkit.Check(t, Write(&file, audittest.Of(t, "=name", false,
		event.Activity{Target: "/a"}.Draft(event.Intent{Kind: event.FileWrite, Lasting: true}),
		event.Activity{Target: "/a"}.Draft(event.SystemAction{Kind: event.FileWrite}),
		event.Activity{Target: "/b"}.Draft(event.SystemAction{Kind: event.FileWrite}),
		event.Draft{Body: event.StepStarted{}, Payload: []byte{0xf8}},
		event.Draft{Body: event.Message{Role: event.RoleUser}, Payload: []byte("=1+1")},
	)))
	table, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(file.String(), byteOrderMark))).ReadAll()
	testkit.Check(t, err)
	for _, want := range []row{
		{"record": "verdict", "type": "verified"},
		{"record": "not_proved"},
		{"record": "finding", "run": "1", "name": "'=name", "type": "unexpected_action", "severity": "error", "escalation": "intervene", "events": "'3"},
		{"record": "match", "events": "'1 2"},
		{"record": "not_evaluated", "type": "missing_step_end"},
		{"record": "event", "seq": "0", "type": "run_opened"},
		{"record": "event", "seq": "4", "payload": "", "payload_base64": "'+A=="},
		{"record": "event", "seq": "5", "text": "'=1+1", "payload": "'=1+1", "payload_state": "present"},
	} {
		if !slices.ContainsFunc(table, want.fits) {
			t.Errorf("no row has %v in:\n%s", want, &file)
		}
	}
}

func TestARulingInAnObservedRunIsNotShownAsSigned(t *testing.T) {
	key, err := event.ParsePersonKey("ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIJraOU/VdyuCA8DVUCISNikWTi5a+uRmGj27d0sO/Iw2")
	testkit.Check(t, err)
	forged := event.Draft{Body: event.Ruling{Act: event.Approve, Call: 1, Key: key, Expires: 1, Signature: make([]byte, 64)}}
	run := audittest.Of(t, "claimed", false, forged).Runs[0]
	var cells row
	if addEvents(func(last row) { cells = last }, run); cells["key"]+cells["approver"]+cells["counted"] != "" || !strings.HasPrefix(cells["text"], "nothing in an observed run is checked") {
		t.Errorf("%v", cells)
	}
}

func TestJSONStaysJSONAndHoldsNoFormula(t *testing.T) {
	for _, payload := range []string{
		"{\r\n\t\"a\": \"line\\nend\"\n}\n", ` [1, "a;=1+1", "b; \"@c;", "-d"]`, "{\"a\":\"\u202e\u200b\u0085\x7f\U000e0041\u2028\"}",
		`"=1+1"`, `" -1"`, `{"n":12345678901234567890}`, `40`, `-12.50`, `true`, `null`, `""`,
	} {
		cell := data([]byte(payload))
		var got, want any
		testkit.Check(t, json.Unmarshal([]byte(payload), &want))
		if err := json.Unmarshal([]byte(cell), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %q: %v", payload, cell, err)
		}
		if output.Line(cell) != cell || innerFormula.MatchString(cell) || strings.ContainsAny(strings.TrimPrefix(cell, `"`)[:1], "=+-@") {
			t.Errorf("%q gives %q", payload, cell)
		}
	}
	if got := data([]byte("12345678901234567890")); got != `"12345678901234567890"` {
		t.Errorf("a spreadsheet would round %s", got)
	}
}

func TestJSONThatIsCutSaysSoInJSON(t *testing.T) {
	for _, piece := range []string{"a", "é", `\"`, ";=", "\x7f"} {
		payload := `{"a":"` + strings.Repeat(piece, 40_000) + `"}`
		cell := data([]byte(payload))
		var got cut
		if err := json.Unmarshal([]byte(cell), &got); err != nil || len(cell) > maxCell || innerFormula.MatchString(cell) {
			t.Errorf("%q gives %d bytes: %v", piece, len(cell), err)
		}
		if got.Bytes != len(payload) || len(got.Begins) < 1000 || !strings.HasPrefix(payload, got.Begins) {
			t.Errorf("%q gives %d of %d bytes", piece, len(got.Begins), got.Bytes)
		}
	}
}

func TestEveryEventOfACallSaysWhatCameOfIt(t *testing.T) {
	var file strings.Builder
	testkit.Check(t, Write(&file, audittest.Payments(t, "=note")))
	table, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(file.String(), byteOrderMark))).ReadAll()
	testkit.Check(t, err)
	paid := row{"call": "2", "tool": "pay", "outcome": "escalate", "rule": "payments", "status": "succeeded"}
	for _, want := range []row{
		{"name": "paid", "type": "tool_call", "approver": "ann, bob"}, {"name": "paid", "type": "tool_result", "approver": "ann, bob"},
		{"name": "paid", "type": "ruling", "approver": "ann", "counted": "yes"},
	} {
		if maps.Copy(want, paid); !slices.ContainsFunc(table, want.fits) {
			t.Errorf("no row has %v in:\n%s", want, &file)
		}
	}
	for _, want := range []row{
		{"name": "failed", "type": "tool_call", "outcome": "allow", "status": "failed"}, {"name": "failed", "type": "dispatch", "status": "failed"},
		{"name": "halted", "type": "tool_call", "outcome": "halt", "rule": "never", "status": "halted"},
		{"name": "overruled", "type": "tool_call", "status": "rejected", "approver": ""},
		{"name": "overruled", "type": "ruling", "approver": "ann", "counted": "no"}, {"name": "overruled", "approver": "bob", "counted": "yes"},
		{"record": "run", "name": "paid", "type": "lawful-as-declared"}, {"record": "ledger_event", "type": "ledger_created"},
	} {
		if !slices.ContainsFunc(table, want.fits) {
			t.Errorf("no row has %v in:\n%s", want, &file)
		}
	}
}

func (r row) fits(cells []string) bool {
	for column, want := range r {
		if cells[slices.Index(columns, column)] != want {
			return false
		}
	}
	return true
}
