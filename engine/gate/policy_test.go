package gate_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/projections"
)

const (
	sample = `default: halt
rules:
  - name: reads
    when: tool.startsWith("get_") || tool.startsWith("search_")
    then: allow
  - name: large-certificate
    when: tool == "send_certificate" && args.amount > 100
    then: escalate
`
	key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIJraOU/VdyuCA8DVUCISNikWTi5a+uRmGj27d0sO/Iw2"
)

func Example() {
	policy, _ := gate.Parse([]byte(sample))
	for _, arguments := range []string{`{"amount":150}`, `{"amount":100.0}`, `{}`} {
		decision, err := policy.Decide(context.Background(), gate.Request{Tool: "send_certificate", Arguments: []byte(arguments)})
		fmt.Println(decision.Outcome, decision.Rule, err)
	}
	// Output:
	// escalate large-certificate <nil>
	// halt default <nil>
	// halt large-certificate rule large-certificate: no such key: amount
}

func parse(t *testing.T, text string) *gate.Policy {
	t.Helper()
	policy, err := gate.Parse([]byte(text))
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return policy
}

func TestConditionsSeeTheRequestAndAnErrorHalts(t *testing.T) {
	request := gate.Request{
		Tool: "pay", Risk: event.Write, Capabilities: []string{"money"}, Confidence: 0.5,
		Counters:  projections.Counters{Steps: 1, ToolCalls: 2, ConsecutiveFailures: 3, Tokens: 4},
		Arguments: []byte(`{"n":9007199254740993,"big":18446744073709551615,"f":1.5,"s":"A","o":{"c":1,"a":null,"b":[1]},"l":[` + strings.Repeat("0,", 199) + `0]}`),
	}
	for condition, want := range map[string]string{
		`tool == "pay" && risk == "write" && "money" in capabilities && confidence < 0.6`: "allow",
		`[steps, tool_calls, consecutive_failures, tokens] == [1, 2, 3, 4]`:               "allow",
		`args.n > 9007199254740992 && args.big > args.n && args.f > 1 && args.f < 2`:      "allow",
		`args.s.lowerAscii() == "a" && has(args.o.a) && args.o.a == null`:                 "allow",
		`args.o.map(k, k) == ["a", "b", "c"] && args.o.filter(k, k != "a")[0] == "b"`:     "allow",
		`has(args.missing) && args.missing > 1`:                                           "escalate",
		`args.missing > 1`:                                                                "no such key",
		`args.s > 1`:                                                                      "no such overload",
		`args.s`:                                                                          "not true or false",
		`args.l.all(a, args.l.all(b, args.l.all(c, a + b + c == 0)))`:                     "cost limit",
	} {
		policy := parse(t, fmt.Sprintf("default: escalate\nrules: [{name: r, when: %q, then: allow}]", condition))
		decision, err := policy.Decide(context.Background(), request)
		if err == nil && string(decision.Outcome) != want || err != nil && (!strings.Contains(err.Error(), want) || decision.Outcome != event.Halt) {
			t.Errorf("%s: %+v, %v", condition, decision, err)
		}
	}
}

func TestWhatAPolicyLeavesOut(t *testing.T) {
	for text, want := range map[string][2]event.Outcome{
		"budgets: {steps: 5}": {event.Allow, event.Escalate},
		"rules: []":           {event.Halt, event.Halt},
		"rules:":              {event.Halt, event.Halt},
		"default: escalate":   {event.Escalate, event.Escalate},
	} {
		for i, risk := range []event.Risk{event.Read, event.Write} {
			if got, _ := parse(t, text).Decide(context.Background(), gate.Request{Risk: risk, Arguments: []byte("{}")}); got.Outcome != want[i] {
				t.Errorf("%q on a %s: %+v", text, risk, got)
			}
		}
	}
	if tool, declared := parse(t, sample).Tool("unknown"); declared || tool.Risk != event.Write {
		t.Errorf("%+v", tool)
	}
}

func TestABadPolicyIsRefusedWithItsLine(t *testing.T) {
	rule := func(rest string) string { return "rules:\n  - name: a\n    then: allow\n    " + rest }
	for text, want := range map[string]string{
		"":                                   "line 1: the policy is empty",
		"just words":                         "line 1: expected a policy",
		"default: halt\nrule: []":            `line 2: unknown key "rule"`,
		"default: halt\ndefault: allow":      "line 2: the key \"default\" comes twice",
		"default: halt\n---\ndefault: allow": "line 2: a policy is one YAML document",
		"default: deny":                      "line 1: expected one of [allow halt escalate]",
		"default: halt\n\trules: []":         "line 2:",
		"rules: {a: b}":                      "line 1: expected a list",
		rule("when: tool =="):                "line 4: the condition: Syntax error",
		rule("when: tol == 'x'"):             "line 4: the condition: undeclared reference",
		rule("when: tool"):                   "line 4: the condition: it gives a string",
		rule("when: tool.matches('(')"):      "line 4: the condition:",
		rule("when: ! has(args.safe)"):       "line 4: a condition that begins with ! needs quotes",
		rule("when: !has(args.a) true"):      "line 4: a condition that begins with ! needs quotes",
		rule("unless: x"):                    `line 4: unknown key "unless"`,
		rule("reason: x"):                    "line 2: a rule needs",
		rule("when: true\n    approvals: 2"): "line 2: approvals goes with",
		rule("when: true\n  - {name: a, when: true, then: halt}"): `line 5: the rule name "a" is taken`,
		"budgets:\n  step: 1":                 `line 2: unknown key "step"`,
		"budgets: {steps: -1}":                "line 1: expected a whole number",
		"budgets: {steps: 010}":               "line 1: expected a whole number",
		"budgets: {steps: }":                  "line 1: expected a whole number",
		"budgets: {wall_time: 60}":            "line 1: expected a duration",
		"budgets: {loop_window: 1}":           "from 2 to 256",
		"tools: {a: {risk: low}}":             "line 1: expected one of [read write]",
		"tools: {a: {capabilities: [a b]}}":   "line 1: a capability is an identifier",
		"approvers: [{name: a, key: secret}]": "line 1: the key of a",
		"approvers:\n- {name: a, key: " + key + "}\n- {name: b, key: " + key + " b@work}": "line 3: b has the name or the key",
		"default: \xff": "not UTF-8",
		"#" + strings.Repeat("x", gate.MaxPolicySize): "1 MiB",
	} {
		if _, err := gate.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %v, want %q", text, err, want)
		}
	}
}

func TestTheDigestIsThatOfThePlainTextHoweverItWasSaved(t *testing.T) {
	crlf := strings.ReplaceAll(sample, "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{sample, crlf, "\ufeff" + sample, wide} {
		if parse(t, text).Digest() != sha256.Sum256([]byte(sample)) {
			t.Errorf("%.20q has another digest", text)
		}
	}
}

// FuzzParse holds that a verifier, which parses the recorded text, gets the policy that the engine had.
func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Add("budgets: {wall_time: 1h, loop_window: off}\ntools: {a: &t {risk: read}, b: *t}\napprovers: [{name: a, key: " + key + "}]")
	f.Fuzz(func(t *testing.T, text string) {
		policy, err := gate.Parse([]byte(text))
		if err != nil {
			return
		}
		charter := policy.Charter()
		if err := parse(t, policy.Text()).Check(&charter); err != nil {
			t.Fatal(err)
		}
		if decision, err := policy.Decide(context.Background(), gate.Request{Arguments: []byte("{}")}); err != nil && decision.Outcome != event.Halt {
			t.Fatalf("%+v with %v", decision, err)
		}
	})
}
