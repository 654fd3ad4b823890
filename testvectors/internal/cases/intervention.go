package cases

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/testvectors/internal/forge"
	"github.com/docket-ledger/docket/verify"
)

// watched is a run under policyText and one more line, by which findings bind. It is made from SPEC.md, without the engine.
type watched struct{ refunds }

func openWatched(response event.Response, edits ...func(*event.Charter)) watched {
	policy := fmt.Sprintf("%sintervene: {then: %s, loop_failures: 1}\n", policyText, response)
	opening, _ := openRefunds().Log.Events[1].Body.(event.RunOpened)
	c, salt := opening.Charter, event.Salt{7}
	c.Policy = sha256.Sum256([]byte(policy))
	c.Intervene = event.InterventionTerms{
		Response: response, LowOutputMicros: 90e6, LowOutputBeats: 3, LowOutputBytes: 32, LoopFailures: 1, IntentWindowMicros: 5e6,
	}
	for _, edit := range edits {
		edit(c)
	}
	terms := map[string]any{"agent": "clerk", "agent_salt": salt[:], "policy": policy}
	l := newLog()
	r := l.OpenAs(l.Opening(c), event.Heading{Name: "watched", Details: forge.Must(json.Marshal(terms))})
	r.Say(event.FingerprintKey{}, fingerprintKey)
	return watched{refunds{r}}
}

// deletes returns the intervention that the action calls for, unless an intent explains it.
func (r watched) deletes(target string) event.Intervention {
	e := r.Say(event.SystemAction{Kind: event.FileDelete, PID: 7}, fmt.Sprintf(`{"target":%q}`, target))
	return event.Intervention{Rule: "unexpected_action", Event: e.Seq}
}

func (r watched) lifting(person ssh.Signer) event.Ruling {
	state := r.State()
	ruling := event.Ruling{Act: event.Approve, Call: state.Governance.Pause.ID, Expires: r.Log.Now.Add(time.Hour).UnixMicro()}
	return forge.Must(ruling.Sign(state.Question(*state.Governance.Pause), person))
}

func (r watched) refund() uint64 { return r.execute(r.allow(r.propose(40))) }

func interventions(s *set) {
	at := func(r watched, conduct verify.Conduct, withheld uint64) Result {
		return Result{Size: r.Log.Size(), Scope: verify.ScopeRuns, Conduct: conduct, Runs: 1, Events: r.Log.Size() - 1, Withheld: withheld}
	}
	r := openWatched(event.Pause)
	intent := r.Say(event.Intent{Kind: event.FileDelete}, `{"target":"/tmp/*"}`)
	r.deletes("/tmp/a")
	r.refund()
	first := r.deletes("/srv/books")
	r.deletes("/srv/backup")
	r.Add(first)
	r.Log.Now = r.Log.Now.Add(2 * time.Hour)
	r.Add(r.lifting(approver))
	r.Add(event.RunSealed{End: event.Completed, Reason: event.EffectReceipt, Evidence: r.refund()})
	s.capsule("paused", r.Log.Runs(1)).warns(verify.WarnActivity).proves(at(r, verify.LawfulAsDeclared, 0), "rule-2 rule-43 rule-44")
	s.capsule("paused-intent-withheld", r.Log.Runs(1).Set(forge.Withheld, 1+intent.Seq)).warns(verify.WarnActivity).proves(at(r, verify.AsRecorded, 1), "rule-56 conduct-5")

	r = openWatched(event.Pause)
	r.Add(r.deletes("/srv/books"))
	r.Log.Now = r.Log.Now.Add(2 * time.Hour)
	held := r.allow(r.propose(40))
	r.Add(r.lifting(approver))
	r.Add(event.RunSealed{End: event.Completed, Reason: event.EffectReceipt, Evidence: r.execute(held)})
	s.capsule("proposed-while-paused", r.Log.Runs(1)).warns(verify.WarnActivity).proves(at(r, verify.LawfulAsDeclared, 0), "rule-2")

	r = openWatched(event.Stop)
	r.Add(r.deletes("/srv/books"))
	r.Add(event.RunSealed{End: event.Stopped, Reason: event.Finding})
	s.capsule("stopped", r.Log.Runs(1)).warns(verify.WarnActivity).proves(at(r, verify.LawfulAsDeclared, 0), "rule-42")

	r = openWatched(event.Stop)
	ignored := r.deletes("/srv/books")
	later := r.Say(event.Heartbeat{}, `{"step":"build"}`)
	r.Add(event.RunSealed{End: event.Completed, Reason: event.EffectReceipt, Evidence: r.refund()})
	s.capsule("finding-ignored-and-withheld", r.Log.Runs(1).Set(forge.Withheld, 1+ignored.Event)).warns(verify.WarnActivity).proves(at(r, verify.AsRecorded, 1), "rule-56 conduct-5")
	s.capsule("unlawful-finding-ignored", r.Log.Runs(1).Set(forge.Withheld, 1+later.Seq)).fails(verify.Unlawful, "rule-54 rule-56 | without the stop that the policy demands")

	r = openWatched(event.Stop, func(c *event.Charter) { c.Intervene = event.InterventionTerms{} })
	s.capsule("unlawful-intervention-left-out-of-charter", r.Log.Runs(1)).fails(verify.Unlawful, "rule-47 | terms of intervention are not those")
	for _, c := range unlawfulInterventions {
		r := openWatched(c.response)
		c.act(r)
		s.capsule("unlawful-"+c.name, r.Log.Runs(1)).fails(verify.Unlawful, c.reason)
	}
	restores(s) // the other cause of a pause
}

var unlawfulInterventions = []struct {
	name, reason string
	response     event.Response
	act          func(r watched)
}{
	{"failures-ignored", "rule-54 finding-degenerate_loop | after the finding degenerate_loop", event.Pause, func(r watched) {
		call := r.allow(r.propose(40))
		dispatch(r.Run, call)
		r.Say(event.ToolResult{Call: call, Status: event.StatusTransient}, "busy")
		dispatch(r.Run, call)
	}},
	{"completed-after-a-finding", "rule-54 | the run completes after the finding", event.Stop, func(r watched) {
		receipt := r.refund()
		r.deletes("/srv/books")
		r.Add(event.RunSealed{End: event.Completed, Reason: event.EffectReceipt, Evidence: receipt})
	}},
	{"dispatch-while-paused", "rule-43 | has the run paused", event.Pause, func(r watched) {
		r.Add(r.deletes("/srv/books"))
		r.refund()
	}},
	{"call-after-a-stop", "rule-42 | can only be sealed", event.Stop, func(r watched) {
		r.Add(r.deletes("/srv/books"))
		r.propose(40)
	}},
	{"pause-lifted-by-a-stranger", "rule-12 rule-44 | not one of the run's approvers", event.Pause, func(r watched) {
		r.Add(r.deletes("/srv/books"))
		r.Add(r.lifting(forge.Person("operator")))
	}},
	{"pause-lifted-by-an-earlier-signature", "rule-12 rule-43 | not the answer of", event.Pause, func(r watched) {
		r.Add(r.deletes("/srv/books"))
		ruling := r.lifting(approver)
		ruling.Call = r.Add(r.deletes("/srv/backup")).Seq
		r.Add(ruling)
	}},
	{"finding-during-a-pause-ignored", "rule-54 | without the pause that the policy demands", event.Pause, func(r watched) {
		r.Add(r.deletes("/srv/books"))
		r.deletes("/srv/backup")
		r.Add(r.lifting(approver))
		r.refund()
	}},
	{"intervention-cites-another-finding", "rule-55 | not the first finding", event.Pause, func(r watched) {
		r.deletes("/srv/books")
		r.Add(r.deletes("/tmp/a"))
	}},
	{"intervention-without-a-finding", "rule-55 | not the first finding", event.Pause, func(r watched) {
		r.Say(event.Intent{Kind: event.FileDelete}, `{"target":"/tmp/a"}`)
		r.Add(r.deletes("/tmp/a"))
	}},
	{"intent-unreadable", "rule-53 | is not a JSON object", event.Stop, func(r watched) {
		r.Say(event.Intent{Kind: event.FileDelete}, "anything")
	}},
	{"intent-kept-open-by-a-source-time", "rule-54 finding-unexpected_action | after the finding unexpected_action", event.Stop, func(r watched) {
		r.Log.Put(r.Next(event.Draft{Body: event.Intent{Kind: event.FileDelete}, Payload: []byte(`{"target":"/srv/*"}`), SourceTime: r.Log.Now.AddDate(1, 0, 0)}))
		r.Log.Now = r.Log.Now.Add(time.Minute)
		r.deletes("/srv/books")
		r.refund()
	}},
}
