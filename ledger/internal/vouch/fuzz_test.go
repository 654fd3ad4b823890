package vouch

import (
	"os"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/internal/rfc3161"
	"github.com/docket-ledger/docket/verify"
)

func vector(f *testing.F, name string) []byte {
	content, err := os.ReadFile("../../../testvectors/data/" + name)
	if err != nil {
		f.Fatal(err)
	}
	return content
}

func FuzzWitnessAnswer(f *testing.F) {
	trust, note := vector(f, "trust/two-of-three.txt"), vector(f, "checkpoint/quorum.checkpoint")
	key := strings.Fields(string(trust))[4]
	f.Add(note)
	f.Add([]byte("12\n"))
	f.Fuzz(func(t *testing.T, answer []byte) {
		w, err := newWitness(Witness{Key: key, URL: "http://127.0.0.1"})
		if err != nil {
			t.Fatal(err)
		}
		if line, err := w.pick(&sheet{Checkpoint: verify.Checkpoint{Origin: "never cosigned"}}, answer); err == nil {
			t.Fatalf("%q is taken for a cosignature", line)
		}
		if w.catchUp(answer, 20) == nil && (w.size == 0 || w.size > 20) {
			t.Fatalf("the witness is believed to be at %d", w.size)
		}
	})
}

func FuzzTimestampReply(f *testing.F) {
	_, annex, err := verify.DetachAnnex(vector(f, "checkpoint/stamped.checkpoint"))
	if err != nil {
		f.Fatal(err)
	}
	// Members that run past their parents' ends, which a lenient parser never finishes.
	endless := []byte{5, 0}
	for range 31 {
		endless = append([]byte{0x30, 2, 0x30, byte(len(endless))}, endless...)
	}
	f.Add(append([]byte{0x30, 0x81, byte(7 + len(endless)), 0x30, 3, 2, 1, 0, 0x30, byte(len(endless))}, endless...))
	// A sequence of the status "granted" and the token.
	size := 5 + len(annex.Timestamps[0])
	f.Add(append([]byte{0x30, 0x82, byte(size >> 8), byte(size), 0x30, 3, 2, 1, 0}, annex.Timestamps[0]...))
	request := rfc3161.NewRequest(nil)
	f.Fuzz(func(t *testing.T, answer []byte) {
		if _, err := request.Token(answer); err == nil {
			t.Fatal("a reply without the request's nonce is taken")
		}
	})
}
