package interop

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/docket-ledger/docket/verify"
)

func (s *shell) newRoot(certificate, key string) {
	s.run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=Root -days 2 -keyout " + key + " -out " + certificate)
}

// authority serves openssl ts on loopback, under a root in NAME.pem. It signs with a key of the given kind.
func (s *shell) authority(name, kind string) *httptest.Server {
	need(s.t, "openssl")
	named := strings.NewReplacer("NAME", name).Replace
	s.newRoot(name+".pem", name+".key")
	s.run(named("openssl req -x509 -newkey " + kind + " -nodes -subj /CN=NAME -days 1 -CA NAME.pem -CAkey NAME.key -keyout NAME-tsa.key -out NAME-tsa.pem " +
		"-addext extendedKeyUsage=critical,timeStamping -addext basicConstraints=critical,CA:FALSE"))
	s.write(name+".conf", named("[tsa]\ndefault_tsa = a\n[a]\nserial = NAME.serial\nsigner_cert = NAME-tsa.pem\nsigner_key = NAME-tsa.key\n"+
		"signer_digest = sha256\ndefault_policy = 1.2.3\ndigests = sha256\naccuracy = secs:2\ness_cert_id_alg = sha256\n"))
	var turn sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		turn.Lock()
		defer turn.Unlock()
		reply := s.command(named("openssl ts -reply -config NAME.conf -queryfile /dev/stdin"))
		reply.Stdin, reply.Stdout = bytes.NewReader(must(io.ReadAll(r.Body))), w
		if err := reply.Run(); err != nil {
			s.t.Errorf("openssl ts: %v", err)
		}
	}))
	s.t.Cleanup(server.Close)
	return server
}

func tokenOf(t *testing.T, checkpoint string) []byte {
	_, annex, err := verify.DetachAnnex([]byte(checkpoint))
	check(t, err)
	return annex.Timestamps[0]
}

func TestOpenSSLStampsACheckpoint(t *testing.T) {
	s := newShell(t)
	clock, other := s.authority("clock", "rsa:2048"), s.authority("other", "ec -pkeyopt ec_paramgen_curve:P-256")
	use := func(url, root string) {
		s.write("ledger/config.yaml", "timestamps:\n  - url: "+url+"\n    root: ../"+root+"\n")
	}
	s.run("docket init")
	use(clock.URL, "clock.pem")
	s.write("trust", s.run("docket trust"))
	earlier := s.run("docket checkpoint")

	before := time.Now()
	s.run("docket import " + s.transcript("a", 2))
	s.run("docket export --all -o capsule")
	var report struct {
		Timestamp struct {
			NoLaterThan time.Time `json:"no_later_than"`
		}
	}
	check(t, json.Unmarshal([]byte(s.run("docket-verify --trust trust --json capsule", "recorded no later than", "CN=clock")), &report))
	if bound := report.Timestamp.NoLaterThan; bound.Before(before) || bound.After(time.Now().Add(2*time.Second)) {
		t.Errorf("the bound is %v, and the run was recorded after %v", bound, before)
	}

	good := s.run("docket checkpoint")
	text, _, _ := strings.Cut(good, "\n\n")
	s.write("text", text+"\n")
	s.write("token", string(tokenOf(t, good)))
	s.run("openssl ts -verify -data text -in token -token_in -CAfile clock.pem", "Verification: OK")

	plain, _, err := verify.DetachAnnex([]byte(good))
	check(t, err)
	with := func(token []byte) string {
		s.write("checkpoint", string(must(verify.Annex{Timestamps: [][]byte{token}}.Attach(plain))))
		return "docket-verify --trust trust checkpoint"
	}
	s.run(with(tokenOf(t, good)))
	corrupted := tokenOf(t, good)
	corrupted[len(corrupted)-1] ^= 1
	s.exits(1, with(corrupted), "damaged")
	s.exits(1, with(tokenOf(t, earlier)), "for another checkpoint")

	use(other.URL, "clock.pem")
	s.run("docket export --all -o capsule") // the token at hand still serves
	use(other.URL, "other.pem")
	s.exits(3, with(tokenOf(t, s.run("docket checkpoint"))), "no timestamp from an authority that the trust file pins")
	use(other.URL, "clock.pem")
	s.exits(1, "docket export --all -o refused", "0 of the 1 timestamps")
	s.lacks("refused")
}
