package importer

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
)

// growing is a source whose text is made of its first parts.
type growing struct {
	parts []string
	text  func(parts ...string) string
}

func growingSources() map[string]growing {
	var spans, steps []string
	for n := range 8 {
		spans = append(spans, request("app", toolSpan(1, 20-n, "")))
		steps = append(steps, plain(fmt.Sprint("r", n%2), "incarnation", fmt.Sprintf(`,"number":%d`, n)))
	}
	messages := []string{ask, call, answer, call, answer, ask}
	return map[string]growing{
		"record":   {messages, func(parts ...string) string { return `{"id":"x","messages":[` + strings.Join(parts, ",") + "]}" }},
		"messages": {messages, lines},
		"claude":   {claudeLines[1:], lines},
		"codex":    {codexLines, lines},
		"plain":    {steps, lines},
		"otlp":     {spans, lines},
		"atif": {atifSteps, func(parts ...string) string {
			return trajectory("", fmt.Sprintf(`,"final_metrics":{"total_steps":%d}`, len(parts)), parts...)
		}},
	}
}

// content counts what must not depend on how a source was split into runs.
func (b *bench) content() map[string]int {
	counts := map[string]int{}
	for _, e := range b.events() {
		payload := string(e.Payload.Bytes)
		switch body := e.Body.(type) {
		case event.RunOpened, event.RunSealed:
		case event.ModelCall:
			counts["tokens"] += int(body.InputTokens + body.OutputTokens)
		default:
			if !strings.HasPrefix(payload, `{"final_metrics"`) && !strings.HasPrefix(payload, `{"resourceSpans"`) {
				counts[e.Body.Type()+" "+payload]++
			}
		}
	}
	return counts
}

func TestAGrownSourceGoesOnInLinkedRunsWithNothingTwice(t *testing.T) {
	for name, source := range growingSources() {
		whole := newBench(t)
		first := whole.add(source.text(source.parts...))
		b, continued := newBench(t), uint64(0)
		for size := 1; size <= len(source.parts); size++ {
			continued += b.add(source.text(source.parts[:size]...)).Continued
		}
		if got, want := fmt.Sprint(b.content()), fmt.Sprint(whole.content()); got != want || continued != uint64(len(source.parts))-first.Runs {
			t.Errorf("%s: %d continuations with\n%s\nwant\n%s", name, continued, got, want)
		}
		for size := 1; size <= len(source.parts); size++ {
			if again := b.add(source.text(source.parts[:size]...)); again.Events > 0 {
				t.Errorf("%s: the first %d parts again: %+v", name, size, again)
			}
		}
	}
}

func TestAResultNeverAnswersAnotherCallThanItsOwnOfTheEarlierRun(t *testing.T) {
	b := newBench(t)
	b.add(lines(call))
	b.add(lines(call, call, answer, answer))
	equal(t, b.story()[3:], "run in.json#1~2 after 1", "message {assistant}", `call in 1 {"id":"c","tool":"clock","arguments":{"zone":"CET"}}`,
		"tool_result {0 ok}", "tool_result {2 ok}")
}

func TestARepeatAddsNothingInWhateverOrderCopiesCame(t *testing.T) {
	var parts []string
	for n := range 24 {
		parts = append(parts, fmt.Sprintf(`{"role":"user","content":"%d"}`, n))
	}
	for seed := range uint64(4) {
		var text string
		for _, size := range rand.New(rand.NewPCG(seed, 0)).Perm(len(parts)) {
			text += "[" + strings.Join(parts[:size+1], ",") + "]\n"
		}
		b := newBench(t)
		if first, again := b.add(text), b.add(text); first.Runs != 24 || again != (Summary{Known: 24}) {
			t.Errorf("seed %d: %+v, then %+v", seed, first, again)
		}
	}
}

func TestOtherFieldsOrAnotherBeginningMakeNoContinuation(t *testing.T) {
	b := newBench(t)
	b.add(`{"trial":1,"messages":[` + ask + `,` + call + `]}`)
	if got := b.add(lines(`{"trial":2,"messages":`+list+`}`, `{"trial":1,"messages":[`+ask+`,`+ask+`,`+call+`]}`)); got.Runs != 2 || got.Continued != 0 || got.ToolCalls != 2 {
		t.Errorf("%+v", got)
	}
}

func TestALineThatWasBeingWrittenDoesNotHideTheGrowth(t *testing.T) {
	b := newBench(t)
	for _, c := range []struct {
		text string
		want Summary
	}{
		{lines(ask) + call[:9], Summary{Runs: 1, Events: 4, Skipped: 1}},
		{lines(ask) + call[:9], Summary{Known: 1}},
		{lines(ask), Summary{Known: 1}},
		{lines(ask) + call[:20], Summary{Runs: 1, Continued: 1, Events: 3, Skipped: 1}},
		{lines(ask) + call[:20], Summary{Known: 1}},
		{lines(ask, call) + "{", Summary{Runs: 1, Continued: 1, Events: 5, ToolCalls: 1, Skipped: 1}},
		{lines(ask, call, "{", ask), Summary{Runs: 1, Continued: 1, Events: 3}},
		{lines(ask, call, "{", ask), Summary{Known: 1}},
	} {
		if got := b.add(c.text); got != c.want {
			t.Errorf("%s: got %+v, want %+v", c.text, got, c.want)
		}
	}
}

// interrupt imports until the first append.
func (b *bench) interrupt(text string) {
	b.t.Helper()
	ctx, cancel := context.WithCancel(b.t.Context())
	defer cancel()
	b.Summary, b.Progress = Summary{}, func(int64, int64) {
		if b.Summary.Events > 0 {
			cancel()
		}
	}
	if err := b.Import(ctx, "dir/in.json", strings.NewReader(text)); !errors.Is(err, context.Canceled) {
		b.t.Fatalf("got %v", err)
	}
	b.Progress = nil
}

func TestAnInterruptedImportFinishesThoughItsSourceHasGrown(t *testing.T) {
	for name, part := range map[string]func(n int) string{
		"claude": func(n int) string { return claudeReply(fmt.Sprint(n/2), n, `{"type":"tool_use","id":"a"}`) },
		"codex":  func(n int) string { return codexCount(1, n/2) },
		"plain":  func(n int) string { return plain("r", "incarnation", fmt.Sprintf(`,"number":%d`, n)) },
		"otlp":   func(n int) string { return request("app", toolSpan(1, 5000-n, "")) },
	} {
		var parts []string
		for n := range 2*batchEvents + 300 {
			parts = append(parts, part(n))
		}
		whole, b := newBench(t), newBench(t)
		whole.add(lines(parts...))
		b.interrupt(lines(parts[:batchEvents+101]...))
		b.add(lines(parts[:batchEvents+151]...))
		b.interrupt(lines(parts...))
		b.add(lines(parts...))
		if fmt.Sprint(b.content()) != fmt.Sprint(whole.content()) {
			t.Errorf("%s: the content differs from that of one import", name)
		}
		for _, run := range testkit.Collect(t, b.Ledger.Runs()) {
			if head, err := b.Ledger.Head(run); err != nil || !head.Sealed {
				t.Errorf("%s: run %d is open (%v)", name, run, err)
			}
		}
	}
}

func TestAnUnfinishedRunThatOthersWroteToIsNotFinished(t *testing.T) {
	text := strings.Repeat(lines(ask), batchEvents+9)
	b := newBench(t)
	b.interrupt(text)
	_, err := b.Ledger.Append(t.Context(), 1, ledger.Batch{Events: []event.Draft{{Body: event.Custom{Name: "a.note"}}}})
	testkit.Check(t, err)
	if added, err := b.try(text); err == nil || !strings.Contains(err.Error(), "run 1 is unfinished") || added.Events > 0 {
		t.Errorf("%+v, %v", added, err)
	}
}

func TestNoIdentityOutlivesAnErasureOfWhatItWasMadeFrom(t *testing.T) {
	for name, source := range growingSources() {
		b := newBench(t)
		b.add(source.text(source.parts[0]))
		b.add(source.text(source.parts[:3]...))
		_, err := b.Ledger.Erase(t.Context(), ledger.Erasure{Run: 1, Seqs: []uint64{1}, Reason: "asked"})
		testkit.Check(t, err)
		if again := b.add(source.text(source.parts[:3]...)); again.Runs != 1 || again.Continued != 0 {
			t.Errorf("%s: %+v", name, again)
		}
	}
}

func TestARunWithoutTheSubjectTagIsNotContinued(t *testing.T) {
	b := newBench(t)
	b.add(lines(ask))
	b.Subjects = []string{"ann"}
	if got := b.add(lines(ask, call)); got.Continued != 0 || got.Events != 5 || len(b.warnings) != 1 || !strings.Contains(b.warnings[0], `tag "ann"`) {
		t.Errorf("%+v %q", got, b.warnings)
	}
	if got := b.add(lines(ask, call, answer)); got.Continued != 1 || got.Events != 3 || len(b.warnings) != 1 {
		t.Errorf("%+v %q", got, b.warnings)
	}
}
