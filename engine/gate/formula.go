package gate

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// formula is the logic of a condition, as far as the warnings follow it.
type formula struct {
	// op is one of CEL's logical operators, with parts, or else a test of a subject: a comparison with literal, or bare.
	op      string
	parts   []*formula
	subject string
	literal any // a string, a bool or a float64
	// present is the has(...) without which the test fails.
	present *formula
	// ofContract says that the subject depends on nothing but the tool, its risk and its capabilities.
	ofContract bool
}

// bare is the test of a subject that is true or false itself.
const bare = "bare"

// anotherValue stands for all values that no condition names and that are not numbers.
type anotherValue struct{}

// mirrored gives for each comparison the one that says the same with its operands exchanged.
var mirrored = map[string]string{
	operators.Equals: operators.Equals, operators.NotEquals: operators.NotEquals,
	operators.Less: operators.Greater, operators.LessEquals: operators.GreaterEquals,
	operators.Greater: operators.Less, operators.GreaterEquals: operators.LessEquals,
}

// sourceEnvironment keeps macros as they were written, so that a part of a condition can be made text again.
var sourceEnvironment = sync.OnceValues(func() (*cel.Env, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	return env.Extend(cel.EnableMacroCallTracking())
})

// reading is a condition as a formula.
type reading struct {
	*formula
	tree *ast.AST
	// literals holds, by subject, what the condition compares it with.
	literals map[string][]any
	// capabilities are those that it looks for.
	capabilities []string
	err          error
}

func readFormula(source string) (*reading, error) {
	env, err := sourceEnvironment()
	if err != nil {
		return nil, err
	}
	parsed, issues := env.Parse(source)
	if issues.Err() != nil {
		return nil, issues.Err()
	}
	r := &reading{tree: parsed.NativeRep(), literals: map[string][]any{}}
	r.formula = r.read(r.tree.Expr())
	return r, r.err
}

func logic(op string, parts ...*formula) *formula { return &formula{op: op, parts: parts} }

func (r *reading) read(e ast.Expr) *formula {
	switch op, args := e.AsCall().FunctionName(), e.AsCall().Args(); {
	case op == operators.LogicalNot:
		return logic(op, r.read(args[0]))
	case op == operators.LogicalAnd, op == operators.LogicalOr:
		return logic(op, r.read(args[0]), r.read(args[1]))
	case op == operators.Conditional:
		test := r.read(args[0])
		return logic(operators.LogicalOr, logic(operators.LogicalAnd, test, r.read(args[1])),
			logic(operators.LogicalAnd, logic(operators.LogicalNot, test), r.read(args[2])))
	case op == operators.In && args[1].Kind() == ast.ListKind && !slices.ContainsFunc(args[1].AsList().Elements(), isComputed):
		either, first := logic(operators.LogicalOr), r.test(args[0])
		for _, element := range args[1].AsList().Elements() {
			either.parts = append(either.parts, r.compare(*first, operators.Equals, element))
		}
		return either
	case op == operators.In && args[1].AsIdent() == "capabilities":
		if name, isText := literalOf(args[0]).(string); isText {
			r.capabilities = append(r.capabilities, name)
		}
	case mirrored[op] != "" && canCompare(op, args[1]):
		return r.compare(*r.test(args[0]), op, args[1])
	case mirrored[op] != "" && canCompare(op, args[0]):
		return r.compare(*r.test(args[1]), mirrored[op], args[0])
	}
	return r.test(e)
}

// test returns the bare test of an expression. Two with the same text are one subject, for conditions have no side effects.
func (r *reading) test(e ast.Expr) *formula {
	text, err := cel.ExprToString(e, r.tree.SourceInfo())
	if err != nil {
		r.err = err
	}
	f := &formula{op: bare, subject: text, ofContract: true}
	ast.PreOrderVisit(e, ast.NewExprVisitor(func(e ast.Expr) {
		_, isCounted := ranges[e.AsIdent()]
		f.ofContract = f.ofContract && !isCounted && e.AsIdent() != "args"
	}))
	if e.Kind() == ast.SelectKind && !e.AsSelect().IsTestOnly() {
		f.present = &formula{op: bare, subject: fmt.Sprintf("has(%s)", text)}
	}
	return f
}

func (r *reading) compare(f formula, op string, literal ast.Expr) *formula {
	f.op, f.literal = op, literalOf(literal)
	r.literals[f.subject] = append(r.literals[f.subject], f.literal)
	return &f
}

func canCompare(op string, literal ast.Expr) bool {
	_, isNumber := literalOf(literal).(float64)
	return isNumber || !isComputed(literal) && (op == operators.Equals || op == operators.NotEquals)
}

func isComputed(e ast.Expr) bool { return literalOf(e) == nil }

func literalOf(e ast.Expr) any { return plain(e.AsLiteral()) }

// plain returns a string, a bool or a float64. It returns nil for any other value, and for a number so
// large that integers and doubles part ways.
func plain(value ref.Val) any {
	switch literal := value.(type) {
	case types.String, types.Bool:
		return literal.Value()
	case types.Int, types.Uint, types.Double:
		if number, _ := literal.ConvertToType(types.DoubleType).Value().(float64); math.Abs(number) <= 1<<52 {
			return number
		}
	}
	return nil
}

// gives reports whether the test has that answer if its subject has that value. An error is neither answer.
func (f *formula) gives(want bool, value any) bool {
	switch f.op {
	case bare:
		return value == want
	case operators.Equals:
		return (value == f.literal) == want
	case operators.NotEquals:
		return (value != f.literal) == want
	}
	number, isNumber := value.(float64)
	bound, _ := f.literal.(float64)
	if number == bound {
		return isNumber && want == (f.op == operators.LessEquals || f.op == operators.GreaterEquals)
	}
	return isNumber && want == (number < bound == (f.op == operators.Less || f.op == operators.LessEquals))
}
