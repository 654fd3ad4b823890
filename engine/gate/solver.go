package gate

import (
	"math"
	"slices"

	"cel.dev/cel-go/common/operators"

	"github.com/docket-ledger/docket/event"
)

// maxSteps bounds one search. A search that runs out of them takes a match for possible.
const maxSteps = 100_000

// ranges holds the least and the greatest value of the variables that are numbers.
var ranges = map[string][2]float64{
	"confidence": {0, 1}, "steps": {0, event.MaxInteger}, "tool_calls": {0, event.MaxInteger},
	"consecutive_failures": {0, event.MaxInteger}, "tokens": {0, event.MaxInteger},
}

// solver searches for a call under which formulas have given answers. It errs on one side only: it takes
// subjects that it cannot relate for independent, so that what it finds impossible is impossible.
type solver struct {
	policy *Policy
	// values holds, by subject, the values that it can still have: one for each class that the conditions tell apart.
	values map[string][]any
	// contract holds the variables that are known of the tool that is being tried.
	contract map[string]any
	programs map[string]*condition
	steps    int
}

// goal is a list of formulas, each with the answer that it is to give.
type goal struct {
	*formula
	want bool
	next *goal
}

func newSolver(p *Policy) *solver {
	s := &solver{policy: p, values: map[string][]any{"tool": {anotherValue{}}}, programs: map[string]*condition{}}
	for _, tool := range p.Tools() {
		s.values["tool"] = append(s.values["tool"], tool.Name)
	}
	for name, bounds := range ranges {
		s.values[name] = []any{bounds[0], bounds[1]}
	}
	return s
}

func (s *solver) valuesOf(subject string) []any {
	if values, known := s.values[subject]; known {
		return values
	}
	return []any{true, false, anotherValue{}}
}

// learn adds the values that a condition's literals tell apart: each one, and the neighbours of a number.
func (s *solver) learn(literals map[string][]any) {
	for subject, compared := range literals {
		values, seen := s.valuesOf(subject), map[any]bool{}
		for _, literal := range compared {
			values = append(values, literal)
			if number, isNumber := literal.(float64); isNumber {
				values = append(values, math.Nextafter(number, math.Inf(-1)), math.Nextafter(number, math.Inf(1)))
			}
		}
		bounds, isBounded := ranges[subject]
		s.values[subject] = slices.DeleteFunc(values, func(value any) bool {
			number, _ := value.(float64)
			repeated := seen[value]
			seen[value] = true
			return repeated || isBounded && (number < bounds[0] || number > bounds[1])
		})
	}
}

// mayMatch reports whether a call of a new run may meet a condition, and none of the others.
func (s *solver) mayMatch(condition *formula, others ...*formula) bool {
	var rest *goal
	for _, other := range slices.Backward(others) {
		rest = &goal{other, false, rest}
	}
	tools := s.values["tool"]
	defer func() { s.values["tool"] = tools }()
	for _, value := range tools {
		name, named := value.(string)
		tool, declared := s.policy.Tool(name)
		risks := []event.Risk{tool.Risk}
		if len(s.policy.tools) == 0 {
			risks = append(risks, event.Read)
		}
		for _, risk := range risks {
			s.values["tool"], s.values["risk"] = []any{value}, []any{string(risk)}
			if s.contract = map[string]any{"risk": string(risk)}; named {
				s.contract["tool"] = name
			}
			if declared {
				s.contract["capabilities"] = tool.Capabilities
			}
			if s.reaches(&goal{condition, true, rest}) {
				return true
			}
		}
	}
	return false
}

func (s *solver) reaches(g *goal) bool {
	if s.steps--; g == nil || s.steps <= 0 {
		return true
	}
	switch g.op {
	case operators.LogicalNot:
		return s.reaches(&goal{g.parts[0], !g.want, g.next})
	case operators.LogicalAnd, operators.LogicalOr:
		return s.reachesParts(g)
	}
	next := g.next
	if g.present != nil {
		next = &goal{g.present, true, next}
	}
	left, _ := s.narrowed(g.formula, g.want)
	if len(left) == 0 {
		return false
	}
	before := s.valuesOf(g.subject)
	defer func() { s.values[g.subject] = before }()
	s.values[g.subject] = left
	return s.reaches(next)
}

func (s *solver) reachesParts(g *goal) bool {
	if needsAll := g.want == (g.op == operators.LogicalAnd); needsAll {
		next := g.next
		for _, part := range slices.Backward(g.parts) {
			next = &goal{part, g.want, next}
		}
		s.steps -= len(g.parts)
		return s.reaches(next)
	}
	// Trying the other parts too would double the search with each rule.
	if s.isSettled(g.formula, g.want) {
		return s.reaches(g.next)
	}
	return slices.ContainsFunc(g.parts, func(part *formula) bool { return s.reaches(&goal{part, g.want, g.next}) })
}

// isSettled reports whether a formula gives that answer for all values that are left.
func (s *solver) isSettled(f *formula, want bool) bool {
	if s.steps--; s.steps <= 0 {
		return true
	}
	switch f.op {
	case operators.LogicalNot:
		return s.isSettled(f.parts[0], !want)
	case operators.LogicalAnd, operators.LogicalOr:
		if needsAll := want == (f.op == operators.LogicalAnd); needsAll {
			return !slices.ContainsFunc(f.parts, func(part *formula) bool { return !s.isSettled(part, want) })
		}
		return slices.ContainsFunc(f.parts, func(part *formula) bool { return s.isSettled(part, want) })
	}
	_, all := s.narrowed(f, want)
	return all
}

// narrowed returns the values of a test's subject for which it gives that answer, and whether those are all that it has.
func (s *solver) narrowed(f *formula, want bool) (left []any, all bool) {
	values := s.valuesOf(f.subject)
	if f.ofContract && f.subject != "tool" && f.subject != "risk" {
		if value := s.evaluate(f.subject); value != nil {
			values = []any{value}
		}
	}
	s.steps -= len(values) / 16
	left = slices.DeleteFunc(slices.Clone(values), func(value any) bool { return !f.gives(want, value) })
	return left, len(left) == len(values)
}

// evaluate asks CEL itself for a subject's value. It returns nil if there is none, as when a variable is not known.
func (s *solver) evaluate(subject string) any {
	program, compiled := s.programs[subject]
	if !compiled {
		program, _ = compile("dyn(" + subject + ")") // without a program the subject can have any value
		s.programs[subject] = program
	}
	if program == nil || program.Program == nil {
		return nil
	}
	result, details, _ := program.Eval(s.contract) // an error is no plain value
	if cost := details.ActualCost(); cost != nil {
		s.steps -= int(min(*cost, maxSteps))
	}
	return plain(result)
}
