package gate_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/testkit"
)

var (
	exampleRule    = regexp.MustCompile(`when: (\|\n(?:.*\n)+?|.+?[,\n])\s*then: (\w+)`)
	exampleDefault = regexp.MustCompile(`default: (allow|escalate|halt)`)
	paysOut        = regexp.MustCompile(`amount|"refund"`)
)

// examplePolicies returns the rules of each policy about payments, in a page's blocks or a program's strings.
func examplePolicies(content string) (policies []string) {
	for part := range strings.SplitSeq(content, "`") {
		rules := "rules:\n"
		for i, rule := range exampleRule.FindAllStringSubmatch(part, -1) {
			rules += fmt.Sprintf("- {name: r%d, when: %q, then: %s}\n", i, strings.Trim(rule[1], "|,\n"), rule[2])
		}
		if paysOut.MatchString(rules) {
			policies = append(policies, rules+exampleDefault.FindString(part))
		}
	}
	return policies
}

func TestNoExamplePolicyAllowsANegativeAmount(t *testing.T) {
	checkout, found := os.DirFS("../.."), 0
	for _, pattern := range []string{
		"README.md", "docs/*.md", "examples/*/*.go", "examples/*/*/*.go", "internal/demo/*.go",
		"temporal/examples/*/*.go", "*/example_test.go", "*/*/example_test.go",
	} {
		paths, err := fs.Glob(checkout, pattern)
		testkit.Check(t, err)
		for _, path := range paths {
			content, err := fs.ReadFile(checkout, path)
			testkit.Check(t, err)
			for _, text := range examplePolicies(string(content)) {
				found++
				for _, tool := range []string{"refund", "send_certificate"} {
					if !strings.Contains(text, tool) && strings.Contains(text, "tool ") {
						continue
					}
					request := gate.Request{Tool: tool, Arguments: []byte(`{"amount":-1000000}`)}
					if decision, _ := parse(t, text).Decide(context.Background(), request); decision.Outcome == event.Allow {
						t.Errorf("%s allows a %s of -1,000,000:\n%s", path, tool, text)
					}
				}
			}
		}
	}
	if found < 8 {
		t.Errorf("only %d policies were found", found)
	}
}
