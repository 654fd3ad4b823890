package interop

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"testing"

	formats "github.com/transparency-dev/formats/note"
	"github.com/transparency-dev/witness/omniwitness"
	"github.com/transparency-dev/witness/persistence/inmemory"
	"golang.org/x/mod/sumdb/note"
)

type noNetwork struct{ t *testing.T }

func (n noNetwork) RoundTrip(r *http.Request) (*http.Response, error) {
	n.t.Errorf("the witness tried to reach %s", r.URL)
	return nil, errors.New("no network")
}

// witness runs omniwitness on loopback for the one log of that key. It returns its entry for config.yaml, and a way to stop it.
func (s *shell) witness(name, logKey string) (entry string, stop func()) {
	secret, public, err := note.GenerateKey(rand.Reader, name)
	check(s.t, err)
	key := must(formats.NewSignerForCosignatureV1(secret))
	config := omniwitness.OperatorConfig{
		WitnessKeys: []note.Signer{key}, WitnessVerifier: key.Verifier(),
		Logs: must(omniwitness.NewStaticLogConfig(fmt.Appendf(nil, "Logs:\n  - Origin: %s\n    PublicKey: %s\n", origin, logKey))),
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := omniwitness.Main(ctx, config, inmemory.New(), listener, &http.Client{Transport: noNetwork{s.t}}); ctx.Err() == nil {
			s.t.Errorf("omniwitness: %v", err)
		}
	}()
	stop = func() {
		cancel()
		<-done
	}
	s.t.Cleanup(stop)
	return fmt.Sprintf("  - key: %s\n    url: http://%s\n", public, listener.Addr()), stop
}

func TestAWitnessCosignsOneHistoryAndRefusesAFork(t *testing.T) {
	s := newShell(t)
	s.run("docket init --origin " + origin)
	entry, _ := s.witness("witness.example", s.witnessKey())
	s.write("ledger/config.yaml", "witnesses:\n"+entry)
	s.write("trust", s.run("docket trust"))
	s.run("docket import " + s.transcript("shared", 300))

	// The whole folder is copied, so the guard notices nothing.
	check(t, os.Rename(s.path("ledger"), s.path("fork")))
	check(t, os.CopyFS(s.path("ledger"), os.DirFS(s.path("fork"))))
	check(t, os.Chmod(s.path("ledger/keys/log.key"), 0o600))
	s.run("docket import " + s.transcript("true", 5))
	s.run("docket export --all -o capsule")
	s.run("docket-verify --trust trust capsule", "These witnesses vouch for this history: witness.example")
	s.run("docket receipt true.json#1 1 -o receipt")
	s.run("docket-verify --trust trust receipt", "witness.example")

	// The fork is first shorter than what the witness has seen, then as long, then longer.
	for i, step := range []struct {
		messages int
		reason   string
	}{{1, "rolled back or forked"}, {2, "another history"}, {9, "another history"}} {
		s.run("docket --dir fork import "+s.transcript(fmt.Sprint("false", i), step.messages), step.reason)
		s.exits(1, "docket --dir fork export --all -o forked", "0 of the 1 cosignatures", step.reason)
		s.lacks("forked")
	}
	s.run("docket --dir fork export --all --offline -o forked")
	s.exits(3, "docket-verify --trust trust forked", "short of the quorum")
}

func TestAQuorumOutlivesAWitnessAndARotationInATPM(t *testing.T) {
	s := newShell(t)
	s.blankTPM("chip").start()
	s.run(initInTPM)
	a, stopA := s.witness("a.example", s.witnessKey())
	b, stopB := s.witness("b.example", s.witnessKey())
	c, _ := s.witness("c.example", s.witnessKey())
	s.write("ledger/config.yaml", "quorum: 2\nwait: 3s\nwitnesses:\n"+a+b+c)
	s.write("trust", s.run("docket trust"))
	s.run("docket import " + s.transcript("a", 2))

	stopA()
	s.run("docket key rotate --tpm " + socket)
	s.run("docket export --all -o capsule")
	s.run("docket-verify --trust trust --json capsule", `"witnesses":["b.example","c.example"]`, "tpm-claimed")

	stopB()
	s.run("docket export --all -o capsule") // nothing is new, so the cosignatures at hand serve
	s.run("docket import "+s.transcript("b", 2), "1 of the 2 cosignatures")
	s.exits(1, "docket export --all -o refused", "the witness b.example", "connection refused")
}

func TestAWitnessThatKnowsAnOlderKeyIsNamed(t *testing.T) {
	s := newShell(t)
	s.run("docket init --key-type p256 --origin " + origin)
	entry, _ := s.witness("witness.example", s.witnessKey())
	s.write("ledger/config.yaml", "witnesses:\n"+entry)
	s.run("docket checkpoint", "— witness.example ")
	s.run("docket key rotate", "cosign again once they have this key")
	s.exits(1, "docket checkpoint", "knows this log under another key")
}
