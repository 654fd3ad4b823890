package ledger

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"iter"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/verify"
)

// home is where a ledger in memory lives.
const home = "/docket-in-memory"

var (
	testKey = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, ed25519.SeedSize))
	seal    = event.Draft{Body: event.RunSealed{End: event.Ended}}
)

func on(files vfs.FS) Options { return Options{Key: testKey, fs: files} }

func readOnlyOn(files vfs.FS) Options { return Options{ReadOnly: true, fs: files} }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

func wantMessage(t testing.TB, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got the error %v, want one that says %q", err, part)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

// errorOf drops a call's result.
func errorOf[T any](_ T, err error) error { return err }

func createIn(t testing.TB, dir string, setup Setup, options Options) *Ledger {
	t.Helper()
	l, err := Create(dir, setup, options)
	check(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

func createOn(t testing.TB, files vfs.FS) *Ledger {
	t.Helper()
	return createIn(t, home, Setup{}, on(files))
}

func openIn(t testing.TB, dir string, options Options) *Ledger {
	t.Helper()
	l, err := Open(dir, options)
	check(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

func reopen(t testing.TB, l *Ledger, files vfs.FS) *Ledger {
	t.Helper()
	check(t, l.Close())
	return openIn(t, home, on(files))
}

func says(texts ...string) []event.Draft {
	var drafts []event.Draft
	for _, text := range texts {
		drafts = append(drafts, event.Draft{Body: event.Message{Role: event.RoleUser}, Payload: []byte(text)})
	}
	return drafts
}

// blanks returns the cheapest events there are.
func blanks(n int) []event.Draft {
	drafts := make([]event.Draft, n)
	for i := range drafts {
		drafts[i].Body = event.SourceRecord{}
	}
	return drafts
}

func start(t testing.TB, l *Ledger, name string, drafts ...event.Draft) uint64 {
	t.Helper()
	appended, err := l.Start(t.Context(), Opening{Name: name, Events: drafts})
	check(t, err)
	return appended.Run
}

func add(t testing.TB, l *Ledger, run uint64, drafts ...event.Draft) Appended {
	t.Helper()
	appended, err := l.Append(t.Context(), run, Batch{Events: drafts})
	check(t, err)
	return appended
}

func checkpointOf(t testing.TB, l *Ledger) []byte {
	t.Helper()
	note, err := l.Checkpoint(t.Context())
	check(t, err)
	return note
}

func collect[T any](t testing.TB, values iter.Seq2[T, error]) []T {
	t.Helper()
	var all []T
	for value, err := range values {
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, value)
	}
	return all
}

func firstError[T any](values iter.Seq2[T, error]) error {
	for _, err := range values {
		if err != nil {
			return err
		}
	}
	return nil
}

// textOf joins the payloads of a run's events after its opening.
func textOf(t testing.TB, l *Ledger, run uint64) string {
	t.Helper()
	var texts []string
	for _, e := range collect(t, l.Events(run, Read{From: 1})) {
		texts = append(texts, string(e.Payload.Bytes))
	}
	return strings.Join(texts, " ")
}

// verified checks evidence as an auditor would, with the trust file alone.
func verified(t testing.TB, l *Ledger, evidence []byte, options verify.Options) *verify.Result {
	t.Helper()
	trust, err := verify.ParseTrust(strings.NewReader(l.TrustFile()))
	check(t, err)
	result, err := verify.Evidence(bytes.NewReader(evidence), trust, options)
	check(t, err)
	return result
}

func capsuleOf(t testing.TB, l *Ledger, selection Selection) ([]byte, Exported) {
	t.Helper()
	var capsule bytes.Buffer
	exported, err := l.Export(t.Context(), &capsule, selection)
	check(t, err)
	return capsule.Bytes(), exported
}
