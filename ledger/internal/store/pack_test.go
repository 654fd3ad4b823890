package store

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/docket-ledger/docket/event"
)

var samples = []Entry{
	{Index: 7, Run: 7, Envelope: []byte("a"), Private: Private{State: event.Absent, Labels: []Label{{1}, {2}}, Span: 300}},
	{Index: 8, Run: 7, Seq: 1, Envelope: []byte("b"), Private: Private{State: event.Present, Salt: event.Salt{3}, Payload: []byte{}}},
	{Index: 9, Run: 1, Seq: 200, Envelope: []byte("c"), Private: Private{State: event.Present, Salt: event.Salt{4}, Payload: []byte("text")}},
	{Index: 10, Run: 1, Seq: 201, Envelope: []byte("d"), Private: Private{State: event.Erased}},
}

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

func same(t testing.TB, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func TestAPackIsReadWholeOrNotAtAll(t *testing.T) {
	public, private := appendEntries(nil, samples), appendPrivate(nil, samples)
	entries, err := parseEntries(nil, 10, public)
	check(t, err)
	parts, err := parsePrivate(nil, 10, len(entries), private)
	check(t, err)
	for i := range entries {
		entries[i].Private = parts[i]
	}
	same(t, entries, samples)

	for cut := range public {
		_, err := parseEntries(nil, 10, public[:cut])
		wantError(t, err, ErrCorrupt)
	}
	for cut := range private {
		_, err := parsePrivate(nil, 10, len(samples), private[:cut])
		wantError(t, err, ErrCorrupt)
	}
}

func FuzzEntries(f *testing.F) {
	f.Add(uint64(10), appendEntries(nil, samples))
	f.Add(uint64(0), appendEntries(nil, samples))
	f.Fuzz(func(t *testing.T, last uint64, pack []byte) {
		entries, err := parseEntries(nil, last, pack)
		if err != nil {
			wantError(t, err, ErrCorrupt)
			return
		}
		same(t, entries[len(entries)-1].Index, last)
		again, err := parseEntries(nil, last, appendEntries(nil, entries))
		check(t, err)
		same(t, again, entries)
	})
}

func FuzzPrivate(f *testing.F) {
	f.Add(uint8(len(samples)), appendPrivate(nil, samples))
	f.Add(uint8(1), append([]byte{1, heldAbsent}, append(bytes.Repeat([]byte{0xff}, 9), 1)...))
	f.Fuzz(func(t *testing.T, count uint8, pack []byte) {
		parts, err := parsePrivate(nil, 0, int(count), pack)
		if err != nil {
			wantError(t, err, ErrCorrupt)
			return
		}
		entries := make([]Entry, count)
		for i := range entries {
			if parts[i].isBlob() {
				parts[i].Payload = nil
			}
			if entries[i].Private = parts[i]; parts[i].Payload == nil {
				entries[i].Payload = make([]byte, maxPackedPayload+1)
			}
		}
		again, err := parsePrivate(nil, 0, int(count), appendPrivate(nil, entries))
		check(t, err)
		same(t, again, parts)
	})
}

func FuzzStretch(f *testing.F) {
	f.Add(key(spaceRun, 3, 9), encodeRising([]uint64{3, 4, 1000}))
	f.Add(key(spaceRun, 3, 0), []byte{1, 1})
	f.Add(key(spaceRun, 3, 9), []byte{5, 0})
	f.Add(key(spaceRun, 3, 9), encodeRising([]uint64{5, 4}))
	f.Add(key(spaceRun, 3), []byte{1})
	f.Fuzz(func(t *testing.T, k, value []byte) {
		s, err := parseStretch(k, value)
		if err != nil {
			wantError(t, err, ErrCorrupt)
			return
		}
		if !slices.IsSorted(s.indexes) || len(slices.Compact(slices.Clone(s.indexes))) != len(s.indexes) {
			t.Fatalf("the indexes %v do not rise", s.indexes)
		}
		again, err := parseStretch(key(spaceRun, 0, s.end()-1), encodeRising(s.indexes))
		check(t, err)
		same(t, again, s)
	})
}
