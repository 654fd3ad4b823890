package gate

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"

	"github.com/docket-ledger/docket/engine/internal/action"
	"github.com/docket-ledger/docket/event"
)

const (
	// defaultRule names the decision that no rule made.
	defaultRule = "default"
	// maxCost bounds the work of one condition in CEL's own units, and so the same on every machine.
	maxCost = 1_000_000
)

// Policy is a parsed policy file. It never changes, and is safe for concurrent use.
type Policy struct {
	text      string
	rules     []rule
	otherwise event.Outcome
	budgets   event.Budgets
	approvers []Approver
	tools     map[string]event.Tool
}

// Approver is a person whose signed rulings count.
type Approver struct {
	Name string
	Key  event.PersonKey
}

type rule struct {
	when     cel.Program
	decision Decision
}

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("tool", cel.StringType),
		cel.Variable("args", cel.MapType(cel.StringType, cel.DynType)),
		cel.Variable("risk", cel.StringType),
		cel.Variable("capabilities", cel.ListType(cel.StringType)),
		cel.Variable("confidence", cel.DoubleType),
		cel.Variable("steps", cel.IntType),
		cel.Variable("tool_calls", cel.IntType),
		cel.Variable("consecutive_failures", cel.IntType),
		cel.Variable("tokens", cel.IntType),
		cel.CrossTypeNumericComparisons(true),
		cel.ExtendedValidations(),
		// Pinned, so that a newer library gives no old policy another meaning.
		ext.Strings(ext.StringsVersion(0)),
	)
})

func compile(condition string) (cel.Program, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(condition)
	if issues.Err() != nil {
		return nil, errors.New(issues.Errors()[0].Message)
	}
	if result := checked.OutputType(); !result.IsExactType(cel.BoolType) && !result.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("it gives a %s, and must give true or false", result)
	}
	return env.Program(checked, cel.CostLimit(maxCost))
}

// Decide implements [Gate]. The first rule whose condition holds decides. A condition that cannot be evaluated is an error.
func (p *Policy) Decide(_ context.Context, request Request) (Decision, error) {
	arguments, err := action.ParseJSON(request.Arguments)
	if _, isObject := arguments.(map[string]any); err != nil || !isObject {
		return Decision{Outcome: event.Halt}, errors.Join(errors.New("the arguments are not a JSON object"), err)
	}
	counters := request.Counters
	variables := map[string]any{
		"tool": request.Tool, "args": celValue(action.Native(arguments)), "risk": string(request.Risk),
		"capabilities": request.Capabilities, "confidence": request.Confidence,
		"steps": int64(counters.Steps), "tool_calls": int64(counters.ToolCalls),
		"consecutive_failures": int64(counters.ConsecutiveFailures), "tokens": int64(counters.Tokens),
	}
	for _, rule := range p.rules {
		result, _, err := rule.when.Eval(variables)
		if err == nil && result.Type() != types.BoolType {
			err = fmt.Errorf("it gives a %s, not true or false", result.Type().TypeName())
		}
		if err != nil {
			return Decision{Outcome: event.Halt, Rule: rule.decision.Rule}, fmt.Errorf("rule %s: %w", rule.decision.Rule, err)
		}
		if result == types.True {
			return rule.decision, nil
		}
	}
	return Decision{Outcome: p.otherwise, Rule: defaultRule, Reason: "no rule matched"}, nil
}

// Text returns the policy as UTF-8 with LF line ends.
func (p *Policy) Text() string { return p.text }

// Digest returns the SHA-256 of Text, which a run commits to and a trust file pins.
func (p *Policy) Digest() event.Hash { return digestOf(p.text) }

func digestOf(text string) event.Hash { return sha256.Sum256([]byte(text)) }

// Approvers returns the people whom the policy names.
func (p *Policy) Approvers() []Approver { return slices.Clone(p.approvers) }

// Warnings returns what is valid in the policy and yet unlikely to be meant.
func (p *Policy) Warnings() (warnings []string) {
	decisions := []Decision{{Outcome: p.otherwise, Rule: defaultRule}}
	for _, rule := range p.rules {
		decisions = append(decisions, rule.decision)
	}
	for _, d := range decisions {
		if needed := max(d.Approvals, 1); d.Outcome == event.Escalate && needed > uint64(len(p.approvers)) {
			warnings = append(warnings, fmt.Sprintf("the rule %s escalates to %d, and the policy has %d approvers, so it refuses every call", d.Rule, needed, len(p.approvers)))
		}
	}
	return warnings
}

// Tool returns the risk and capabilities that the policy gives a tool. One that it does not declare is a write.
func (p *Policy) Tool(name string) (tool event.Tool, declared bool) {
	if tool, declared = p.tools[name]; !declared {
		tool = event.Tool{Name: name, Risk: event.Write}
	}
	return tool, declared
}

// Charter returns the part of a run's charter that the policy fixes.
func (p *Policy) Charter() event.Charter {
	charter := event.Charter{Policy: p.Digest(), Budgets: p.budgets}
	for _, approver := range p.approvers {
		charter.Approvers = append(charter.Approvers, approver.Key)
	}
	for _, rule := range p.rules {
		if event.IsIdentifier(rule.decision.Rule) {
			charter.Rules = append(charter.Rules, rule.decision.Rule)
		}
	}
	charter.Rules = append(charter.Rules, defaultRule)
	return charter
}

// Check reports whether a run's charter says what the policy says.
func (p *Policy) Check(charter *event.Charter) error {
	want := p.Charter()
	switch {
	case charter.Policy != want.Policy:
		return errors.New("the policy is not the one that the run commits to")
	case charter.Budgets != want.Budgets:
		return errors.New("the run's budgets are not those of its policy")
	case !slices.EqualFunc(charter.Approvers, want.Approvers, event.PersonKey.Equal):
		return errors.New("the run's approvers are not those of its policy")
	case !slices.Equal(charter.Rules, want.Rules):
		return errors.New("the run's rule names are not those of its policy")
	}
	for _, tool := range charter.Tools {
		if declared, ok := p.tools[tool.Name]; ok && (declared.Risk != tool.Risk || !slices.Equal(declared.Capabilities, tool.Capabilities)) {
			return fmt.Errorf("the risk or capabilities of the tool %s are not those that the policy gives it", tool.Name)
		}
	}
	return nil
}
