package importer

import (
	"fmt"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
)

func chatLines(messages ...string) transcript {
	whole, _ := rawjson.Parse([]byte("[" + strings.Join(messages, ",") + "]"))
	return conversation(rawjson.Value{}, nil, elements(whole))
}

func (b *bench) lineageOf(messages ...string) *lineage {
	r := &recording{Importer: b.Importer, file: &file{source: rawjson.NewSource(nil, 0)}, transcript: chatLines(messages...)}
	l, err := r.findLineage(b.t.Context(), r.firstChain())
	testkit.Check(b.t, err)
	return l
}

// addAsFirstReader records what is new of the messages as the first reader did if it saw no call in them.
func (b *bench) addAsFirstReader(kept int, messages ...string) {
	rest := b.lineageOf(messages...).rest()
	var drafts []event.Draft
	for _, m := range messages[rest.from:] {
		drafts = append(drafts, event.Draft{Body: event.Message{Role: event.RoleUser}, Payload: []byte(m)})
	}
	drafts = append(drafts, event.Draft{Body: event.RunSealed{End: event.Ended}})
	_, err := b.Ledger.Start(b.t.Context(), ledger.Opening{
		Details: []byte(firstDetails), Key: rest.key, Continues: rest.continues,
		Events: drafts[:min(kept, len(drafts))],
	})
	testkit.Check(b.t, err)
}

const (
	toolUse      = `{"role":"assistant","content":[{"toolUse":{"toolUseId":"a","name":"pay","input":{}}}]}`
	toolResult   = `{"role":"user","content":[{"toolResult":{"toolUseId":"a","content":[]}}]}`
	firstDetails = `{"format":"openai-chat","file":"in.json","record":1}`
	everyEvent   = 99
)

func TestAMisreadTranscriptIsCorrectedOnceAndGrowsFromThere(t *testing.T) {
	b := newBench(t)
	b.addAsFirstReader(everyEvent, ask)
	b.addAsFirstReader(everyEvent, ask, toolUse, toolResult)
	if b.audit(1) != "" || b.audit(4) != "?" {
		t.Errorf("the audit gives %q and %q", b.audit(1), b.audit(4))
	}
	if got := b.add(lines(ask, toolUse, toolResult)); got != (Summary{Runs: 1, Corrected: 1, Events: 6, ToolCalls: 1, ToolResults: 1}) {
		t.Errorf("%+v", got)
	}
	if opening := b.events()[7]; opening.Body.(event.RunOpened).Continues != 4 || b.audit(opening.Run) != "" {
		t.Errorf("the correction opens with %+v", opening.Body)
	}
	for run, want := range map[uint64]uint64{1: 8, 4: 8, 8: 0} {
		if by, err := Corrections(b.Ledger)(run); err != nil || by != want {
			t.Errorf("run %d is corrected by %d (%v)", run, by, err)
		}
	}
	if again := b.add(lines(ask, toolUse, toolResult)); again != (Summary{Known: 1}) {
		t.Errorf("again: %+v", again)
	}
	if grown := b.add(lines(ask, toolUse, toolResult, ask)); grown != (Summary{Runs: 1, Continued: 1, Events: 3}) {
		t.Errorf("grown: %+v", grown)
	}
}

func TestATranscriptThatWouldBeReadNoBetterIsNotRecordedAgain(t *testing.T) {
	inText := `{"role":"assistant","content":"<tool_call>{}</tool_call>"}`
	b := newBench(t)
	b.addAsFirstReader(everyEvent, ask, ask)
	b.addAsFirstReader(everyEvent, inText)
	if got := b.add(lines(ask, ask)); got != (Summary{Known: 1}) {
		t.Errorf("%+v", got)
	}
	if got := b.add(lines(inText)); got != (Summary{Known: 1, Unread: 1}) || b.audit(5) != "?" {
		t.Errorf("%+v, and the audit gives %q", got, b.audit(5))
	}
	if got := b.add(lines(ask, ask, toolUse, toolResult)); got.Continued != 1 || got.Corrected != 0 {
		t.Errorf("grown: %+v", got)
	}
}

func TestARunThatWouldPassForCleanIsCorrectedToSayWhatIsNotRead(t *testing.T) {
	stranger := `{"role":"tool","tool_call_id":"other","content":""}`
	reply := `{"role":"assistant","content":"ls"}`
	b := newBench(t)
	rest := b.lineageOf(reply, stranger).rest()
	_, err := b.Ledger.Start(t.Context(), ledger.Opening{Details: []byte(firstDetails), Key: rest.key, Events: []event.Draft{
		{Body: event.Message{Role: event.RoleAssistant}, Payload: []byte(reply)},
		{Body: event.ToolResult{Status: event.StatusOK}, Payload: []byte(stranger)},
		{Body: event.RunSealed{End: event.Ended}},
	}})
	testkit.Check(t, err)
	if got := b.add(lines(reply, stranger)); got.Corrected != 1 || got.Unread != 1 || b.audit(5) != "?" {
		t.Errorf("%+v, and the audit gives %q", got, b.audit(5))
	}
}

func TestAnInterruptedImportOfTheFirstReaderIsFinishedOrCorrected(t *testing.T) {
	for corrected, messages := range [][]string{{ask, ask, ask, toolUse, toolResult}, {toolUse, toolResult, ask, ask, ask}} {
		b := newBench(t)
		b.addAsFirstReader(3, messages...)
		got := b.add(lines(messages...))
		if head, err := b.Ledger.Head(1); err != nil || !head.Sealed || got.Corrected != uint64(corrected) || got.ToolCalls != 1 {
			t.Errorf("%+v, and run 1 is at %+v (%v)", got, head, err)
		}
	}
}

func TestEarlierImportsAddNothingToTheCostOfAnItem(t *testing.T) {
	b := newBench(t)
	var messages []string
	for n := range 12 {
		messages = append(messages, fmt.Sprintf(`{"role":"user","content":"%d"}`, n))
		b.add(lines(messages...))
		b.add(strings.Repeat(lines(fmt.Sprintf(`{"role":"user","content":"other %d"}`, n)), 20))
	}
	// Each item is hashed and looked up once for each chain.
	if l := b.lineageOf(append(messages, ask)...); len(l.chains) != 2 || l.known.to != 12 {
		t.Errorf("%d chains, and %d items known", len(l.chains), l.known.to)
	}
}

func TestCopiesOfAMisreadTranscriptAreCorrectedOnceInAnyOrder(t *testing.T) {
	all := []string{toolUse, toolResult, ask, toolUse, toolResult, ask, toolUse, toolResult}
	for _, order := range [][]int{{2, 5, 8}, {8, 5, 2}, {5, 2, 8}, {3, 8}} {
		b := newBench(t)
		var old []uint64
		for _, length := range []int{2, 5, 8} {
			b.addAsFirstReader(everyEvent, all[:length]...)
			old = append(old, b.lineageOf(all[:length]...).known.run)
		}
		var calls uint64
		for _, length := range order {
			calls += b.add(lines(all[:length]...)).ToolCalls
		}
		for _, run := range old {
			if by, err := Corrections(b.Ledger)(run); err != nil || by == 0 || calls != 3 {
				t.Errorf("%v: %d calls, and run %d is corrected by %d (%v)", order, calls, run, by, err)
			}
		}
		b.Importer = &Importer{Ledger: b.Ledger, SpoolDir: b.SpoolDir}
		for _, length := range order {
			if again := b.add(lines(all[:length]...)); again != (Summary{Known: 1}) {
				t.Errorf("%v, %d again: %+v", order, length, again)
			}
		}
		if erased, err := b.Ledger.Erase(t.Context(), ledger.Erasure{Run: old[2], DryRun: true}); err != nil || len(erased) != 2 {
			t.Errorf("%v: an erasure of the last run reaches %+v (%v)", order, erased, err)
		}
	}
}
