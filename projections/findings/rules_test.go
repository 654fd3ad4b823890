package findings_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/projections/findings"
)

func TestEachRuleFiresOnItsCaseAndNotJustShortOfIt(t *testing.T) {
	const fail = " run step=a exit_code=1"
	check(t, []scripted{
		{"healthy", "0 life number=1; 0 runner runner=r; 1 cycle cycle=1; 2 start step=a; 3 beat step=a output_bytes=9; 4 run step=a exit_code=0 template={x} command=y; 5 finish step=a; 6 cycled cycle=1; 7 stop runner=r; - seal", ""},

		{"low output", "0 start step=a; 30 beat step=a output_bytes=32; 60 beat step=a output_bytes=64; 90 beat step=a output_bytes=96; 99 beat step=a output_bytes=96", "low_output[1 2 3 4]"},
		{"too young", "0 start step=a; 30 beat step=a; 60 beat step=a; 89.999 beat step=a", ""},
		{"one byte more", "0 start step=a; 30 beat step=a; 60 beat step=a output_bytes=33; 90 beat step=a output_bytes=33; 99 beat step=a output_bytes=33", ""},
		{"quiet since its youth", "0 start step=a; 1 beat step=a; 2 beat step=a; 3 beat step=a; 90 beat step=a", "low_output[1 3 4 5]"},
		{"beats of another item", "0 start step=a; 0 start step=a item=i; 90 beat step=a; 91 beat step=a item=i; 92 beat step=a", ""},
		{"a total that starts again", "0 start step=a; 1 beat step=a output_bytes=900; 90 beat step=a output_bytes=800; 91 beat step=a output_bytes=800; 92 beat step=a output_bytes=800", ""},

		{"long step", "0 start step=a; 600.001 finish step=a", "long_running[1 2]"},
		{"600 s", "0 cycle; 0 start step=a; 600 finish step=a; 600 cycled; 9999 say", ""},
		{"long open step", "0 start step=a; 601 say", "long_running[1]"},
		{"long cycle", "0 cycle; 1 skip; 601 cycled", "long_running[1 3]"},
		{"a cycle lasts to the next start", "0 cycle cycle=1; 1 skip; 601 cycle cycle=2; 602 skip; 1201 cycle cycle=3", "long_running[1]"},
		{"long call", "0 call tool=t; 601 result call=1", "long_running[1 2]"},
		{"the import's time is not the step's", "0 start step=a; @9999 seal", "missing_step_end[1 2]"},

		{"read error", "0 read_error error=EIO", "transient_read_error[1]"},
		{"lost observation", "0 lost count=2", "observation_lost[1]"},

		{"two runners", "0 runner runner=a; 1 runner runner=b; 2 stop runner=b; 3 runner runner=c", "duplicate_runner[1 2] duplicate_runner[1 4]"},
		{"two of one name", "0 runner runner=a; 1 runner runner=a", "duplicate_runner[1 2]"},
		{"one after another", "0 runner runner=a; 1 stop runner=a; 1 runner runner=b", ""},
		{"back after a restart", "0 life number=1; 0 runner runner=a; 1 life number=2; 1 runner runner=a", "incarnation_boundary[1 3]"},

		{"overlapping cycles", "0 cycle cycle=1; 1 cycle cycle=2; 2 skip; 3 cycled cycle=2; 4 cycled cycle=1", "overlapping_cycles[1 2 5]"},
		{"once for each", "0 cycle cycle=1; 1 cycle cycle=2; 2 cycle cycle=3; 3 skip; 4 cycled cycle=1; 5 cycled cycle=2", "overlapping_cycles[1 2 5] overlapping_cycles[1 3 5]"},
		{"at the very finish", "0 cycle cycle=1; 1 skip; 2 cycle cycle=2; 2 cycled cycle=1", ""},
		{"no finish", "0 cycle cycle=1; 1 skip; 2 cycle cycle=2; 3 skip; 4 cycled cycle=2; - seal", ""},

		{"overlapping steps", "0 start step=a item=i; 1 start step=a item=i; 2 finish step=a item=i; - seal", "overlapping_steps[1 2]"},
		{"other item, or closed", "0 start step=a item=i; 1 start step=a item=j; 2 skip step=a item=i; 2 start step=a item=i", ""},
		{"missing end", "0 start step=a; 1 start step=b; 2 finish step=b; - seal", "missing_step_end[1 4]"},
		{"live", "0 start step=a; 1 say", ""},

		{"empty cycle", "0 skip; 1 cycle; 2 cycled", "empty_cycle[2 3]"},
		{"empty until the next", "0 cycle cycle=1; 1 cycle cycle=2; 2 skip", "empty_cycle[1 2]"},
		{"a skip is a step event", "0 cycle; 1 skip; 2 cycled; 3 cycle cycle=1", ""},

		{"orphan", "0 start step=a item=i; 1 run step=a item=j; 2 start step=a item=j", "orphan_command[2]"},
		{"after its finish", "0 start step=a; 1 finish step=a; 2 run step=a", ""},
		{"exit", "0 start step=a; 1 run step=a exit_code=-9; 2 run step=a exit_code=0; 3 run step=a", "nonzero_exit[2]"},
		{"unexpanded", "0 start; 1 run template=cp{a}{b} command=cp1{b}; 2 run template={{a}} command={{a}}", "unexpanded_template_var[2] unexpanded_template_var[3]"},
		{"other braces", "0 start; 1 run template={a}${H}{{e}}x{3}{} command={b}${H}{e}x{3}{}; 2 run command={a}", ""},

		{"loop", "0 start step=a; 1" + fail + "; 2" + fail + "; 3 run step=a; 4" + fail + "; 5" + fail,
			"nonzero_exit[2] nonzero_exit[3] degenerate_loop[2 3 5 6] nonzero_exit[5] nonzero_exit[6]"},
		{"a success between", "0 start step=a; 1" + fail + "; 2" + fail + "; 3 run step=a exit_code=0; 4" + fail, "nonzero_exit[2] nonzero_exit[3] nonzero_exit[5]"},

		{"denied", "0 start step=a; 1 denied step=a; 2 denied step=a; 3 denied step=b; 4 finish step=a; 5 start step=a; 6 denied step=a", "sandbox_denied[2 3] sandbox_denied[4] sandbox_denied[7]"},
		{"restart", "0 life number=1; 1 life number=1; 2 life number=2", "incarnation_boundary[2 3]"},
		{"one life", "0 life number=7; 1 life number=7", ""},
	})
}

func calls(outcomes string) string {
	var lines []string
	for i, word := range strings.Fields(outcomes) {
		status := map[byte]string{'+': "ok", '-': "failed", '~': "inferred_failure"}[word[1]]
		lines = append(lines, fmt.Sprintf("- call tool=%c; - result call=%d status=%s", word[0], 2*i+1, status))
	}
	return strings.Join(lines, ";")
}

func TestRulesReadToolCalls(t *testing.T) {
	check(t, []scripted{
		{"per tool", calls("a- b+ a~ b- a-"), "degenerate_loop[2 6 10]"},
		{"two tools", calls("a- b- a- b- a+ a-"), ""},
		{"two streaks", calls("a- a- a- a- a+ a- a- a-"), "degenerate_loop[2 4 6 8] degenerate_loop[12 14 16]"},
		{"pairing", "- call tool=t; - result; - seal", "call_without_result[1 3] result_without_call[2]"},
		{"answered twice", "- call tool=t; - result call=1; - result call=1", "result_without_call[3]"},
		{"still to come", "- call tool=t", ""},
		{"a result with an earlier clock", "5 call tool=t; 4 result call=1; - seal", ""},
		{"a call from before the first source time", "- call tool=t; 0 result call=1; 1 start; 2 finish; - seal", ""},
	})
}

func TestRulesReadTheEnginesEvents(t *testing.T) {
	const proposed = "governed; @0 call tool=t; "
	const attempt = "@1 dispatch call=1; @1 result call=1 status=transient; "
	check(t, []scripted{
		{"a day's wait for approval", proposed + "@0 decision call=1 outcome=escalate; @86400 ruling act=approve call=1; @86401 resumed; @86401 dispatch call=1; @86402 result call=1; @86402 seal", ""},
		{"a pause", proposed + "@0 dispatch call=1; @1 result call=1; @1 pause; @2 ruling act=approve call=4; @3 resumed", ""},
		{"a review that asks a person", proposed + "@0 decision call=1 outcome=allow; @1 tally call=1 route=person; @2 ruling act=approve call=1; @3 resumed", ""},
		{"halted", proposed + "@0 decision call=1 outcome=halt; @1 seal", ""},
		{"cancelled before its dispatch", proposed + "@0 decision call=1 outcome=escalate; @1 ruling act=cancel; @1 seal", ""},
		{"retried", proposed + attempt + attempt + "@1 dispatch call=1; @1 result call=1; @1 seal", ""},
		{"retried in vain", proposed + attempt + attempt + attempt + "@1 seal", "degenerate_loop[3 5 7]"},
		{"crash", proposed + "@0 dispatch call=1; @900 resumed; @900 doubt call=1; @900 result call=1 status=recovered; @901 seal", "incarnation_boundary[3]"},
		{"sealed in doubt", proposed + "@0 dispatch call=1; @1 doubt call=1; @2 seal", "call_without_result[1 4]"},
		{"reconciled", proposed + "@0 dispatch call=1; @1 doubt call=1; @2 ruling act=happened call=1; @3 resumed; @3 seal", ""},
		{"slow", proposed + "@5 dispatch call=1; @606 result call=1", "long_running[2 3]"},
		{"denied", proposed + "@0 dispatch call=1; @0 denied call=1 withheld; @0 denied call=1", "sandbox_denied[3 4]"},
	})
}

func TestSourceTimeComesBeforeTheOrderOfTheLog(t *testing.T) {
	check(t, []scripted{
		{"reversed", "3 finish step=a; 2 run step=a; 1 start step=a; - seal", ""},
		{"in order only in the log", "2 start step=a; 1 run step=a", "orphan_command[2]"},
	})
}

func TestARuleThatLacksAPayloadSaysSoAndDoesNotGuess(t *testing.T) {
	check(t, []scripted{
		{"a finish", "0 start step=a; 1 finish withheld; 700 start step=a; 701 finish step=a; - seal", "long_running? missing_step_end? overlapping_steps?"},
		{"a start", "0 start withheld; 1 run step=a; 2 beat step=a", "long_running? low_output? missing_step_end? orphan_command? overlapping_steps?"},
		{"a heartbeat", "0 start; 90 beat; 91 beat; 92 beat withheld; 93 beat", "low_output?"},
		{"a stop", "0 runner runner=a; 1 stop withheld; 2 runner runner=b", "duplicate_runner?"},
		{"a command", "0 run exit_code=2 withheld", "nonzero_exit[1] degenerate_loop? orphan_command? unexpanded_template_var?"},
		{"a tool's name", calls("a- a-") + "; - call withheld; - result call=5; - call tool=a; - result call=7 status=failed", "degenerate_loop?"},
		{"an intent", "0 intent withheld; 1 act target=/a; 2 act target=/a pid=2; - seal", "unexpected_action[3] intent_without_action? unexpected_action?"},
		{"an action", "0 intent target=/a; 1 act withheld; - seal", "intent_without_action? unexpected_action?"},
		{"kinds that differ", "0 intent withheld; 1 act kind=file_delete withheld; - seal", "intent_without_action[1] unexpected_action[2]"},
		{"envelopes are enough", "0 cycle withheld; 1 cycled withheld; 2 read_error withheld", "empty_cycle[1 2] transient_read_error[3]"},
	})
}

func TestThresholdsMoveTheLines(t *testing.T) {
	events := script("0 start; 0 intent target=/a; 2 beat output_bytes=40; 2 act target=/a; 3 run exit_code=1; 4 finish")
	if got := brief(judge(t, events, findings.Defaults())); got != "nonzero_exit[5] 2>4" {
		t.Error(got)
	}
	strict := findings.Thresholds{LowOutputAge: 2 * time.Second, LowOutputBeats: 1, LowOutputBytes: 40, LongRunning: 3 * time.Second, LoopFailures: 1, IntentWindow: time.Second}
	if got := brief(judge(t, events, strict)); got != "long_running[1 6] intent_without_action[2] low_output[1 3] unexpected_action[4] degenerate_loop[5] nonzero_exit[5]" {
		t.Error(got)
	}
	if _, err := findings.Of(each(events), findings.Thresholds{}); err == nil {
		t.Error("zero thresholds are taken")
	}
}

func TestAnErrorInTheEventsGivesNoResult(t *testing.T) {
	broken := func(yield func(event.Event, error) bool) { yield(event.Event{}, os.ErrClosed) }
	if _, err := findings.Of(broken, findings.Defaults()); !errors.Is(err, os.ErrClosed) {
		t.Error(err)
	}
}

func TestAFindingStaysSmall(t *testing.T) {
	found := judge(t, script(calls(strings.Repeat("a- ", 500))+"; - read_error error="+strings.Repeat("é", 5000)), findings.Defaults()).Findings
	if len(found[0].Events) != findings.MaxCited || !strings.Contains(found[0].Message, "500 times") || len(found[1].Message) > 300 {
		t.Errorf("%+v", found)
	}
}

func TestWhatWasNotReadIsNotEvaluated(t *testing.T) {
	const gaps = "call_without_result? degenerate_loop? result_without_call?"
	check(t, []scripted{
		{"a broken part", "0 unparsed; 1 call tool=t; - seal", "call_without_result[2 3] " + gaps},
		{"an admission", "0 call tool=t; 1 unread withheld; 2 result; - seal", gaps},
		{"another custom event", "0 note; - seal", ""},
		{"a governed run", "governed; @0 unparsed; @1 seal", ""},
	})
}

func TestAGovernedRunGoesByTheLedgersTime(t *testing.T) {
	events := script("governed; @0 start step=a; @1 finish step=a")
	events[1].SourceTime = sourceEpoch
	if result := judge(t, events, findings.Defaults()); len(result.Findings) > 0 {
		t.Errorf("a source time made a step long: %+v", result.Findings)
	}
}
