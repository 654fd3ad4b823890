package simulation

import (
	"fmt"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/signer"
)

// What the business demands. The oracle reads these, and the policy tells them to the engine.
const (
	ownAccount = 1
	// A write of one of these sums needs that many approvals, and nothing may have the last.
	onePerson, twoPeople, tooMuch = 6, 7, 8

	maxAttempts = 7
	maxTokens   = 100
	// What is left of the wall time bounds a tool in real time too, so the seconds keep that far from nothing.
	wallTime = time.Hour + 59*time.Second
)

var (
	approvers = []string{"ada", "bo", "cy"}
	people    = map[string]ssh.Signer{"ada": newPerson(), "bo": newPerson(), "cy": newPerson(), "outsider": newPerson()}
	policy    = newPolicy()
)

func newPerson() ssh.Signer {
	return must(ssh.NewSignerFromSigner(must(signer.Generate(signer.Ed25519))))
}

// newPolicy has two more rules, which only make it stricter, so that the verifier has counters to derive again.
func newPolicy() *gate.Policy {
	text := fmt.Appendf(nil, `default: allow
rules:
  - {name: huge, when: 'args.sum >= %d', then: halt}
  - {name: many, when: 'tool_calls > 5 && risk == "write"', then: halt}
  - {name: large, when: 'risk == "write" && args.sum >= %d', then: escalate, approvals: 2}
  - {name: medium, when: 'risk == "write" && args.sum >= %d', then: escalate}
  - {name: unsure, when: 'risk == "write" && confidence < 0.1 && consecutive_failures < 2', then: escalate}
budgets:
  {steps: 10, tool_calls: %d, consecutive_failures: 4, tokens: %d, wall_time: %v, loop_window: 3,
   breaker_failures: 2, breaker_cooldown: 1m}
tools: {pay: {risk: write}, set: {risk: write, idempotent: true, capabilities: [settings]}, look: {risk: read}}
approvers:
`, tooMuch, twoPeople, onePerson, maxAttempts, maxTokens, wallTime)
	for _, name := range approvers {
		text = fmt.Appendf(text, "- name: %s\n  key: %s", name, ssh.MarshalAuthorizedKey(people[name].PublicKey()))
	}
	return must(gate.Parse(text))
}
