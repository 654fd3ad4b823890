package cases

import (
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/testvectors/internal/forge"
	"github.com/docket-ledger/docket/verify"
)

// readsPolicy has the rule names that openDisclosed gives a charter.
const readsPolicy = `rules:
  - {name: dear, when: tool == "pay", then: allow}
  - {name: late, when: risk == "read" || "bank" in capabilities, then: allow}
`

// decided has one call, in the run's scope, and its decision. The tools are wideCharter's.
func decided(l *forge.Log, policy, tool string, d event.Decision) *forge.Log {
	r := disclosedIn(l, policy, nil, nil)
	d.Call = r.propose(tool, `{"order":7}`, map[string]any{"order": []byte("7")})
	r.Add(d)
	return l
}

func contracts(s *set) {
	const withTools = readsPolicy + "tools: {answer: {risk: read}}\n"
	bare, listed := s.pinning("reads-policy", readsPolicy), s.pinning("reads-policy-with-tools", withTools)
	allow, halt := event.Decision{Outcome: event.Allow, Rule: "late"}, event.Decision{Outcome: event.Halt, Rule: "default"}
	less := Options{RequireConduct: verify.LawfulAsDeclared}
	inBothVersions(func(version uint64, v string) {
		call := func(policy, tool string, d event.Decision) *forge.Capsule {
			return decided(logOf(version), policy, tool, d).All()
		}
		file := s.plan("hosts-risk"+v, call(readsPolicy, "look", allow)).under(bare).with(less).reaches(verify.LawfulAsDeclared, "rule-69 conduct-7")
		s.reuse("capsule/hosts-risk-by-default"+v, file).under(bare).fails(verify.Incomplete, "rule-69 | only its host stated")
		s.plan("hosts-risk-not-read"+v, call(readsPolicy, "pay", event.Decision{Outcome: event.Allow, Rule: "dear"})).under(bare).reaches(verify.Lawful, "rule-69")
		s.plan("hosts-capabilities"+v, call(withTools, "wire", allow)).under(listed).with(less).reaches(verify.LawfulAsDeclared, "rule-69")
		s.plan("left-out-write"+v, call(withTools, "set", halt)).under(listed).reaches(verify.Lawful, "rule-69")
	})
	s.plan("left-out-read-v1", decided(logOf(1), withTools, "look", allow).All()).under(listed).with(less).reaches(verify.LawfulAsDeclared, "rule-69")
	s.plan("left-out-read-v2", decided(logOf(2), withTools, "look", halt).All()).under(listed).reaches(verify.Lawful, "rule-69")
	s.capsule("unlawful-left-out-read-allowed", decided(logOf(2), withTools, "look", allow).All()).fails(verify.Unlawful, "rule-69 | gives halt")

	opening := func(version uint64, tools string) *forge.Capsule {
		return disclosedIn(logOf(version), readsPolicy+"tools: "+tools, nil, nil).Log.All()
	}
	s.plan("idempotent-by-policy", opening(2, "{set: {idempotent: true}}")).reaches(verify.LawfulAsDeclared, "rule-70")
	s.capsule("unlawful-idempotent-against-policy", opening(2, "{set: {idempotent: false}}")).fails(verify.Unlawful, "rule-70 | is idempotent")
	s.capsule("unlawful-version-1-under-a-key-of-version-2", opening(1, "{set: {idempotent: true}}")).fails(verify.Unlawful, "rule-70 | a key of version 2")
}

func undisclosedPolicies(s *set) {
	pinned := s.refundTrust()
	ownApprover := func(c *event.Charter) { c.Approvers[0] = keyOf("operator") }
	inBothVersions(func(version uint64, v string) {
		l := refundsIn(logOf(version), ownApprover).Log
		s.capsule("own-approver-undisclosed"+v, l.All().Withhold()).under(pinned).fails(verify.Incomplete, "D3 | is as-recorded")
		refundsIn(l)
		s.capsule("unlawful-own-approver-disclosed-later"+v, l.All().Set(forge.Withheld, 1)).under(pinned).breaking(l.Events[1]).
			fails(verify.Unlawful, "rule-71 | approvers are not those")

		r := refundsIn(refundsIn(logOf(version)).Log)
		r.Add(event.Decision{Call: r.Say(refundOf("B-8", 40)).Seq, Outcome: event.Halt, Cause: event.OutOfScope})
		r.allow(r.propose(40))
		s.plan("undisclosed-and-right"+v, r.Log.All().Set(forge.Withheld, r.ID)).reaches(verify.AsRecorded, "rule-71")
		r.allow(r.propose(5000))
		s.capsule("unlawful-decision-under-a-policy-disclosed-earlier"+v, r.Log.All().Set(forge.Withheld, r.ID)).breaking(last(r.Log)).
			fails(verify.Unlawful, "rule-71 | gives halt")
	})
}

func flawedPolicies(s *set) {
	for _, c := range [][2]string{
		{"comment", ">\n      tool == \"pay\" // payments only\n      && args.amount < 100"},
		{"invisible", "tool == \"p\u200bay\""},
	} {
		name, condition := c[0], c[1]
		policy := "rules:\n  - name: dear\n    when: " + condition + "\n    then: halt\n  - {name: late, when: steps > 9, then: halt}\n"
		s.plan("policy-with-a-flaw-"+name, disclosedIn(newLog(), policy, nil, nil).Log.All()).warns(verify.WarnPolicy).reaches(verify.LawfulAsDeclared, "warning-policy #flaws-of-a-policy")
	}
}
