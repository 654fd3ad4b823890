package vouch

import (
	"crypto/rand"
	"testing"

	formats "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"

	"github.com/docket-ledger/docket/verify"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestACosignatureThatAnAuditorCannotReadIsNotTaken(t *testing.T) {
	secret, public, _ := note.GenerateKey(rand.Reader, "witness")
	w, s := must(newWitness(Witness{Key: public, URL: "http://127.0.0.1"})), &sheet{Checkpoint: verify.Checkpoint{Origin: "log"}}
	line := must(note.Sign(&note.Note{Text: s.Text()}, must(formats.NewSignerForCosignatureV1(secret))))[len(s.Text())+1:]
	must(w.pick(s, line))
	// The last digit of this base64 has bits to spare, which a lenient decoder drops.
	line[len(line)-len("A==\n")]++
	if _, err := w.pick(s, line); err == nil {
		t.Errorf("%q is taken", line)
	}
}
