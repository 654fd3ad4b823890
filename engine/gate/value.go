package gate

import (
	"maps"
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// celValue gives parsed JSON to CEL with its objects in key order. Go's random
// order could make the verifier's evaluation differ from the engine's.
func celValue(value any) ref.Val { return sortedAdapter{}.NativeToValue(value) }

type sortedAdapter struct{}

func (a sortedAdapter) NativeToValue(value any) ref.Val {
	switch value := value.(type) {
	case map[string]any:
		return sortedMap{types.NewStringInterfaceMap(a, value), value}
	case []any:
		return types.NewDynamicList(a, value)
	}
	return types.DefaultTypeAdapter.NativeToValue(value)
}

type sortedMap struct {
	traits.Mapper
	members map[string]any
}

func (m sortedMap) Iterator() traits.Iterator {
	return types.NewStringList(types.DefaultTypeAdapter, slices.Sorted(maps.Keys(m.members))).Iterator()
}
