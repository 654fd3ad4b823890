package gate

import (
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/docket-ledger/docket/engine/internal/action"
)

// celValue gives parsed JSON to CEL.
func celValue(value any) ref.Val {
	switch value := value.(type) {
	case map[string]any:
		members, folded := make(map[string]any, len(value)), make(map[string]bool, len(value))
		for key, member := range value {
			members[key], folded[action.Fold(key)] = celValue(member), true
		}
		return object{&sortedMap{Mapper: types.NewStringInterfaceMap(types.DefaultTypeAdapter, members)}, folded}
	case []any:
		elements := make([]ref.Val, len(value))
		for i, element := range value {
			elements[i] = celValue(element)
		}
		return types.NewRefValList(types.DefaultTypeAdapter, elements)
	}
	return types.DefaultTypeAdapter.NativeToValue(value)
}

// sortedMap has its keys in one order. Go's random order could make the verifier's evaluation differ from the engine's.
type sortedMap struct {
	traits.Mapper
	keys traits.Lister
}

func (m *sortedMap) Iterator() traits.Iterator {
	if m.keys == nil {
		var keys []ref.Val
		for it := m.Mapper.Iterator(); it.HasNext() == types.True; {
			keys = append(keys, it.Next())
		}
		slices.SortFunc(keys, func(a, b ref.Val) int { return strings.Compare(sortKey(a), sortKey(b)) })
		m.keys = types.NewRefValList(types.DefaultTypeAdapter, keys)
	}
	return m.keys.Iterator()
}

func sortKey(key ref.Val) string {
	if text, ok := key.(types.String); ok {
		return string(text)
	}
	// No string begins with this byte.
	return fmt.Sprintf("\xff%T %v", key, key)
}

// object is a JSON object. Asking it for a key that it has in another case is an
// error and not a no: many decoders, Go's among them, would give the tool that value.
type object struct {
	*sortedMap
	folded map[string]bool
}

func (o object) Find(key ref.Val) (ref.Val, bool) {
	value, found := o.sortedMap.Find(key)
	if name, ok := key.(types.String); ok && !found && o.folded[action.Fold(string(name))] {
		return types.NewErr("the arguments have the key %.80q in another case", string(name)), false
	}
	return value, found
}

func (o object) Contains(key ref.Val) ref.Val {
	value, found := o.Find(key)
	if types.IsError(value) {
		return value
	}
	return types.Bool(found)
}
