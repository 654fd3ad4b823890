package importer

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
)

func TestAnImportNeverGoesOnInAnErasedRun(t *testing.T) {
	text := "[" + strings.Repeat(ask+",", 2*batchEvents) + ask + "]"
	for _, interrupted := range []bool{false, true} {
		b := newBench(t)
		ctx, cancel := context.WithCancel(t.Context())
		b.Progress = func(int64, int64) {
			if b.Summary.Runs == 0 {
				return
			}
			_, err := b.Ledger.Erase(ctx, ledger.Erasure{Run: 1, Seqs: []uint64{5}, Reason: "asked"})
			if testkit.Check(t, err); interrupted {
				cancel()
			}
		}
		err := b.Import(ctx, "in.json", strings.NewReader(text))
		if cancel(); err == nil || errors.Is(err, context.Canceled) != interrupted || !interrupted && !strings.Contains(err.Error(), "was erased") {
			t.Fatalf("got %v", err)
		}
		b.Progress = nil
		again := b.add(text)
		head, err := b.Ledger.Head(1)
		if err != nil || head.Events != batchEvents+1 || again.Runs != 1 || again.Events != 2*batchEvents+3 {
			t.Fatalf("the erased run has %d events (%v), and the next import added %+v", head.Events, err, again)
		}
	}
}

func TestImportedRunsAreErasedByTheirSubject(t *testing.T) {
	b := newBench(t)
	b.Subjects = []string{"ann"}
	b.add(list + "\n[" + ask + "]")
	if again := b.add(list); again.Known != 1 {
		t.Fatalf("a repeat added %+v", again)
	}
	b.Subjects = []string{"ann", "bob"}
	if _, err := b.try(list); err == nil || !strings.Contains(err.Error(), `without the subject tag "bob"`) {
		t.Fatalf("a repeat with a new tag gives %v", err)
	}
	erased, err := b.Ledger.Erase(t.Context(), ledger.Erasure{Subject: "ann", Reason: "asked"})
	if left := strings.Join(b.payloads("message"), ""); err != nil || len(erased) != 2 || left != "" {
		t.Fatalf("erased %+v (%v), and left %q", erased, err, left)
	}
}

func TestErasingAMessageTakesTheResultsWithinItAlong(t *testing.T) {
	b := newBench(t)
	b.add(`[{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"find","input":{}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"secret"},{"type":"text","text":"go on"}]}]`)
	if before := b.payloads("tool_result"); len(before) != 1 || !strings.Contains(before[0], "secret") {
		t.Fatalf("the results are %q", before)
	}
	_, err := b.Ledger.Erase(t.Context(), ledger.Erasure{Run: 1, Seqs: []uint64{3}, Reason: "asked"})
	if left := strings.Join(append(b.payloads("message"), b.payloads("tool_result")...), ""); err != nil || strings.Contains(left, "secret") {
		t.Fatalf("left %q, %v", left, err)
	}
}
