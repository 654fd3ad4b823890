package traces

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/docket-ledger/docket/internal/audit"
	"github.com/docket-ledger/docket/internal/importer"
	"github.com/docket-ledger/docket/internal/rawjson"
	"github.com/docket-ledger/docket/internal/testkit"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
	"github.com/docket-ledger/docket/projections/findings"
)

func TestARunIsSealedOnceItsRootHasComeAndLateSpansContinueIt(t *testing.T) {
	b := receiverOn(t, testkit.Ledger(t), Options{Settle: soon, Idle: never})
	b.send(span(1, 3), span(1, 2))
	b.send(span(2, 1))
	b.await("1: 2 3", "2: 1.")
	b.send(span(1, 1))
	b.await("1: 2 3 1.", "2: 1.")
	b.send(span(1, 2))
	b.expect("1: 2 3 1.", "2: 1.")
	b.send(span(1, 3), span(1, 4))
	b.await("1: 2 3 1.", "2: 1.", "1~2 after 1: 4.")
}

func TestARunWhoseRootNeverComesIsSealedWhenIdle(t *testing.T) {
	b := receiverOn(t, testkit.Ledger(t), Options{Settle: never, Idle: soon})
	b.send(span(1, 1))
	b.send(span(2, 2))
	b.await("1: 1", "2: 2.")
}

func TestARestartGoesOnInTheOpenRunsAndSealsThem(t *testing.T) {
	dir := t.TempDir()
	l, err := ledger.Create(dir, ledger.Setup{}, ledger.Options{})
	testkit.Check(t, err)
	_, err = l.Start(context.Background(), ledger.Opening{Name: "other"})
	testkit.Check(t, err)
	b := receiverOn(t, l, Options{Settle: never, Idle: never})
	for trace := range uint64(2) {
		b.send(span(trace+1, 2))
	}
	b.send(span(3, 1))
	// The ledger goes first, so the receiver seals nothing, as in a crash.
	testkit.Check(t, l.Close())
	b.Close()

	l, err = ledger.Open(dir, ledger.Options{})
	testkit.Check(t, err)
	t.Cleanup(func() { l.Close() })
	b = receiverOn(t, l, Options{Settle: soon, Idle: never})
	b.send(span(1, 2), span(1, 3))
	b.await("other:", "1: 2 3", "2: 2", "3: 1.")
	b.Close()
	receiverOn(t, l, Options{Settle: never, Idle: soon}).await("other:", "1: 2 3.", "2: 2.", "3: 1.")
}

func TestCloseSealsOnlyTheRunsThatHaveTheirRoot(t *testing.T) {
	b := newBench(t)
	b.send(span(1, 1))
	b.send(span(2, 2))
	b.Close()
	b.expect("1: 1.", "2: 2")
}

func TestEverySpanIsRecordedOnceHoweverRetriesAreCutAndRace(t *testing.T) {
	const traces, each = 3, 40
	l := testkit.Ledger(t)
	// Two receivers share no memory, and both seal at every chance.
	receivers := []*bench{receiverOn(t, l, Options{Settle: soon, Idle: soon}), receiverOn(t, l, Options{Settle: soon, Idle: soon})}
	var exporters sync.WaitGroup
	for seed := range uint64(6) {
		exporters.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			var spans []*tracepb.Span
			for _, n := range random.Perm(traces * each) {
				spans = append(spans, span(uint64(n%traces+1), uint64(n+1)))
			}
			for batch := range slices.Chunk(spans, 1+random.IntN(20)) {
				for receivers[random.IntN(2)].post(protobufType, "", wireOf(batch...)).Code == http.StatusServiceUnavailable {
					t.Log("sent again")
				}
			}
		})
	}
	exporters.Wait()
	seen := map[string]int{}
	for _, line := range receivers[0].story() {
		_, names, _ := strings.Cut(strings.TrimSuffix(line, "."), ":")
		for name := range strings.FieldsSeq(names) {
			seen[name]++
		}
	}
	for n := range traces * each {
		if times := seen[fmt.Sprint(n+1)]; times != 1 {
			t.Errorf("span %d is recorded %d times", n+1, times)
		}
	}
	for _, run := range testkit.Collect(t, l.Runs()) {
		if state, err := projections.Replay(l.Events(run, ledger.Read{})); err != nil || len(state.Calls) > 0 || state.UnmatchedResults > 0 {
			t.Errorf("%+v, %v", state, err)
		}
	}
}

func TestASpanThatDiffersIsKeptThoughItsIDIsKnown(t *testing.T) {
	b := newBench(t)
	changed := span(1, 2)
	changed.Status = &tracepb.Status{Code: tracepb.Status_STATUS_CODE_ERROR}
	b.send(span(1, 2), span(1, 2))
	b.send(changed)
	b.expect("1: 2 2")
}

func TestALongTraceOutlivesWhatIsRemembered(t *testing.T) {
	b := newBench(t)
	var spans []*tracepb.Span
	want := "1:"
	for n := range uint64(1500) {
		spans, want = append(spans, span(1, n+1)), fmt.Sprint(want, " ", n+1)
	}
	b.send(spans[:1400]...)
	b.remembered = maxRemembered
	if b.send(span(2, 1)); len(b.traces) != 1 {
		t.Errorf("%d traces are remembered", len(b.traces))
	}
	b.send(spans...)
	b.expect(want, "2: 1")
}

func TestAnErasedRunTakesNoMoreSpansAndIsStillSealed(t *testing.T) {
	b := newBench(t)
	b.send(span(1, 1))
	_, err := b.ledger.Erase(context.Background(), ledger.Erasure{Run: 1, Reason: "asked"})
	testkit.Check(t, err)
	b.send(span(1, 2))
	b.Close()
	b.expect(":.", "1: 2")
}

func TestAFileAndARequestOfTheSameSpansAreOneTrace(t *testing.T) {
	for _, style := range []protojson.MarshalOptions{{}, {UseProtoNames: true, UseEnumNumbers: true, EmitUnpopulated: true, Indent: " "}} {
		fileOf := func(spans ...*tracepb.Span) []byte { return []byte(style.Format(export(spans...))) }
		b := newBench(t)
		b.send(span(1, 1), span(1, 2))
		b.imported(fileOf(span(1, 2), span(1, 3)))
		b.expect("1: 1 2 3.")
		b.send(span(1, 3), span(1, 4))
		b.Close()
		if again := b.imported(fileOf(span(1, 1), span(1, 4))); again != (importer.Summary{Known: 1}) {
			t.Errorf("%+v", again)
		}
		b.expect("1: 1 2 3.", "1~2 after 1: 4.")
	}
}

// outcome is what a ledger's runs come to, whatever the order of their events.
func (b *bench) outcome() (lines []string) {
	for _, run := range testkit.Collect(b.t, b.ledger.Runs()) {
		s, err := projections.Replay(b.ledger.Events(run, ledger.Read{}))
		testkit.Check(b.t, err)
		lines = append(lines, fmt.Sprint(s.Name, s.ToolCalls, s.ToolResults, s.FailedResults, s.UnmatchedResults, s.Tokens))
		judged, err := audit.Judge(b.ledger.Events(run, ledger.Read{}), findings.Defaults())
		testkit.Check(b.t, err)
		for _, f := range judged.Findings {
			lines = append(lines, fmt.Sprint(s.Name, f.Rule, f.At, len(f.Events)))
		}
	}
	slices.Sort(lines)
	return lines
}

func TestSpansInAnyOrderGiveTheFindingsOfAnImport(t *testing.T) {
	spans := []*tracepb.Span{span(1, 1)}
	for n := range uint64(5) {
		s := span(1, n+2)
		s.Attributes, s.Status = append(s.Attributes, text("gen_ai.tool.name", "pay")), &tracepb.Status{Code: tracepb.Status_STATUS_CODE_ERROR}
		spans = append(spans, s)
	}
	spans[5].EndTimeUnixNano += 86400e9
	live, file := newBench(t), newBench(t)
	for _, s := range slices.Backward(spans) {
		live.send(s)
	}
	live.Close()
	file.imported([]byte(protojson.Format(export(spans...))))
	if got, want := live.outcome(), file.outcome(); !slices.Equal(got, want) || len(want) < 3 {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestRealTracesAreTheSameLiveAndImported(t *testing.T) {
	paths, _ := filepath.Glob(testkit.Corpus(t, "runs/otlp-json/*--*"))
	if len(paths) == 0 {
		t.Fatal("the corpus has no traces")
	}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		testkit.Check(t, err)
		live, file := newBench(t), newBench(t)
		for value, err := range rawjson.NewSource(strings.NewReader(string(content)), int64(len(content))).Whole().Values() {
			testkit.Check(t, err)
			requests := slices.Collect(value.Elements())
			if requests == nil {
				requests = append(requests, value)
			}
			for _, request := range requests {
				if answer := live.post(jsonType, "", request.Bytes()); answer.Body.String() != "{}" {
					t.Errorf("%s: %s", path, answer.Body)
				}
			}
		}
		file.imported(content)
		if added := live.imported(content); added.Runs > 0 || added.Events > uint64(len(live.story())) {
			t.Errorf("%s: the import added more than seals: %+v", path, added)
		}
		if got, want := live.outcome(), file.outcome(); !slices.Equal(got, want) {
			t.Errorf("%s:\ngot  %q\nwant %q", path, got, want)
		}
	}
}

func BenchmarkReceive(b *testing.B) {
	const batch = 512
	for _, perTrace := range []uint64{1, 16, batch} {
		b.Run(fmt.Sprint(perTrace, " spans a trace"), func(b *testing.B) {
			receiver, n := newBench(b), uint64(0)
			for b.Loop() {
				spans := make([]*tracepb.Span, batch)
				for i := range spans {
					spans[i] = span(n/perTrace+1, n+2)
					spans[i].Attributes = append(spans[i].Attributes, text("gen_ai.tool.call.result", strings.Repeat("x", 500)))
					n++
				}
				receiver.send(spans...)
			}
			b.ReportMetric(float64(n)/b.Elapsed().Seconds(), "spans/s")
		})
	}
}

func TestALateAttributeTagsAllOfItsTrace(t *testing.T) {
	b := receiverOn(t, testkit.Ledger(t), Options{Settle: never, Idle: never, SubjectAttributes: []string{"user.id"}})
	about := func(s *tracepb.Span, key, subject string) *tracepb.Span {
		s.Attributes = append(s.Attributes, text(key, subject))
		return s
	}
	b.send(span(1, 2))
	b.send(span(2, 2))
	b.send(about(span(1, 1), "user.id", "ann"))
	b.sealer.seal(t.Context(), func(run quietRun) bool { return run.Rooted })
	b.send(about(span(1, 3), "docket.subject", "bob"))
	whole := export(span(3, 1))
	whole.ResourceSpans[0].Resource.Attributes = append(whole.ResourceSpans[0].Resource.Attributes, text("user.id", "cy"))
	wire, _ := proto.Marshal(whole)
	b.post(protobufType, "", wire)
	if answer := b.post(protobufType, "", wireOf(about(span(4, 1), "user.id", "two\nlines"))); !strings.Contains(answer.Body.String(), "no subject tag") {
		t.Errorf("a value that is no tag got %q", answer.Body)
	}
	b.expect("1: 2 1.", "2: 2", "1~2 after 1: 3", "3: 1")
	runs := testkit.Collect(t, b.ledger.Runs())
	for subject, want := range map[string][]uint64{"ann": {runs[0]}, "bob": {runs[0], runs[2]}, "cy": {runs[3]}} {
		for _, run := range append(want, runs[1]) {
			if has, err := b.ledger.HasSubject(run, subject); err != nil || has != (run != runs[1]) {
				t.Errorf("run %d has the tag %s: %v, %v", run, subject, has, err)
			}
		}
	}
}

func TestSendersWithOtherNamesShareNoRun(t *testing.T) {
	b := newBench(t)
	for n, sender := range []string{"a", "b", "", "a"} {
		b.sender = sender
		b.send(span(1, 1), span(1, uint64(n+2)))
	}
	b.expect("1: 1 2 5", "1~2: 1 3", "1~3: 1 4")
}

func TestMemoryIsAskedForBeforeItIsTaken(t *testing.T) {
	b, s := newBench(t), span(1, 1)
	s.Name = strings.Repeat("\x01", 8<<20)
	packed := zipped(wireOf(s))
	// The first is too little to unpack the body, and the second to write it as JSON.
	for _, room := range []int64{1 << 20, 16 << 20} {
		b.reserve = func(size int64) error {
			if size > room {
				return errors.New("no room")
			}
			return nil
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		answer := b.post(protobufType, "gzip", packed)
		runtime.ReadMemStats(&after)
		if taken := after.TotalAlloc - before.TotalAlloc; answer.Code != http.StatusTooManyRequests || taken > uint64(room) {
			t.Errorf("with room for %d bytes it took %d, and answered %d", room, taken, answer.Code)
		}
	}
	b.expect()
}
