package cases

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/testvectors/internal/forge"
	"github.com/docket-ledger/docket/verify"
)

const termsPolicy = `default: allow
rules:
  - {name: dear, when: tool == "pay" && args.amount > 100, then: escalate}
  - {name: late, when: steps >= 2, then: halt}
`

// disclosed is a run under wideCharter's tools that discloses everything.
type disclosed struct{ *forge.Run }

// openDisclosed takes the policy, and an edit of the opening's payload as JSON text.
func openDisclosed(policy string, edit charterEdit, retell func(string) string) disclosed {
	return disclosedIn(newLog(), policy, edit, retell)
}

func disclosedIn(l *forge.Log, policy string, edit charterEdit, retell func(string) string) disclosed {
	salt, c := event.Salt{7}, charter()
	c.Policy, c.Agent, c.Rules = sha256.Sum256([]byte(policy)), event.Commit(salt, []byte("clerk")), []string{"dear", "late", "default"}
	c.Budgets, c.Approvers, c.Tools, c.Answers = defaultBudgets, nil, wideCharter().Tools, true
	if edit != nil {
		edit(c)
	}
	details := map[string]any{"agent": "clerk", "agent_salt": salt[:], "policy": policy, "scope": map[string]any{"order": 7}}
	payload := string(forge.Must(json.Marshal(map[string]any{"details": details})))
	if retell != nil {
		payload = retell(payload)
	}
	r := &forge.Run{Log: l, ID: l.Size()}
	r.Say(l.Opening(c), payload)
	r.Say(event.FingerprintKey{}, fingerprintKey)
	return disclosed{r}
}

func swapping(old, text string) func(string) string {
	return func(payload string) string { return string(replace([]byte(payload), old, text)) }
}

// propose takes the arguments as text, and as they enter the fingerprint. Those that are not usable are nil.
func (r disclosed) propose(tool, text string, usable map[string]any) uint64 {
	var arguments any = usable
	if usable == nil {
		arguments = []byte(text)
	}
	mac := hmac.New(sha256.New, []byte(fingerprintKey))
	mac.Write(forge.Must(event.MarshalCBOR([]any{"docket/action/v1", tool, arguments})))
	return r.Say(event.ToolCall{Tool: tool, Fingerprint: event.Hash(mac.Sum(nil))}, fmt.Sprintf(`{"tool":%q,"arguments":%s}`, tool, text)).Seq
}

func (r disclosed) result(conduct verify.Conduct) Result {
	return Result{Size: r.Log.Size(), Scope: verify.ScopeRuns, Conduct: conduct, Runs: 1, Open: 1, Events: r.Head.Events}
}

// terms goes clause by clause through the rules that need payloads.
func terms(s *set) {
	openingTerms(s)
	screenings(s)

	r := openDisclosed(termsPolicy, nil, nil)
	halt := func(call uint64, rule string, cause event.Cause) {
		r.Add(event.Decision{Call: call, Outcome: event.Halt, Rule: rule, Cause: cause})
	}
	seven := []byte("7")
	r.Add(event.Decision{Call: r.propose("look", `{}`, map[string]any{}), Outcome: event.Allow, Rule: "default"})
	halt(r.propose("look", `{"order":7}`, map[string]any{"order": seven}), "", event.BadArguments)
	halt(r.propose("look", `{ "order": 7 }`, map[string]any{"order": seven}), "late", "")
	halt(r.propose("pay", `{"order":7}`, map[string]any{"order": seven}), "dear", event.GateError)
	halt(r.propose("pay", `{"order":7,"amount":1e3}`, map[string]any{"order": seven, "amount": []byte("1e3")}), "dear", event.NoApprover)
	halt(r.propose("pay", `[7]`, nil), "", event.BadArguments)
	s.capsule("halts", r.Log.Runs(1)).proves(r.result(verify.LawfulAsDeclared), "rule-48 rule-49 rule-50 rule-51")

	r = openDisclosed(termsPolicy, nil, nil)
	kinds := map[string]any{"order": seven, "all": []any{true, nil, []byte("-0.50"), map[string]any{"b": "\ufffd", "aa": "é"}}}
	call := r.propose("set", `{"order":7,"all":[true,null,-0.50,{"aa":"\u00e9","b":"\ud800"}]}`, kinds)
	r.Add(event.Decision{Call: call, Outcome: event.Allow, Rule: "default"})
	s.capsule("fingerprint-of-every-kind", r.Log.Runs(1)).proves(r.result(verify.LawfulAsDeclared), "rule-49")

	r = openDisclosed(termsPolicy, nil, nil)
	halt(hosted(r).proposeUnnamed("wipe"), "default", "")
	s.capsule("unlawful-unlisted-tool-put-to-the-policy", r.Log.Runs(1)).fails(verify.Unlawful, "rule-50 | gives halt for not_allowed")

	// These two became a pair of cases after Unicode 15.0.
	r = openDisclosed(termsPolicy, nil, nil)
	call = r.propose("look", `{"\u0264":7,"\ua7cb":7}`, map[string]any{"\u0264": seven, "\ua7cb": seven})
	r.Add(event.Decision{Call: call, Outcome: event.Allow, Rule: "default"})
	s.capsule("keys-of-a-later-unicode", r.Log.Runs(1)).proves(r.result(verify.LawfulAsDeclared), "rule-50 #evaluating-the-policy-again")

	ownGate := func(c *event.Charter) { c.OwnGate = true }
	r = openDisclosed(termsPolicy, ownGate, nil)
	r.Add(event.Decision{Call: r.propose("pay", `{"order":7}`, map[string]any{"order": seven}), Outcome: event.Allow})
	file := s.capsule("own-gate", r.Log.Runs(1)).proves(r.result(verify.AsRecorded), "conduct-3 rule-51")
	s.reuse("capsule/own-gate-under-a-pin", file).under(s.pinning("terms-policy", termsPolicy)).fails(verify.Untrusted, "C17 | own code")
	r.Add(event.Decision{Call: r.propose("pay", `{}`, map[string]any{}), Outcome: event.Allow})
	s.capsule("unlawful-own-gate-out-of-scope", r.Log.Runs(1)).fails(verify.Unlawful, "rule-50 | gives halt for out_of_scope")

	for _, c := range []struct{ name, why, payload string }{
		{"call-is-no-json", "rule-48 | is not an action", `look`},
		{"call-with-a-number-as-id", "rule-48 | is not an action", `{"tool":"look","id":1}`},
		{"call-with-another-member", "rule-48 | more than one way", `{"tool":"look","args":{}}`},
		{"call-with-a-member-in-capitals", "rule-48 | more than one way", `{"Tool":"look"}`},
		{"call-of-another-tool", "rule-48 | name different tools", `{"tool":"pay"}`},
	} {
		r = openDisclosed(termsPolicy, nil, nil)
		r.Say(event.ToolCall{Tool: "look", Fingerprint: event.Hash{1}}, c.payload)
		s.capsule("unlawful-"+c.name, r.Log.Runs(1)).fails(verify.Unlawful, c.why)
	}

	debate := openReviewed()
	call = debate.answer("wrong", 0)
	play{debate.Run}.argue(play{debate.Run}.argue(call, "red", event.Challenge), "blue", event.Revise)
	s.capsule("unlawful-revision-is-no-text", debate.Log.Runs(1)).fails(verify.Unlawful, "rule-52 | does not hold one text")
}

func openingTerms(s *set) {
	for _, c := range []struct {
		name, why, policy string
		edit              charterEdit
		retell            func(string) string
	}{
		{"two-scopes", "rule-45 | opening is ambiguous", termsPolicy, nil, swapping(`"order":7}`, `"order":7},"Scope":null`)},
		{"short-salt", "rule-45 | has no salt", termsPolicy, nil, swapping(`"BwAAAAAAAAAAAAAAAAAAAA=="`, `"Bw=="`)},
		{"other-policy-text", "rule-46 | not the one that the run commits to", termsPolicy, nil, swapping("100", "999")},
		{"other-text-that-is-no-policy", "rule-46 | not the one that the run commits to", termsPolicy, nil, swapping("default:", "later:")},
		{"policy-with-crlf", "rule-46 | not the one that the run commits to", strings.ReplaceAll(termsPolicy, "\n", "\r\n"), nil, nil},
		{"own-rule-names", "rule-47 | rule names are not those", termsPolicy, func(c *event.Charter) { c.Rules = c.Rules[1:] }, nil},
		{"capability-dropped", "rule-47 | risk or capabilities", termsPolicy + "tools: {pay: {capabilities: [bank]}}\n", nil, nil},
	} {
		s.capsule("unlawful-"+c.name, openDisclosed(c.policy, c.edit, c.retell).Log.Runs(1)).fails(verify.Unlawful, c.why)
	}
	r := openDisclosed("", nil, nil)
	s.capsule("opening-without-a-policy", r.Log.Runs(1)).proves(r.result(verify.AsRecorded), "rule-45 conduct-3")
	r = openDisclosed(termsPolicy, nil, swapping(`{"order":7}`, `7`))
	s.capsule("scope-is-no-object", r.Log.Runs(1)).under(s.pinning("terms-policy", termsPolicy)).fails(verify.Unlawful, "rule-45 | is not of its type")
	for i, edit := range [][2]string{{`"clerk"`, `7`}, {`{"details"`, `{"name":7,"details"`}, {`"agent":`, `"shadow_check":7,"agent":`}} {
		s.capsule(fmt.Sprint("unlawful-member-of-another-type-", i+1), openDisclosed(termsPolicy, nil, swapping(edit[0], edit[1])).Log.Runs(1)).
			fails(verify.Unlawful, "rule-45 | is not of its type")
	}
	when := func(condition string) string { return strings.Replace(termsPolicy, "steps >= 2", "'"+condition+"'", 1) }
	for _, c := range []struct {
		name, policy string
		conduct      verify.Conduct
	}{
		{"of-a-later-version", termsPolicy + "later: true\n", verify.NotJudged},
		{"with-a-line-separator", termsPolicy + "# a\u2028# b\n", verify.NotJudged},
		{"with-a-named-zone", when(`timestamp(args.at).getHours("Europe/Paris") > 17`), verify.NotJudged},
		{"with-a-computed-zone", when(`timestamp(args.at).getHours(args.zone) > 17`), verify.NotJudged},
		{"with-a-computed-pattern", when(`tool.matches(args.pattern)`), verify.NotJudged},
		{"with-a-unicode-class", when(`tool.matches(r"\pL")`), verify.NotJudged},
		{"that-folds-beyond-ascii", when(`tool.matches("(?i)é")`), verify.NotJudged},
		{"that-is-portable", when(`timestamp(args.at).getHours("+01:00") > 17 && tool.matches("é") && tool.matches("(?i)e")`), verify.LawfulAsDeclared},
	} {
		r = openDisclosed(c.policy, nil, nil)
		covers := "rule-46 #evaluating-the-policy-again"
		if c.conduct == verify.NotJudged {
			covers += " conduct-4"
		}
		s.capsule("policy-"+c.name, r.Log.Runs(1)).proves(r.result(c.conduct), covers)
	}
}

// screenings has calls that are allowed by the default, and should not be.
func screenings(s *set) {
	const unusable, unscoped = " | gives halt for bad_arguments", "rule-50 | gives halt for out_of_scope"
	seven := []byte("7")
	for _, c := range []struct {
		name, why, tool, text string
		usable                map[string]any
	}{
		{"arguments-are-no-object", "rule-50" + unusable, "look", `null`, nil},
		{"arguments-are-not-utf8", "rule-50" + unusable, "look", "{\"a\":\"\xff\"}", nil},
		{"argument-in-two-cases", "rule-50" + unusable, "look", `{"k":1,"\u212a":2}`, nil},
		{"arguments-too-deep", "rule-50 limit-json-nesting-in-an-import" + unusable, "look", `{"a":` + strings.Repeat("[", 1000) + strings.Repeat("]", 1000) + `}`, nil},
		{"number-too-large", "rule-50 limit-a-number-in-a-governed-calls-arguments" + unusable, "look", `{"a":1e309}`, nil},
		{"number-too-long", "rule-50 limit-a-number-in-a-governed-calls-arguments" + unusable, "look", `{"a":0.` + strings.Repeat("1", 399) + `}`, nil},
		{"answer-is-no-text", "rule-50" + unusable, "answer", `{}`, map[string]any{}},
		{"write-without-its-scope", unscoped, "set", `{}`, map[string]any{}},
		{"scope-in-another-case", unscoped, "look", `{"Order":7}`, map[string]any{"Order": seven}},
		{"scope-in-another-spelling", unscoped, "look", `{"order":7.0}`, map[string]any{"order": []byte("7.0")}},
		{"evaluation-error-allowed", "rule-51 | for gate_error", "pay", `{"order":7}`, map[string]any{"order": seven}},
		{"allowed-for-want-of-approvers", "rule-51 | for no_approver", "pay", `{"order":7,"amount":101}`, map[string]any{"order": seven, "amount": []byte("101")}},
	} {
		r := openDisclosed(termsPolicy, nil, nil)
		r.Add(event.Decision{Call: r.propose(c.tool, c.text, c.usable), Outcome: event.Allow, Rule: "default"})
		s.capsule("unlawful-"+c.name, r.Log.Runs(1)).fails(verify.Unlawful, c.why)
	}
	r := disclosedIn(logOf(2), termsPolicy, nil, swapping(`"order":7`, `"order":"\ud800"`))
	r.Add(event.Decision{Call: r.propose("look", `{"order":"\udc00"}`, map[string]any{"order": "\ufffd"}), Outcome: event.Allow, Rule: "default"})
	s.capsule("unlawful-scope-of-another-surrogate", r.Log.Runs(1)).fails(verify.Unlawful, unscoped)

	r = openDisclosed(termsPolicy, nil, nil)
	r.Add(event.Decision{Call: r.propose("look", `{}`, map[string]any{}), Outcome: event.Allow, Rule: "dear"})
	s.capsule("unlawful-other-rule-cited", r.Log.Runs(1)).fails(verify.Unlawful, "rule-51 | gives allow by rule default")
}
