package event

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

var noon = time.Unix(1_700_000_000, 0).UTC()

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errOf(_ any, err error) error { return err }

func unhex(text string) []byte { return must(hex.DecodeString(strings.ReplaceAll(text, " ", ""))) }

func first(draft Draft) (Event, error) {
	return Head{}.Next(draft, noon, bytes.NewReader(make([]byte, 16)))
}

func someCharter() *Charter {
	return &Charter{
		GateKey: make([]byte, 32), Approvers: []PersonKey{person(1).PublicKey().Marshal()}, Budgets: Budgets{BreakerFailures: 1},
		Tools: []Tool{{Name: "a", Risk: Read}, {Name: "b", Risk: Write, Capabilities: []string{"pay"}, Idempotent: true}}, Rules: []string{"r"},
	}
}

// everyBody returns one body of each type, with n wherever a number goes.
func everyBody(n uint64) []Body {
	return slices.Concat(reviewBodies(n), sandboxBodies(n), activityBodies(n), []Body{
		LedgerCreated{Origin: "origin", Keys: []string{"key"}, Succeeds: &Succession{LossRolledBack, "old", Hash{2}, "note", n | 1, n / 2}},
		LedgerUpgraded{Rules: 2}, LedgerRestarted{}, Erasure{n | 1, n / 2, n}, Hold{n | 1}, HoldReleased{n | 1}, Retention{n},
		LedgerRestored{n | 1, true}, RestoreSettled{}, RunRestored{},
		KeyRotated{Origin: "log", Old: "old", New: "new", Size: 1, OldSignature: []byte{1}, NewSignature: []byte{2}},
		RunOpened{Hash{1}, 1, Governed, n, someCharter(), true, Hash{byte(n)}}, RunSealed{Failed, Crash, n, []uint64{n}}, Message{RoleUser},
		ModelCall{"gpt-4o", n, n, CutOff}, ToolCall{"a", n, Hash{byte(n)}, new(n % FullConfidence), n, nil}, ToolResult{n, StatusOK, n},
		SourceRecord{}, Unparsed{}, FingerprintKey{}, RunResumed{}, Decision{n, Escalate, "r", 2, "", "panel", nil},
		Ruling{Approve, n, person(1).PublicKey().Marshal(), int64(n), []byte{1}}, RulingRefused{n, Forged}, ApprovalExpired{n},
		Dispatch{n, n, []byte{1}}, Doubt{n, Crash}, CallAbandoned{n, Stale}, Breaker{"a", CircuitOpen}, Intervention{"low_output", n}, Custom{"acme.review"},
	})
}

func TestEnvelopeAndLeafHaveTheSpecifiedBytes(t *testing.T) {
	e := must(first(Draft{Body: Message{RoleUser}, Payload: []byte("hi")}))
	commitment := sha256.Sum256(slices.Concat([]byte("docket/payload/v1\x00"), make([]byte, 16), []byte("hi")))
	want := append(unhex("89 01 00 40 67 6d657373616765 f5 1b 00060a24181e4000 f6 a1 01 64 75736572 5820"), commitment[:]...)
	if !bytes.Equal(e.Envelope, want) {
		t.Errorf("got %x, want %x", e.Envelope, want)
	}
	hash := sha256.Sum256(append([]byte("docket/envelope/v1\x00"), want...))
	if e.Run = 500; !bytes.Equal(e.Leaf().Encode(), append(unhex("82 1901f4 5820"), hash[:]...)) {
		t.Errorf("got the leaf %x", e.Leaf().Encode())
	}
}

func TestEveryEventDecodesToWhatWasEncoded(t *testing.T) {
	if len(everyBody(0)) != len(vocabulary)+1 {
		t.Fatal("everyBody lacks a type")
	}
	source := rand.NewChaCha8([32]byte{1})
	random, head := rand.New(source), Head{}
	for range 200 {
		n := uint64(MaxInteger) >> random.IntN(54)
		for _, body := range everyBody(n) {
			draft := Draft{Body: body, Payload: [][]byte{nil, {}, {0, 0xff}}[random.IntN(3)]}
			if random.IntN(2) == 0 {
				draft.SourceTime = time.UnixMicro(int64(n))
			}
			want := must(head.Next(draft, noon.Add(time.Duration(random.Int64N(1e12))), source))
			got := must(Decode(want.Envelope))
			if err := got.Payload.Disclose(want.Payload.Salt, draft.Payload); (err == nil) != (draft.Payload != nil) {
				t.Fatalf("disclosing %v gives %v", draft.Payload, err)
			}
			if !reflect.DeepEqual(got, want) || got.Time.Before(head.Time) || got.Prev != head.Hash {
				t.Fatalf("got %+v, want %+v after %+v", got, want, head)
			}
			head = got.Head()
		}
	}
}

func TestOnlyItsOwnSaltAndBytesOpenACommitment(t *testing.T) {
	payload := Payload{State: Withheld, Commitment: Commit(Salt{1}, []byte("a"))}
	for _, err := range []error{payload.Disclose(Salt{2}, []byte("a")), payload.Disclose(Salt{1}, []byte("b")), payload.Disclose(Salt{1}, nil)} {
		if !errors.Is(err, ErrCommitment) || payload.State != Withheld {
			t.Errorf("got %v and the state %s", err, payload.State)
		}
	}
}

func TestValuesOutsideTheFormatAreNotEncoded(t *testing.T) {
	charter := func(change func(*Charter)) Body {
		c := someCharter()
		change(c)
		return RunOpened{Rules: 1, Mode: Governed, Charter: c}
	}
	succeeds := func(s Succession) Body { return LedgerCreated{Origin: "origin", Keys: []string{"key"}, Succeeds: &s} }
	for _, body := range []Body{
		Hold{}, HoldReleased{}, Retention{MaxInteger + 1}, succeeds(Succession{Loss: "words"}), succeeds(Succession{Loss: LossKey, Signed: 1}),
		succeeds(Succession{Loss: LossKey, Checkpoint: "note", Signed: 1, Kept: 2}),
		nil, &Message{RoleUser}, Message{"Ann"}, Custom{"message"}, Custom{"a. b"}, ToolCall{Tool: "free text"}, ModelCall{InputTokens: MaxInteger + 1},
		LedgerCreated{Origin: "origin", Keys: []string{"\xff"}}, Erasure{}, Erasure{1, 2, 1}, RunOpened{Rules: 1, Mode: Governed}, Decision{Outcome: Escalate},
		Decision{Outcome: Allow, Cause: Crash}, Ruling{Act: Approve, Key: PersonKey("no key")}, RunSealed{End: Failed, Reason: "words"},
		charter(func(c *Charter) { c.Approvers = append(c.Approvers, c.Approvers[0]) }), charter(func(c *Charter) { slices.Reverse(c.Tools) }),
		charter(func(c *Charter) { c.GateKey = nil }), charter(func(c *Charter) { c.Budgets.LoopWindow = MaxLoopWindow + 1 }),
	} {
		if _, err := first(Draft{Body: body}); !errors.Is(err, ErrMalformed) {
			t.Errorf("%+v: got %v", body, err)
		}
	}
}

func TestHoldsAndRetentionStandOnlyInRunZero(t *testing.T) {
	for _, body := range []Body{Hold{1}, HoldReleased{1}, Retention{1}} {
		own, other := Event{Index: 5, Seq: 1, Body: body}, Event{Run: 1, Index: 5, Seq: 1, Body: body}
		if own.CheckPlace() != nil || !errors.Is(other.CheckPlace(), ErrBrokenChain) {
			t.Errorf("%s: got %v in run 0 and %v in run 1", body.Type(), own.CheckPlace(), other.CheckPlace())
		}
	}
}

// withAttributes returns the envelope of a message with any attributes.
func withAttributes(attributes string) []byte {
	return append(unhex("89 01 00 40 67 6d657373616765 f5 00 f6"+attributes+"50"), make([]byte, 16)...)
}

func TestAttributesHaveOneEncodingAndUnknownOnesAreSorted(t *testing.T) {
	const role = " 01 6475736572 "
	for attributes, want := range map[string]error{
		"a1" + role: nil, "a2" + role + "20 f6": nil, "a2" + role + "02 00": ErrUnsupported,
		"a0": ErrMalformed, "f6": ErrMalformed, "a1 1801 6475736572": ErrMalformed, "bf" + role + "ff": ErrMalformed,
		"a2" + role + role: ErrMalformed, "a2 20 00" + role: ErrMalformed, "a2" + role + "6161 00": ErrMalformed,
		"a2" + role + "20 f7": ErrMalformed, "a2" + role + "20 c100": ErrMalformed, "a2" + role + "20 61ff": ErrMalformed,
		"a2" + role + "20 9b7fffffffffffffff":                ErrMalformed,
		"a2" + role + "20" + strings.Repeat("81", 62) + "00": nil,
		"a2" + role + "20" + strings.Repeat("81", 63) + "00": ErrLimit,
	} {
		if _, err := Decode(withAttributes(attributes)); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", attributes, err, want)
		}
	}
}

func TestLimitsAreExact(t *testing.T) {
	payload := make([]byte, MaxPayloadSize+1)
	overhead := len(must(first(Draft{Body: Dispatch{Token: payload[:1000]}})).Envelope) - 1000
	for name, try := range map[string]func(over int) error{
		"payload": func(over int) error {
			return errOf(first(Draft{Body: Unparsed{}, Payload: payload[:MaxPayloadSize+over]}))
		},
		"envelope": func(over int) error {
			return errOf(first(Draft{Body: Dispatch{Token: payload[:MaxEnvelopeSize-overhead+over]}}))
		},
		"name": func(over int) error { return CheckName(strings.Repeat("a", MaxNameSize+over)) },
	} {
		if at, past := try(0), try(1); at != nil || !errors.Is(past, ErrLimit) {
			t.Errorf("%s: got %v at the limit and %v past it", name, at, past)
		}
	}
}

func FuzzEnvelope(f *testing.F) {
	for _, body := range everyBody(300) {
		f.Add(must(first(Draft{Body: body, SourceTime: noon})).Envelope)
	}
	f.Add(withAttributes("a2 01 6475736572 20 a1 4101 8100"))
	f.Fuzz(func(t *testing.T, data []byte) {
		e, err := Decode(data)
		if _, custom := e.Body.(Custom); err != nil || custom || len(e.Ignored) > 0 {
			if err != nil && !errors.Is(err, ErrMalformed) && !errors.Is(err, ErrUnsupported) && !errors.Is(err, ErrLimit) {
				t.Fatalf("an error of no kind: %v", err)
			}
			return
		}
		binding := e.Payload.Commitment[:]
		if e.Payload.State == Absent {
			binding = data[len(data)-len(Salt{}):]
		}
		if err := e.encode(binding); err != nil || !bytes.Equal(e.Envelope, data) {
			t.Fatalf("%x has the second encoding %x (%v)", data, e.Envelope, err)
		}
	})
}

func FuzzLeaf(f *testing.F) {
	f.Add(Leaf{}.Encode())
	f.Add(Leaf{Run: MaxInteger}.Encode())
	f.Add(Leaf{Run: MaxInteger + 1}.Encode())
	f.Add(unhex("82 00 41 00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if leaf, err := DecodeLeaf(data); err == nil && (leaf.Run > MaxInteger || !bytes.Equal(leaf.Encode(), data)) {
			t.Fatalf("%x is read as %+v", data, leaf)
		}
	})
}

func TestARunsNameIsTheLastMemberOfExactlyThatKey(t *testing.T) {
	for payload, want := range map[string]string{
		`{"name":"a","Name":"b"}`: "a", `{"NAME":"b","name":"a"}`: "a", `{"name":"a","name":"b"}`: "b", `{"Name":"b"}`: "", `{"name":7}`: "",
	} {
		opening := Event{Body: RunOpened{}, Payload: Payload{State: Present, Bytes: []byte(payload)}}
		if got := opening.Heading().Name; got != want {
			t.Errorf("%s: got %q, want %q", payload, got, want)
		}
	}
}
