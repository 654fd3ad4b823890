package gate

import (
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// CEL counts most calls as one unit whatever their operands, and only once they have
// run. That would let a short condition, or a planner's arguments, fill the memory.
const (
	// maxCost bounds the work of one condition, in units that are the same on every machine.
	maxCost = 1_000_000
	// maxDecisionCost bounds that of all the conditions that one decision tries.
	maxDecisionCost = 10 * maxCost
	bytesPerUnit    = 100
	maxOpenMaps     = 6
)

// checkTypeGrowth counts the maps whose key type is not fixed by a constant. Each can double the size of a type, as {x: x} does.
func checkTypeGrowth(parsed *cel.Ast) error {
	computed := func(entry ast.EntryExpr) bool { return entry.AsMapEntry().Key().Kind() != ast.LiteralKind }
	open := ast.MatchDescendants(ast.NavigateAST(parsed.NativeRep()), func(e ast.NavigableExpr) bool {
		return e.Kind() == ast.MapKind && (e.AsMap().Size() == 0 || slices.ContainsFunc(e.AsMap().Entries(), computed))
	})
	if len(open) > maxOpenMaps {
		return fmt.Errorf("it is past the limit of %d maps that are empty or have a computed key", maxOpenMaps)
	}
	return nil
}

func costOptions(env *cel.Env) []cel.ProgramOption {
	return []cel.ProgramOption{
		cel.CostLimit(maxCost), cel.CostTracking(bySize{}),
		cel.CustomDecoratorV2(func(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
			switch step := step.(type) {
			case interpreter.InterpretableConstructor:
				if len(step.InitVals()) > 0 {
					return literal{step}, nil
				}
			case interpreter.InterpretableCall:
				if products[step.Function()] != nil {
					return prepay(env, step)
				}
			}
			return step, nil
		}),
	}
}

// bySize prices a call by all that its operands hold.
type bySize struct{}

func (bySize) CallCost(function, _ string, args []ref.Val, _ ref.Val) *uint64 {
	switch function {
	case overloads.Contains, overloads.Matches, overloads.StartsWith, overloads.EndsWith, overloads.TypeConvertDyn, overloads.TypeConvertType:
		return nil
	case operators.Equals, operators.NotEquals:
		if !isAggregate(args[0]) || !isAggregate(args[1]) {
			return nil
		}
	case overloads.Size:
		if isAggregate(args[0]) {
			return nil
		}
	case operators.In:
		if _, isMap := args[1].(traits.Mapper); isMap {
			args = args[:1]
		}
	case operators.Add:
		// A loop appends to its result in place.
		if _, appends := args[0].(traits.MutableLister); appends {
			return nil
		}
	}
	cost := uint64(1)
	for _, arg := range args {
		cost = weigh(cost, arg)
	}
	if products[function] != nil {
		cost += products[function](args)
	}
	return &cost
}

func isAggregate(value ref.Val) bool {
	_, is := value.(traits.Iterable)
	return is
}

// weigh adds a unit for each element within a value, and its text. It stops once past the limit.
func weigh(cost uint64, value ref.Val) uint64 {
	switch value := value.(type) {
	case types.String:
		return cost + uint64(len(value))/bytesPerUnit
	case types.Bytes:
		return cost + uint64(len(value))/bytesPerUnit
	case traits.Iterable:
		members, isMap := value.(traits.Mapper)
		for it := value.Iterator(); cost <= maxCost && it.HasNext() == types.True; {
			element := it.Next()
			if cost = weigh(cost+1, element); isMap {
				cost = weigh(cost, members.Get(element))
			}
		}
	}
	return cost
}

// products prices the functions whose work or result can far exceed their operands.
var products = map[string]func(args []ref.Val) uint64{
	"indexOf": searching, "lastIndexOf": searching,
	"split":   occurrences,
	"replace": func(args []ref.Val) uint64 { return occurrences(args) * lengthAt(args, 2) / bytesPerUnit },
	"join":    func(args []ref.Val) uint64 { return weigh(0, args[0]) * lengthAt(args, 1) / bytesPerUnit },
}

func searching(args []ref.Val) uint64 { return lengthAt(args, 0) * lengthAt(args, 1) / bytesPerUnit }

func occurrences(args []ref.Val) uint64 {
	text, _ := args[0].(types.String)
	part, _ := args[1].(types.String)
	return uint64(strings.Count(string(text), string(part)))
}

func lengthAt(args []ref.Val, i int) uint64 {
	if i >= len(args) {
		return 0
	}
	text, _ := args[i].(types.String)
	return uint64(len(text))
}

// prepaid is a call that is charged before it runs.
type prepaid struct {
	interpreter.InterpretableCall
	run functions.FunctionOp
}

func prepay(env *cel.Env, call interpreter.InterpretableCall) (interpreter.InterpretableV2, error) {
	bindings, err := env.Functions()[call.Function()].Bindings()
	if err != nil {
		return nil, err
	}
	for _, binding := range bindings {
		// The binding with the function's own name picks the overload by the operands.
		if binding.Operator == call.Function() && binding.Function != nil {
			return prepaid{call, binding.Function}, nil
		}
	}
	return nil, fmt.Errorf("the cost of %s cannot be bounded", call.Function())
}

func (p prepaid) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, p.Exec)
}

func (p prepaid) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	var args []ref.Val
	for _, operand := range p.Args() {
		arg := operand.Exec(frame)
		if types.IsError(arg) {
			return arg
		}
		args = append(args, arg)
	}
	frame.CostTracker().EvalVarArgs(frame, p.ID(), p, args, nil)
	return p.run(args...)
}

// literal is a list or map that a condition builds. It is charged for all that it
// holds, because [x, x] doubles the work of each later comparison.
type literal struct {
	interpreter.InterpretableConstructor
}

func (literal) Function() string   { return "literal" }
func (literal) OverloadID() string { return "" }

func (l literal) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, l.Exec)
}

func (l literal) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	value := l.InterpretableConstructor.Exec(frame)
	if members, isMap := value.(traits.Mapper); isMap {
		value = &sortedMap{Mapper: members}
	}
	frame.CostTracker().EvalUnary(frame, l.ID(), l, value, value)
	return value
}
