package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"iter"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/signer"
	"github.com/docket-ledger/docket/verify"
)

// opened opens a ledger, creating it if need be, and closes it with the test.
func opened(t testing.TB, dir string, options Options) *Ledger {
	t.Helper()
	l, err := Open(dir, options)
	if errors.Is(err, ErrNoLedger) {
		l, err = Create(dir, Setup{Origin: "example.com/log"}, options)
	}
	check(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

var (
	sharing       = Options{Shared: true}
	sharingToRead = Options{Shared: true, ReadOnly: true}
)

func holds(l *Ledger) bool { s := l.seat.Load(); return s.local != nil && !s.left.Load() }

// pair returns a ledger's holder, and a handle that has joined it.
func pair(t testing.TB, options Options) (holder, joined *Ledger) {
	t.Helper()
	dir := t.TempDir()
	holder, joined = opened(t, dir, options), opened(t, dir, options)
	if !holds(holder) || holds(joined) {
		t.Fatal("the second handle has not joined the first")
	}
	return holder, joined
}

func begun(t testing.TB, l *Ledger, drafts ...event.Draft) uint64 {
	t.Helper()
	appended, err := l.Start(t.Context(), Opening{Events: drafts})
	check(t, err)
	return appended.Run
}

func wordsOf(t testing.TB, l *Ledger, run uint64) string {
	t.Helper()
	var texts []string
	for _, e := range collect(t, l.Events(run, Read{From: 1})) {
		texts = append(texts, string(e.Payload.Bytes))
	}
	return strings.Join(texts, " ")
}

func verifies(t testing.TB, l *Ledger, evidence []byte) *verify.Result {
	t.Helper()
	trust, err := verify.ParseTrust(strings.NewReader(must(l.TrustFile())))
	check(t, err)
	result, err := verify.Evidence(bytes.NewReader(evidence), trust, verify.Options{})
	check(t, err)
	return result
}

// outcome spells a call's results, with all that errors.Is and errors.As find in its error.
func outcome(results ...any) string {
	var text strings.Builder
	for _, result := range results {
		err, failed := result.(error)
		if !failed {
			fmt.Fprintf(&text, "%+v; ", result)
			continue
		}
		sequence, _ := errors.AsType[*SequenceError](err)
		conflict, _ := errors.AsType[*KeyConflictError](err)
		is := slices.DeleteFunc(slices.Clone(sentinels), func(s error) bool { return !errors.Is(err, s) })
		fmt.Fprintf(&text, "error %q is %q %#v %#v; ", err, is, sequence, conflict)
	}
	return text.String()
}

// shape is an event without what is random.
func shape(e event.Event, err error) string {
	if _, opens := e.Body.(event.RunOpened); opens || e.Run == event.LedgerRun {
		return outcome(e.Run, e.Index, e.Payload.State, string(e.Payload.Bytes), err)
	}
	return outcome(e.Run, e.Seq, e.Index, e.Time, e.SourceTime, e.Body, e.Payload.State, e.Payload.Bytes == nil, string(e.Payload.Bytes), err)
}

func shapes(events iter.Seq2[event.Event, error]) (all string) {
	for e, err := range events {
		all += shape(e, err) + "\n"
	}
	return all
}

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

type methodCase struct {
	method string
	call   func(*Ledger) string
}

// methodCases are calls to be made in order, on a new ledger.
func methodCases(t *testing.T) []methodCase {
	ctx := t.Context()
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	odd := []event.Draft{
		{Body: event.SourceRecord{}, SourceTime: noon.Add(time.Microsecond)},
		{Body: event.Custom{Name: "acme.note"}, Payload: []byte{}},
		{Body: event.SourceRecord{}, Payload: []byte("\xff\x00")},
	}
	opening := Opening{Name: "first", Details: []byte(`{"a":"<b>"}`), Subjects: []string{"ann"}, Key: "k\xff", Events: odd}
	starts := func(o Opening) methodCase {
		return methodCase{"Start", func(l *Ledger) string { return outcome(l.Start(ctx, o)) }}
	}
	appends := func(ctx context.Context, run uint64, b Batch) methodCase {
		return methodCase{"Append", func(l *Ledger) string { return outcome(l.Append(ctx, run, b)) }}
	}
	composes := func(run uint64, key string, fail error, drafts ...event.Draft) methodCase {
		return methodCase{"Compose", func(l *Ledger) (seen string) {
			appended, err := l.Compose(ctx, run, func(c *Composer) error {
				seen += outcome(c.Head().Events, c.Now()) + outcome(c.Once(key))
				for _, draft := range drafts {
					seen += outcome(c.Add(draft, func(e event.Event) error { seen += shape(e, nil); return nil }))
				}
				return fail
			})
			return seen + outcome(appended, err)
		}}
	}
	erases := func(e Erasure) methodCase {
		return methodCase{"Erase", func(l *Ledger) string {
			erased, err := l.Erase(ctx, e)
			if len(erased) > 0 {
				return outcome(erased, erased[0].Kept, err)
			}
			return outcome(err)
		}}
	}
	evidence := func(l *Ledger) func([]byte, error) string {
		return func(evidence []byte, err error) string {
			if err != nil {
				return outcome(err)
			}
			return outcome(verifies(t, l, evidence).Size)
		}
	}
	return []methodCase{
		starts(opening), starts(opening), starts(Opening{Name: "first"}), starts(Opening{Key: "k\xff"}),
		starts(Opening{Name: "bad\n"}), starts(Opening{Continues: 99}), starts(Opening{Events: []event.Draft{{}}}),
		starts(Opening{Continues: 1, Events: blanks(2000)}), starts(Opening{Charter: &event.Charter{}}),
		appends(ctx, 1, Batch{Events: says("a"), Key: "x"}), appends(ctx, 1, Batch{Events: says("a"), Key: "x"}),
		appends(ctx, 1, Batch{Events: says("b"), Key: "x"}), appends(ctx, 1, Batch{Events: says("b"), ExpectSeq: 2}),
		appends(ctx, 1, Batch{}), appends(ctx, 0, Batch{Events: odd}), appends(ctx, 2, Batch{Events: odd}),
		appends(ctx, 1, Batch{Events: []event.Draft{{}}}), appends(cancelled, 1, Batch{Events: odd}),
		appends(ctx, 5, Batch{Events: []event.Draft{seal}}), appends(ctx, 5, Batch{Events: odd}),
		composes(1, "y", nil, odd...), composes(1, "y", nil, odd...), composes(1, "x", nil), composes(1, "z", os.ErrInvalid, odd...),
		composes(1, "z", nil), composes(2, "z", nil), composes(5, "z", nil, odd...), composes(0, "z", nil),
		{"Now", func(l *Ledger) string { return outcome(l.Now()) }},
		{"Share", func(l *Ledger) string { return outcome(l.Share(), l.Share()) }},
		{"Head", func(l *Ledger) string {
			head, err := l.Head(5)
			return outcome(head.Events, head.Time, head.Sealed, err, errorOf(l.Head(2)))
		}},
		{"Event", func(l *Ledger) string { return shape(l.Event(1, 2)) + shape(l.Event(1, 0)) + shape(l.Event(1, 99)) }},
		{"Events", func(l *Ledger) string {
			return shapes(l.Events(1, Read{})) + shapes(l.Events(5, Read{From: 7})) + shapes(l.Events(1, Read{From: 99})) + shapes(l.Events(2, Read{}))
		}},
		{"Log", func(l *Ledger) string {
			return shapes(l.Log(Read{SkipPayloads: true})) + shapes(l.Log(Read{From: 1 << 40}))
		}},
		{"Tail", func(l *Ledger) string {
			brief, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
			defer cancel()
			return shapes(l.Tail(cancelled, Read{})) + shapes(l.Tail(brief, Read{From: 1 << 40}))
		}},
		{"Runs", func(l *Ledger) string { return outcome(collect(t, l.Runs())) }},
		{"RunNamed", func(l *Ledger) string { return outcome(l.RunNamed("first")) + outcome(l.RunNamed("none")) }},
		{"RunStartedWith", func(l *Ledger) string { return outcome(l.RunStartedWith("k\xff")) + outcome(l.RunStartedWith("")) }},
		{"HasSubject", func(l *Ledger) string { return outcome(l.HasSubject(1, "ann")) + outcome(l.HasSubject(5, "ann")) }},
		{"OwnerTag", func(l *Ledger) string {
			return outcome(must(l.OwnerTag("a")) == must(l.OwnerTag("b")), must(l.OwnerTag("")))
		}},
		{"Await", func(l *Ledger) string { return outcome(l.Await(ctx, 0), l.Await(cancelled, 1<<40)) }},
		{"LogSizes", func(l *Ledger) string { return outcome(l.LogSizes()) }},
		{"RunSizes", func(l *Ledger) string { return outcome(l.RunSizes(1)) }},
		{"CheckSpace", func(l *Ledger) string { return outcome(l.CheckSpace(1), errors.Is(l.CheckSpace(1<<62), ErrNoSpace)) }},
		{"CheckAppend", func(l *Ledger) string { return outcome(l.CheckAppend()) }},
		{"Interval", func(l *Ledger) string {
			return outcome(l.Interval(time.Time{}, noon.Add(time.Nanosecond))) + outcome(l.Interval(noon.Add(time.Hour), time.Time{}))
		}},
		{"Hold", func(l *Ledger) string { return outcome(l.Hold(ctx, 1, "a case"), l.Hold(ctx, 2, "")) }},
		{"Holds", func(l *Ledger) string { return outcome(l.Holds()) }},
		erases(Erasure{Run: 1, Reason: "asked"}), erases(Erasure{Subject: "ann", Reason: "asked", Partial: true}), erases(Erasure{}),
		{"Release", func(l *Ledger) string { return outcome(l.Release(ctx, 1, "over"), l.Release(ctx, 1, "")) }},
		erases(Erasure{Run: 1, Reason: "asked", DryRun: true}), erases(Erasure{Run: 1, Seqs: []uint64{3}, Reason: "asked"}),
		{"Events", func(l *Ledger) string { return shapes(l.Events(1, Read{})) }},
		{"StartLate", func(l *Ledger) string { return outcome(l.StartLate(ctx, Opening{Continues: 1, Events: odd})) }},
		{"SetRetention", func(l *Ledger) string {
			return outcome(l.SetRetention(ctx, time.Hour, "law"), l.SetRetention(ctx, -1, ""))
		}},
		{"Retention", func(l *Ledger) string { return outcome(l.Retention()) }},
		{"Rotate", func(l *Ledger) string {
			rotated, err := l.Rotate(ctx, NewKey{Type: signer.P256})
			return outcome(rotated.Size, rotated.File == must(l.KeyFile()), filepath.Base(rotated.OldFile), err, errorOf(l.Rotate(ctx, NewKey{Type: "rsa"})))
		}},
		{"KeyFile", func(l *Ledger) string { return outcome(errorOf(signer.Load(must(l.KeyFile()), nil))) }},
		{"Keys", func(l *Ledger) string { return outcome(len(must(l.Keys())), must(l.Keys())[1].Since) }},
		{"TrustFile", func(l *Ledger) string { return outcome(strings.Count(must(l.TrustFile()), "example.com/log+")) }},
		{"WitnessKey", func(l *Ledger) string {
			key, err := l.WitnessKey()
			return outcome(key == must(l.Keys())[1].Verifier, err)
		}},
		{"Checkpoint", func(l *Ledger) string { return evidence(l)(l.Checkpoint(ctx)) }},
		{"Receipt", func(l *Ledger) string { return evidence(l)(l.Receipt(ctx, 1, 2)) + evidence(l)(l.Receipt(ctx, 1, 99)) }},
		{"COSEReceipt", func(l *Ledger) string { return evidence(l)(l.COSEReceipt(ctx, 1, 2)) }},
		{"Anchor", func(l *Ledger) string {
			anchor, err := l.Anchor(ctx, 3)
			return outcome(bytes.Count(anchor, []byte("\n")), err, errorOf(l.Anchor(ctx, 0)))
		}},
		{"Export", func(l *Ledger) string {
			var capsule bytes.Buffer
			exported, err := l.Export(ctx, &capsule, Selection{All: true})
			return outcome(exported, errorOf(l.Export(ctx, &capsule, Selection{Runs: []uint64{2}})), errorOf(l.Export(ctx, fullWriter{}, Selection{All: true}))) +
				evidence(l)(capsule.Bytes(), err)
		}},
		{"ExportTiles", func(l *Ledger) string { return outcome(l.ExportTiles(ctx, t.TempDir())) }},
		{"Backup", func(l *Ledger) string {
			var backup bytes.Buffer
			backedUp, err := l.Backup(ctx, &backup)
			restored, restoreErr := Restore(ctx, t.TempDir(), &backup, Setup{}, Options{GuardLost: true})
			return outcome(backedUp, err, restored.Events, restored.Runs, restoreErr)
		}},
		{"Check", func(l *Ledger) string {
			checked, err := l.Check(ctx)
			return outcome(checked.Events, checked.Runs, checked.Erased, checked.Err(), err, errorOf(l.Check(cancelled)))
		}},
		{"Erasures", func(l *Ledger) string { return outcome(l.Erasures()) }},
		{"Status", func(l *Ledger) string { return outcome(l.Status()) }},
		{"Dir", func(l *Ledger) string { return outcome(hasStore(l.options.fs, l.Dir())) }},
		{"Close", func(l *Ledger) string {
			return outcome(l.Close(), l.Close(), l.Status(), errorOf(l.Head(1)), l.Share())
		}},
		appends(ctx, 1, Batch{Events: odd}), composes(1, "w", nil),
	}
}

type fullWriter struct{}

func (fullWriter) Write([]byte) (int, error) { return 0, os.ErrPermission }

func TestAJoinedLedgerAnswersAsItsHolderDoes(t *testing.T) {
	options := Options{Now: func() time.Time { return noon }}
	alone := opened(t, t.TempDir(), options)
	options.Shared = true
	_, joined := pair(t, options)
	tried := map[string]bool{}
	for i, c := range methodCases(t) {
		tried[c.method] = true
		if want, got := c.call(alone), c.call(joined); got != want {
			t.Errorf("case %d, %s:\nalone:  %.1500s\njoined: %.1500s", i, c.method, want, got)
		}
	}
	for method := range reflect.TypeFor[*Ledger]().Methods() {
		if !tried[method.Name] {
			t.Errorf("%s has no case", method.Name)
		}
	}
}

func TestEveryExportedErrorCrossesTheSocket(t *testing.T) {
	files, err := filepath.Glob("*.go")
	check(t, err)
	var declared []string
	listed := map[string]bool{}
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		check(t, err)
		for spec := range ast.Preorder(file) {
			value, ok := spec.(*ast.ValueSpec)
			for i := 0; ok && i < len(value.Names); i++ {
				if name := value.Names[i].Name; strings.HasPrefix(name, "Err") {
					declared = append(declared, name)
				} else if name == "sentinels" {
					for _, element := range value.Values[i].(*ast.CompositeLit).Elts {
						listed[fmt.Sprint(element)] = true
					}
				}
			}
		}
	}
	if len(declared) == 0 {
		t.Fatal("no errors were found")
	}
	for _, name := range declared {
		if !listed[name] {
			t.Errorf("%s is missing from sentinels in wireerror.go", name)
		}
	}
	for _, sentinel := range sentinels {
		body, err := encode(portable(Checked{Damage: []Damage{{Err: fmt.Errorf("here: %w", sentinel)}}}))
		check(t, err)
		var got Checked
		check(t, wireDecoder.Unmarshal(body, &got))
		equal(t, "the error", outcome(got.Damage[0].Err), outcome(fmt.Errorf("here: %w", sentinel)))
	}
}

func TestAJoinedReaderCannotWrite(t *testing.T) {
	holder, _ := pair(t, sharing)
	run, reader, ctx := begun(t, holder), opened(t, holder.dir, sharingToRead), t.Context()
	for _, err := range []error{
		errorOf(reader.Start(ctx, Opening{})), errorOf(reader.Append(ctx, run, Batch{Events: says("a")})),
		errorOf(reader.Compose(ctx, run, nil)), errorOf(reader.Erase(ctx, Erasure{Run: run, Reason: "asked"})),
		errorOf(reader.Rotate(ctx, NewKey{})), errorOf(reader.COSEReceipt(ctx, run, 0)),
		reader.Hold(ctx, run, ""), reader.Release(ctx, run, ""), reader.SetRetention(ctx, time.Hour, ""),
		errorOf(opHold.op.call(ctx, reader, attributed[runText]{Arguments: runText{Run: run}})), errorOf(opTurn.call(ctx, reader, run)),
	} {
		wantError(t, err, ErrReadOnly)
	}
	equal(t, "the size", holder.Status().Size, 2)
}
