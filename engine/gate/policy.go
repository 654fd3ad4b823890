package gate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"

	"github.com/docket-ledger/docket/engine/internal/action"
	"github.com/docket-ledger/docket/event"
)

// defaultRule names the decision that no rule made.
const defaultRule = "default"

// Policy is a parsed policy file. It never changes, and is safe for concurrent use.
type Policy struct {
	text      string
	rules     []rule
	otherwise event.Outcome
	budgets   event.Budgets
	approvers []Approver
	tools     map[string]event.Tool
	// idempotent has the tools of which the policy says whether they are.
	idempotent map[string]bool
	targets    map[string]Target
	reviews    []event.ReviewTerms // sorted by name
	intervene  event.InterventionTerms
	shadow     *Shadow
	flaws      []string
	// builtIn says that the rules are not the file's own.
	builtIn bool
}

// Approver is a person whose signed rulings count.
type Approver struct {
	Name string
	Key  event.PersonKey
}

type rule struct {
	when     *condition
	decision Decision
}

type condition struct {
	cel.Program
	source string
	// readsContract says that it depends on a tool's risk or capabilities.
	readsContract bool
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
		cel.CostModelVersion(1),
	)
})

func compile(source string) (*condition, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	parsed, issues := env.Parse(source)
	if issues.Err() != nil {
		return nil, errors.New(issues.Errors()[0].Message)
	}
	if err := checkTypeGrowth(parsed); err != nil {
		return nil, err
	}
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return nil, errors.New(issues.Errors()[0].Message)
	}
	if result := checked.OutputType(); !result.IsExactType(cel.BoolType) && !result.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("it gives a %s, and must give true or false", result)
	}
	if err := checkPortable(checked); err != nil {
		return nil, err
	}
	c := &condition{source: source}
	for _, reference := range checked.NativeRep().ReferenceMap() {
		c.readsContract = c.readsContract || reference.Name == "risk" || reference.Name == "capabilities"
	}
	c.Program, err = env.Program(checked, append(costOptions(env), cel.CustomDecoratorV2(fixOffsets))...)
	return c, err
}

// Decide implements [Gate]. The first rule whose condition holds decides. A condition that cannot be evaluated is an error.
//
// The rules see the risk and capabilities that the policy declares for the tool, and the request's for any other. If the
// policy has "tools:", one that it leaves out is a write.
func (p *Policy) Decide(_ context.Context, request Request) (Decision, error) {
	return p.decide(request, new(bool))
}

// decide sets usedHostsWord if a rule reads a risk or capabilities that the policy does not give.
func (p *Policy) decide(request Request, usedHostsWord *bool) (Decision, error) {
	arguments, err := action.ParseJSON(request.Arguments)
	if _, isObject := arguments.(map[string]any); err != nil || !isObject {
		return Decision{Outcome: event.Halt}, errors.Join(errors.New("the arguments are not a JSON object"), err)
	}
	counters := request.Counters
	variables := map[string]any{
		"tool": request.Tool, "args": celValue(action.Native(arguments)), "confidence": request.Confidence,
		"steps": int64(counters.Steps), "tool_calls": int64(counters.ToolCalls),
		"consecutive_failures": int64(counters.ConsecutiveFailures), "tokens": int64(counters.Tokens),
	}
	variables["risk"], variables["capabilities"] = p.contract(request, usedHostsWord)
	var spent uint64
	for _, rule := range p.rules {
		result, details, err := rule.when.Eval(variables)
		if cost := details.ActualCost(); cost != nil {
			spent += *cost
		}
		if err == nil && spent > maxDecisionCost {
			err = errors.New("together with the rules above, it is past the cost limit of one decision")
		}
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

// contract returns the values of the variables risk and capabilities. CEL calls a function once a rule reads it.
func (p *Policy) contract(request Request, usedHostsWord *bool) (risk, capabilities any) {
	hostsWord := func(value any) any {
		return func() any {
			*usedHostsWord = true
			return value
		}
	}
	tool, declared := p.Tool(request.Tool)
	risk, capabilities = string(tool.Risk), tool.Capabilities
	if declared {
		return risk, capabilities
	}
	listsTools := len(p.tools) > 0
	if !listsTools || request.Rules == 1 && request.Risk == event.Read {
		risk = hostsWord(string(cmp.Or(request.Risk, event.Write)))
	}
	if !listsTools || len(request.Capabilities) > 0 {
		capabilities = hostsWord(request.Capabilities)
	}
	return risk, capabilities
}

// Text returns the policy as UTF-8 with LF line ends.
func (p *Policy) Text() string { return p.text }

// Digest returns the SHA-256 of Text, which a run commits to and a trust file pins.
func (p *Policy) Digest() event.Hash { return digestOf(p.text) }

func digestOf(text string) event.Hash { return sha256.Sum256([]byte(text)) }

// Approvers returns the people whom the policy names.
func (p *Policy) Approvers() []Approver { return slices.Clone(p.approvers) }

// Tool returns the risk and capabilities that the policy gives a tool. One that it does not declare is a write.
func (p *Policy) Tool(name string) (tool event.Tool, declared bool) {
	if tool, declared = p.tools[name]; !declared {
		tool = event.Tool{Name: name, Risk: event.Write}
	}
	return tool, declared
}

// Idempotent returns whether a repeat of a tool's call does no harm: the policy's word if it says, and otherwise the host's.
func (p *Policy) Idempotent(tool string, hostsWord bool) bool {
	if idempotent, says := p.idempotent[tool]; says {
		return idempotent
	}
	return hostsWord
}

// leastRules returns the first version of the rules that has all of the policy's keys.
func (p *Policy) leastRules() uint64 {
	if len(p.idempotent) > 0 {
		return 2
	}
	return 1
}

// Tools returns the tools that the policy declares, sorted by name.
func (p *Policy) Tools() []event.Tool {
	return slices.SortedFunc(maps.Values(p.tools), func(a, b event.Tool) int { return cmp.Compare(a.Name, b.Name) })
}

// Target says what a tool's processes are expected to do.
type Target struct {
	Kind event.ActionKind
	// Arguments names those whose values are the paths, programs or addresses that it acts on.
	Arguments []string
}

// Target returns what the policy expects of a tool's processes, if it says.
func (p *Policy) Target(tool string) (Target, bool) {
	target, declared := p.targets[tool]
	target.Arguments = slices.Clone(target.Arguments)
	return target, declared
}

// Charter returns the part of a run's charter that the policy fixes. It allows no hidden call: see [Policy.Shadow].
func (p *Policy) Charter() event.Charter {
	charter := event.Charter{Policy: p.Digest(), Budgets: p.budgets, Intervene: p.intervene}
	for _, approver := range p.approvers {
		charter.Approvers = append(charter.Approvers, approver.Key)
	}
	for _, rule := range p.rules {
		if event.IsIdentifier(rule.decision.Rule) {
			charter.Rules = append(charter.Rules, rule.decision.Rule)
		}
	}
	charter.Rules = append(charter.Rules, defaultRule)
	for _, review := range p.reviews {
		review.Voters = slices.Clone(review.Voters)
		charter.Reviews = append(charter.Reviews, review)
	}
	return charter
}

// Check reports whether a run's charter says what the policy says. The risk and
// capabilities of a tool that the policy does not declare are the run's own word.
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
	case !reflect.DeepEqual(charter.Reviews, want.Reviews):
		return errors.New("the run's reviews are not those of its policy")
	case charter.Intervene != want.Intervene:
		return errors.New("the run's terms of intervention are not those of its policy")
	}
	for _, declared := range p.Tools() {
		// Left unlisted, it would run as one of the others: without its capabilities, and so without a token.
		if tool, allowed := charter.Tool(declared.Name); allowed && tool.Name == "" {
			return fmt.Errorf("the run takes other tools than it lists, and does not list %.128q, which its policy declares", declared.Name)
		}
	}
	for _, tool := range charter.Tools {
		if declared, ok := p.tools[tool.Name]; ok && (declared.Risk != tool.Risk || !slices.Equal(declared.Capabilities, tool.Capabilities)) {
			return fmt.Errorf("the risk or capabilities of the tool %s are not those that the policy gives it", tool.Name)
		}
		if p.Idempotent(tool.Name, tool.Idempotent) != tool.Idempotent {
			return fmt.Errorf("the run and its policy differ on whether the tool %s is idempotent", tool.Name)
		}
	}
	return p.checkShadow(charter.Shadow)
}
