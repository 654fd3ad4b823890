package testvectors

import (
	"bytes"
	"cmp"
	"errors"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/projections"
	"github.com/docket-ledger/docket/testvectors/internal/forge"
	"github.com/docket-ledger/docket/verify"
)

// stubJudge stands for a policy language, to show what the verifier makes of each of its answers.
type stubJudge struct {
	begin, decision error
	partial         bool
}

func (j stubJudge) Begin(event.Event) (verify.RunJudge, error) { return j, j.begin }
func (j stubJudge) Recheck(verify.RunJudge) []verify.Breach    { return nil }
func (j stubJudge) Assess() verify.Assessment {
	return verify.Assessment{HasPolicy: true, LacksPayload: j.partial}
}

func (j stubJudge) Judge(e event.Event, _ *projections.Run) error {
	if _, decides := e.Body.(event.Decision); decides {
		return j.decision
	}
	return nil
}

func TestConductSaysHowFarARunWasJudged(t *testing.T) {
	key, policy, refusal := forge.Ed25519Key("log", "log"), event.Hash{7}, errors.New("the policy says otherwise")
	for name, c := range map[string]struct {
		judge                     verify.Judge
		pinned, ownGate, observed bool
		withheld                  []uint64 // run 1 opens at index 1 and proposes at index 3
		require, conduct          verify.Conduct
		verdict                   verify.Verdict
	}{
		"pinned policy":                 {judge: stubJudge{}, pinned: true, require: verify.Lawful, conduct: verify.Lawful},
		"declared policy":               {judge: stubJudge{}, conduct: verify.LawfulAsDeclared},
		"declared policy is not enough": {judge: stubJudge{}, require: verify.Lawful, verdict: verify.Incomplete},
		"no judge":                      {require: verify.NotJudged, pinned: true, conduct: verify.NotJudged},
		"judge lacks a plug-in":         {require: verify.NotJudged, judge: stubJudge{begin: event.ErrUnsupported}, pinned: true, conduct: verify.NotJudged},
		"judge misses a payload":        {require: verify.NotJudged, judge: stubJudge{partial: true}, pinned: true, conduct: verify.AsRecorded},
		"opening withheld":              {require: verify.NotJudged, judge: stubJudge{}, pinned: true, withheld: []uint64{1}, conduct: verify.AsRecorded},
		"arguments withheld":            {require: verify.NotJudged, judge: stubJudge{}, pinned: true, withheld: []uint64{3}, conduct: verify.AsRecorded},
		"own gate":                      {judge: stubJudge{}, ownGate: true, conduct: verify.AsRecorded},
		"own gate and no judge":         {ownGate: true, conduct: verify.AsRecorded},
		"own gate under a pin":          {judge: stubJudge{}, ownGate: true, pinned: true, verdict: verify.Untrusted},
		"an observed run is weakest":    {require: verify.NotJudged, judge: stubJudge{}, pinned: true, observed: true, conduct: verify.NotJudged},
		"a pin demands a judge":         {pinned: true, verdict: verify.Incomplete},
		"a pin demands lawful":          {judge: stubJudge{}, pinned: true, observed: true, verdict: verify.Incomplete},
		"a demand hides no decision":    {judge: stubJudge{decision: refusal}, pinned: true, require: verify.Lawful, verdict: verify.Unlawful},
		"a demand hides no opening":     {judge: stubJudge{begin: refusal}, pinned: true, require: verify.Lawful, verdict: verify.Unlawful},
		"an unknown level is a misuse":  {require: "saintly", verdict: verify.Unreadable},
	} {
		t.Run(name, func(t *testing.T) {
			l := forge.NewLog(key, "salts")
			charter := &event.Charter{Policy: policy, OwnGate: c.ownGate, GateKey: make([]byte, 32), Budgets: event.Budgets{Steps: 1, BreakerFailures: 1}}
			for range 2 {
				r := l.OpenAs(l.Opening(charter), event.Heading{})
				r.Say(event.FingerprintKey{}, "a key")
				r.Say(event.ToolCall{Fingerprint: event.Hash{1}}, `{"tool":"shell"}`)
				r.Add(event.Decision{Call: 2, Outcome: event.Halt})
			}
			if c.observed {
				l.Open("an import")
			}
			text := "log " + key.Verifier
			if c.pinned {
				text += "\npolicy " + policy.String()
			}
			capsule := l.All().Set(forge.Withheld, c.withheld...).Bytes()
			trust := forge.Must(verify.ParseTrust(strings.NewReader(text)))
			result, err := verify.Evidence(bytes.NewReader(capsule), trust, verify.Options{Judge: c.judge, RequireConduct: c.require})
			if want := cmp.Or(c.verdict, verify.Verified); verify.VerdictOf(err) != want {
				t.Fatalf("got %v, want %s", err, want)
			}
			if err == nil && result.Conduct != c.conduct {
				t.Errorf("got %s, want %s", result.Conduct, c.conduct)
			}
		})
	}
}
