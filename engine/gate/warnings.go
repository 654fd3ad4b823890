package gate

import (
	"fmt"
	"slices"

	"github.com/docket-ledger/docket/engine/internal/action"
	"github.com/docket-ledger/docket/event"
)

// Warnings returns what is valid in the policy and yet unlikely to be meant.
func (p *Policy) Warnings() (warnings []string) {
	decisions := []Decision{{Outcome: p.otherwise, Rule: defaultRule}}
	for _, rule := range p.rules {
		decisions = append(decisions, rule.decision)
	}
	for _, d := range decisions {
		if needed := max(d.Approvals, 1); d.Outcome == event.Escalate && needed > uint64(len(p.approvers)) {
			warnings = append(warnings, fmt.Sprintf("the rule %s escalates to %d, and the policy has %s, so it refuses every call", d.Rule, needed, p.approversInWords()))
		}
	}
	for _, review := range p.reviews {
		if !slices.ContainsFunc(decisions, func(d Decision) bool { return d.Review == review.Name }) {
			warnings = append(warnings, fmt.Sprintf("no rule demands the review %s", review.Name))
		} else if review.Approvals > uint64(len(p.approvers)) {
			warnings = append(warnings, fmt.Sprintf("the review %s escalates to %d, and the policy has %s, so it refuses what it would ask a person about",
				review.Name, review.Approvals, p.approversInWords()))
		}
	}
	if len(p.tools) == 0 && slices.ContainsFunc(p.rules, func(r rule) bool { return r.when.readsContract }) {
		warnings = append(warnings, "the rules depend on risk or capabilities, and the policy has no \"tools:\", so an auditor has only each run's word for them")
	}
	if p.builtIn {
		return warnings
	}
	return append(warnings, p.ruleWarnings()...)
}

func (p *Policy) approversInWords() string { return action.Approvers(uint64(len(p.approvers))) }

func (p *Policy) ruleWarnings() (warnings []string) {
	s := newSolver(p)
	var above []*formula
	var names []string
	for _, rule := range p.rules {
		name := rule.decision.Rule
		condition, err := readFormula(rule.when.source)
		if err != nil {
			warnings = append(warnings, fmt.Sprintf("the rule %s could not be checked: %v", name, err))
			continue
		}
		s.learn(condition.literals)
		problems := p.unknownNames(condition)
		if why := whyNever(s, condition.formula, rule.when.readsContract, above, names); why != "" {
			problems = append(problems, "can never match: "+why)
		}
		for _, problem := range problems {
			warnings = append(warnings, fmt.Sprintf("the rule %s %s", name, problem))
		}
		above, names = append(above, condition.formula), append(names, name)
	}
	return warnings
}

// unknownNames returns what a condition asks about and the policy does not know.
func (p *Policy) unknownNames(condition *reading) (problems []string) {
	for _, risk := range texts(condition.literals["risk"]) {
		if risk != string(event.Read) && risk != string(event.Write) {
			problems = append(problems, fmt.Sprintf(`names the risk %.80q, and a risk is "read" or "write"`, risk))
		}
	}
	if len(p.tools) == 0 {
		return problems
	}
	for _, name := range texts(condition.literals["tool"]) {
		if _, declared := p.tools[name]; !declared && name != event.AnswerTool {
			problems = append(problems, fmt.Sprintf(`names the tool %.128q, which "tools:" lacks`, name))
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(condition.capabilities))) {
		if !p.grants(name) {
			problems = append(problems, fmt.Sprintf(`names the capability %.128q, which no tool under "tools:" has`, name))
		}
	}
	return problems
}

func (p *Policy) grants(capability string) bool {
	for _, tool := range p.tools {
		if slices.Contains(tool.Capabilities, capability) {
			return true
		}
	}
	return false
}

// texts returns the strings among literals, sorted and each once.
func texts(literals []any) (found []string) {
	for _, literal := range literals {
		if text, isText := literal.(string); isText {
			found = append(found, text)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// whyNever returns why no call gets to a rule and meets its condition, or "" if one may.
func whyNever(s *solver, condition *formula, readsContract bool, above []*formula, names []string) string {
	s.steps = maxSteps
	together := s.mayMatch(condition, above...)
	if together && s.steps > 0 {
		return ""
	}
	s.steps = maxSteps
	if !s.mayMatch(condition) {
		if len(s.policy.tools) > 0 && readsContract {
			return `its condition is never true, with the risks and capabilities under "tools:"`
		}
		return "its condition is never true"
	}
	s.steps = 5 * maxSteps
	for i, earlier := range above {
		if !s.mayMatch(condition, earlier) {
			return fmt.Sprintf("the rule %s above it takes every call that it would", names[i])
		}
	}
	if together {
		return ""
	}
	return "the rules above it take every call that it would"
}
