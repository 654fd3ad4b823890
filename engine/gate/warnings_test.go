package gate_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/event"
)

const someTools = "tools: {get_user: {risk: read}, refund: {capabilities: [money]}, mail: {}}\n"

// withRules calls its rules r0, r1 and so on.
func withRules(t *testing.T, tools string, conditions ...string) *gate.Policy {
	text := tools + "rules:\n"
	for i, condition := range conditions {
		text += fmt.Sprintf("- {name: r%d, then: allow, when: %q}\n", i, condition)
	}
	return parse(t, text)
}

func TestARuleThatCanNeverMatchIsWarnedOf(t *testing.T) {
	const never, first, together = "its condition is never true", "the rule r0 above it takes", "the rules above it take"
	for conditions, why := range map[string]string{
		`false`:                              never,
		`1 > 2 && args.a`:                    never,
		`tool in []`:                         never,
		`tool == "refund" && "mail" == tool`: never,
		`tool == "refund" && tool.startsWith("g")`:  never,
		`args.n > 100 && args.n <= 100`:             never,
		`0.5 > args.n && args.n in [1, 2]`:          never,
		`args.to == "a" && args.to == "b"`:          never,
		`!has(args.n) && args.n > 1`:                never,
		`confidence > 90.0 || steps < 0`:            never,
		`tool == "refund" && risk == "read"`:        never + ", with the risks",
		`tool == "mail" && "money" in capabilities`: never + ", with the risks",

		`true; args.n > 1`: first,
		`tool == "refund"; args.n > 100 && tool == "refund"`:       first,
		`has(args.n) && args.n > 100; args.n > 1000`:               first,
		`tool.startsWith("get_"); tool == "get_user"`:              first,
		`risk == "write"; tool in ["refund", "mail"]`:              first,
		`args.l.all(x, x > 1); args.a && args.l.all(x,x>1)`:        first,
		`args.n <= 100; args.n > 100; args.n == 7 || args.a`:       together,
		`risk == "read"; risk == "write"; true`:                    together,
		`tool == "mail" ? args.a : true; args.a; args.a && args.b`: first,

		`args.n > 1000; args.n > 100`:                             "",
		`args.n < 100; args.n > 100; args.n == 100`:               "",
		`args.n > 1 && args.n < 2`:                                "",
		`args.n == 1 && args.n == 1.0`:                            "",
		`args.n / 2 > 1; args.n / 2.0 > 1`:                        "",
		`has(args.n) && args.n > 0; !has(args.n)`:                 "",
		`args.a == true; args.a == false; true`:                   "",
		`tool in ["refund", "mail", "get_user"]; risk == "write"`: "",
		`args.l.exists(tool, tool == "x") && tool == "mail"`:      "",
		`args.n > 9007199254740992 && args.n < 9007199254740994`:  "",
		`tool == "answer" && confidence >= 1.0`:                   "",
	} {
		each := strings.Split(conditions, "; ")
		got, want := withRules(t, someTools, each...).Warnings(), fmt.Sprintf("the rule r%d can never match: %s", len(each)-1, why)
		if why == "" && len(got) > 0 || why != "" && (len(got) == 0 || !strings.HasPrefix(got[len(got)-1], want)) {
			t.Errorf("%s: got %q, want %q", conditions, got, why)
		}
	}
}

func TestANameThatThePolicyDoesNotKnowIsWarnedOf(t *testing.T) {
	for condition, want := range map[string]string{
		`tool == "refnud" && args.n > 1 || tool == "refnud"`: `names the tool "refnud", which "tools:" lacks`,
		`!(tool in ["mail", "Refund"])`:                      `names the tool "Refund", which "tools:" lacks`,
		`risk != "high"`:                                     `names the risk "high", and a risk is "read" or "write"`,
		`"mony" in capabilities`:                             `names the capability "mony", which no tool under "tools:" has`,
	} {
		if got := withRules(t, someTools, condition).Warnings(); !slices.Equal(got, []string{"the rule r0 " + want}) {
			t.Errorf("%s: %q", condition, got)
		}
	}
	for _, quiet := range []*gate.Policy{withRules(t, "", `tool == "any"`), parse(t, "tools: {pay: {}}\napprovers: [{name: a, key: "+key+"}]")} {
		if got := quiet.Warnings(); len(got) > 0 {
			t.Errorf("%s: %q", quiet.Text(), got)
		}
	}
}

func TestTheLastOfManyRulesIsStillChecked(t *testing.T) {
	var conditions []string
	for i := range 300 {
		conditions = append(conditions, fmt.Sprintf(`tool == "t%d" && args.a%d > 1 && args.n > %d`, i%100, i, i))
	}
	got := withRules(t, "", append(conditions, conditions[299])...).Warnings()
	if !slices.Equal(got, []string{"the rule r300 can never match: the rule r299 above it takes every call that it would"}) {
		t.Error(got)
	}
}

func TestNoCallMatchesARuleThatIsSaidNeverToMatch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	var condition func(depth int) string
	condition = func(depth int) string {
		if depth > 0 {
			a, b := condition(depth-1), condition(random.IntN(depth))
			return "(" + pick(a+" && "+b, a+" || "+b, "!"+a, a+" ? "+b+" : "+condition(0)) + ")"
		}
		op, bound := pick(" < ", " <= ", " > ", " >= ", " == ", " != "), pick("1", "2.0", "-1")
		return "(" + pick("args.n"+op+bound, bound+op+"args.n", "double(args.n)"+op+"1.0", "has(args.n)", "args.n", `args.n in [1, 3]`, `args.n == "NaN"`,
			`tool == "refund"`, `tool != "other"`, `tool.startsWith("get")`, `risk == "read"`, `"money" in capabilities`, "size(tool)"+op+"4") + ")"
	}
	var requests []gate.Request
	for _, tool := range []string{"refund", "get_user", "mail", "other", "get"} {
		for _, member := range []string{`"m":0`, `"n":-2`, `"n":-1`, `"n":0`, `"n":1`, `"n":1.5`, `"n":2`, `"n":3`, `"n":"NaN"`, `"n":true`, `"n":false`} {
			arguments := []byte("{" + member + "}")
			requests = append(requests, gate.Request{Tool: tool, Arguments: arguments, Risk: event.Read},
				gate.Request{Tool: tool, Arguments: arguments, Risk: event.Write, Capabilities: []string{"money"}})
		}
	}
	warned := 0
	for range 200 {
		policy := withRules(t, pick("", someTools), condition(1), condition(2), condition(1), condition(1))
		warnings := strings.Join(policy.Warnings(), "\n")
		warned += strings.Count(warnings, "can never match")
		for _, request := range requests {
			decision, err := policy.Decide(context.Background(), request)
			if err == nil && strings.Contains(warnings, decision.Rule+" can never match") {
				t.Fatalf("%s matches %s %s in\n%s\n%s", decision.Rule, request.Tool, request.Arguments, policy.Text(), warnings)
			}
		}
	}
	if warned < 100 {
		t.Errorf("only %d rules were warned of", warned)
	}
}
