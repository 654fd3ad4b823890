package gate_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/event"
)

// ruleWhen puts a condition at line 4.
func ruleWhen(condition string) string {
	return "rules:\n  - name: a\n    then: allow\n    when: " + strings.ReplaceAll(condition, "\n", "\n      ") + "\n"
}

// expectFlaw holds that Parse refuses a text that can still be read as a record. An empty want is no flaw.
func expectFlaw(t *testing.T, text, want string) {
	t.Helper()
	recorded, err := gate.ParseRecorded(text)
	if err != nil || recorded.Digest() != sha256.Sum256([]byte(text)) {
		t.Errorf("%+q cannot be read as it was recorded: %v", text, err)
		return
	}
	_, err = gate.Parse([]byte(text))
	flaws := recorded.Flaws()
	if want == "" && (err != nil || len(flaws) > 0) ||
		want != "" && (err == nil || len(flaws) != 1 || err.Error() != flaws[0] || !strings.HasPrefix(flaws[0], want)) {
		t.Errorf("%+q: got %v and the flaws %q, want %q", text, err, flaws, want)
	}
}

func TestACommentThatSwallowsALineIsAFlaw(t *testing.T) {
	for condition, line := range map[string]int{
		">\ntool == 'a' // one\n&& false":                    6,
		">-2 # YAML's own\ntool == 'é' // one\n&& false":     6,
		">\ntrue\n// one\n// two\n&& false":                  8,
		">\ntrue // one\n\n&& true // two\n&& false":         8,
		"tool == 'a' // one\n&& false":                       5,
		"\ntool == 'a' //\n&& false":                         6,
		"'tool == ''a'' // it''s\n&& false'":                 5,
		`"tool == \"\u00e9\x41\"\x20// one` + "\n&& false\"": 5,
		"\"true // one\\\n&& false\"":                        5,
		"\"true \\x2f/ one\n&& false\"":                      5,
		">\ntool == r'\\' // it's\n&& false":                 6,
		">\ntool == '''a'b''' // one\n&& false":              6,
	} {
		expectFlaw(t, ruleWhen(condition), fmt.Sprintf("line %d: YAML joins this line to the // comment", line))
	}
	expectFlaw(t, "rules: [{name: é, then: allow, when: true // one\n  && false}]", "line 2: YAML joins")
	for _, condition := range []string{
		"|\ntool == 'a' // one\n&& false",
		">\ntool == 'a'\n&& false // last",
		">\ntool == 'a' // one\n\n&& false",
		">\ntool == 'a' // one\n  && false",
		">\ntool == 'a' // one\n// two",
		">\nargs.url == 'https://a'\n&& false",
		">\nargs.url == \"\\\"//\" || args.url == r'''a'//\n'''\n&& false",
		"\"true // one\\n\n&& false\"",
		"\"true // one\n\\n&& false\"",
		"true // one\n\n&& false",
		"true // one",
	} {
		expectFlaw(t, ruleWhen(condition)+"default: halt\n", "")
	}
}

func TestACharacterThatCannotBeSeenIsAFlaw(t *testing.T) {
	for _, r := range "\u00a0\u00ad\u034f\u061c\u115f\u180e\u200b\u200d\u200f\u202e\u2060\u2067\u2800\u3164\ufe0f\ufeff\U000e0041" {
		for _, written := range []string{string(r), fmt.Sprintf(`\U%08x`, r)} {
			for text, line := range map[string]int{
				ruleWhen("\"true &&\ntool == 'a%s'\""):                5,
				"rules:\n- {name: \"a%s\", when: true, then: halt}":   2,
				"tools:\n  a: {}\n  \"a%s\": {risk: read}":            3,
				"tools:\n  a: {kind: file_read, target: [\"p%s\"]}":   2,
				"approvers:\n- name: &n\n    \"a%s\"\n  key: " + key:  3,
				"approvers:\n- name: a\n  key: \"" + key + " a%s@b\"": 3,
			} {
				expectFlaw(t, fmt.Sprintf(text, written), fmt.Sprintf("line %d: it has %U", line, r))
			}
		}
	}
	for text, want := range map[string]string{
		ruleWhen(`"true // one\r && false"`):                                   "line 4: it has U+000D",
		ruleWhen(`"tool == 'a\L'"`):                                            "line 4: it has U+2028",
		`tools: {"a\n": {}}`:                                                   "line 1: it has U+000A",
		"default: halt\n# \u202e":                                              "line 2: it has U+202E",
		ruleWhen("true") + "    reason: a\u2066b\n":                            "line 5: it has U+2066",
		"rules: [{reason: &r \"a\\u200b\", name: *r, when: true, then: halt}]": "line 1: it has U+200B",

		ruleWhen(`args.to.contains("\u200b") || args.name == "山田　太郎" || args.name == "שלום"`): "",
		ruleWhen("true") + "    reason: می\u200cشود \u26a0\ufe0f\u00a0! # \u200f\n":           "",
	} {
		expectFlaw(t, text, want)
	}
}

func TestARecordedPolicyDecidesAsItDid(t *testing.T) {
	policy, err := gate.ParseRecorded(ruleWhen(">\ntool == 'refund' // refunds only\n&& args.amount <= 100"))
	if err != nil {
		t.Fatal(err)
	}
	decision, err := policy.Decide(context.Background(), gate.Request{Tool: "refund", Arguments: []byte(`{"amount":1000}`)})
	if err != nil || decision.Outcome != event.Allow {
		t.Errorf("%+v, %v", decision, err)
	}
}
