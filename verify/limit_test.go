package verify

import (
	"bufio"
	"bytes"
	"crypto/ed25519"
	"encoding/binary"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/docket-ledger/docket/event"
)

func TestTextPastALimitIsUnreadable(t *testing.T) {
	good := string(vector("checkpoint/good.checkpoint"))
	cosigned := good + strings.Repeat("— other AAAAAAAA\n", maxSignatures-1)
	must(check([]byte(cosigned)))
	longPath := receiptHeader + "\nindex 0\n" + strings.Repeat(strings.Repeat("A", 43)+"=\n", maxPathLength+1) + "\n" + good
	for text, reason := range map[string]string{
		cosigned + "— other AAAAAAAA\n": "100 signatures", longPath: "up to 64", strings.Repeat("a", MaxTextSize) + good: "text limit",
	} {
		if _, err := check([]byte(text)); VerdictOf(err) != Unreadable || !strings.Contains(err.Error(), reason) {
			t.Errorf("got %v, want %q", err, reason)
		}
	}
}

func TestALengthAloneAllocatesLittle(t *testing.T) {
	for _, kind := range []byte{sectionEnvelope, sectionPayload, firstIgnorable} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := check(binary.BigEndian.AppendUint32(append([]byte(capsuleMagic), kind), event.MaxPayloadSize))
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; VerdictOf(err) != Unreadable || used > 1<<20 {
			t.Errorf("kind %d: got %v after allocating %d bytes", kind, err, used)
		}
	}
}

func TestALargeSectionArrivesWhole(t *testing.T) {
	body := bytes.Repeat([]byte("0123456"), 100_000)
	var file bytes.Buffer
	w := NewCapsuleWriter(&file, Claim{Scope: ScopeAll}, body)
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	sections := must(newSectionReader(bufio.NewReader(iotest.HalfReader(&file))))
	must(sections.expect(sectionClaim))
	if !bytes.Equal(must(sections.expect(sectionCheckpoint)), body) || !must(sections.finish()) {
		t.Error("the section or the checksum changed")
	}
}

func TestAFailingReaderIsNeverVerified(t *testing.T) {
	for _, name := range []string{"capsule/all.capsule", "receipt/good.tlog-proof"} {
		r := io.MultiReader(bytes.NewReader(vector(name)), iotest.ErrReader(io.ErrClosedPipe))
		if _, err := Evidence(r, vectorTrust, Options{}); VerdictOf(err) != Unreadable {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestSkipsCostNoMoreAfterManyRunsWereOpen(t *testing.T) {
	cost := func(once uint64) time.Duration {
		w := &walk{open: map[uint64]*runCheck{event.LedgerRun: {}}}
		for id := range once {
			w.open[id+1] = nil
		}
		for id := range once {
			delete(w.open, id+1)
		}
		start := time.Now()
		for range 5000 {
			w.checkNoRunOpen(0, 1)
		}
		return time.Since(start)
	}
	if few, many := cost(1), slices.Min([]time.Duration{cost(200_000), cost(200_000)}); many > 10*few+time.Second {
		t.Errorf("the skips take %v after many runs, and %v after one", many, few)
	}
}

func TestTheLargestTrustFileIsReadInLinearTime(t *testing.T) {
	var text []byte
	keys := 0
	for ; len(text) < MaxTextSize-100; keys++ {
		text = fmt.Appendf(text, "log %s\n", must(FormatKey("a", ed25519.PublicKey(fmt.Appendf(nil, "%032d", keys)))))
	}
	start := time.Now()
	if trust := trustOf(string(text)); len(trust.logs) != keys || time.Since(start) > 10*time.Second {
		t.Errorf("read %d of %d keys in %v", len(trust.logs), keys, time.Since(start))
	}
}
