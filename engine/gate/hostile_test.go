package gate_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/engine/gate"
)

// evaluate returns "true", "false" or the error of one condition.
func evaluate(t *testing.T, condition, arguments string) string {
	t.Helper()
	policy := parse(t, fmt.Sprintf("rules: [{name: r, when: %q, then: allow}]", condition))
	decision, err := policy.Decide(context.Background(), gate.Request{Arguments: []byte(arguments)})
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(decision.Rule == "r")
}

// Go's decoder gives "Force" to the field that a rule knows as force.
func TestAnArgumentCannotHideFromARuleInAnotherCase(t *testing.T) {
	const arguments = `{"Force":true,"o":{"ſcope":1},"l":[{"ALL":true}],"same":1}`
	for condition, want := range map[string]string{
		`has(args.force) && args.force`:               "another case",
		`!("force" in args)`:                          "another case",
		`has(args.o.scope)`:                           "another case",
		`args.l.exists(x, has(x.all))`:                "another case",
		`has(args.same) && "Force" in args`:           "true",
		`has(args.other) || "other" in args`:          "false",
		`args.o == {"ſcope": 1}`:                      "true",
		`args.o == {"scope": 2}`:                      "false",
		`{"scope": 2} == args.o`:                      "false",
		`args.l == [{"all": false}]`:                  "false",
		`{"all": false} in args.l`:                    "false",
		`args.o != {"scope": 2} && size(args.o) == 1`: "true",
	} {
		if got := evaluate(t, condition, arguments); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", condition, got, want)
		}
	}
}

func TestALargeWholeNumberIsExactHoweverItIsWritten(t *testing.T) {
	for number, want := range map[string]string{
		"9007199254740992": "true", "9007199254740992.0": "true",
		"9007199254740993": "false", "9007199254740993.0": "false", "9.007199254740993e15": "false",
	} {
		if got := evaluate(t, "args.account == 9007199254740992", `{"account":`+number+`}`); got != want {
			t.Errorf("%s: got %s, want %s", number, got, want)
		}
	}
}

func TestAConditionsOwnMapsHaveOneOrder(t *testing.T) {
	for range 20 {
		if got := evaluate(t, `{"e":1,"d":1,"c":1,"b":1,"a":1}.map(k, k).join() == "abcde"`, "{}"); got != "true" {
			t.Fatal(got)
		}
	}
}

func TestAConditionCannotOutgrowItsLimits(t *testing.T) {
	long := strings.Repeat("a", 20_000)
	arguments := `{"s":"` + long + `","l":[` + strings.Repeat(`"",`, 19_999) + `""]}`
	for name, condition := range map[string]string{
		"replace":  `args.s.replace("a", args.s) == ""`,
		"join":     `args.l.join(args.s) == ""`,
		"loop":     `args.l.all(x, args.s.upperAscii() != "")`,
		"search":   `args.s.indexOf(args.s.substring(10000) + "b") > 0`,
		"doubling": `[[1]]` + strings.Repeat(".map(x, x + x)", 26) + `.all(x, !(2 in x))`,
		"text":     `[args.s]` + strings.Repeat(".map(x, x + x)", 15) + `.all(x, x != "")`,
		"sharing":  `[dyn(1)]` + strings.Repeat(".map(x, dyn([x, x]))", 26) + `.all(x, x == x)`,
	} {
		t.Run(name, func(t *testing.T) {
			if got := evaluate(t, condition, arguments); !strings.Contains(got, "limit") {
				t.Error(got)
			}
		})
	}
	const ordinary = `args.s.replace("a", "bb").upperAscii().split("x").join("-").indexOf("C") < 0 && args.l.map(x, x).filter(x, x == "").size() == 20000`
	if got := evaluate(t, ordinary, arguments); got != "true" {
		t.Error(got)
	}
}

func TestAliasesCannotMultiplyAPolicy(t *testing.T) {
	var text strings.Builder
	text.WriteString("tools:\n  a: &t {capabilities: [" + strings.Repeat("x,", 2000) + "]}\n")
	for i := range 2000 {
		fmt.Fprintf(&text, "  t%d: *t\n", i)
	}
	for _, text := range []string{text.String(), "rules: &r [*r]"} {
		if _, err := gate.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), "aliases") {
			t.Errorf("%.40q: %v", text, err)
		}
	}
}

func TestAPolicyThatTakesTheRunsWordForItsToolsIsWarnedOf(t *testing.T) {
	for text, want := range map[string]int{
		`rules: [{name: r, when: 'risk == "read"', then: allow}]`:                                         1,
		`rules: [{name: r, when: '"money" in capabilities', then: halt}]`:                                 1,
		`rules: [{name: r, when: 'args.risk == "risk"', then: allow}]`:                                    0,
		"rules: [{name: r, when: 'risk == \"read\"', then: allow}]\ntools: {pay: {}, look: {risk: read}}": 0,
	} {
		if got := parse(t, text).Warnings(); len(got) != want {
			t.Errorf("%s: %q", text, got)
		}
	}
}

func TestManyRulesShareOneLimit(t *testing.T) {
	text := "default: allow\nrules:\n"
	for i := range 20 {
		text += fmt.Sprintf("- {name: r%d, when: 'args.s.contains(args.s + \"b\")', then: halt}\n", i)
	}
	request := gate.Request{Arguments: []byte(`{"s":"` + strings.Repeat("a", 9000) + `"}`)}
	if decision, err := parse(t, text).Decide(context.Background(), request); err == nil || !strings.Contains(err.Error(), "together") {
		t.Errorf("%+v, %v", decision, err)
	}
}

// The type of each step is twice as long as that of the last.
func TestAConditionCannotOutgrowTheTypeChecker(t *testing.T) {
	text := "rules: [{name: r, then: halt, when: '[1]" + strings.Repeat(".map(x, {x: x})", 15) + ".size() == 1'}]"
	if _, err := gate.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Error(err)
	}
}
