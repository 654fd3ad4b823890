package verify

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/event"
)

const vectors = "../testvectors/data/"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func vector(name string) []byte { return must(os.ReadFile(vectors + name)) }

func trustOf(text string) *Trust { return must(ParseTrust(strings.NewReader(text))) }

var vectorTrust = trustOf(string(vector("trust/log.txt")))

func check(evidence []byte) (*Result, error) {
	return Evidence(bytes.NewReader(evidence), vectorTrust, Options{AllowCompact: true, Keep: func(uint64) bool { return true }})
}

// changes calls try with each byte changed in turn, by each mask.
func changes(file []byte, masks []byte, try func(at int, changed []byte)) {
	for at := range file {
		for _, mask := range masks {
			changed := slices.Clone(file)
			changed[at] ^= mask
			try(at, changed)
		}
	}
}

func TestChangingOrCuttingEvidenceFailsOrChangesNothing(t *testing.T) {
	for _, name := range []string{"capsule/erased.capsule", "receipt/good.tlog-proof", "checkpoint/good.checkpoint"} {
		file := vector(name)
		want := must(check(file))
		try := func(at int, changed []byte) {
			if got, err := check(changed); err == nil && !reflect.DeepEqual(got, want) {
				t.Errorf("%s, byte %d: another result is verified: %+v", name, at, got)
			}
		}
		changes(file, []byte{0x01, 0x20, 0x80}, try)
		for at := range file {
			try(at, file[:at])
		}
	}
}

func withChecksum(capsule []byte) []byte {
	end := len(capsule) - sectionHeadSize - crc32.Size
	if end < 0 {
		return capsule
	}
	return binary.BigEndian.AppendUint32(slices.Clone(capsule[:end+sectionHeadSize]), crc32.ChecksumIEEE(capsule[:end]))
}

// disclosesNoMore reports whether got is want but for payloads that it calls withheld, which anybody can take out.
func disclosesNoMore(got, want Run) bool {
	if len(got.History) != len(want.History) {
		return false
	}
	want.History = slices.Clone(want.History)
	for i, e := range got.History {
		if was := &want.History[i].Payload; e.Payload.State == event.Withheld && was.State != event.Withheld {
			if was.State == event.Erased {
				want.Erased--
			}
			if want.Withheld++; i == 0 {
				want.Name = ""
			}
			*was = event.Payload{State: event.Withheld, Commitment: was.Commitment}
		}
	}
	return reflect.DeepEqual(got, want)
}

func TestTheChecksumHidesNoMissingCheck(t *testing.T) {
	for _, name := range []string{"all", "erased", "compact", "governed"} {
		file := vector("capsule/" + name + ".capsule")
		want := must(check(withChecksum(file)))
		changes(file, []byte{0x01, 0x80}, func(at int, changed []byte) {
			got, err := check(withChecksum(changed))
			if err != nil {
				return
			}
			sameRuns := slices.EqualFunc(got.Runs, want.Runs, disclosesNoMore)
			if got.Runs, got.Ignored = want.Runs, want.Ignored; !sameRuns || !reflect.DeepEqual(got, want) {
				t.Errorf("%s, byte %d: other content is verified", name, at)
			}
		})
	}
}

// fuzzEvidence demands that whatever verifies is under a checkpoint of the vectors, and has only their envelopes.
func fuzzEvidence(f *testing.F, folder string, repair func([]byte) []byte) {
	var all []byte
	for _, path := range must(filepath.Glob(vectors + folder + "/*")) {
		seed := must(os.ReadFile(path))
		f.Add(seed)
		all = append(all, seed...)
	}
	all = append(all, vector("capsule/all.capsule")...)
	f.Fuzz(func(t *testing.T, data []byte) {
		result, err := check(repair(data))
		if (result == nil) == (err == nil) {
			t.Fatalf("got %v and %v", result, err)
		}
		if err != nil {
			return
		}
		if !bytes.Contains(all, []byte(result.Text())) {
			t.Fatalf("nobody signed %q", result.Text())
		}
		if e := result.Event; e != nil && !bytes.Contains(all, must(FormatReceipt(*e, nil, nil))[:100]) {
			t.Fatalf("nobody logged %+v", e)
		}
		for _, run := range result.Runs {
			for _, e := range run.History {
				if !bytes.Contains(all, e.Envelope) || !bytes.Contains(all, e.Payload.Bytes) {
					t.Fatalf("nobody logged %+v", e)
				}
			}
		}
	})
}

func FuzzCheckpoint(f *testing.F) { fuzzEvidence(f, "checkpoint", bytes.Clone) }
func FuzzReceipt(f *testing.F)    { fuzzEvidence(f, "receipt", bytes.Clone) }
func FuzzCapsule(f *testing.F)    { fuzzEvidence(f, "capsule", withChecksum) }
