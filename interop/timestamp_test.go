package interop

import (
	"bytes"
	"encoding/asn1"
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

// signedAgain returns an authority that has openssl cms sign the TSTInfo of openssl ts, which knows fewer ways to sign.
func (s *shell) signedAgain(first *httptest.Server, name, kind, options string) *httptest.Server {
	named := strings.NewReplacer("NAME", name).Replace
	s.run(named("openssl req -x509 -newkey " + kind + " -nodes -subj /CN=NAME -days 1 -CA clock.pem -CAkey clock.key -keyout NAME.key -out NAME.pem " +
		"-addext extendedKeyUsage=critical,timeStamping -addext basicConstraints=critical,CA:FALSE"))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		first.Config.Handler.ServeHTTP(answer, r)
		var reply struct{ Status, Token asn1.RawValue }
		must(asn1.Unmarshal(answer.Body.Bytes(), &reply))
		for _, line := range []string{
			"openssl cms -verify -noverify -inform DER",
			"openssl cms -sign -binary -nodetach -outform DER -econtent_type id-smime-ct-TSTInfo -signer NAME.pem -inkey NAME.key " + options,
		} {
			command := s.command(named(line))
			command.Stdin = bytes.NewReader(reply.Token.FullBytes)
			reply.Token = asn1.RawValue{FullBytes: must(command.Output())}
		}
		must(w.Write(must(asn1.Marshal(reply))))
	}))
	s.t.Cleanup(server.Close)
	return server
}

func TestTokensAreTakenInTheWaysThatOpenSSLSignsThem(t *testing.T) {
	s := newShell(t)
	clock := s.authority("clock", "ec -pkeyopt ec_paramgen_curve:P-256")
	s.run("docket init")
	const pss = "-keyopt rsa_padding_mode:pss "
	for name, c := range map[string]struct{ kind, options, refusal string }{
		"pss":        {"rsa:2048", pss + "-keyopt rsa_pss_saltlen:32", ""},
		"long-salt":  {"rsa:2048", pss + "-md sha512 -keyopt rsa_pss_saltlen:100", ""},
		"pss-key":    {"rsa-pss -pkeyopt rsa_keygen_bits:2048", pss + "-md sha384 -keyopt rsa_pss_saltlen:20", ""},
		"key-id":     {"ec -pkeyopt ec_paramgen_curve:P-384", "-keyid -md sha384", ""},
		"pss-sha1":   {"rsa:2048", pss + "-md sha1", "SHA-1"},
		"two-hashes": {"rsa:2048", pss + "-keyopt rsa_mgf1_md:sha512", "MGF1"},
	} {
		s.write("ledger/config.yaml", "timestamps:\n  - url: "+s.signedAgain(clock, name, c.kind, c.options).URL+"\n    root: ../clock.pem\n")
		s.run("docket import " + s.transcript(name, 1))
		if c.refusal != "" {
			s.exits(1, "docket checkpoint", c.refusal)
			continue
		}
		s.write("trust", s.run("docket trust"))
		s.write("checkpoint", s.run("docket checkpoint"))
		s.run("docket-verify --trust trust checkpoint", "recorded no later than", "CN="+name)
	}
}
